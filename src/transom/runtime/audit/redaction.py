"""A call's arguments without their secrets."""

import re
from typing import Any

import msgspec

from transom.auth.tokens import PREFIX

MASK = "***"
MAX_CHARACTERS = 60_000
_WORDS = (
    "passw|passphrase|passcode|pwd|secret|token|credential|authorization|cookie|api.?key|private.?key|access.?key"
    "|session.?(?:id|key)|card.?n|cvv|cvc|(?<![a-z])(?:otp|pin|ssn|pass|auth)(?![a-z])"
)
#: Every text that the rules below could change holds one of these. Most calls hold none.
_CLUES = (
    *("pass", "pwd", "secret", "token", "credential", "auth", "cookie", "key", "session", "card", "cv"),
    *("otp", "pin", "ssn", "://", "bearer", "eyj", PREFIX),
)
_SECRET_NAME = re.compile(_WORDS)
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_IN_TEXT = (
    # A value that is compared with, or assigned to, a secret's name.
    re.compile(
        rf"""((?:{_WORDS})\w{{0,30}}["`]?\s{{0,9}}(?:[=:]|!=|<>|\bi?like\b)\s{{0,9}})"""
        r"""(?:'(?:[^']|'')*'|"[^"]*"|[^\s&,;)]+)""",
        re.IGNORECASE,
    ),
    re.compile(rf"""((?:{_WORDS})\w{{0,30}}["`]?\s{{1,9}}(?:not\s+)?in\s{{0,9}}\()[^)]+""", re.IGNORECASE),
    re.compile(
        rf"""()'[^']{{0,999}}'(?=\s{{0,9}}(?:=|!=|<>)\s{{0,9}}[\w."`]{{0,60}}(?:{_WORDS}))""", re.IGNORECASE
    ),
    re.compile(r"(://[^:/\s]{0,99}:)[^\s/]{1,999}(?=@)"),
    re.compile(r"(bearer )[\w.~+/=-]{16,}", re.IGNORECASE),
    re.compile(rf"()(?:{PREFIX}[\w-]{{40,}}|\beyJ[\w-]{{8,999}}\.[\w-]+\.[\w-]*)"),
)


def redacted(arguments: bytes, token: str | None) -> str:
    """Takes and returns JSON. Arguments past the limit become a string that holds their start."""
    text = arguments.decode()
    if any(map(text.lower().__contains__, _CLUES)):
        text = msgspec.json.encode(_clean(msgspec.json.decode(arguments))).decode()
    if token:
        text = text.replace(token, MASK)
    return text if len(text) <= MAX_CHARACTERS else msgspec.json.encode(f"{text[:MAX_CHARACTERS]}…").decode()


def redacted_text(text: str) -> str:
    for pattern in _IN_TEXT:
        text = pattern.sub(rf"\1{MASK}", text)
    return text


def _clean(value: Any) -> Any:
    if isinstance(value, dict):
        # A pair such as a header or a completion's argument.
        if "value" in value and _is_secret(str(value.get("name") or value.get("key") or "")[:200]):
            value = value | {"value": MASK}
        return {name: MASK if _is_secret(name) else _clean(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_clean(item) for item in value]
    return redacted_text(value[: 2 * MAX_CHARACTERS]) if isinstance(value, str) else value


def _is_secret(name: str) -> bool:
    return _SECRET_NAME.search(_HUMP.sub("_", name).lower()) is not None
