import sqlite3
import sys

import flask
import flask_smorest
import pytest
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from flask import request

from tests.api.calls import error_of, found, read, write
from tests.support.processes import run
from transom import fastapi as for_fastapi
from transom import flask as for_flask

DRF_PROJECT = """
import django.core.management
from django.conf import settings

settings.configure(
    SECRET_KEY="x" * 40,
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "rest_framework"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}},
)
django.setup()
django.core.management.call_command("migrate", verbosity=0)
from django.contrib.auth.models import Group
from rest_framework import decorators, response, routers, serializers, viewsets
from transom.django import attach
from transom.testing import Client

class GroupSerializer(serializers.ModelSerializer):
    class Meta:
        model, fields = Group, ["id", "name"]

class Groups(viewsets.ModelViewSet):
    queryset, serializer_class = Group.objects.all(), GroupSerializer

    @decorators.action(detail=False)
    def tidy(self, request):
        Group.objects.all().delete()
        return response.Response({})

router = routers.DefaultRouter()
router.register("groups", Groups)
urlpatterns = router.urls
server = attach(urlpatterns, api={"writes": ["group_list_post"]})
client = Client(server, elicit=lambda question: {"action": "accept"})
tools = client.call_tool("find_tools", {"query": "group"})["structuredContent"]["tools"]
print(*(tool["name"] for tool in tools))
client.call_tool("call_write_tool", {"name": "group_list_post", "arguments": {"body": {"name": "tea"}}})
for key in ("tidy", 1):
    answer = client.call_tool("call_read_tool", {"name": "group_detail_get", "arguments": {"pk": key}})
    print(answer["content"][0]["text"])
"""
SPECTACULAR_PROJECT = """
import django
from django.conf import settings

settings.configure(
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "drf_spectacular"],
    REST_FRAMEWORK={"DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema"},
    SPECTACULAR_SETTINGS={"SCHEMA_PATH_PREFIX": "/api", "SCHEMA_PATH_PREFIX_TRIM": True},
)
django.setup()
from django.http import JsonResponse
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view
from transom.django import attach
from transom.testing import Client

urlpatterns = [
    path("api/described/", api_view()(lambda request: JsonResponse({}))),
    path("api/left-out/", extend_schema(exclude=True)(api_view()(lambda request: None))),
    path("stock/", lambda request: JsonResponse({"tea": 3}), name="stock"),
]
client = Client(attach(urlpatterns))
tools = client.call_tool("find_tools", {"query": "stock described left out"})["structuredContent"]["tools"]
print(*sorted(tool["name"] for tool in tools))
for name in ("stock", "described_retrieve"):
    print(client.call_tool("call_read_tool", {"name": name})["content"][0]["text"])
"""


def rotate(connection):
    connection.execute("DELETE FROM notes")


def fetch(connection, statement):
    rows = connection.execute(statement).fetchall()
    connection.commit()
    return rows


@pytest.fixture
def notes_app():
    app, connection = flask.Flask(__name__), sqlite3.connect(":memory:", check_same_thread=False)
    connection.execute("CREATE TABLE notes AS SELECT 1")

    @app.get("/api/nightly")
    def nightly():
        rotate(connection)
        return {}

    @app.route("/api/notes", methods=["GET", "POST"])
    def notes():
        if request.method == "GET":
            return {"notes": fetch(connection, "SELECT * FROM notes")}
        connection.execute("INSERT INTO notes VALUES (2)")
        return {}

    yield app
    connection.close()


def test_a_get_whose_source_changes_data_is_no_read(attached, notes_app):
    assert found(attached(for_flask, notes_app, api={"reads": ["*"]})) == ["notes_get", "notes_post"]


def test_such_a_get_is_a_write_once_it_is_named(attached, notes_app):
    server = attached(for_flask, notes_app, api={"writes": ["nightly"]})
    assert read(server, "notes_get")["structuredContent"]["body"] == {"notes": [[1]]}
    write(server, "nightly")
    assert read(server, "notes_get")["structuredContent"]["body"] == {"notes": []}


def test_a_path_value_cannot_reach_a_route_that_the_document_leaves_out(attached):
    app = FastAPI()
    app.get("/items/wipe-all", include_in_schema=False)(lambda: "wiped")
    app.get("/items/{code}", operation_id="item")(lambda code: code)
    server = attached(for_fastapi, app)
    assert "another operation" in error_of(read(server, "item", code="wipe-all"))
    assert read(server, "item", code="tea")["structuredContent"]["body"] == "tea"


def test_a_documented_operation_is_not_taken_for_a_bare_route(attached):
    app = FastAPI()
    app.get("/update-log", operation_id="log", response_description="Success.")(list)
    assert found(attached(for_fastapi, app)) == ["log"]


def test_a_starlette_route_beside_fastapis_is_offered(attached):
    app = FastAPI()
    app.get("/api/described", operation_id="described")(list)
    app.get("/api/left-out", include_in_schema=False)(list)
    app.add_route("/api/plain", lambda request: JSONResponse([]), name="plain")
    app.add_route("/api/private", lambda request: JSONResponse([]), include_in_schema=False)
    assert found(attached(for_fastapi, app)) == ["described", "plain"]


def test_a_flask_view_beside_smorests_is_offered(attached, notes_app):
    notes_app.config.update(
        API_TITLE="x", API_VERSION="1", OPENAPI_VERSION="3.0.3", OPENAPI_URL_PREFIX="/api"
    )
    tags = flask_smorest.Blueprint("tags", __name__)
    tags.route("/api/tags")(tags.doc(operationId="tags")(lambda: ["tea"]))
    flask_smorest.Api(notes_app).register_blueprint(tags)
    assert found(attached(for_flask, notes_app)) == ["notes_get", "tags"]


def test_a_plain_django_view_is_offered_beside_drf_spectaculars(tmp_path):
    (tmp_path / "shop.py").write_text(SPECTACULAR_PROJECT)
    done = run([sys.executable, "shop.py"], cwd=tmp_path)
    assert not done.returncode, done.stderr
    names, stock, described = done.stdout.splitlines()
    assert names == "described_retrieve stock"
    assert stock == '{"status":200,"body":{"tea":3}}'
    assert described.startswith('{"status":200')


def test_django_rest_framework(tmp_path):
    (tmp_path / "shop.py").write_text(DRF_PROJECT)
    done = run([sys.executable, "shop.py"], cwd=tmp_path)
    assert not done.returncode, done.stderr
    names, refused, group = done.stdout.splitlines()
    assert set(names.split()) == {"group_list_get", "group_list_post", "group_detail_get"}
    assert "another operation" in refused
    assert '{"id":1,"name":"tea"}' in group


@pytest.fixture
def orders_app():
    app = FastAPI()
    app.get("/orders/{code}", name="show", operation_id="show")(lambda code: code)
    app.delete("/orders/{code}", name="drop", operation_id="drop")(lambda code: code)
    app.get("/payroll", operation_id="payroll")(lambda: "secret")
    return app


def test_a_hidden_view_is_not_offered_even_by_name(attached, orders_app):
    hidden = [{"name": "drop", "hidden": True}, {"uri": "/payroll", "hidden": True}]
    server = attached(for_fastapi, orders_app, api={"writes": ["drop"]}, structure={"views": hidden})
    assert found(server) == ["show"]
    assert read(server, "payroll")["isError"]
    assert {path: list(item) for path, item in server.structure.openapi("web")["paths"].items()} == {
        "/orders/{code}": ["get"]
    }


def test_a_view_that_is_hidden_later_cannot_be_called(attached, orders_app):
    server = attached(for_fastapi, orders_app)
    assert read(server, "payroll")["structuredContent"]["body"] == "secret"
    server.structure.declare("view", uri="/payroll", hidden=True)
    assert "does not offer" in error_of(read(server, "payroll"))


def test_a_document_that_fails_opens_none_of_the_routes_it_would_leave_out(attached):
    app = FastAPI()
    app.get("/api/internal", name="internal", include_in_schema=False)(lambda: "secret")
    app.get("/api/stock", name="stock")(lambda: {"tea": 3})
    app.openapi = lambda: 1 / 0
    assert found(attached(for_fastapi, app, api={"reads": ["stock"]})) == ["stock"]
