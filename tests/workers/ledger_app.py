"""The server that the tests of several workers run."""

import asyncio
import os
import time
from pathlib import Path

from transom import Server

mcp = Server("ledger")


@mcp.tool(read_only=False)
def enter(line: str, seconds: float = 0) -> str:
    """Append a line to the ledger."""
    with Path(os.environ["LEDGER"]).open("a") as ledger:
        ledger.write(f"{line}\n")
    time.sleep(seconds)
    return f"entered by {os.getpid()}"


@mcp.resource("ledger://all")
def ledger():
    return Path(os.environ["LEDGER"]).read_text()


@mcp.tool
def announce() -> None:
    mcp.resource_updated("ledger://all")


@mcp.tool
async def wait(marker: str) -> None:
    Path(marker).touch()
    await asyncio.sleep(600)
