"""The limits that take too long to try in every test run: `pytest checks/faults`."""

import json
import re
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from tests.robustness.conftest import bounded_server, capped
from tests.robustness.test_limits import CLIENT, ENDLESS, HUGE, answer_to, sql
from tests.support.databases import DIALECTS
from tests.support.processes import serving
from tests.support.wire import call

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


class Flood(BaseHTTPRequestHandler):
    """A service whose every answer is a gigabyte."""

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        with suppress(ConnectionError):
            for _ in range(1000):
                self.wfile.write(b"x" * 10**6)


@pytest.fixture(scope="module")
def bridged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bridged")
    operation = {"operationId": "flood", "parameters": [{"name": "q", "in": "query"}]}
    (folder / "api.json").write_text(json.dumps({"openapi": "3.0.3", "paths": {"/": {"get": operation}}}))
    (folder / "shop.db").touch()
    with ThreadingHTTPServer(("127.0.0.1", 0), Flood) as service:
        Thread(target=service.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{service.server_port}"
        (folder / "transom.toml").write_text(
            f'[api.services.shop]\ndocument = "api.json"\nbase_url = "{url}"\ngraphql = "{url}/graphql"\n'
        )
        with serving("--db", "shop.db", cwd=folder, env={"TRANSOM_STATE": folder / "state.db"}) as server:
            server.rows("SELECT 1")
            yield server
        service.shutdown()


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
