"""uvicorn's HTTP protocol, with two changes for an MCP server."""

import asyncio
import logging
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

#: Anything larger goes out at once, so that the transport can push back on a stream.
_HELD_BYTES = 32 * 1024


class _JoinedWrites:
    """Sends what one turn of the loop wrote at the start of the next.

    A response then leaves in one packet, and the turn's calls are not each interrupted by a woken reader.
    """

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport = transport
        self._soon = loop.call_soon
        self._held: list[bytes] = []
        self._size = 0
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._held:
            self._soon(self._flush)
        self._held.append(data)
        self._size += len(data)
        if self._size > _HELD_BYTES:
            self._flush()

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        held, self._held, self._size = self._held, [], 0
        if held and not self.is_closing():
            self._transport.writelines(held)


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
