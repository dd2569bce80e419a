"""Oscar, on a copy of its database with a few rows, against Django's own APIs and real requests."""

import logging
import random
import re
import shutil
import sys
import tempfile
from importlib import import_module

from measuring import Check, handled_signals

SAMPLE, SEED = 50, 1
folder = tempfile.TemporaryDirectory()
import_module("shop_settings").DATABASES["default"]["NAME"] = shutil.copy("db.sqlite3", folder.name)
import_module("project")

from django import test  # noqa: E402
from django.apps import apps  # noqa: E402
from django.contrib.admindocs.views import extract_views_from_urlpatterns  # noqa: E402
from django.dispatch import Signal  # noqa: E402
from django.template import engines  # noqa: E402
from django.template.autoreload import get_template_directories  # noqa: E402
from django.template.utils import get_app_template_dirs  # noqa: E402
from django.test.utils import setup_test_environment  # noqa: E402
from django.urls import get_resolver  # noqa: E402


def add_rows():
    def make(model, **values):
        return apps.get_model(model).objects.create(**values)

    user = make("auth.User", username="owner", email="o@example.com", is_staff=True, is_superuser=True)
    kind = make("catalogue.ProductClass", name="Book")
    product = make("catalogue.Product", title="x", product_class=kind)
    apps.get_model("catalogue.Category").add_root(name="x")
    partner = make("partner.Partner", name="x")
    make("partner.StockRecord", product=product, partner=partner, partner_sku="1", price=5, num_in_stock=9)
    country = make("address.Country", iso_3166_1_a2="VN", name="Vietnam", is_shipping_country=True)
    make("address.UserAddress", user=user, line1="x", country=country)
    make("offer.Range", name="x", slug="x")
    make("catalogue.Option", name="x")
    make("catalogue.AttributeOptionGroup", name="x")
    make("auth.Group", name="x")
    make("flatpages.FlatPage", url="/about/", title="x")
    make("shipping.WeightBased", name="x")
    make("wishlists.WishList", owner=user, key="x")
    make("communication.Email", user=user, subject="x")
    make("communication.Notification", recipient=user, subject="x")
    make("reviews.ProductReview", product=product, score=5, title="x", body="x", user=user, status=1)
    make("order.Order", number="1", user=user, total_incl_tax=5, total_excl_tax=5, site_id=1)
    return user


def really_rendered(browsers, view):
    """The page's template when the view itself answers a GET, or None."""
    path = re.sub(r"<[^>]*(slug|key)>", "x", view["uri"])
    path = re.sub(r"<[^>]+>", "1", path)
    for browser in browsers:
        response = browser.get(path)
        if response.status_code == 200 and response.templates and response.templates[0].name:
            if hasattr(response, "template_name"):
                return path, response.resolve_template(response.template_name).template.name
            return path, response.templates[0].name
    return None


def check_templates_of_views(check, user):
    setup_test_environment()
    logging.disable()
    owner, visitor = (test.Client(raise_request_exception=False) for _ in range(2))
    owner.force_login(user)
    outcomes = []
    for view in check.views():
        if "logout" not in view["uri"] and (real := really_rendered((owner, visitor), view)):
            path, template = real
            side = "admin" if path.startswith(("/admin/", "/dashboard/")) else "web"
            found = check.client.call_tool(f"get_{side}_view_schema_by_uri", {"viewUri": path})
            said = {each["name"]: each["certain"] for each in found["structuredContent"]["templates"]}
            wrong = any(certain and name != template for name, certain in said.items())
            outcomes.append((path, template in said, said.get(template, False), wrong))
    groups = {
        f"{SAMPLE} views drawn at random": random.Random(SEED).sample(outcomes, SAMPLE),
        "every view that rendered": outcomes,
        "those outside Django's admin": [each for each in outcomes if not each[0].startswith("/admin/")],
    }
    for title, group in groups.items():
        named, certain, wrong = (sum(each[column] for each in group) for column in (1, 2, 3))
        faults = [path for path, is_named, _, is_wrong in group if is_wrong or not is_named]
        figure = f"{named} of {len(group)} named, {certain} as certain, {wrong} wrong as certain"
        check.expect(title, named >= 0.9 * len(group) and not wrong, f"{figure} {faults[:8] or ''}")


def main():
    user = add_rows()
    get_resolver().check()
    # Counted before Transom adds receivers of its own, which it does not list.
    receivers = handled_signals(sys.modules, Signal, lambda signal: len(signal.receivers))
    check = Check(None)
    # This model is a view that exists only on PostgreSQL, and its item says so.
    check.budgets(faulty=["ProductCategoryHierarchy"])
    entities = check.download("get_admin_entity_class_schema")
    tables = [model._meta.db_table for model in apps.get_models()]
    check.same("entities", [each["table"] for each in entities], tables)
    routes = extract_views_from_urlpatterns(get_resolver().url_patterns)
    names = [name and ":".join([*(spaces or ()), name]) for _, _, spaces, name in routes]
    check.same("routes", [view["name"] for view in check.views()], names)
    folders = {*get_template_directories(), *get_app_template_dirs("templates")}
    files = {file.relative_to(top).as_posix() for top in folders for file in top.rglob("*") if file.is_file()}
    templates = check.download("get_admin_template_parameters_schema")
    check.same("templates", [each["name"] for each in templates], files)
    engine = engines["django"].engine
    libraries = [*engine.template_builtins, *engine.template_libraries.values()]
    for kind in ("tag", "filter"):
        theirs = {name for library in libraries for name in getattr(library, f"{kind}s")} - {"ezyfunction"}
        check.same(f"{kind}s", {each["name"] for each in check.functions(kind)} - {"ezyfunction"}, theirs)
    signals = [each for each in check.download("get_admin_event_schema") if each["kind"] == "django signal"]
    counts = [
        sum(len(it.get("senders", [None])) for it in each["handlers"]) for each in signals if each["handlers"]
    ]
    check.same("signals with receivers, by their number", counts, receivers)
    check.query("SELECT count(*) FROM catalogue_product", apps.get_model("catalogue.Product").objects.count())
    check_templates_of_views(check, user)
    check.finish()


main()
