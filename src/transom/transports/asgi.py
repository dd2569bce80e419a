"""The router as an ASGI application."""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import aclosing, suppress
from typing import Any

from transom.protocol.messages import MAX_MESSAGE_BYTES
from transom.runtime.cancellation import Cancellation, Cancelled
from transom.runtime.hub import Hub
from transom.runtime.scheduling import LOOP
from transom.transports.http import Router
from transom.transports.web import HttpRequest, HttpResponse

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
#: Most requests are over by then, and never pay for a task that watches the connection.
_WATCH_AFTER_SECONDS = 0.05


class AsgiApplication:
    def __init__(self, hub: Hub, router: Router) -> None:
        self._hub = hub
        self._router = router

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self.serve(scope, receive, send)
        elif scope["type"] == "lifespan":
            await self._lifespan(receive, send)
        else:
            await send({"type": "websocket.close"})

    async def serve(self, scope: Message, receive: Receive, send: Send, native: Any = None) -> None:
        headers = {
            name.decode("latin-1").lower(): value.decode("latin-1") for name, value in scope["headers"]
        }
        root = scope.get("root_path", "").rstrip("/")
        path: str = scope["path"]
        request = HttpRequest(
            scope["method"],
            path.removeprefix(root) if path.startswith(f"{root}/") else path,
            scope["query_string"].decode("latin-1"),
            headers,
            await _read_body(receive),
            scope.get("scheme", "http"),
            root,
            LOOP,
            address=(scope.get("client") or [None])[0],
            native=native,
        )
        watch = _HangUpWatch(receive, request.cancellation)
        try:
            await _send(await self._router.respond(request), send)
        except Cancelled:
            pass
        except BaseException:
            request.cancellation.cancel()
            raise
        finally:
            watch.stop()

    async def _lifespan(self, receive: Receive, send: Send) -> None:
        await receive()
        stage = "startup"
        try:
            async with self._hub.running():
                await send({"type": "lifespan.startup.complete"})
                stage = "shutdown"
                await receive()
        except Exception as error:
            await send({"type": f"lifespan.{stage}.failed", "message": f"{type(error).__name__}: {error}"})
        else:
            await send({"type": "lifespan.shutdown.complete"})


class _HangUpWatch:
    __slots__ = ("_cancellation", "_pending", "_receive")

    def __init__(self, receive: Receive, cancellation: Cancellation) -> None:
        self._receive = receive
        self._cancellation = cancellation
        self._pending: asyncio.TimerHandle | asyncio.Task[None]
        self._pending = asyncio.get_running_loop().call_later(_WATCH_AFTER_SECONDS, self._start)

    def _start(self) -> None:
        self._pending = asyncio.create_task(self._wait())

    async def _wait(self) -> None:
        with suppress(OSError):
            # Asked once: some middleware answers every call with the body again, without waiting.
            if (await self._receive())["type"] != "http.disconnect":
                return
        self._cancellation.cancel()

    def stop(self) -> None:
        self._pending.cancel()


async def _read_body(receive: Receive) -> bytes | None:
    chunks, size = [], 0
    while True:
        message = await receive()
        chunks.append(message.get("body", b""))
        size += len(chunks[-1])
        if size > MAX_MESSAGE_BYTES:
            return None
        if not message.get("more_body"):
            return b"".join(chunks)


async def _send(response: HttpResponse, send: Send) -> None:
    body = response.body
    headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in response.headers]
    if isinstance(body, bytes) and response.status not in (204, 304):
        headers.append((b"content-length", b"%d" % len(body)))
    await send({"type": "http.response.start", "status": response.status, "headers": headers})
    if not isinstance(body, bytes):
        async with aclosing(body):
            async for chunk in body:
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        body = b""
    await send({"type": "http.response.body", "body": body})
