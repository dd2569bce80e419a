"""The official Python client, with the login and the consent done in Chromium."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

import httpx2
import pytest
from mcp import Client
from mcp.client.auth import AuthorizationCodeResult, OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import OAuthClientMetadata

from tests.oauth.flow import query_of
from tests.oauth.web import web_server, write_certificate
from tests.support.browser import chromium, tab
from tests.support.processes import PATIENCE, QUERY_TOOL, eventually, free_port, run, started
from transom.demo.folder import SETTINGS_FILE, generate

DJANGO_SITE = Path(__file__).with_name("django_site.py")


@pytest.fixture(scope="module")
def in_browser():
    """Runs a function with a fresh page, on the one thread that Playwright lives on."""
    with ThreadPoolExecutor(1) as thread:
        stack = ExitStack()
        browser = thread.submit(stack.enter_context, chromium()).result()

        def visit(work):
            with tab(browser) as page:
                return work(page)

        yield lambda work: asyncio.wrap_future(thread.submit(visit, work))
        thread.submit(stack.close).result()


@pytest.fixture(scope="module")
def callback():
    with web_server() as server:
        server.pages["/callback"] = (200, {"Content-Type": "text/plain"}, b"Connected")
        yield f"{server.url}/callback"


class Person:
    """Someone at a client, and that client's storage."""

    def __init__(self, in_browser, callback, name, password, untick=()):
        self._in_browser, self._callback = in_browser, callback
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

        self._returned = await self._in_browser(sign_in_and_consent)

    async def _result(self):
        return AuthorizationCodeResult(**query_of(self._returned))


async def tools_of(client):
    return {tool.name for tool in (await client.list_tools()).tools}


async def rows_of(client, sql):
    return (await client.call_tool(QUERY_TOOL, {"queryString": sql})).structured_content["rows"]


def test_the_demo(in_browser, callback, tmp_path):
    admin, customer, _ = generate(tmp_path)
    settings = tmp_path / SETTINGS_FILE
    shop_settings = settings.read_text("utf-8").replace("[oauth]\n", "")
    settings.write_text(f'{shop_settings}\n[oauth]\nprivate_client_hosts = ["localhost"]\n', "utf-8")
    certificate, port = write_certificate(tmp_path / "localhost.pem"), free_port()
    command = [sys.executable, "-m", "uvicorn", "--factory", "transom.demo.shop:worker", "--port", port]
    env = {"TRANSOM_CONFIG": settings, "SSL_CERT_FILE": certificate}

    async def connect(url, document):
        staff = Person(in_browser, callback, admin.email, admin.password, ["Act as an administrator"])
        async with staff.connected(url, document) as client:
            assert await rows_of(client, f"SELECT email FROM customers WHERE id = {admin.id}") == [
                [admin.email]
            ]
        assert "published at localhost" in staff.pages_seen[0]

        reader = Person(in_browser, callback, customer.email, customer.password, ["Search articles"])
        async with reader.connected(url) as client:
            assert await tools_of(client) & {QUERY_TOOL, "get_article", "search_articles"} == {"get_article"}
            # The 403 sends the client back to the consent page, where the box now stays ticked.
            assert not (await client.call_tool("search_articles", {})).is_error
        assert [customer.email in text for text in reader.pages_seen] == [True, True]

    with started(command, port=port, env=env) as server, web_server(certificate) as publisher:
        document = f"{publisher.url}/client.json"
        publisher.pages["/client.json"] = {
            "client_id": document,
            "client_name": "Desk",
            "redirect_uris": ["http://127.0.0.1/callback"],
        }
        asyncio.run(connect(server.url, document))


@pytest.mark.parametrize("interface", ["wsgi", "asgi"])
def test_a_django_app(in_browser, callback, tmp_path, interface):
    filled = run([sys.executable, DJANGO_SITE], cwd=tmp_path)
    assert filled.returncode == 0, filled.stderr
    port = free_port()
    command = {
        "wsgi": ["gunicorn", "--workers=2", "--threads=4", f"--bind=127.0.0.1:{port}", "django_site:wsgi"],
        "asgi": ["uvicorn", "--port", port, "django_site:asgi"],
    }[interface]
    boss, clerk = (Person(in_browser, callback, name, f"{name}'s password") for name in ("boss", "clerk"))
    everyone = "SELECT username FROM auth_user ORDER BY 1"

    async def connect(url):
        async with boss.connected(
            url.replace("/mcp", "/tools/mcp") if interface == "asgi" else url
        ) as client:
            assert {QUERY_TOOL, "get_admin_view_schema"} <= await tools_of(client)
            assert await rows_of(client, everyone) == [["boss"], ["clerk"]]
        async with clerk.connected(url.replace("/mcp", "/graphql/mcp"), mode="legacy") as client:
            assert await tools_of(client) & {QUERY_TOOL, "get_admin_view_schema"} == {QUERY_TOOL}
            # A token that the server refuses makes the client refresh it, without the browser.
            clerk.tokens.access_token = "lost"
            assert await rows_of(client, everyone) == [["clerk"]]
        assert (len(clerk.pages_seen), "clerk" in clerk.pages_seen[0]) == (1, True)

    env = {"PYTHONPATH": DJANGO_SITE.parent}
    with started([sys.executable, "-m", *command], port=port, cwd=tmp_path, env=env) as server:
        asyncio.run(connect(server.url))
        token = clerk.tokens.access_token
        assert server.post("tools/list", token=token)[0] == 200
        form = {"token": token, "client_id": clerk.tokens.bound_client_id}
        assert httpx2.post(f"{server.url}/oauth/revoke", data=form, timeout=PATIENCE).status_code == 200
        eventually(lambda: server.post("tools/list", token=token)[0] == 401)
