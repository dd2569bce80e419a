"""Serving over HTTP with uvicorn."""

import gc
import inspect
import os
import signal
import socket
import sys
from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any

import click
import uvicorn
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware
from uvicorn.supervisors import Multiprocess

from transom.cli._protocol import Protocol
from transom.cli._target import Target
from transom.errors import ConfigurationError
from transom.transports.sockets import BoundedProtocol

LOOPBACK = "127.0.0.1"
BACKLOG = 2048
_FORWARDED = frozenset({b"x-forwarded-for", b"x-forwarded-proto"})
#: How long running calls get to finish.
SHUTDOWN_SECONDS = 10

port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 picks a free one."
)


class _Protocol(Protocol, BoundedProtocol):
    """Quick and bounded."""


def listen(host: str, port: int) -> socket.socket:
    """Open the port before anything is announced, so that whoever reads the URL can connect."""
    if not host:
        raise ConfigurationError("--host is empty. To listen on every address, give 0.0.0.0.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        address = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4]
        listener = socket.create_server(address, family=family, backlog=BACKLOG)
    except (socket.gaierror, UnicodeError):
        raise ConfigurationError(
            f"Cannot listen on {host}: it is not a known host name or address."
        ) from None
    except OSError as error:
        raise ConfigurationError(
            f"Cannot listen on {host} port {port}: {os.strerror(error.errno or 0)}."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def endpoint(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/mcp" if ":" in host else f"http://{host}:{port}/mcp"


def exit_on_terminate() -> None:
    """Make SIGTERM unwind the stack. uvicorn raises it again after its shutdown, which would skip cleanup."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))


def run(application: object, listener: socket.socket) -> None:
    uvicorn.Server(_config(lambda: application, workers=1)).run([listener])


def run_workers(target: Target, listener: socket.socket, workers: int) -> None:
    """Each worker is a new process that loads the target for itself. One that dies is replaced."""
    config = _config(partial(_application, target), workers)
    arguments: dict[str, Any] = {"sockets": [listener]}
    if "target" in inspect.signature(Multiprocess).parameters:  # The app may pin an older uvicorn.
        arguments["target"] = uvicorn.Server(config).run
    Multiprocess(config, **arguments).run()


def _application(target: Target) -> object:
    return target.load().asgi


def _tuned(factory: Callable[[], object]) -> object:
    # The process is ours, so the cycle collector need not run every few calls.
    gc.set_threshold(50_000)
    application: Any = factory()
    proxied: Any = ProxyHeadersMiddleware(
        application, os.environ.get("FORWARDED_ALLOW_IPS", f"{LOOPBACK},::1")
    )

    def route(scope: Any, receive: Any, send: Any) -> Any:
        """Only a request that came through a proxy pays for reading its headers."""
        is_direct = _FORWARDED.isdisjoint(map(itemgetter(0), scope.get("headers", ())))
        return (application if is_direct else proxied)(scope, receive, send)

    return route


def _config(factory: Callable[[], object], workers: int) -> uvicorn.Config:
    return uvicorn.Config(
        partial(_tuned, factory),
        factory=True,
        interface="asgi3",
        workers=workers,
        http=_Protocol,
        ws="none",
        backlog=BACKLOG,
        log_level="warning",
        # A download's URL carries its signature, so URLs are never logged.
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
