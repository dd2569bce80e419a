"""Recognises, by name, the columns that would let someone sign in as another person or system."""

import re
from functools import lru_cache

from transom.sql.keywords import words
from transom.sql.nearest import singular

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
#: Last words that only say in what form a secret is kept, as in `password_hash`.
_FORMS = words("""
    hash hashed digest encrypted enc crypt crypted cipher ciphertext salt iv value string str text plain
    plaintext raw data json blob bytes hex base sha md bcrypt checksum pem old new confirmation confirm b
    bidx history
""")
#: First words that make a column a fact about a secret, as in `has_password`.
_FACTS = words("is has have can must should needs need require requires use uses allow show force num n no")
_SECRET = re.compile(
    r"(?:password|passwd|passphrase|passcode|secret|credential|jwt|matkhau)s?$"
    r"|(?:api|access|secret|private|priv|signing|encryption|session|auth|license|licence|master|hmac|otp|totp"
    r"|mfa|activation|reset|recovery|confirmation|verification|webhook|client|consumer|stream|ssh)keys?$"
    r"|(?:recovery|backup|otp|totp|mfa|twofactor|verification|reset|activation|auth|authorization|security"
    r"|login)codes?$"
    r"|(?:otp|totp|mfa|twofactor|2fa)seed$|(?:security|secret)answer$|codeverifier$|connectionstring$"
    r"|securitystamp$|sessiondata$|seedphrase$"
)
_SECRET_WORDS = words("pwd pw otp totp cvv cvc dsn")
#: `input_token` and `total_tokens` count a language model's tokens; `page_token` is a cursor.
_HARMLESS_TOKEN = words("""
    input output prompt completion total max min cached reasoning count page next sync per first erc base
    quote stop
""")
_SECRET_TOKENS = words("access refresh auth api session reset recovery oauth bearer")
#: Plain names that hold a secret in a table of the matching kind.
_BY_TABLE = (
    (r"session", words("session_key session_data session_id sid sess payload data")),
    (r"(?:^|_)sessions?$", words("key")),
    (r"token|api_?key|access_?key", words("key value digest hash hashed_key key_hash jti code")),
    (r"secret|credential", words("key value data hash")),
    (r"otp|two_?factor|mfa|2_?fa|authenticator", words("key seed code data bin_key")),
    (r"oauth|oidc|openid", words("code device_code user_code code_challenge nonce")),
    (r"email_?confirmation|password_?reset|verification|invitation|magic_?link", words("key code hash")),
    (r"password", words("hash value")),
    (r"user|account|member|admin|login|staff|customer|employee", words("pass user_pass salt pin pin_code")),
)


@lru_cache(maxsize=16384)
def is_credential(table: str, column: str) -> bool:
    parts, kind = _split(column), "_".join(_split(table))
    name = "_".join(parts)
    if not parts or (parts[0] in _FACTS and parts[1:]):
        return False
    if any(name in names and re.search(pattern, kind) for pattern, names in _BY_TABLE):
        # Other tables with `session` in the name, such as a conference's, are not login sessions.
        is_plain = name in ("session_id", "payload", "data") and not re.search(
            "secret|credential|otp|mfa", kind
        )
        if not is_plain or kind in ("session", "sessions", "django_session", "user_sessions"):
            return True
        if name == "data" and "authenticator" in kind:
            return True
    if name == "id" and kind in ("oauth_auth_codes", "oauth_refresh_tokens"):
        return True
    whole = parts
    while True:
        if _names_secret(parts, whole):
            return True
        if len(parts) < 2 or not (parts[-1] in _FORMS or parts[-1].isdigit()):
            return False
        parts = parts[:-1]


def _names_secret(parts: list[str], whole: list[str]) -> bool:
    last, before = parts[-1], parts[-2] if parts[1:] else ""
    if last == "tokens":
        return before in _SECRET_TOKENS
    if last.endswith("token"):
        return before not in _HARMLESS_TOKEN
    if last in ("pass", "pin", "key"):
        kept_secret = {"hash", "hashed", "digest", "encrypted"}.intersection(whole) and last != "key"
        if kept_secret or before in ("encrypted", "hashed", "smtp", "db", "ftp"):
            return True
    if "".join(parts).endswith(
        ("passwordhash", "passhash", "pwhash", "pwdhash", "passwordsalt", "tokenhash")
    ):
        return True
    if last == "digest" and before in ("remember", "activation", "reset"):
        return True
    return singular(last) in _SECRET_WORDS or _SECRET.search("".join(parts)) is not None


def _split(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]
