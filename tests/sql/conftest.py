from contextlib import ExitStack

import pytest

from tests.sql.guarded import guarded
from tests.support.databases import CASES


@pytest.fixture(scope="session")
def shop(dialect, tmp_path_factory):
    """The database that the guard's cases are written for."""
    script = (CASES / "guard" / f"{dialect}.sql").read_text(encoding="utf-8")
    with guarded(dialect, tmp_path_factory.mktemp("shop"), script) as database:
        yield database


@pytest.fixture
def database(tmp_path):
    """`database(dialect, script)` gives a guarded database that lasts for the test."""
    with ExitStack() as stack:
        yield lambda dialect, script: stack.enter_context(guarded(dialect, tmp_path, script))
