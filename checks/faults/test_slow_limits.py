"""The limits that take too long to try in every test run: `pytest checks/faults`."""

import json
import re
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from functools import partial
from itertools import islice
from threading import Event

import pytest

from tests.console.support import Visitor, make_server_in
from tests.oauth.web import flood, web_server
from tests.robustness.conftest import bounded_server, capped
from tests.robustness.raw import request_bytes
from tests.robustness.test_connections import rest_of
from tests.robustness.test_limits import CLIENT, ENDLESS, HUGE, answer_to, sql
from tests.state.test_locks import TABLE_LOCKS, holding
from tests.support.databases import DIALECTS, temporary_database
from tests.support.processes import PATIENCE, TOKEN, serving
from tests.support.wire import call, text_of
from transom import Server
from transom.testing import Client

MANY = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000) SELECT"
LONG_TEXT = {"sqlite": "hex(zeroblob({} / 2))", "postgresql": "repeat('x', {})", "mysql": "repeat('x', {})"}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_results_far_past_their_limits(dialect, tmp_path):
    text = LONG_TEXT[dialect].format
    with bounded_server(tmp_path, dialect, TRANSOM_QUERY_TIMEOUT=2) as server:
        assert '"timeout"' in answer_to(server, sql(f"{ENDLESS} max(i) FROM n"))
        assert '"truncated":true' in answer_to(server, sql(f"{MANY} {text(40_000)} FROM n"))
        assert re.search(r"\bcut\b", answer_to(server, sql(f"SELECT {text(15_000_000)}")))
        answer_to(server, sql(f"SELECT {text(400_000_000)}"))


def test_warnings_and_concatenations_far_past_their_limits_on_mysql(tmp_path):
    with bounded_server(tmp_path, "mysql") as server:
        many = f"{MANY} count(CAST(concat(i, repeat('x', 500)) AS SIGNED)) FROM n"
        warnings = json.loads(answer_to(server, sql(many)))["result"]["structuredContent"]["warnings"]
        assert len(warnings) == 6 and max(map(len, warnings)) < 400
        long = f"{MANY} length(group_concat(repeat('x', 50000))) FROM n"
        assert f"[[{2**24}]]" in answer_to(server, sql(long))


def test_exports_far_past_their_size_and_time(tmp_path):
    (tmp_path / "shop.db").touch()
    (tmp_path / "transom.toml").write_text("[export]\nmax_bytes = 50_000_000\ntimeout = 2\n")
    with serving("--db", "shop.db", cwd=tmp_path, env={"TRANSOM_STATE": "state.db"}) as server:
        wide = call("export_query", {"queryString": f"{ENDLESS} hex(zeroblob(20000)) FROM n"})
        assert '"truncated":true' in answer_to(server, wide)
        assert "timeout" in answer_to(
            server, call("export_query", {"queryString": f"{ENDLESS} max(i) FROM n"})
        )


def test_queries_far_past_the_pool(tmp_path):
    with bounded_server(tmp_path, "postgresql", TRANSOM_QUERY_TIMEOUT=5, TRANSOM_POOL_SIZE=1) as server:
        body = sql(f"{ENDLESS} max(i) FROM n")
        with capped(server), ThreadPoolExecutor(50) as threads:
            answers = list(threads.map(lambda _: server.post(body["method"], body["params"]), range(50)))
        assert sum("The database is busy" in str(answer) for answer in answers) >= 45


@pytest.mark.parametrize("dialect", DIALECTS)
def test_writes_while_the_state_stays_locked(dialect, tmp_path):
    with (
        temporary_database(dialect, tmp_path) as state,
        bounded_server(tmp_path, TRANSOM_STATE=state) as server,
    ):

        def confirmed():
            return {"confirmationToken": server.call_tool("act")["structuredContent"]["confirmationToken"]}

        calls = [confirmed() for _ in range(50)]
        with holding(state, TABLE_LOCKS[dialect], "transom_actions"), capped(server):
            began = time.monotonic()
            with ThreadPoolExecutor(50) as threads:
                answers = list(threads.map(partial(server.call_tool, "act"), calls))
            print(f"{dialect}: 50 refusals in {time.monotonic() - began:.1f} s")
        assert all("storage is unavailable" in text_of(answer) for answer in answers)
        assert text_of(server.call_tool("act", calls[0])) == "done"


@pytest.fixture(scope="module")
def bridged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bridged")
    operation = {"operationId": "flood", "parameters": [{"name": "q", "in": "query"}]}
    (folder / "api.json").write_text(json.dumps({"openapi": "3.0.3", "paths": {"/": {"get": operation}}}))
    (folder / "shop.db").touch()
    with web_server() as service:
        service.pages["/"], url = flood, service.url
        (folder / "transom.toml").write_text(
            f'[api.services.shop]\ndocument = "api.json"\nbase_url = "{url}"\ngraphql = "{url}/graphql"\n'
        )
        with serving("--db", "shop.db", cwd=folder, env={"TRANSOM_STATE": folder / "state.db"}) as server:
            server.rows("SELECT 1")
            yield server


CALLS = {
    "answer size": ("flood", {}, "larger than 20,000,000 bytes"),
    "url": ("flood", {"q": "é" * 500_000}, "32,000 characters"),
    "fields": ("flood", {"_fields": ["a"] * 500_000}, "100 items"),
    "graphql length": ("graphql_query", {"query": "a " * (HUGE // 2)}, "50000 characters"),
    "graphql tokens": ("graphql_query", {"query": "{" + "a " * 24_000 + "}"}, "10000 tokens"),
    "graphql nesting": ("graphql_query", {"query": "{a" * 4000 + "}" * 4000}, '"isError":true'),
}


@pytest.mark.parametrize("limit", CALLS)
def test_api_calls_far_past_a_limit(bridged, limit):
    name, arguments, words = CALLS[limit]
    assert words in answer_to(bridged, call(name, arguments))


def test_a_described_field_far_too_long(bridged):
    body = call("describe_tool", {"name": "flood", "field": "f." * 10**6})
    assert '"isError":true' in answer_to(bridged, body)


def test_a_console_form_far_past_its_limit(bridged):
    with capped(bridged):
        response = CLIENT.post(f"{bridged.url}/console/sign-in", content=b"a=1&" * 900_000)
    assert "more than 2000 fields" in response.text


def test_calls_far_past_the_rate_limit(tmp_path):
    with serving(
        "--handlers", tmp_path, cwd=tmp_path, env={"TRANSOM_STATE": tmp_path / "state.db"}
    ) as server:
        assert [server.call_tool("ping")["isError"] for _ in range(3000)].count(False) == 600


def test_a_console_page_far_past_its_limit(tmp_path):
    with closing(make_server_in(tmp_path)) as mcp:
        mcp.tool("pour", read_only=True)(lambda: ("x" * 2**16 for _ in range(10**6)))
        visitor = Visitor(mcp).sign_in()
        with capped():
            assert "past the 4 MB" in visitor.post("tools?name=pour").text


@pytest.mark.parametrize("dialect", ["postgresql", "mysql"])
@pytest.mark.parametrize(
    ("setting", "words"), [("db", "Cannot connect"), ("state", "storage is unavailable")]
)
def test_a_database_that_never_greets(tmp_path, dialect, setting, words):
    (tmp_path / "shop.db").touch()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"{dialect}://ann@127.0.0.1:{silent.getsockname()[1]}/shop"
        settings = {"db": tmp_path / "shop.db", "state": str(tmp_path / "state.db"), setting: url}
        with closing(Server(audit=False, **settings)) as mcp, capped():
            assert words in text_of(Client(mcp).call_tool("export_query", {"queryString": "SELECT 1"}))


def test_a_repeat_of_a_write_that_never_ends(tmp_path):
    release, key = Event(), {"idempotencyKey": "k"}
    with closing(Server(state=str(tmp_path / "state.db"))) as mcp, ThreadPoolExecutor(50) as threads:
        mcp.tool("act", read_only=False, confirm=False)(lambda: release.wait(PATIENCE))
        with capped():
            calls = [threads.submit(Client(mcp).call_tool, "act", key) for _ in range(50)]
            repeats = list(islice(as_completed(calls), 49))
        release.set()
    assert all("outcome is unknown" in text_of(each.result()) for each in repeats)


def test_an_idle_connection_and_a_call_that_outlasts_the_shutdown(tmp_path):
    with bounded_server(tmp_path, PATIENCE=3) as server, ExitStack() as stack:
        address = ("127.0.0.1", server.port)
        idle, busy = (stack.enter_context(socket.create_connection(address, PATIENCE)) for _ in range(2))
        with capped(server):
            busy.sendall(request_bytes(call("wait"), TOKEN))
            idle.sendall(request_bytes(call("ping"), TOKEN))
            assert b" 200 " in rest_of(idle)
        assert server.stop() != -signal.SIGKILL
