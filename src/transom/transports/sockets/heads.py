"""The status line and headers of a response."""

import re
import time
from email.utils import formatdate
from functools import lru_cache

from transom.transports.web import HttpResponse, status_text

_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f]")


def head_of(response: HttpResponse, *, is_last: bool, chunked: bool = False) -> bytes:
    head = _start(response.status, int(time.time()), *response.headers)
    if is_last:
        head += b"connection: close\r\n"
    if (length := response.content_length) is not None:
        return b"%bcontent-length: %d\r\n\r\n" % (head, length)
    return head + (b"transfer-encoding: chunked\r\n\r\n" if chunked else b"\r\n")


@lru_cache(8)
def _start(status: int, second: int, *headers: tuple[str, str]) -> bytes:
    lines = [f"HTTP/1.1 {status_text(status)}", f"date: {formatdate(second, usegmt=True)}"]
    lines += map(": ".join, headers)
    if any(map(_CONTROL.search, lines)):
        raise ValueError("a response's header holds a control character")
    return "\r\n".join([*lines, ""]).encode("latin-1")
