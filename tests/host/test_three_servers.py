"""One host, with the demo behind OAuth, a database over stdio, and a server on the official SDK."""

import asyncio
import html
import os
import re
import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import httpx2
import pytest

from tests.host.support import SDK_SERVER, Agreeable, text_of, transom
from tests.support.processes import PATIENCE, QUERY_TOOL, free_port, started
from transom.demo.folder import SETTINGS_FILE, generate
from transom.host import Host, ServerError


class Customer(Agreeable):
    def __init__(self, account):
        super().__init__(present=True)
        self._account = account
        self.visits = []
        self.is_asked, self.has_decided = asyncio.Event(), asyncio.Event()

    async def approve(self, server, tool, arguments):
        self.is_asked.set()
        await self.has_decided.wait()
        return True

    async def sign_in(self, server, url):
        self.visits.append(asyncio.create_task(asyncio.to_thread(self._consent, url)))

    def _consent(self, url):
        with httpx2.Client(follow_redirects=True, timeout=PATIENCE) as browser:
            login = submit(
                browser, browser.get(url), email=self._account.email, password=self._account.password
            )
            assert submit(browser, login, decision="allow").url.path.endswith("/callback")


def submit(browser, page, **typed):
    """Send the page's last form, with its hidden and ticked fields."""
    form, fields = page.text.rpartition("<form")[2], {}
    for name, value in re.findall(r'<input [^>]*name="(\w+)" value="(.*?)"', form):
        fields.setdefault(name, []).append(html.unescape(value))
    action = re.match(r'[^>]*action="(.*?)"', form)
    return browser.post(page.url.join(html.unescape(action[1])) if action else page.url, data=fields | typed)


def kept_sign_in():
    [kept] = Path(os.environ["XDG_STATE_HOME"]).glob("transom/sign-ins/*/*")
    return kept


def expire_kept_tokens():
    """Returns the access and refresh tokens."""
    with closing(sqlite3.connect(kept_sign_in())) as store, store:
        [(value,)] = store.execute("SELECT value FROM entries WHERE value LIKE '%access_token%'")
        expired = re.sub(r"(expires_at\W+)\d+", r"\g<1>1", value)
        store.execute("UPDATE entries SET value = ? WHERE value = ?", (expired, value))
    return set(re.findall(r"(?:access|refresh)_token\W+([\w.-]+)", value))


def test_three_servers(tmp_path, orders):
    (tmp_path / "shop").mkdir()
    _, account, _ = generate(tmp_path / "shop")
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "--factory", "transom.demo.shop:worker", "--port", port]
    database = {"command": sys.executable, "args": ["-m", "transom", "stdio", "--db", orders]}

    async def drive(shop):
        person = Customer(account)
        config = {"mcpServers": {"shop": {"url": shop.url}, "db": database, "notes": SDK_SERVER}}
        async with asyncio.timeout(PATIENCE), Host(config, person=person) as host:

            async def orders_counted():
                result = await host.call_tool(
                    f"db__{QUERY_TOOL}", {"queryString": "SELECT count(*) FROM orders"}
                )
                return result["structuredContent"]["rows"] == [[3]]

            async def article(name, slug):
                return await host.call_tool(f"shop__{name}", {"slug": slug})

            assert {tool.server for tool in await host.tools()} == {"shop", "db", "notes"}, host.failures
            await asyncio.gather(*person.visits)
            found = (await host.call_tool("shop__search_articles"))["structuredContent"]["result"]
            premium = next(each["slug"] for each in found if not each["readable"])

            purchase = asyncio.create_task(article("purchase_article", premium))
            await person.is_asked.wait()
            locked = await article("get_article", premium)
            assert await orders_counted() and not purchase.done()
            assert await article("get_article", premium) == locked
            person.has_decided.set()
            assert not (await purchase).get("isError") and "$" in person.asked[0]
            assert locked["structuredContent"]["body"] is None
            assert (await article("get_article", premium))["structuredContent"]["body"]

            process = int(text_of(await host.call_tool("notes__process_id")))
            stalled = asyncio.create_task(host.call_tool("notes__stall"))
            while "stalling" not in text_of(await host.call_tool("notes__notes.list")):
                pass
            os.kill(process, signal.SIGKILL)
            with pytest.raises(ServerError, match="notes"):
                await stalled
            assert await orders_counted() and not (await article("get_article", premium)).get("isError")

            # The sign-in is kept, for a later command that has no terminal.
            assert "get_article" in (await asyncio.to_thread(transom, "tools", shop.url)).stdout
            # Such a command refreshes tokens that have run out, and this host then does so from the new ones.
            tokens = expire_kept_tokens()
            assert "get_article" in (await asyncio.to_thread(transom, "tools", shop.url)).stdout
            tokens |= expire_kept_tokens()
            assert not (await article("get_article", premium)).get("isError")
            assert len(tokens | expire_kept_tokens()) == 6
            shop.stop(signal.SIGKILL)
            with pytest.raises(ServerError, match=shop.url):
                await article("get_article", premium)
            assert {tool.server for tool in await host.tools()} == {"db", "notes"}
            assert await orders_counted() and list(host.failures) == ["shop"]
            assert len(person.visits) == 1

    with started(command, port=port, env={"TRANSOM_CONFIG": tmp_path / "shop" / SETTINGS_FILE}) as shop:
        assert transom("tools", shop.url).fails_with(shop.url, "sign in from a terminal")
        asyncio.run(drive(shop))
    assert kept_sign_in().stat().st_mode & 0o077 == 0
