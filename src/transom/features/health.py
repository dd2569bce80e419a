"""Addresses for a load balancer. They need no token, so they name nothing."""

import time
from threading import Lock

from transom.data.databases import Databases
from transom.errors import TransomError
from transom.runtime.hub import Hub
from transom.transports.http import Router
from transom.transports.web import HttpRequest, HttpResponse, json_response

#: However often it is asked, the databases are asked this often at most.
_CHECK_SECONDS = 1


class _Readiness:
    def __init__(self, hub: Hub, databases: Databases) -> None:
        self._hub = hub
        self._databases = databases
        self._checks = {"state": False, "databases": False}
        self._due = 0.0
        self._checking = Lock()

    async def respond(self, request: HttpRequest) -> HttpResponse:
        if time.monotonic() >= self._due and self._checking.acquire(blocking=False):
            await request.scheduler.blocking(self._check)
        ready = all(self._checks.values())
        return json_response({"ready": ready} | self._checks, 200 if ready else 503)

    def _check(self) -> None:
        checks = dict.fromkeys(self._checks, False)
        try:
            self._hub.audit.require_room()
            self._hub.state.values.get("ready")
            checks["state"] = True
            for database in self._databases:
                database.engine.clock()
            checks["databases"] = True
        except TransomError:
            pass
        finally:
            self._checks, self._due = checks, time.monotonic() + _CHECK_SECONDS
            self._checking.release()


async def _alive(request: HttpRequest) -> HttpResponse:
    return json_response({"alive": True})


def install(hub: Hub, databases: Databases, router: Router) -> None:
    router.paths["/mcp/health"] = _alive
    router.paths["/mcp/ready"] = _Readiness(hub, databases).respond
