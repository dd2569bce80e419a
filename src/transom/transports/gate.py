"""The checks in front of every HTTP address that serves data."""

from collections.abc import Awaitable, Callable

from transom.protocol.errors import FORBIDDEN, UNAUTHORIZED, ProtocolError, excerpt
from transom.protocol.messages import Json, failure
from transom.runtime.hub import Hub
from transom.runtime.peer import Caller, Peer
from transom.transports.origins import Origins, cors_headers
from transom.transports.web import HttpRequest, HttpResponse, Route, json_response


class Gate:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        #: Further ways to recognise a caller, tried when the bearer token is none of Transom's.
        self.authenticators: list[Callable[[HttpRequest], Awaitable[Caller | None]]] = []
        self._origins = Origins(hub.settings)
        self._public_url = hub.settings.public_url and hub.settings.public_url.rstrip("/")

    def base_url(self, request: HttpRequest) -> str:
        host = request.headers.get("host", "localhost")
        return self._public_url or f"{request.scheme}://{host}{request.root}"

    def checking_origin(self, route: Route) -> Route:
        async def checked(request: HttpRequest) -> HttpResponse:
            origin = request.headers.get("origin")
            if origin is None:
                return await route(request)
            if not self._origins.allows(origin):
                message = f"The origin {excerpt(origin)} is not allowed. The setting is allowed_origins."
                self._record(request, message)
                return json_response(failure(None, ProtocolError(FORBIDDEN, message)), 403)
            response = HttpResponse(204, []) if request.method == "OPTIONS" else await route(request)
            response.headers += cors_headers(request)
            return response

        return checked

    async def caller(self, request: HttpRequest) -> Caller | None:
        scheme, _, token = request.headers.get("authorization", "").strip().partition(" ")
        if scheme.lower() != "bearer" or not token:
            return None
        caller = await self._hub.authenticator.authenticate(token.strip(), request.scheduler)
        for authenticate in self.authenticators:
            caller = caller or await authenticate(request)
        return caller

    def challenge(self, request: HttpRequest, message: str | None = None) -> HttpResponse:
        if "authorization" in request.headers:
            message, header = (
                "The bearer token is unknown, expired or revoked.",
                'Bearer error="invalid_token"',
            )
        else:
            message, header = message or "Send the header Authorization: Bearer <token>.", "Bearer"
        self._record(request, message)
        response = json_response(failure(None, ProtocolError(UNAUTHORIZED, message)), 401)
        response.headers.append(("www-authenticate", header))
        return response

    def peer(self, request: HttpRequest, caller: Caller, notify: Callable[[Json], None]) -> Peer:
        return Peer(
            caller,
            request.scheduler,
            request.cancellation,
            notify,
            headers=request.headers,
            base_url=self.base_url(request),
            address=request.address,
            can_listen=False,
            native=request.native,
        )

    def _record(self, request: HttpRequest, reason: str) -> None:
        client = request.headers.get("user-agent")
        self._hub.audit.record_failed_sign_in("sign-in", client, request.address, reason)
