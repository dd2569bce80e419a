"""A server written on the official SDK: `sdk_server.py [PORT]`. Without a port it serves stdio."""

import asyncio
import os
import sys

from mcp import types
from mcp.server.mcpserver import Context, MCPServer

mcp = MCPServer("notes", instructions="Keeps notes.", log_level="ERROR")
READS = types.ToolAnnotations(read_only_hint=True)
notes = []


@mcp.tool(annotations=READS)
def process_id() -> str:
    """Say which process this is."""
    return str(os.getpid())


@mcp.tool(annotations=READS)
def variable(name: str) -> str:
    """Read an environment variable."""
    return os.environ.get(name, "unset")


@mcp.tool(annotations=READS)
def authorization(ctx: Context) -> str:
    """Say which credentials came with the request."""
    return ctx.request_context.request.headers.get("authorization", "none")


@mcp.tool(annotations=READS, name="notes.list")
def list_notes() -> str:
    """List the notes."""
    return ",".join(notes)


@mcp.tool()
def add_note(text: str) -> str:
    """Keep a note."""
    notes.append(text)
    return text


@mcp.tool(annotations=READS)
async def stall() -> str:
    """Never answer."""
    notes.append("stalling")
    await asyncio.Event().wait()


@mcp.tool(annotations=READS)
def crash() -> str:
    """End without an answer."""
    print("Error: out of ink", file=sys.stderr, flush=True)
    os._exit(1)


def main():
    for number in range(int(os.environ.get("MORE_TOOLS", 0))):
        subject = "giraffe" if number == 317 else f"ledger {number}"
        definition = mcp._tool_manager.get_tool("variable")
        mcp._tool_manager._tools[f"tool_{number}"] = definition.model_copy(
            update={"name": f"tool_{number}", "description": f"Look up the {subject}."}
        )
    if len(sys.argv) > 1:
        mcp.run("streamable-http", port=int(sys.argv[1]))
    else:
        mcp.run()


if __name__ == "__main__":
    main()
