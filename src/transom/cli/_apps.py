"""From `--app module:attribute` to a server."""

import traceback
from functools import reduce
from importlib import import_module
from pathlib import Path

from transom.errors import ConfigurationError, TransomError
from transom.server import Server


def import_server(reference: str) -> Server:
    app = _import(reference)
    if not isinstance(app, Server):
        raise ConfigurationError(f"{reference} is a {type(app).__name__}, not a transom.Server.")
    return app


def _import(reference: str) -> object:
    module_name, _, attribute = reference.partition(":")
    if not module_name or not attribute or module_name.endswith(".py") or "/" in module_name:
        raise ConfigurationError(f"Write --app as module:attribute, such as shop.main:mcp, not {reference}.")
    try:
        module = import_module(module_name)
    except TransomError:
        raise
    except (Exception, SystemExit) as error:
        raise ConfigurationError(
            f"{module_name} does not import: {type(error).__name__}: {error}{_place(error)}"
        ) from None
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise ConfigurationError(f"The module {module_name} has no attribute {attribute}.") from None


def _place(error: BaseException) -> str:
    """The last line of the project's own code that ran, which stands in for the traceback."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        if (
            path.is_relative_to(Path.cwd())
            and "site-packages" not in path.parts
            and frame.filename != __file__
        ):
            return f" ({path.relative_to(Path.cwd())}, line {frame.lineno})"
    return ""
