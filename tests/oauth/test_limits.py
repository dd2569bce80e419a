"""OAuth's limits, each tried far past its value. The caps count the client's work too."""

import json
import time
from collections import Counter

import pytest

from tests.oauth.flow import CALLBACK
from tests.oauth.web import flood
from tests.robustness.conftest import capped
from tests.support.databases import execute

HUGE = 3_000_000
YEAR = 365 * 86_400


@pytest.fixture(autouse=True)
def _imported(shop):
    """Loading the libraries is no part of a try."""
    shop.connect()


def register_raw(shop, content):
    return shop.http.post("/mcp/oauth/register", content=content)


#: What is sent, and words of the answer.
CASES = {
    "token form": (lambda shop: shop.redeem("c" * HUGE), "larger than 32768 bytes"),
    "revocation form": (
        lambda shop: shop.http.post("/mcp/oauth/revoke", content=b"token=1&" * 400_000),
        "larger than 32768 bytes",
    ),
    "consent form": (lambda shop: shop.answer(shop.ask(), note="n" * HUGE), "larger than 32768 bytes"),
    "authorization query": (lambda shop: shop.ask(state="s" * 60_000), "larger than 32768 bytes"),
    "scopes": (lambda shop: shop.ask(scope=" ".join(map(str, range(6000)))), "Allow"),
    "client id": (lambda shop: shop.ask(client_id="https://localhost/" + "p" * 30_000), "https:// URL"),
    "metadata": (lambda shop: shop.register(client_name="n" * HUGE), "larger than 16384 bytes"),
    "metadata nesting": (lambda shop: register_raw(shop, b'{"a":' + b"[" * 16_000), "not valid"),
    "redirects": (lambda shop: shop.register(redirect_uris=[CALLBACK] * 400), "at most 20"),
    "redirect length": (
        lambda shop: shop.register(redirect_uris=[CALLBACK + "p" * 16_000]),
        "needs a redirect",
    ),
    "client name": (lambda shop: shop.register(client_name="n" * 16_000), f'"{"n" * 80}"'),
}


@pytest.mark.parametrize("limit", CASES)
def test_input_far_past_a_limit_gets_a_short_and_cheap_answer(shop, limit):
    send, words = CASES[limit]
    with capped():
        answer = send(shop)
    assert words in answer.text
    assert len(answer.content) < 20_000


def test_registrations(shop):
    with capped():
        statuses = Counter(shop.register().status_code for _ in range(150))
    assert statuses == {201: 29, 429: 121}  # The fixture made the first.


def test_clients_that_nobody_has_approved(shop):
    numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)"
    row = f"i, i, 'n', '{json.dumps([CALLBACK])}', NULL, NULL, 0, {time.time()} + 1000 + i"
    url = f"sqlite:///{shop.server.state.file}"
    execute(url, f"INSERT INTO transom_oauth_clients {numbers} SELECT {row} FROM n")
    with capped():
        assert shop.register().status_code == 201
    assert execute(url, "SELECT approved, count(*) FROM transom_oauth_clients GROUP BY 1") == [
        (0, 2000),
        (1, 1),
    ]


def test_lifetimes(shop, wait):
    tokens, code, page = shop.connect(), shop.code(), shop.ask()
    unapproved = shop.register().json()["client_id"]
    wait(YEAR)
    with capped():
        assert shop.status(tokens["access_token"]) == 401
        assert shop.refresh(tokens).json()["error"] == shop.redeem(code).json()["error"] == "invalid_grant"
        assert "has expired" in shop.answer(page).text
        assert [shop.ask(client_id=each).status_code for each in (shop.client_id, unapproved)] == [200, 400]


def test_a_client_document_of_a_gigabyte(trusting, publisher):
    publisher.pages["/client.json"] = flood
    with capped():
        assert "larger than 16384 bytes" in trusting.ask().text


def test_fetches_of_client_documents(trusting, publisher):
    publisher.pages["/client.json"] = (200, {"Cache-Control": "no-store"}, publisher.document)
    with capped():
        statuses = Counter(trusting.ask().status_code for _ in range(100))
    assert (statuses, len(publisher.requests)) == ({200: 20, 400: 80}, 20)


def test_a_providers_keys_of_a_gigabyte(mcp, provider):
    provider.web.pages["/keys"] = flood
    with capped():
        assert mcp.status(provider.token()) == 503


def test_tokens_that_are_huge_or_name_unknown_keys(mcp, provider):
    tokens = [provider.token(header={"kid": str(number)}) for number in range(100)]
    tokens += [provider.token(note="n" * HUGE), provider.token(header={"kid": "n" * HUGE})]
    with capped():
        assert set(map(mcp.status, tokens)) == {401}
    assert provider.fetches == 1


def test_a_provider_that_stays_down(mcp, provider, wait):
    assert mcp.status(provider.token()) == 200
    provider.web.pages.clear()
    wait(YEAR)
    token, before = provider.token(), len(provider.web.requests)
    with capped():
        assert {mcp.status(token) for _ in range(100)} == {503}
    assert len(provider.web.requests) - before == 3  # One round of discovery.
