from typing import Annotated

import ariadne
import ariadne.asgi
import graphene
import pytest
import strawberry
from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.templating import Jinja2Templates
from jinja2 import DictLoader, Environment
from openapi_spec_validator import validate
from pydantic import BaseModel, Field, SecretStr, create_model
from starlette.applications import Starlette
from starlette.endpoints import HTTPEndpoint
from starlette.routing import Mount, Route
from strawberry.fastapi import GraphQLRouter

from tests.structure.support import READER, templates, variables

pages = Jinja2Templates(env=Environment(loader=DictLoader({"item.html": "", "print.html": ""})))


class ShopSettings(BaseModel):
    signer: SecretStr = SecretStr("s1gning-Value-77")


settings = ShopSettings()


class Item(BaseModel):
    """Something for sale."""

    title: str = Field(description="As printed.", max_length=80, examples=["s1gning-Value-77"])
    password: str | None = "preset-by-hand"


class Payroll(BaseModel):
    salary: int


def current_item() -> Item: ...


def create_app():
    app, router, old = FastAPI(title="Shop"), APIRouter(prefix="/items"), FastAPI()

    @router.get("/new")
    def new(request: Request, layout: str = "item.html"):
        return request.app.state.pages.TemplateResponse(request, layout)

    @router.get("/{id}")
    async def show(
        request: Request, id: int, item: Annotated[Item, Depends(current_item)], style: str | None = None
    ):
        name = "item.html" if style is None else "print.html"
        return pages.TemplateResponse(
            request=request, name=name, context={"item": item, "id": id, "style": style}
        )

    @router.put("/{id}")
    def replace(id: int, item: Item) -> Item:
        return item

    @app.get("/admin/payroll")
    def payroll() -> Payroll: ...

    @old.post("/items", name="make")
    def make(item: create_model("Item", code=(int, ...))): ...

    app.include_router(router, prefix="/shop")
    app.mount("/v1", old, name="old")
    return app


@pytest.fixture
def shop(explore):
    return explore(create_app())


def test_routes_through_routers_and_mounts(shop):
    view = shop.view("/shop/items/7")
    assert (view["uri"], view["methods"]) == ("/shop/items/{id}", ["GET"])
    assert templates(view) == {"item.html": False, "print.html": False}
    assert variables(view) == {"item": "Item", "id": "int", "style": "str | None"}
    assert shop.view("PUT /shop/items/7/")["name"] == "replace"
    assert shop.view("/v1/items")["name"] == "old:make"


def test_a_default_that_a_request_can_change_is_not_certain(shop):
    view = shop.view("/shop/items/new")
    assert (templates(view), view["partial"]) == ({"item.html": False}, True)


def test_the_apps_own_openapi_is_joined_and_split(shop):
    web, admin = shop.download("get_web_swagger"), shop.download("get_admin_swagger")
    validate(web)
    validate(admin)
    assert set(web["paths"]) == {"/shop/items/new", "/shop/items/{id}", "/v1/items"}
    body = web["paths"]["/v1/items"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert list(web["components"]["schemas"][body["$ref"].rpartition("/")[2]]["properties"]) == ["code"]
    assert "title" in web["components"]["schemas"]["Item"]["properties"]
    assert list(admin["components"]["schemas"]) == ["Payroll"]
    assert "Payroll" not in web["components"]["schemas"]


def test_secrets_stay_out_and_the_apps_document_is_untouched(explore):
    app = create_app()
    text = str(explore(app).server.structure.whole_openapi())
    assert "/admin/payroll" in text
    for secret in ("s1gning-Value-77", "preset-by-hand"):
        assert secret not in text and secret in str(app.openapi())


def test_pydantic_classes(shop):
    classes = shop.items("get_admin_class_schema").values()
    item = next(each for each in classes if each.get("doc") == "Something for sale.")
    assert item["fields"][0] == {
        "name": "title",
        "type": "str",
        "required": True,
        "doc": "As printed.",
        "maxLength": 80,
    }
    assert item["fields"][1]["default"] == "***"


def test_plain_starlette(explore):
    class Page(HTTPEndpoint):
        async def get(self, request):
            return pages.TemplateResponse(request, "item.html", {"q": request.query_params["q"]})

    app = Starlette(routes=[Mount("/{shop}", routes=[Route("/p/{id:int}", Page)]), Route("/x/{id}", Page)])
    explorer = explore(app)
    assert templates(explorer.view("/a/p/1")) == {"item.html": True}
    document = explorer.download("get_web_swagger")
    validate(document)
    assert [each["name"] for each in document["paths"]["/{shop}/p/{id}"]["get"]["parameters"]] == [
        "shop",
        "id",
        "q",
    ]
    # The first mount takes every path below it, as it does in Starlette.
    assert "No web view" in explorer.refusal("get_web_view_schema_by_uri", viewUri="/x/1")


def with_strawberry(app):
    @strawberry.type
    class Query:
        stock: int

    app.include_router(GraphQLRouter(strawberry.Schema(Query)), prefix="/graph")


def with_ariadne(app):
    schema = ariadne.make_executable_schema('type Query { stock: Int, pay(apiKey: String = "k3y"): Int }')
    app.mount("/graph", ariadne.asgi.GraphQL(schema))


def with_graphene(app):
    class Query(graphene.ObjectType):
        stock = graphene.Int()

    schema = graphene.Schema(Query)
    app.add_api_route("/graph", lambda query: schema.execute(query).data)


@pytest.mark.parametrize("add", [with_strawberry, with_ariadne, with_graphene])
def test_graphql(explore, add):
    app = FastAPI()
    add(app)
    explorer = explore(app).acting_as(READER)
    sdl = explorer.file("get_graphql_schema")
    assert "stock: Int" in sdl and "k3y" not in sdl
    assert "GRAPHQL type Query {" in explorer.search("stock", kind="graphql")


def test_no_graphql_tool_without_a_schema(shop):
    assert "get_graphql_schema" not in shop.downloads()
