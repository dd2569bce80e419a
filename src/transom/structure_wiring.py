"""Joins the adapters that read an app to the tools that describe it."""

from contextlib import AbstractContextManager
from functools import partial
from typing import Protocol, cast

from transom.catalog.structure import Facts, Sources
from transom.data.databases import Databases
from transom.errors import ConfigurationError
from transom.features import data, functions, structure
from transom.features.structure.collections import Structure
from transom.features.structure.declarations import Declarations
from transom.features.structure.redaction import Redactor
from transom.runtime.app import App
from transom.runtime.hub import Hub


class _Composed(Protocol):
    """What a `Server`, which lies above this layer, has beyond a `Hub`."""

    databases: Databases

    def installing(self) -> AbstractContextManager[None]: ...


def install_structure(server: Hub, app: App) -> None:
    """Register every structure tool. Nothing is read from the app until one is called."""
    composed = cast(_Composed, server)
    described = Structure(server, app, composed.databases, declarations_of(server), partial(_sources, app))
    with composed.installing():
        structure.install(server, composed.databases, described)
        functions.install(server)
        data.install(server, composed.databases)
    vars(server)["_structure"] = described


def declarations_of(server: Hub) -> Declarations:
    """Where the owner adds to what is discovered. It can be used at any time."""
    declarations: Declarations = vars(server).setdefault("structure", Declarations(server.settings.structure))
    return declarations


def structure_of(server: Hub) -> Structure:
    """The collections behind the tools, once the server has been prepared."""
    described: Structure | None = vars(server).get("_structure")
    if described is None:
        raise ConfigurationError(f"The server `{server.name}` is not attached to an app.")
    return described


def openapi_document(app: App) -> Facts:
    """The whole API of an app, admin and web, without its secrets. It blocks."""
    reader = _sources(app).reader
    document: Facts = Redactor(reader.secrets()).clean(reader.openapi())
    return document


def _sources(app: App) -> Sources:
    from transom.adapters.hooks import event_items
    from transom.adapters.structure.reader import AppReader
    from transom.adapters.structure.template_files import TemplateFiles
    from transom.adapters.structure.views import identify
    from transom.adapters.templates import function_items

    templates = TemplateFiles(app).items
    return Sources(
        AppReader(app), templates, partial(function_items, app), partial(event_items, app), identify
    )
