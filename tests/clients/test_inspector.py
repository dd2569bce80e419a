import json
import re

import pytest

from tests.support.processes import QUERY_TOOL, program, run

ABOUT_ITSELF = re.compile(r"\[mcp-inspector\] (Secrets are not written|How the secret store)")


@pytest.fixture
def inspect(subject, tmp_path):
    def call(transport, era, *arguments):
        if transport == "http":
            headers = {"Authorization": f"Bearer {subject.http.token}"}
            entry = {"type": "http", "url": subject.http.url, "headers": headers}
        else:
            entry = {"command": subject.stdio[0], "args": subject.stdio[1:]}
        config = tmp_path / "mcp.json"
        config.write_text(json.dumps({"mcpServers": {"transom": entry}}))
        options = ["--config", config, "--server", "transom", "--protocol-era", era, "--stored-auth-only"]
        result = run(
            [program("mcp-inspector"), "--cli", *options, *arguments],
            cwd=tmp_path,
            env={"MCP_INSPECTOR_SECRET_STORE": "memory", "HOME": tmp_path},
        )
        # --strict fails only on errors, and reports its warnings on stderr.
        remarks = [line for line in result.stderr.splitlines() if not ABOUT_ITSELF.match(line)]
        assert (result.returncode, remarks) == (0, [])
        return json.loads(result.stdout)

    return call


@pytest.mark.parametrize(("transport", "era"), [("http", "modern"), ("stdio", "legacy")])
def test_the_inspector_finds_no_fault_and_answers_a_question(subject, inspect, transport, era):
    tools = inspect(transport, era, "--method", "tools/list", "--strict")["tools"]
    assert QUERY_TOOL in [tool["name"] for tool in tools]
    call = ["--tool-name", QUERY_TOOL, "--tool-args-json", json.dumps({"queryString": subject.question})]
    answer = inspect(transport, era, "--method", "tools/call", *call)
    assert answer["structuredContent"]["rows"] == subject.answer
