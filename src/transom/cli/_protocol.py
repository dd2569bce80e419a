"""uvicorn's HTTP protocol, with two changes for an MCP server."""

import asyncio
import logging
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class _JoinedWrites:
    """Sends a response's head together with its body. Two packets cost more than answering a small call."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport = transport
        self._soon = loop.call_soon
        self._head: bytes | None = None
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        head, self._head = self._head, None
        if head is not None:
            self._transport.writelines((head, data))
        elif data.startswith(b"HTTP/1.1 "):
            self._head = data
            self._soon(self._flush)
        else:
            self._transport.write(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        if self._head is not None and not self.is_closing():
            self.write(b"")


class Protocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, _JoinedWrites(transport, self.loop))

    def shutdown(self) -> None:
        super().shutdown()
        self.logger.addFilter(_is_not_a_cancellation)
        # A listen stream never finishes, so waiting for it would make every shutdown take the full time.
        if (b"mcp-method", b"subscriptions/listen") in (self.headers or ()):
            self.transport.close()


def _is_not_a_cancellation(record: logging.LogRecord) -> bool:
    """uvicorn says in one line that it cut calls short, and then adds a traceback for each."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))
