import json
import sys
from pathlib import Path

import pytest

from tests.support.processes import TOKEN, free_port, program, run, started

#: Each has the server send a request over HTTP and match the reply, which needs Mcp-Session-Id.
NEED_A_SESSION = {
    "tools-call-sampling",
    "tools-call-elicitation",
    "elicitation-sep1034-defaults",
    "elicitation-sep1330-enums",
}


@pytest.fixture(scope="module")
def url():
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "--port", port, "--no-access-log", "fixture_server:app"]
    with started(command, port=port, cwd=Path(__file__).parent, env={"TRANSOM_TOKEN": TOKEN}) as server:
        yield server.url


@pytest.mark.parametrize(
    ("version", "expected_failures", "checks_passed"),
    [("2026-07-28", set(), 152), ("2025-11-25", NEED_A_SESSION, 63)],
)
def test_official_suite(url, tmp_path, version, expected_failures, checks_passed):
    options = ["--url", url, "--suite", "all", "--spec-version", version, "--output-dir", tmp_path]
    run([program("conformance"), "server", *options])
    results = [
        (file.parent.name.removeprefix("server-").rsplit("-", 6)[0], check["status"])
        for file in tmp_path.glob("*/checks.json")
        for check in json.loads(file.read_text())
    ]
    assert {scenario for scenario, status in results if status == "FAILURE"} == expected_failures
    assert sum(status == "SUCCESS" for _, status in results) >= checks_passed
