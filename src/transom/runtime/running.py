"""The requests in progress, so that a cancel notification finds its own."""

import time
from collections.abc import Hashable
from typing import Any

from transom.protocol.messages import RequestId
from transom.runtime.context import Context
from transom.runtime.relay import Relay


class RunningRequests:
    def __init__(self, relay: Relay) -> None:
        self._relay = relay
        self._contexts: dict[Context, Hashable] = {}
        relay.on("cancel", self._cancel_for_another_worker)

    def add(self, ctx: Context) -> None:
        self._contexts[ctx] = (ctx.peer.session, ctx.principal.id, ctx.request.id)
        if ctx.peer.session is None:
            self._relay.listen()

    def remove(self, ctx: Context) -> None:
        del self._contexts[ctx]

    def cancel(self, identifier: RequestId, ctx: Context) -> None:
        found = self._cancel((ctx.peer.session, ctx.principal.id, identifier), time.time())
        if not found and ctx.peer.session is None:
            self._relay.send("cancel", [ctx.principal.id, identifier])

    def _cancel_for_another_worker(self, content: Any, sent: float) -> None:
        self._cancel((None, *content), sent)

    def _cancel(self, wanted: Hashable, asked: float) -> bool:
        found = [ctx for ctx, key in self._contexts.copy().items() if key == wanted and ctx.started <= asked]
        # Two clients that share a token may use one id; then nobody can tell whose request is meant.
        if len(found) == 1:
            found[0].cancellation.cancel()
        return bool(found)
