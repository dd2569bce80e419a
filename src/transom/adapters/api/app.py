"""The attached app's own API, reached in process as the caller."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from transom.catalog.openapi.operations import encoding_of
from transom.runtime.app import App, AppRequest, AppResponse
from transom.runtime.context import Context
from transom.settings.api import ApiSettings


@dataclass(frozen=True, slots=True)
class OwnApp:
    app: App
    settings: ApiSettings
    supplied: Collection[tuple[str, str]] = ()

    async def send(self, request: AppRequest, ctx: Context) -> AppResponse:
        timeout, max_bytes = self.settings.timeout, self.settings.max_response_bytes
        response = await self.app.call(request, ctx, timeout=timeout, max_bytes=max_bytes)
        if response.status >= 500 and encoding_of(response.headers.get("content-type", "")) != "json":
            # In debug mode this is a traceback, with the app's settings and local variables.
            return replace(response, body=b"")
        return response
