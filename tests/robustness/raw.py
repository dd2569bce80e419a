"""HTTP requests as bytes, for clients that must misbehave."""

import json

from tests.support.wire import headers_for


def request_bytes(body, token):
    content = json.dumps(body).encode()
    headers = headers_for(body, token) | {"Host": "127.0.0.1", "Content-Length": len(content)}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"POST /mcp HTTP/1.1\r\n{head}\r\n".encode() + content
