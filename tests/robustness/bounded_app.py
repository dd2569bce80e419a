"""The server whose limits are tried. The bounds that take long to reach are lowered."""

import asyncio
import os
from collections.abc import Iterator

from transom import Server
from transom.transports import sockets

sockets.PATIENCE_SECONDS = float(os.environ.get("PATIENCE", sockets.PATIENCE_SECONDS))
sockets.MAX_CONNECTIONS = int(os.environ.get("CONNECTIONS", sockets.MAX_CONNECTIONS))
mcp = Server(rate_limit="100000/minute", tool_listing="catalog", export={"max_rows": 5000})


@mcp.tool(read_only=False)
def act(note: str = "") -> str:
    """Do nothing, once confirmed."""
    return "done"


@mcp.tool
async def wait() -> None:
    await asyncio.sleep(600)


@mcp.tool
def pour() -> Iterator[str]:
    return ("x" * 2**16 for _ in range(10**6))


@mcp.resource("note://{name}")
def note(name: str) -> str:
    return "a note"
