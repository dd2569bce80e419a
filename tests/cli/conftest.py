import pytest

from tests.support.databases import execute


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working directory, with a small database in `app.db`."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    execute(
        f"sqlite:///{folder}/app.db",
        "CREATE TABLE users (id INTEGER PRIMARY KEY, tenant INTEGER, email TEXT, password_hash TEXT)",
        "INSERT INTO users VALUES (1, 7, 'ann@example.com', 'x'), (2, 8, 'bao@example.com', 'y')",
        "CREATE TABLE salaries (amount INTEGER)",
    )
    return folder
