"""Each mistake gets one line that names the cause, and no secret."""

import shlex
import socket

import pytest
from sqlalchemy import make_url

from tests.support.processes import transom

FILES = {
    "typo.toml": 'db = "app.db"\nquery_timout = 5\n',
    "crash.py": "\nraise RuntimeError('cannot reach\\npostgresql://ann:hunter2@db/shop')\n",
    "plain.py": "mcp = 3\n",
    "handlers/broken.py": "def (\n",
}
MISTAKES = {
    "serve": "nothing to serve",
    "serve --db missing.db": "missing.db",
    "stdio --db sqlite:///missing.db": "missing.db",
    "serve --db typo.toml": "not a",
    "serve --db oracle://ann:hunter2@127.0.0.1/shop": "oracle",
    "serve --db app.db --db app.db": "NAME=URL",
    "serve --db ''": "empty",
    "serve postgresql://ann:hunter2@127.0.0.1/shop": "extra argument",
    "serve --db app.db --port 70000": "--port",
    "serve --db app.db --no-auth": "--no-auth",
    "serve --config typo.toml": "query_timeout",
    "serve --config absent.toml": "absent.toml",
    "serve --app crash:mcp --workers 2": "crash.py, line 2",
    "serve --app absent:mcp": "absent",
    "serve --app plain:mcp": "or a transom.Server",
    "serve --app plain:other": "no attribute other",
    "serve --app plain.py": "module:attribute",
    "check --handlers handlers": "broken.py",
    "token create ann --expires soon": "--expires",
    "token create ann --expires 2001-01-01": "future",
    "token create ann --attribute tenant": "NAME=VALUE",
    "token revoke nobody": "nobody",
    "srve": "srve",
}


def assert_one_line(result, cause):
    [line] = result.stderr.splitlines()
    assert result.returncode != 0
    assert cause in line
    assert "hunter2" not in line + result.stdout


@pytest.mark.parametrize("command", MISTAKES)
def test_a_mistake(project, command):
    (project / "handlers").mkdir()
    for name, text in FILES.items():
        (project / name).write_text(text)
    result = transom(*shlex.split(command))
    assert_one_line(result, MISTAKES[command])
    assert not (project / "missing.db").exists()


@pytest.mark.parametrize("command", ["serve --db app.db", "demo"])
def test_a_port_in_use(project, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = transom(*command.split(), "--port", port)
    assert_one_line(result, f"port {port}: Address already in use")
    assert result.stdout == ""


def test_a_wrong_password(project, make_database):
    url = make_url(make_database("mysql")).set(password="hunter2")
    assert_one_line(transom("check", "--db", url.render_as_string(hide_password=False)), "denied")
