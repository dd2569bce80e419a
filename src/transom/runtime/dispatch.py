"""The pipeline: one request in, one answer out, on every transport."""

from collections.abc import AsyncGenerator, Hashable
from dataclasses import dataclass
from typing import Any

from transom.errors import ToolError
from transom.events.names import action_event
from transom.events.registry import Registration, Registry
from transom.protocol import errors, revisions
from transom.protocol.encoding import Gapped, encode, encode_message
from transom.protocol.errors import ProtocolError
from transom.protocol.headers import check_routing_headers, check_version_header
from transom.protocol.messages import Json, Request, RequestId, failure, success
from transom.runtime.cancellation import Cancellation, Cancelled
from transom.runtime.context import Context, InputRequired
from transom.runtime.faults import masked
from transom.runtime.inputs import InputExchange
from transom.runtime.invocation import Invoker
from transom.runtime.limits import RateLimited, RateLimiter
from transom.runtime.peer import Peer
from transom.runtime.results import error_text, failed
from transom.runtime.streaming import pour

#: Answered from memory, and needed to connect at all, so they do not count against the rate limit.
_FREE_METHODS = revisions.LISTS | {"initialize", "ping", "server/discover"}
_MAX_INPUT_ROUNDS = 20


@dataclass(slots=True)
class Answer:
    body: bytes | AsyncGenerator[bytes, None]
    status: int = 200
    error: ProtocolError | None = None


def refusal(identifier: RequestId | None, error: ProtocolError) -> Answer:
    return Answer(encode(failure(identifier, error)), error.status, error)


class Dispatcher:
    def __init__(
        self, registry: Registry, invoker: Invoker, inputs: InputExchange, limiter: RateLimiter, info: Json
    ) -> None:
        self._registry = registry
        self._invoker = invoker
        self._inputs = inputs
        self._limiter = limiter
        self._signature = {revisions.SERVER_KEY: info}
        self._running: dict[Hashable, list[Cancellation]] = {}

    async def handle(self, request: Request, peer: Peer) -> Answer | None:
        """Never raises. A notification has no answer."""
        header_version = peer.headers.get("mcp-protocol-version") if peer.headers else None
        ctx = Context(
            request, peer, self._registry.snapshot, revisions.is_modern(request.meta, header_version)
        )
        if request.id is None:
            await self._notice(ctx)
            return None
        key = (peer.session, ctx.principal.id, request.id)
        running = self._running.setdefault(key, [])
        running.append(peer.cancellation)
        try:
            result = await self._result(self._admit(ctx), ctx)
            peer.cancellation.check()
            message = encode_message(success(request.id, self._dress(result, ctx) if ctx.modern else result))
            return Answer(pour(message, ctx) if isinstance(message, Gapped) else message)
        except (Exception, Cancelled, SystemExit) as error:
            return self._failure(error, ctx)
        finally:
            running.remove(peer.cancellation)
            if not running:
                self._running.pop(key, None)

    def cancel(self, identifier: RequestId, ctx: Context) -> None:
        running = list(self._running.get((ctx.peer.session, ctx.principal.id, identifier), ()))
        # Two clients that share a token may use one id; then nobody can tell whose request is meant.
        if len(running) == 1:
            running[0].cancel()

    def _admit(self, ctx: Context) -> Registration:
        request, headers = ctx.request, ctx.peer.headers
        if ctx.modern:
            revisions.check_envelope(request.meta)
            if headers is not None:
                check_version_header(request, headers)
            revisions.check_version(request.meta[revisions.VERSION_KEY])
            if headers is not None:
                check_routing_headers(request, headers)
        entry = self._method(ctx)
        other_era = revisions.HANDSHAKE_ONLY if ctx.modern else revisions.MODERN_ONLY
        if entry is None or request.method in other_era or request.method.startswith("notifications/"):
            raise errors.method_not_found(request.method)
        if request.method not in _FREE_METHODS:
            self._limiter.admit(ctx.principal.id)
        return entry

    def _method(self, ctx: Context) -> Registration | None:
        entry = ctx.snapshot.events.get(action_event("method", ctx.request.method))
        return entry if entry and ctx.principal.may(entry.scopes) else None

    async def _notice(self, ctx: Context) -> None:
        # A request without an id must not act unseen, so only real notifications have handlers run.
        if ctx.request.method.startswith("notifications/") and (entry := self._method(ctx)):
            try:
                await self._invoker.invoke(entry, ctx.request.params, ctx)
            except Exception as error:
                masked(error, ctx.request.method, ctx)

    async def _result(self, entry: Registration, ctx: Context) -> Any:
        params = ctx.request.params
        may_ask = ctx.request.method in revisions.NAMED_BY
        if ctx.modern and may_ask and ("inputResponses" in params or "requestState" in params):
            await self._inputs.receive(ctx)
        for _ in range(_MAX_INPUT_ROUNDS):
            try:
                result = await self._invoker.invoke(entry, params, ctx)
            except InputRequired as needed:
                if not may_ask:
                    raise RuntimeError("only tools, prompts and resources can ask for input") from None
                if ctx.modern:
                    return await self._inputs.defer(needed.requests, ctx)
                await self._inputs.gather(needed.requests, ctx)
                ctx.asked = 0
            else:
                return {} if result is None else result
        raise ToolError(f"The call still lacked its input after {_MAX_INPUT_ROUNDS} requests.")

    def _dress(self, result: Json, ctx: Context) -> Json:
        """Add what 2026-07-28 requires of every result."""
        meta = result.get("_meta")
        dressed = {"resultType": "complete", **result}
        dressed["_meta"] = self._signature | meta if meta else self._signature
        lifetime = revisions.CACHE_LIFETIMES.get(ctx.request.method)
        if lifetime is not None and dressed["resultType"] == "complete":
            return {"ttlMs": lifetime, "cacheScope": "private"} | dressed
        return dressed

    def _failure(self, error: BaseException, ctx: Context) -> Answer:
        identifier, method = ctx.request.id, ctx.request.method
        assert identifier is not None
        if isinstance(error, Cancelled):
            error = ProtocolError(errors.CANCELLED, "Request cancelled")
        elif not isinstance(error, ProtocolError):
            shown = masked(error, errors.excerpt(method), ctx)
            if method == "tools/call":
                # As a result, it reaches the model, which can act on it.
                result = failed(shown)
                return Answer(encode(success(identifier, self._dress(result, ctx) if ctx.modern else result)))
            if isinstance(shown, RateLimited):
                data = {"retryAfter": shown.retry_after}
                error = ProtocolError(errors.RATE_LIMITED, error_text(shown), data, status=429)
            else:
                code = errors.INVALID_PARAMS if shown is error else errors.INTERNAL_ERROR
                error = ProtocolError(code, error_text(shown))
        answer = refusal(identifier, error)
        if not ctx.modern:
            answer.status = 200
        return answer
