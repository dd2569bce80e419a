"""Installing and starting each server, on loopback and with update checks off."""

import compileall
import json
import subprocess
import sys
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import make_url

from tests.support.databases import execute
from tests.support.processes import QUERY_TOOL, TOOLS, environment, free_port, serving, started, transom

HERE = Path(__file__).parent
PEERS = TOOLS / "peers"
PYTHON = PEERS / "bin" / "python"
# The Python peers get the same fast loop and parser that Transom runs on.
FROM_PYPI = ["mcp==2.4.1", "fastmcp==4.2.12", "toolbox-server==1.15.0", "uvloop", "httptools"]
FROM_NPM = ["@bytebase/dbhub@2.1.0"]
QUIET = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_LOG_LEVEL": "WARNING"}
RAISED = {"TRANSOM_RATE_LIMIT": "100000000/minute", "TRANSOM_MAX_RESULT_BYTES": "10000000"}


@dataclass
class Contender:
    name: str
    url: str
    pid: int
    headers: dict = field(default_factory=dict)
    sql_tool: str = "execute_sql"
    sql_argument: str = "sql"
    more_arguments: dict = field(default_factory=dict)


def install():
    # pip compiles the peers, and an editable checkout may never have been.
    compileall.compile_dir(TOOLS.parent / "src", quiet=1)
    stamp, wanted = PEERS / "installed", " ".join(FROM_PYPI + FROM_NPM)
    if stamp.exists() and stamp.read_text() == wanted:
        return
    for command in (
        [sys.executable, "-m", "venv", PEERS],
        [PYTHON, "-m", "pip", "install", "--quiet", *FROM_PYPI],
        ["npm", "install", "--silent", "--prefix", PEERS, *FROM_NPM],
    ):
        subprocess.run(command, check=True, env=environment(), stdout=sys.stderr)
    stamp.write_text(wanted)


@contextmanager
def reader_of(url):
    """The URL for a login of its own, since Toolbox does not take an empty password."""
    parts, login = make_url(url), f"benchmark_{uuid.uuid4().hex[:8]}"
    if parts.drivername == "sqlite":
        yield url
        return
    if parts.drivername == "postgresql":
        execute(url, f"CREATE USER {login} PASSWORD '{login}' IN ROLE pg_read_all_data")
    else:
        execute(url, f"GRANT SELECT ON {parts.database}.* TO {login} IDENTIFIED BY '{login}'")
    try:
        yield parts.set(username=login, password=login).render_as_string(hide_password=False)
    finally:
        execute(url, f"DROP USER {login}")


def _prepared(folder):
    """A stored token, and the guard, masking and audit trail as they come."""
    env = RAISED | {"TRANSOM_STATE": folder / f"state-{uuid.uuid4().hex}.db"}
    token = transom("token", "create", "benchmark", "--role", "admin", cwd=HERE, env=env).stdout.strip()
    return env, {"Authorization": f"Bearer {token}"}


@contextmanager
def _transom(folder, *target):
    env, headers = _prepared(folder)
    with serving(*target, token=None, cwd=HERE, env=env) as server:
        yield Contender(
            "Transom", server.url, server.process.pid, headers, QUERY_TOOL, "queryString", {"limit": 1000}
        )


@contextmanager
def transom_under_asgi(folder):
    """As the Python peers run, and as an attached app does."""
    env, headers = _prepared(folder)
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "--no-access-log", "--port", port, "tool_server:mcp.asgi"]
    with started(command, port=port, cwd=HERE, env=env) as server:
        yield Contender("Transom under ASGI", server.url, server.process.pid, headers)


def transom_tools(folder):
    return _transom(folder, "--app", "tool_server:mcp")


def transom_sql(folder, url):
    return _transom(folder, "--db", url)


@contextmanager
def _peer(name, command, folder, env=None):
    port = free_port()
    with started([*command, port], port=port, cwd=folder, env=QUIET | (env or {})) as server:
        yield Contender(name, server.url, server.process.pid)


def official_sdk(folder):
    return _peer("Official SDK", [PYTHON, HERE / "tool_server.py", "sdk"], folder)


def fastmcp(folder):
    return _peer("FastMCP", [PYTHON, HERE / "tool_server.py", "fastmcp"], folder)


def toolbox(folder, url):
    parts = make_url(url)
    kind = {"postgresql": "postgres"}.get(parts.drivername, parts.drivername)
    source = {"kind": kind, "database": parts.database}
    if kind != "sqlite":
        source |= {
            "host": parts.host,
            "port": str(parts.port),
            "user": parts.username,
            "password": parts.password,
        }
    tool = {"kind": f"{kind}-execute-sql", "source": "db", "description": "Run SQL."}
    config = folder / "toolbox.yaml"
    config.write_text(json.dumps({"sources": {"db": source}, "tools": {"execute_sql": tool}}))
    # The program itself, and not the Python script that starts it.
    (binary,) = PEERS.glob("lib/*/site-packages/toolbox_server/bin/toolbox")
    binary.chmod(0o755)
    options = [
        "--disable-version-check",
        "--disable-reload",
        "--log-level",
        "ERROR",
        "--address",
        "127.0.0.1",
    ]
    return _peer("MCP Toolbox", [binary, "--config", config, *options, "--port"], folder)


def dbhub(folder, url):
    dsn = url.replace("mysql://", "mariadb://").replace("postgresql://", "postgres://")
    script = PEERS / "node_modules" / "@bytebase" / "dbhub" / "dist" / "index.js"
    command = ["node", script, "--transport", "http", "--dsn", dsn, "--port"]
    return _peer("DBHub", command, folder, {"DBHUB_HOST": "127.0.0.1"})
