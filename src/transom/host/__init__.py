"""The client side: many MCP servers behind one object, for a script or a model. Needs the `host` extra."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from transom.host.errors import NotApproved, ServerError
from transom.host.person import Person

if TYPE_CHECKING:
    from transom.host.host import Host
    from transom.host.toolbox import Toolbox

__all__ = ["Host", "NotApproved", "Person", "ServerError", "Toolbox"]


def __getattr__(name: str) -> Any:
    # The SDK is slow to import, and editing a client's configuration does not need it.
    if name in ("Host", "Toolbox"):
        return getattr(import_module(f"{__name__}.{name.lower()}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
