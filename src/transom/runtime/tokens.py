"""Issuing named bearer tokens."""

import secrets
import time
from collections.abc import Iterable, Mapping

from transom.auth.tokens import digest, new_token
from transom.errors import ConfigurationError
from transom.runtime.state import TokenRecord, TokenStore

#: How long a server trusts a token that it has looked up, and so how long a revocation takes.
TOKEN_CACHE_SECONDS = 0.25
MAX_NAME_LENGTH = 100


class NameTakenError(ConfigurationError):
    """A token that is not revoked already has the name."""


def create_token(
    store: TokenStore,
    name: str,
    *,
    roles: Iterable[str] = (),
    scopes: Iterable[str] = (),
    attributes: Mapping[str, str | int | float | bool] | None = None,
    user: str | None = None,
    lifetime: float | None = None,
) -> str:
    """Store a new token's digest and return the token, which cannot be read back later."""
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable() and name == name.strip()):
        raise ConfigurationError(
            f"A token's name is 1 to {MAX_NAME_LENGTH} printable characters, with no space at either end."
        )
    token, now = new_token(), time.time()
    record = TokenRecord(
        id=secrets.token_hex(16),
        name=name,
        digest=digest(token),
        created=now,
        roles=tuple(dict.fromkeys(roles)),
        scopes=tuple(dict.fromkeys(scopes)),
        attributes=dict(attributes or {}),
        user=user,
        expires=None if lifetime is None else now + lifetime,
    )
    if not store.add(record):
        raise NameTakenError(f"A token named {name!r} already exists. Revoke it, or choose another name.")
    return token
