"""A handshake server on stdio that starts at once, since it imports no SDK: `plain_server.py [COUNT]`."""

import json
import os
import sys
from collections import Counter


def crash():
    print("Error: out of ink", file=sys.stderr, flush=True)
    os._exit(1)


def variable(name):
    return os.environ.get(name, "unset")


TOOLS = {"process_id": os.getpid, "crash": crash, "variable": variable}
DESCRIPTIONS = {}
#: The first tool of each page that was given.
PAGES = []
#: A cursor is good for two requests.
USES = Counter()
for number in range(int(sys.argv[1]) if sys.argv[1:] else 0):
    TOOLS[f"tool_{number}"] = variable
    DESCRIPTIONS[f"tool_{number}"] = f"Look up the {'giraffe' if number == 317 else f'ledger {number}'}."
if sys.argv[1:]:
    TOOLS["pages"] = lambda: PAGES


def answer(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "plain", "version": "1"}}
        return {"result": {"protocolVersion": params["protocolVersion"], **about}}
    if method == "tools/list":
        alike = {"inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
        tools = [{"name": name, "description": DESCRIPTIONS.get(name, name), **alike} for name in TOOLS]
        cursor = params.get("cursor", "0")
        USES[cursor] += 1
        if cursor != "0" and USES[cursor] > 2:
            return {"error": {"code": -32602, "message": "The cursor has expired"}}
        PAGES.append(start := int(cursor.partition(":")[0]))
        more = {"nextCursor": f"{start + 200}:{len(PAGES)}"} if tools[start + 200 :] else {}
        return {"result": {"tools": tools[start : start + 200], **more}}
    if method == "tools/call":
        text = str(TOOLS[params["name"]](**params.get("arguments", {})))
        return {"result": {"content": [{"type": "text", "text": text}]}}
    return {"error": {"code": -32601, "message": "Method not found"}}


for request in map(json.loads, sys.stdin):
    if "id" in request:
        reply = answer(request["method"], request.get("params") or {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
