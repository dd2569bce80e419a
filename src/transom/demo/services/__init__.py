"""The shop's rules. Pages, the REST API and the MCP tools all call these, and none of them knows Transom."""

import unicodedata


class ShopError(Exception):
    """A request that the shop turns down, in words for the customer."""

    status = 400


class NotFoundError(ShopError):
    status = 404


def plain(text: str) -> str:
    """Without case or accents, as people type when they search."""
    letters = unicodedata.normalize("NFD", text.lower().replace("đ", "d"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def matches(query: str, *texts: str) -> bool:
    searched = plain(" ".join(texts))
    return all(word in searched for word in plain(query).split())
