"""One OpenAPI document for the whole app."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from transom.adapters.structure.operations import built_paths, template_of
from transom.adapters.structure.tracing.objects import descends
from transom.adapters.structure.views import AppViews
from transom.catalog.openapi_parts import free_name, operations_in, rewritten
from transom.catalog.structure import Facts, Route, problem
from transom.runtime.app import App

#: Where a description applies, and how to get it.
Described = tuple[str, Callable[[], Any]]


def describe_api(app: App, views: AppViews, built: bool) -> Facts:
    """The app's own descriptions, joined, and operations built from the routes that none of them covers."""
    title = getattr(app.native, "title", None) or getattr(app.native, "name", None) or "Application"
    document: Facts = {"openapi": "3.1.0", "info": {"title": title, "version": "1"}, "paths": {}}
    covered: list[str] = []
    for prefix, describe in _own_descriptions(app, views):
        try:
            # A copy, since the app serves the original.
            part = json.loads(json.dumps(describe(), default=str))
        except Exception as error:
            document.setdefault("x-errors", []).append(f"{prefix or '/'}: {problem(error)}")
            continue
        if not covered:
            kept = ("paths", "components", "tags", "security", *(("servers",) if prefix else ()))
            document |= {key: value for key, value in part.items() if key not in kept}
        covered.append(prefix)
        _join(document, _without_borrowed(part, prefix, views), prefix)
    plain = [route for route in views.routes if built and not _is_covered(route, covered, views)]
    taken = {operation["operationId"] for operation in operations_in(document) if "operationId" in operation}
    document["paths"] = built_paths(views, plain, taken) | document["paths"]
    return document


def _without_borrowed(part: Facts, prefix: str, views: AppViews) -> Facts:
    """An app may pass a mounted app's paths off as its own, though they answer only under its prefix."""
    served = {template_of(route.uri) for route in views.routes}
    mounts = [mount for mount, _ in getattr(views.routing, "apps", ())]
    paths = {
        path: item
        for path, item in part.get("paths", {}).items()
        if prefix + path in served or not any(mount + path in served for mount in mounts)
    }
    return part | {"paths": paths}


def _is_covered(route: Route, covered: list[str], views: AppViews) -> bool:
    prefixes = [prefix for prefix, _ in getattr(views.routing, "apps", ())] + covered
    nearest = max((each for each in prefixes if route.uri.startswith(f"{each}/")), key=len, default=None)
    return nearest in covered


def _own_descriptions(app: App, views: AppViews) -> Iterator[Described]:
    if app.framework == "starlette":
        for prefix, mounted in getattr(views.routing, "apps", ()):
            if descends(type(mounted), "fastapi.FastAPI"):
                yield prefix, mounted.openapi
    elif app.framework == "flask":
        for api in app.native.extensions.get("flask-smorest", {}).get("apis", {}).values():
            yield "", api["ext_obj"].spec.to_dict
        if descends(type(app.native), "apiflask.APIFlask"):
            yield "", partial(getattr, app.native, "spec")
    else:
        from django.apps import apps

        if apps.is_installed("drf_spectacular"):
            yield "", _spectacular
        held = (getattr(route.endpoint, "keywords", {}).get("api") for route in views.routes)
        for api in dict.fromkeys(each for each in held if descends(type(each), "ninja.NinjaAPI")):
            yield "", getattr(api, "get_openapi_schema")  # noqa: B009 - its type is known only by name


def _spectacular() -> Any:
    from importlib import import_module

    generator = import_module("drf_spectacular.settings").spectacular_settings.DEFAULT_GENERATOR_CLASS
    return generator().get_schema(request=None, public=True)


def _join(document: Facts, part: Facts, prefix: str) -> None:
    part = _without_clashes(part, document.get("components", {}))
    taken = {operation.get("operationId") for operation in operations_in(document)}
    for operation in operations_in(part):
        if "security" in part:
            operation.setdefault("security", part["security"])
        if name := operation.get("operationId"):
            operation["operationId"] = free_name(name, taken)
            taken.add(operation["operationId"])
    for path, item in part.get("paths", {}).items():
        document["paths"].setdefault(prefix + path, item)
    for section, members in part.get("components", {}).items():
        document.setdefault("components", {}).setdefault(section, {}).update(members)
    tags = {tag["name"]: tag for tag in (*part.get("tags", ()), *document.get("tags", ()))}
    document |= {"tags": list(tags.values())} if tags else {}


def _without_clashes(part: Facts, existing: Facts) -> Facts:
    """Two mounted apps may each have an `Item` of their own."""
    while True:
        own = part.get("components", {})
        renamed = {
            (section, name): free_name(name, {*existing[section], *members})
            for section, members in own.items()
            for name, member in members.items()
            if existing.get(section, {}).get(name, member) != member
        }
        if not renamed:
            return part
        for (section, name), new in renamed.items():
            own[section][new] = own[section].pop(name)
            for holder in (part, *operations_in(part)) if section == "securitySchemes" else ():
                for demand in holder.get("security", ()):
                    demand |= {new: demand.pop(name)} if name in demand else {}
        # What refers to a renamed one now differs too, and is renamed in the next round.
        targets = {
            f"#/components/{kind}/{old}": f"#/components/{kind}/{new}" for (kind, old), new in renamed.items()
        }
        part = rewritten(part, targets)
