"""The official Python client, with the login and the consent done in Chromium."""

import asyncio
import sys

import pytest

from tests.oauth.people import EVERYONE, Person, django_site, open_browser, rows_of, tools_of
from tests.oauth.web import web_server, write_certificate
from tests.support.processes import QUERY_TOOL, free_port, started
from transom.demo.folder import SETTINGS_FILE, generate


@pytest.fixture(scope="module")
def browser():
    with open_browser() as opened:
        yield opened


def test_the_demo(browser, tmp_path):
    admin, customer, _ = generate(tmp_path)
    settings = tmp_path / SETTINGS_FILE
    shop_settings = settings.read_text("utf-8").replace("[oauth]\n", "")
    settings.write_text(f'{shop_settings}\n[oauth]\nprivate_client_hosts = ["localhost"]\n', "utf-8")
    certificate, port = write_certificate(tmp_path / "localhost.pem"), free_port()
    command = [sys.executable, "-m", "uvicorn", "--factory", "transom.demo.shop:worker", "--port", port]
    env = {"TRANSOM_CONFIG": settings, "SSL_CERT_FILE": certificate}

    async def connect(url, document):
        staff = Person(browser, admin.email, admin.password, ["Act as an administrator"])
        async with staff.connected(url, document) as client:
            assert await rows_of(client, f"SELECT email FROM customers WHERE id = {admin.id}") == [
                [admin.email]
            ]
        assert "published at localhost" in staff.pages_seen[0]

        reader = Person(browser, customer.email, customer.password, ["Search articles"])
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


def test_a_django_app_below_a_prefix(browser, tmp_path):
    """Under ASGI. tests/workers has the same app under WSGI, with a second user."""

    async def connect(url):
        async with Person(browser, "boss", "boss's password").connected(url) as client:
            assert await rows_of(client, EVERYONE) == [["boss"], ["clerk"]]

    with django_site("asgi", tmp_path) as server:
        asyncio.run(connect(server.url.replace("/mcp", "/tools/mcp")))
