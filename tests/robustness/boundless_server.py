"""A stdio server that keeps to no bound in one respect: `boundless_server.py silent|pages|text`."""

import json
import sys

WAY = sys.argv[1]
TOOL = {"name": "read", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}


def result_of(request):
    if request["method"] == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": WAY, "version": "1"}}
        return {"protocolVersion": request["params"]["protocolVersion"], **about}
    if request["method"] == "tools/list":
        return {"tools": [TOOL]} | ({"nextCursor": str(request["id"])} if WAY == "pages" else {})
    if request["method"] == "tools/call":
        return {"content": [{"type": "text", "text": "x" * 10_000_000}]}
    return None


for request in map(json.loads, sys.stdin):
    if "id" in request and WAY != "silent":
        result = result_of(request)
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
