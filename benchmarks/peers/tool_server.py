"""The same two tools on Transom, the official SDK or FastMCP: `tool_server.py KIND [PORT]`."""

import sys

kind, port = (*sys.argv[1:], None)[:2] if __name__ == "__main__" else ("transom", None)
if kind == "sdk":
    from mcp.server.mcpserver import MCPServer

    mcp = MCPServer("benchmark", log_level="WARNING")
elif kind == "fastmcp":
    from fastmcp import FastMCP

    mcp = FastMCP("benchmark")
else:
    from transom import Server

    mcp = Server("benchmark")


@mcp.tool()
async def add(a: int, b: int) -> str:
    """Add two numbers."""
    return f"The sum is {a + b}."


@mcp.tool()
def add_sync(a: int, b: int) -> str:
    """Add two numbers."""
    return f"The sum is {a + b}."


if __name__ == "__main__" and port:
    import uvicorn

    make = mcp.streamable_http_app if kind == "sdk" else mcp.http_app
    app = make(stateless_http=True, json_response=True)
    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="warning", access_log=False)
elif __name__ == "__main__":
    mcp.run(show_banner=False)
