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


if len(sys.argv) > 1:
    mcp.run("streamable-http", port=int(sys.argv[1]))
else:
    mcp.run()
