"""Names that say which server is meant, and that every model's API accepts as a function's name."""

import hashlib
import re

SEPARATOR = "__"
_LONGEST = 64
_LONGEST_PREFIX = 20


def prefix_of(server: str) -> str:
    """Holds no separator, so that a qualified name splits in one way only."""
    return _fitted(server, re.sub(r"[^A-Za-z0-9-]+", "_", server).strip("_"), _LONGEST_PREFIX) + SEPARATOR


def qualified(server: str, name: str) -> str:
    """Depends on nothing else, so it does not change when other tools come and go."""
    prefix = prefix_of(server)
    return prefix + _fitted(name, re.sub(r"[^A-Za-z0-9_-]", "_", name), _LONGEST - len(prefix))


def _fitted(original: str, cleaned: str, room: int) -> str:
    if cleaned == original and 0 < len(cleaned) <= room:
        return cleaned
    digest = hashlib.sha256(original.encode(errors="backslashreplace")).hexdigest()[:6]
    return f"{cleaned[: room - 7]}-{digest}"
