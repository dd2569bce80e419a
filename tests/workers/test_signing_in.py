"""OAuth and the console behind nginx, which ends TLS and sends each request to the other of two servers."""

import asyncio
import json

import httpx2

from tests.console.support import cells, press
from tests.oauth.people import EVERYONE, Person, django_site, open_browser, rows_of, tools_of
from tests.oauth.web import write_certificate
from tests.support.processes import PATIENCE, QUERY_TOOL, eventually, free_port, transom
from tests.workers.proxy import nginx, redis_url


def test_two_people_connect_and_are_disconnected(make_database, tmp_path, monkeypatch):
    certificate, port = write_certificate(tmp_path / "localhost.pem"), free_port()
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    base = f"https://localhost:{port}"
    env = {
        "TRANSOM_STATE": make_database("postgresql"),
        "TRANSOM_REDIS": redis_url(),
        "TRANSOM_PUBLIC_URL": base,
    }
    with (
        django_site("wsgi", tmp_path, **env) as first,
        django_site("wsgi", tmp_path, **env) as second,
        nginx(tmp_path, port, first, second, certificate),
        open_browser(ignore_https_errors=True) as browser,
    ):
        boss, clerk = (Person(browser, name, f"{name}'s password") for name in ("boss", "clerk"))

        def statuses(person):
            return [one.post("ping", token=person.tokens.access_token)[0] for one in (first, second)]

        def disconnect_the_clerk(page):
            page.goto(f"{base}/mcp/console/playground")
            page.get_by_label("Admin token").fill(boss.tokens.access_token)
            press(page, "Sign in")
            assert {cookie["secure"] for cookie in page.context.cookies()} == {True}
            page.get_by_label("Query").fill(EVERYONE)
            press(page, "Run")
            assert cells(page) == [["boss"], ["clerk"]]
            press(page, "Connections", "link")
            press(page, "Revoke Desk of clerk", "link")
            press(page, "Revoke")

        async def work():
            async with boss.connected(f"{base}/mcp") as client:
                assert {QUERY_TOOL, "get_admin_view_schema"} <= await tools_of(client)
                assert await rows_of(client, EVERYONE) == [["boss"], ["clerk"]]
            async with clerk.connected(f"{base}/graphql/mcp", mode="legacy") as client:
                assert await tools_of(client) & {QUERY_TOOL, "get_admin_view_schema"} == {QUERY_TOOL}
                # A token that the server refuses makes the client refresh it, without the browser.
                clerk.tokens.access_token = "lost"
                assert await rows_of(client, EVERYONE) == [["clerk"]]
            assert (len(clerk.pages_seen), "clerk" in clerk.pages_seen[0]) == (1, True)
            assert statuses(clerk) == [200, 200]
            await browser.visit(disconnect_the_clerk)

        asyncio.run(work())
        eventually(lambda: statuses(clerk) == [401, 401])
        assert statuses(boss) == [200, 200]
        form = {"token": boss.tokens.access_token, "client_id": boss.tokens.bound_client_id}
        assert httpx2.post(f"{base}/mcp/oauth/revoke", data=form, timeout=PATIENCE).status_code == 200
        eventually(lambda: statuses(boss) == [401, 401])

    trail = transom("audit", "--json", cwd=tmp_path, env=env).stdout
    queries = [record for record in map(json.loads, trail.splitlines()) if record["name"] == QUERY_TOOL]
    assert sorted((record["user"], record["rows"]) for record in queries) == [("1", 2), ("1", 2), ("2", 1)]
    assert "transom_oauth_" not in trail
