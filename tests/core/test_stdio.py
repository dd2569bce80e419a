import json
from pathlib import Path

import pytest

from tests.support.processes import eventually, transom
from tests.support.wire import call, message, stdio, text_of

HERE = Path(__file__).parent
APP = ("--app", "served_app:mcp")


@pytest.fixture
def pipe():
    with stdio(*APP, cwd=HERE) as connection:
        hello = {"protocolVersion": "2025-06-18", "capabilities": {"elicitation": {}}}
        assert connection.ask(message("initialize", hello))["result"]["protocolVersion"] == "2025-06-18"
        yield connection


def test_piped_requests_are_all_answered_and_nothing_else_is_printed():
    lines = [json.dumps(call("chatter", id=1, modern=True)), "", "{broken", json.dumps(call("ping", id=2))]
    lines += [json.dumps(message("subscriptions/listen", id=3, modern=True)), "x" * 5 * 2**20]
    finished = transom("stdio", *APP, cwd=HERE, input="\r\n".join(lines))
    answers = [json.loads(line) for line in finished.stdout.splitlines()]
    assert {answer["id"]: text_of(answer["result"]) for answer in answers if "result" in answer} == {
        1: "said",
        2: "pong",
    }
    assert [answer["error"]["code"] for answer in answers if "error" in answer] == [-32700, -32600]
    assert (finished.returncode, "while it works" in finished.stderr) == (0, True)


def test_logs_progress_and_changes(pipe):
    pipe.ask(message("logging/setLevel", {"level": "error"}))
    assert pipe.ask(call("chatter"))["params"]["level"] == "error"
    assert "result" in pipe.read()
    assert pipe.ask(call("chatter_async", meta={"progressToken": 5}))["params"]["progressToken"] == 5
    assert "result" in pipe.read()
    pipe.ask(message("resources/subscribe", {"uri": "note://today"}))
    assert pipe.ask(call("touch"))["params"] == {"uri": "note://today"}
    assert [pipe.read().get("method") for _ in range(3)] == [
        "notifications/prompts/list_changed",
        "notifications/tools/list_changed",
        None,
    ]


def test_a_handshake_client_is_asked_by_a_request(pipe):
    question = pipe.ask(call("greet"))
    assert question["method"] == "elicitation/create"
    answer = {"action": "accept", "content": {"name": "Lan"}}
    assert (
        text_of(pipe.ask({"jsonrpc": "2.0", "id": question["id"], "result": answer})["result"]) == "Hello Lan"
    )


def test_a_cancelled_request_gets_no_answer(pipe, tmp_path):
    marker = tmp_path / "marker"
    pipe.send(call("wait_async", {"marker": str(marker)}, id="slow"))
    eventually(marker.exists)
    pipe.send(message("notifications/cancelled", {"requestId": "slow"}, id=None))
    eventually(lambda: marker.read_text() == "cancelled")
    assert pipe.ask(message("ping", id="next"))["id"] == "next"


def test_streams_and_artifacts(pipe):
    assert len(text_of(pipe.ask(call("flood", {"megabytes": 3}))["result"])) == 3 * 2**20
    assert Path(pipe.ask(call("report"))["result"]["structuredContent"]["path"]).read_text() == "for local"
