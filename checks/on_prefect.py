"""Prefect's server, against FastAPI's and SQLAlchemy's own APIs."""

import sqlite3
from importlib import import_module

from fastapi.routing import iter_route_contexts
from measuring import Check

app = import_module("project").app
api = next(route.app for route in app.routes if route.path == "/api")
check = Check(app)
check.budgets()
mappers = import_module("prefect.server.database.orm_models").Base.registry.mappers
entities = check.download("get_admin_entity_class_schema")
check.same("entities", [each["table"] for each in entities], [each.local_table.name for each in mappers])
views = [view for view in check.views() if view["uri"].startswith("/api/") and view["name"] != "api:static"]
routes = [
    (f"/api{route.path}", *sorted(route.methods or ["WEBSOCKET"]))
    for route in iter_route_contexts(api.routes)
    if route.endpoint
]
check.same("routes under /api", [(view["uri"], *sorted(view["methods"])) for view in views], routes)
paths = check.download("get_admin_swagger")["paths"] | check.download("get_web_swagger")["paths"]
ours = [(path, verb) for path, item in paths.items() for verb in item if path != "/ui-settings"]
check.same(
    "operations",
    ours,
    [(f"/api{path}", verb) for path, item in api.openapi()["paths"].items() for verb in item],
)
events = check.download("get_admin_event_schema")
named = {handler["name"].rpartition(".")[2] for event in events for handler in event["handlers"]}
theirs = {handler.__name__ for handler in api.exception_handlers.values()}
check.same("exception handlers", named & theirs, theirs)
(blocks,) = sqlite3.connect("home/prefect.db").execute("SELECT count(*) FROM block_type").fetchone()
check.query("SELECT count(*) FROM block_type", blocks)
check.finish()
