"""The shop as an ordinary FastAPI app."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from pydantic import ValidationError
from sqlalchemy import URL, create_engine, event
from sqlalchemy.orm import sessionmaker
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware.sessions import SessionMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from transom.demo.services import ShopError, mail
from transom.demo.services.articles import Magazine
from transom.demo.web import account, api, back_office, magazine, storefront
from transom.demo.web.visitors import templates


def create_app(database: Path, secret_key: str) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from the internet.
    app = FastAPI(
        title="Lantern & Loom",
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.engine = create_engine(
        URL.create("sqlite", database=str(database)), connect_args={"timeout": 30}, max_overflow=-1
    )
    event.listen(app.state.engine, "connect", enforce_foreign_keys)
    app.state.sessions = sessionmaker(app.state.engine, expire_on_commit=False)
    app.state.magazine = Magazine(app.state.sessions)
    mail.listen_to(app.state.sessions)
    for pages in (storefront, account, magazine, back_office, api):
        app.include_router(pages.router)
    app.include_router(api.staff_router)
    app.mount("/static", StaticFiles(packages=[("transom.demo", "static")]), name="static")
    app.add_middleware(SessionMiddleware, secret_key=secret_key, session_cookie="demo_shop")
    app.add_middleware(ContentPolicy)
    for kind in (ShopError, HTTPException, RequestValidationError, ValidationError):
        app.add_exception_handler(kind, explain)
    return app


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    """Close the database when the shop stops."""
    yield
    app.state.engine.dispose()


def enforce_foreign_keys(connection: Any, record: object) -> None:
    """SQLite checks foreign keys only on a connection that asks for it."""
    connection.execute("PRAGMA foreign_keys = ON")


class ContentPolicy:
    """Keeps pages from loading anything from elsewhere, and from being framed."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                policy = "default-src 'self'; frame-ancestors 'none'"
                MutableHeaders(scope=message).setdefault("content-security-policy", policy)
            await send(message)

        await self.app(scope, receive, with_policy)


def explain(request: Request, error: Exception) -> Response:
    """Say why a request was turned down: as JSON in the API, and as a page elsewhere."""
    headers = getattr(error, "headers", None)
    if isinstance(error, HTTPException):
        status, problem = error.status_code, error.detail
    elif isinstance(error, RequestValidationError | ValidationError):
        status = 422
        problem = "; ".join(
            f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5]
        )
    else:
        status, problem = getattr(error, "status", 400), str(error)
    if request.url.path.startswith(("/api/", "/admin/api/")):
        return JSONResponse({"detail": problem}, status, headers)
    if status == 401:
        back = request.url.path if request.method == "GET" else "/"
        return RedirectResponse(f"{account.LOGIN_URL}?{urlencode({'next': back})}", 303)
    return templates.TemplateResponse(
        request, "problem.html", {"problem": problem}, status_code=status, headers=headers
    )
