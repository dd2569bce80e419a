"""A handshake server on stdio that starts at once, since it imports no SDK: `plain_server.py [COUNT]`."""

import json
import os
import sys


def crash():
    print("Error: out of ink", file=sys.stderr, flush=True)
    os._exit(1)


def variable(name):
    return os.environ.get(name, "unset")


TOOLS = {"process_id": os.getpid, "crash": crash, "variable": variable}
DESCRIPTIONS = {}
for number in range(int(sys.argv[1]) if sys.argv[1:] else 0):
    TOOLS[f"tool_{number}"] = variable
    DESCRIPTIONS[f"tool_{number}"] = f"Look up the {'giraffe' if number == 317 else f'ledger {number}'}."


def answer(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "plain", "version": "1"}}
        return {"result": {"protocolVersion": params["protocolVersion"], **about}}
    if method == "tools/list":
        alike = {"inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
        tools = [{"name": name, "description": DESCRIPTIONS.get(name, name), **alike} for name in TOOLS]
        start = int(params.get("cursor", 0))
        more = {"nextCursor": str(start + 200)} if tools[start + 200 :] else {}
        return {"result": {"tools": tools[start : start + 200], **more}}
    if method == "tools/call":
        text = str(TOOLS[params["name"]](**params.get("arguments", {})))
        return {"result": {"content": [{"type": "text", "text": text}]}}
    return {"error": {"code": -32601, "message": "Method not found"}}


for request in map(json.loads, sys.stdin):
    if "id" in request:
        reply = answer(request["method"], request.get("params") or {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
