import asyncio
import os

import pytest
from mcp import Client, StdioServerParameters
from mcp.client.oauth import BearerAuth

from tests.support.processes import PATIENCE, QUERY_TOOL

ERAS = {"legacy": "2025-11-25", "auto": "2026-07-28"}


@pytest.mark.parametrize("mode", ERAS)
@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_the_official_client_answers_a_question(subject, transport, mode):
    if transport == "http":
        client = Client(subject.http.url, auth=BearerAuth(subject.http.token), mode=mode)
    else:
        program, *arguments = subject.stdio
        client = Client(
            StdioServerParameters(command=program, args=arguments, env=dict(os.environ)), mode=mode
        )

    async def converse():
        async with asyncio.timeout(PATIENCE), client:
            tools = await client.list_tools()
            guide = await client.read_resource("guide://admin-data-fetching")
            answer = await client.call_tool(QUERY_TOOL, {"queryString": subject.question})
            refusal = await client.call_tool(QUERY_TOOL, {"queryString": "DROP TABLE anything"})
            return client.protocol_version, tools, guide, answer, refusal

    version, tools, guide, answer, refusal = asyncio.run(converse())
    assert version == ERAS[mode]
    assert {QUERY_TOOL, "ping", "get_sql_scripts"} <= {tool.name for tool in tools.tools}
    assert QUERY_TOOL in guide.contents[0].text
    assert answer.structured_content["rows"] == subject.answer
    assert refusal.is_error
    assert refusal.structured_content["error"]["code"] == "refused"
