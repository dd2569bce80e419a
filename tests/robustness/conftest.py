import os
import re
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.databases import temporary_database
from tests.support.processes import serving

SHOP = "CREATE TABLE items (id INTEGER PRIMARY KEY, name TEXT);\nINSERT INTO items VALUES (1, 'a'), (2, 'b')"
MAX_GROWTH_MB = 150
MAX_CPU_SECONDS = 3


@contextmanager
def bounded_server(folder, dialect="sqlite", **env):
    with temporary_database(dialect, folder, SHOP) as url:
        env = {"TRANSOM_DB": url, "TRANSOM_STATE": folder / "state.db"} | env
        with serving("--app", "bounded_app:mcp", cwd=Path(__file__).parent, env=env) as server:
            server.rows("SELECT id FROM items")
            yield server
            assert "Traceback" not in server.stderr


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with bounded_server(tmp_path_factory.mktemp("limits")) as running:
        yield running


@contextmanager
def capped(server=None):
    """Fail if the peak memory or CPU time of a server, or else of this process, rises past the caps."""
    process = Path(f"/proc/{server.process.pid if server else os.getpid()}")
    if not process.exists():
        pytest.skip("the peak is read from Linux's /proc")

    def used():
        ticks = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
        peak = re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())
        return int(peak[1]) / 1000, sum(map(int, ticks)) / 100

    (process / "clear_refs").write_text("5")  # Starts the peak anew.
    megabytes, seconds = used()
    yield
    assert used()[0] - megabytes < MAX_GROWTH_MB
    assert used()[1] - seconds < MAX_CPU_SECONDS
    assert server is None or server.rows("SELECT 1") == [[1]]
