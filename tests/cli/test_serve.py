import http.client
import json
import os
import signal
from contextlib import closing

from tests.support.databases import execute
from tests.support.processes import QUERY_TOOL, eventually, free_port, listening, serving, transom
from tests.support.wire import call, streaming

APP = """
import os
from transom import Server

print("loading the app")
mcp = Server("app")

@mcp.tool(read_only=True)
def process() -> str:
    "Name the process that answers."
    return str(os.getpid())
"""


def test_the_first_start_prints_a_token_once(project):
    with serving("--db", "app.db", token=None) as server:
        token = server.wait_for(r"transom_[\w-]{43}")[0]
        assert "http://127.0.0.1:" in server.stdout
        assert server.post("tools/list")[0] == 401
        assert server.rows("SELECT count(*) FROM users", token=token) == [[2]]
        assert server.stop(signal.SIGINT) == 130
        assert server.stderr.strip() == ""
    with serving("--db", "app.db", token=None) as server:
        assert server.post("tools/list", token=token)[0] == 200
        assert "transom_" not in server.stdout + server.stderr
        transom("token", "revoke", "admin")
        assert server.post("tools/list", token=token)[0] == 401
    with serving("--db", "app.db", token=None) as server:
        assert "transom_" not in server.stdout


def test_a_token_opens_one_project_only(project, tmp_path):
    other = tmp_path / "other" / project.name
    other.mkdir(parents=True)
    token = transom("token", "create", "ann", "--role", "admin", cwd=other).stdout.strip()
    with serving("--db", "app.db") as server:
        assert token
        assert server.post("tools/list", token=token)[0] == 401
        assert "Created" not in server.stdout


def test_several_databases_and_no_logged_urls(project):
    execute(f"sqlite:///{project}/x=1.db", "CREATE TABLE events AS SELECT 5 AS n")
    with serving("--db", "app.db", "--db", "logs=sqlite:///x=1.db", env={"TRANSOM_DB": "other.db"}) as server:
        assert server.rows("SELECT count(*) FROM users") == [[2]]
        assert server.rows("SELECT n FROM events", database="logs") == [[5]]
        assert server.stop() == 0
        assert (server.stdout, server.stderr) == (
            f"Transom is serving {server.url}\nThe console is at {server.url}/console/\n",
            "",
        )


def test_workers_share_the_port_and_end_together(project):
    (project / "myapp.py").write_text(APP)
    with serving("--app", "myapp:mcp", "--db", "app.db", "--workers", "2") as server:

        def worker():
            return int(server.call_tool("process")["content"][0]["text"])

        first = worker()
        # With one worker held, only the other can answer.
        os.kill(first, signal.SIGSTOP)
        try:
            assert worker() not in (first, server.process.pid)
            assert server.rows("SELECT count(*) FROM users") == [[2]]
        finally:
            os.kill(first, signal.SIGCONT)
        server.process.terminate()
        eventually(lambda: not listening(server.port), "the port to close")
        assert set(server.stderr.splitlines()) == {"loading the app"}


def test_shutdown_does_not_wait_for_a_listening_client(project):
    version, method = "2026-07-28", "subscriptions/listen"
    meta = {
        "io.modelcontextprotocol/protocolVersion": version,
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    params = {"notifications": {"toolsListChanged": True}, "_meta": meta}
    with (
        serving("--db", "app.db") as server,
        closing(http.client.HTTPConnection("127.0.0.1", server.port)) as client,
    ):
        headers = {
            "Authorization": f"Bearer {server.token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": version,
            "Mcp-Method": method,
        }
        client.request(
            "POST",
            "/mcp",
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
            headers,
        )
        stream = client.getresponse()
        assert b"acknowledged" in stream.read1()
        # Had it waited, uvicorn would report that the time ran out.
        assert (server.stop(), server.stderr) == (0, "")


SLOW_WRITE = """
import pathlib, time
from transom import Context, Server

mcp = Server("app")

@mcp.tool(read_only=False, confirm=False)
def move(ctx: Context) -> None:
    for step in range(30):
        ctx.progress(step)
        time.sleep(0.05)
    pathlib.Path("moved").touch()
"""


def test_shutdown_finishes_a_write_whose_streaming_client_has_gone(project):
    (project / "myapp.py").write_text(SLOW_WRITE)
    with serving("--app", "myapp:mcp") as server:
        with streaming(server.url, call("move", meta={"progressToken": 1})) as stream:
            assert next(stream)["method"] == "notifications/progress"
        assert (server.stop(), server.stderr) == (0, "")
    assert (project / "moved").exists()


def test_serve_starts_while_its_database_is_down(project):
    with serving("--db", f"postgresql://ann:hunter2@127.0.0.1:{free_port()}/shop") as server:
        server.wait_for("Warning: Database `default`")
        result = server.call_tool(QUERY_TOOL, {"queryString": "SELECT 1"})
        assert result["structuredContent"]["error"]["code"] == "database"
        assert "hunter2" not in server.stdout + server.stderr + str(result)


def test_the_first_token_waits_for_the_state_database(project):
    (project / "blocked").write_text("a file where the folder should be")
    with serving("--db", "app.db", token=None, env={"TRANSOM_STATE": "blocked/state.db"}) as server:
        assert "Warning: The state database" in server.stderr
        (project / "blocked").unlink()
        token = server.wait_for(r"transom_[\w-]{43}")[0]
        assert server.rows("SELECT count(*) FROM users", token=token) == [[2]]


def test_stdio_keeps_an_apps_prints_off_the_channel(project):
    (project / "myapp.py").write_text(APP)
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    down = f"mysql://ann@127.0.0.1:{free_port()}/shop"
    result = transom("stdio", "--app", "myapp:mcp", "--db", down, input=request + "\n")
    assert {"process", QUERY_TOOL} <= {tool["name"] for tool in json.loads(result.stdout)["result"]["tools"]}
    assert (result.returncode, result.stderr) == (0, "loading the app\n")
