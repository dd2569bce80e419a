"""Bearer tokens, and the form in which they are stored."""

import hashlib
import secrets

#: Lets a secret scanner, or a person, recognise a token that has leaked.
PREFIX = "transom_"


def new_token() -> str:
    return PREFIX + secrets.token_urlsafe(32)


def digest(token: str) -> str:
    # 256 random bits cannot be guessed, so a slow or salted hash would add nothing.
    return hashlib.sha256(token.encode(errors="surrogatepass")).hexdigest()
