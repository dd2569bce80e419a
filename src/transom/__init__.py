"""A safe window for AI clients into an app that already exists."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from transom.version import VERSION as __version__

if TYPE_CHECKING:
    from transom.auth.principal import Principal
    from transom.errors import ConfigurationError, ToolError
    from transom.protocol.encoding import Stream
    from transom.runtime.context import Context
    from transom.runtime.results import Media, Result
    from transom.server import Server

__all__ = [
    "ConfigurationError",
    "Context",
    "Media",
    "Principal",
    "Result",
    "Server",
    "Stream",
    "ToolError",
    "__version__",
]

# Loaded on first use, so that a command which needs no server does not import one.
_HOMES = {
    "ConfigurationError": "errors",
    "Context": "runtime.context",
    "Media": "runtime.results",
    "Principal": "auth.principal",
    "Result": "runtime.results",
    "Server": "server",
    "Stream": "protocol.encoding",
    "ToolError": "errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'transom' has no attribute {name!r}")
    return getattr(import_module(f"transom.{_HOMES[name]}"), name)
