"""The console's addresses, and the checks in front of them."""

from transom.data.databases import Databases
from transom.runtime.hub import Hub
from transom.transports.gate import Gate
from transom.transports.web import HttpRequest, HttpResponse, json_response


class Site:
    def __init__(self, hub: Hub, databases: Databases, gate: Gate) -> None:
        self._hub = hub

    async def respond(self, request: HttpRequest) -> HttpResponse:
        return json_response({"error": "There is no such page."}, 404)
