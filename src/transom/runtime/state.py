"""The port for Transom's own records, which all workers share.

Every method blocks, and raises `UnavailableError` when the state database does not answer.
Times are seconds since the epoch.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol


@dataclass(frozen=True, slots=True)
class TokenRecord:
    #: Random and never reused, unlike the name.
    id: str
    name: str
    #: SHA-256 of the token, in hex. The token itself is never stored.
    digest: str
    created: float
    roles: Sequence[str] = ()
    scopes: Sequence[str] = ()
    attributes: Mapping[str, str | int | float | bool] = field(default_factory=dict)
    user: str | None = None
    expires: float | None = None
    revoked: float | None = None


class TokenStore(Protocol):
    def add(self, record: TokenRecord) -> bool:
        """Store a token. False means that one which is not revoked already has this name."""

    def by_digest(self, digest: str) -> TokenRecord | None: ...

    def by_id(self, token_id: str) -> TokenRecord | None: ...

    def all(self) -> list[TokenRecord]:
        """Every token, oldest first, revoked and expired ones included."""

    def revoke(self, name: str) -> bool:
        """False means that no token of this name was left to revoke."""


class ValueStore(Protocol):
    def get(self, key: str) -> str | None: ...

    def put(self, key: str, value: str) -> None: ...

    def setdefault(self, key: str, value: str) -> str:
        """Store the value unless the key has one, atomically, and return the one that stands."""


@dataclass(frozen=True, slots=True)
class FileRecord:
    id: str
    owner: str
    filename: str
    media_type: str
    size: int
    #: SHA-256 of the content, in hex.
    digest: str
    expires: float


class FileStore(Protocol):
    """Exports and other large answers, kept until they expire and never held in memory whole."""

    def put(
        self, chunks: Iterable[bytes], *, owner: str, filename: str, media_type: str, lifetime: float
    ) -> FileRecord:
        """Store a file. If `chunks` raises, nothing is kept."""

    def find(self, file_id: str) -> FileRecord | None: ...

    def read(self, file_id: str) -> Iterator[bytes]: ...


class State(Protocol):
    @property
    def tokens(self) -> TokenStore: ...

    @property
    def values(self) -> ValueStore: ...

    @property
    def files(self) -> FileStore: ...

    def close(self) -> None: ...
