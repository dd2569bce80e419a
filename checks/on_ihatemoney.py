"""ihatemoney, against Flask's, Jinja's and SQLAlchemy's own APIs."""

from importlib import import_module

from measuring import Check

app = import_module("project").app
models = import_module("ihatemoney.models")
filters = set(app.jinja_env.filters)
hooks = {
    kind: [getattr(each, "func", each).__name__ for functions in registry.values() for each in functions]
    for kind, registry in {
        "before_request": app.before_request_funcs,
        "after_request": app.after_request_funcs,
        "url_value_preprocessor": app.url_value_preprocessors,
        "url_defaults": app.url_default_functions,
    }.items()
}
check = Check(app)
check.budgets()
tables = [mapper.local_table.name for mapper in models.db.Model.registry.mappers]
check.same("entities", [each["table"] for each in check.download("get_admin_entity_class_schema")], tables)
rules = [(rule.rule, rule.endpoint, *sorted(rule.methods)) for rule in app.url_map.iter_rules()]
check.same("routes", [(view["uri"], view["name"], *sorted(view["methods"])) for view in check.views()], rules)
templates = check.download("get_admin_template_parameters_schema")
check.same("templates", [each["name"] for each in templates], app.jinja_env.list_templates())
check.same("filters", [each["name"] for each in check.functions("filter")], filters)
events = check.download("get_admin_event_schema")
for kind, functions in hooks.items():
    handlers = [handler for event in events if event["name"].endswith(kind) for handler in event["handlers"]]
    if functions:
        check.same(f"{kind} hooks", [each["name"].rpartition(".")[2] for each in handlers], functions)
with app.app_context():
    check.query("SELECT count(*) FROM project", models.Project.query.count())
check.finish()
