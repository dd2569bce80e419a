"""Bounds on what a client can hold without ever finishing a request, where Transom owns the sockets."""

import asyncio
import sys
from functools import cache
from http import HTTPStatus
from typing import ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from transom.protocol.encoding import encode
from transom.protocol.errors import ProtocolError
from transom.protocol.messages import failure

MAX_CONNECTIONS = 4096
MAX_HEAD_BYTES = 64 * 1024
#: For a request's head, for its body, and for taking any more of an answer.
PATIENCE_SECONDS = 30
_LOOKS = 6


@cache
def _capacity() -> int:
    """Half of the descriptors are left for databases and files. A low soft limit is raised."""
    if sys.platform == "win32":
        return MAX_CONNECTIONS
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * MAX_CONNECTIONS if hard == resource.RLIM_INFINITY else min(2 * MAX_CONNECTIONS, hard)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return wanted // 2


class BoundedProtocol(HttpToolsProtocol):
    """uvicorn times only the pause between two requests, and takes any number of sockets and headers."""

    #: Oldest first.
    _open: ClassVar[dict["BoundedProtocol", None]] = {}

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_bytes = 0
        self._stall: object = None
        self._looks = 0
        # A timer of the connection's own, so that a call pays for none.
        self._timer = self.loop.call_later(PATIENCE_SECONDS / _LOOKS, self._look)
        if len(self._open) >= _capacity():
            if idler := next((each for each in self._open if each._awaits_request()), None):
                idler._drop()
            else:
                self._refuse(503, f"The server is busy: it has {_capacity()} connections. Retry in a second.")
                return
        self._open[self] = None

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self._open.pop(self, None)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        scope = self.scope
        self._head_bytes += len(data)
        HttpToolsProtocol.data_received(self, data)
        if self.scope is not scope:  # A request began somewhere in these bytes.
            self._head_bytes = 0
        elif self._head_bytes > MAX_HEAD_BYTES:
            self._refuse(
                431, f"The request's headers are larger than the limit of {MAX_HEAD_BYTES // 1024} KB."
            )

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        HttpToolsProtocol.on_body(self, body)

    def on_response_complete(self) -> None:
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():
            # uvicorn would set a timer for each call, and `_look` ends an idle connection anyway.
            self.flow.resume_reading()

    def resume_writing(self) -> None:
        self._stall = None
        super().resume_writing()

    def _awaits_request(self) -> bool:
        cycle = self.cycle
        if self.pipeline or self.transport.get_write_buffer_size():
            return False
        return cycle is None or cycle.response_complete or (cycle.more_body and not cycle.response_started)

    def _look(self) -> None:
        """End the connection if it has been waiting on its client for one same thing for too long."""
        unsent = self.transport.get_write_buffer_size()
        stall = unsent or (self._awaits_request() and (self.cycle,))
        self._looks = self._looks + 1 if stall and stall == self._stall else 0
        self._stall = stall
        self._timer = self.loop.call_later(PATIENCE_SECONDS / _LOOKS, self._look)
        if self._looks >= _LOOKS:
            is_idle = (
                self.cycle is not None and self.cycle.response_complete and self.cycle.scope is self.scope
            )
            if not (unsent or is_idle):
                self._refuse(408, f"The request did not arrive within {PATIENCE_SECONDS} seconds.")
            self._drop()

    def _refuse(self, status: int, reason: str) -> None:
        if not self.transport.is_closing() and self._awaits_request():
            body = encode(failure(None, ProtocolError(status, reason)))
            head = (
                f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\ncontent-type: application/json\r\n"
                f"content-length: {len(body)}\r\nconnection: close\r\n\r\n"
            )
            self.transport.write(head.encode() + body)
        self.transport.close()

    def _drop(self) -> None:
        self._open.pop(self, None)
        self.transport.abort()
