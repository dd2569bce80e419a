"""People who connect the official Python client, and sign in and consent in Chromium."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path

import httpx2
from mcp import Client
from mcp.client.auth import AuthorizationCodeResult, OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import OAuthClientMetadata

from tests.oauth.web import query_of, web_server
from tests.support.browser import chromium, tab
from tests.support.processes import PATIENCE, QUERY_TOOL, free_port, started

DJANGO_SITE = Path(__file__).with_name("django_site.py")
EVERYONE = "SELECT username FROM auth_user ORDER BY 1"


class Browser:
    """One tab, on the one thread that Playwright lives on, and a client's return address."""

    def __init__(self, thread, page, callback):
        self._thread, self._page, self.callback = thread, page, callback

    async def visit(self, work):
        """Run a function with the page, signed out of everything."""
        self._thread.submit(lambda: self._page.context.clear_cookies())
        return await asyncio.wrap_future(self._thread.submit(work, self._page))


@contextmanager
def open_browser(**options):
    with web_server() as client, ThreadPoolExecutor(1) as thread:
        client.pages["/callback"] = (200, {"Content-Type": "text/plain"}, b"Connected")
        stack = ExitStack()
        try:
            opening = thread.submit(
                lambda: stack.enter_context(tab(stack.enter_context(chromium()), **options))
            )
            yield Browser(thread, opening.result(), f"{client.url}/callback")
        finally:
            thread.submit(stack.close).result()


def django_site(interface, folder, **env):
    """The first that is started in a folder fills the database."""
    port = free_port()
    command = {
        "wsgi": ["gunicorn", "--threads=4", f"--bind=127.0.0.1:{port}", "--preload", "django_site:wsgi"],
        "asgi": ["uvicorn", "--port", port, "django_site:asgi"],
    }[interface]
    env["PYTHONPATH"] = DJANGO_SITE.parent
    return started([sys.executable, "-m", *command], port=port, cwd=folder, env=env)


class Person:
    """Someone at a client, and that client's storage."""

    def __init__(self, browser, name, password, untick=()):
        self._browser, self._callback = browser, browser.callback
        self._name, self._password, self._untick = name, password, list(untick)
        self.tokens = self._client = self._returned = None
        self.pages_seen = []

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self._client

    async def set_client_info(self, client):
        self._client = client

    @asynccontextmanager
    async def connected(self, url, document=None, **options):
        metadata = OAuthClientMetadata(client_name="Desk", redirect_uris=[self._callback])
        auth = OAuthClientProvider(
            url, metadata, self, self._open, self._result, client_metadata_url=document
        )
        async with (
            httpx2.AsyncClient(auth=auth, timeout=PATIENCE) as http,
            Client(streamable_http_client(url, http_client=http), **options) as client,
        ):
            yield client

    async def _open(self, url):
        def sign_in_and_consent(page):
            page.goto(url)
            page.locator("[name=email], [name=username]").fill(self._name)
            page.get_by_label("Password").fill(self._password)
            page.locator("form:has([type=password]) button").click()
            page.wait_for_selector("button[value=allow]")
            self.pages_seen.append(page.inner_text("main"))
            while self._untick:
                page.get_by_label(self._untick.pop()).uncheck()
            page.get_by_role("button", name="Allow").press("Enter")
            page.wait_for_url(f"{self._callback}?*")
            return page.url

        self._returned = await self._browser.visit(sign_in_and_consent)

    async def _result(self):
        return AuthorizationCodeResult(**query_of(self._returned))


async def tools_of(client):
    return {tool.name for tool in (await client.list_tools()).tools}


async def rows_of(client, sql):
    return (await client.call_tool(QUERY_TOOL, {"queryString": sql})).structured_content["rows"]
