"""Files that expire, stored in chunks.

Each chunk is its own transaction and its own read, so neither a slow export nor a slow download holds
a lock or a connection.
"""

import hashlib
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from sqlalchemy import delete, func, insert, select, update

from transom.adapters.state.database import StateDatabase
from transom.adapters.state.tables import file_chunks, files
from transom.errors import UnavailableError
from transom.runtime.state import FileRecord

CHUNK_BYTES = 512 * 1024
CHUNKS_PER_DELETE = 32
#: An expired file is out of reach at once, but its chunks stay this long for downloads under way.
GRACE_SECONDS = 600


class SqlFileStore:
    def __init__(self, database: StateDatabase) -> None:
        self._database = database

    def put(
        self, chunks: Iterable[bytes], *, owner: str, filename: str, media_type: str, lifetime: float
    ) -> FileRecord:
        self.remove_expired()
        file_id, size, digest = secrets.token_hex(16), 0, hashlib.sha256()
        with self._database.write() as connection:
            connection.execute(
                insert(files).values(
                    id=file_id,
                    owner=owner,
                    filename=filename,
                    media_type=media_type,
                    expires=time.time() + lifetime,
                )
            )
        try:
            for position, content in enumerate(_evenly(chunks)):
                size += len(content)
                digest.update(content)
                self._advance(file_id, (position, content), expires=time.time() + lifetime)
            expires = time.time() + lifetime
            self._advance(file_id, None, expires=expires, size=size, digest=digest.hexdigest())
        except BaseException:
            # If the database is what failed, the remains are out of reach and go when they expire.
            with suppress(UnavailableError):
                self._remove(file_id)
            raise
        return FileRecord(file_id, owner, filename, media_type, size, digest.hexdigest(), expires)

    def find(self, file_id: str) -> FileRecord | None:
        statement = select(files).where(
            files.c.id == file_id, files.c.digest.is_not(None), files.c.expires > time.time()
        )
        with self._database.read() as connection:
            row = connection.execute(statement).mappings().first()
        return None if row is None else FileRecord(**row)

    def read(self, file_id: str) -> Iterator[bytes]:
        with self._database.read() as connection:
            size = connection.scalar(select(files.c.size).where(files.c.id == file_id))
        if size is None:
            raise _gone()
        statement = select(file_chunks.c.content).where(file_chunks.c.file_id == file_id)
        position = 0
        while size > 0:
            with self._database.read() as connection:
                content = connection.scalar(statement.where(file_chunks.c.position == position))
            if content is None:
                raise _gone()
            size -= len(content)
            position += 1
            yield content

    def remove_expired(self) -> bool:
        is_due = files.c.expires < time.time() - GRACE_SECONDS
        with self._database.read() as connection:
            expired = connection.scalars(select(files.c.id).where(is_due)).all()
            remaining = connection.scalar(select(files.c.id).where(~is_due).limit(1))
        for file_id in expired:
            self._remove(file_id)
        return remaining is not None

    def _advance(self, file_id: str, chunk: tuple[int, bytes] | None, **changes: object) -> None:
        with self._database.write() as connection:
            if not connection.execute(update(files).where(files.c.id == file_id).values(changes)).rowcount:
                raise _gone()
            if chunk:
                connection.execute(
                    insert(file_chunks), {"file_id": file_id, "position": chunk[0], "content": chunk[1]}
                )

    def _remove(self, file_id: str) -> None:
        own = file_chunks.c.file_id == file_id
        while True:
            with self._database.write() as connection:
                last = connection.scalar(select(func.max(file_chunks.c.position)).where(own)) or 0
                connection.execute(
                    delete(file_chunks).where(own, file_chunks.c.position > last - CHUNKS_PER_DELETE)
                )
                if last < CHUNKS_PER_DELETE:
                    connection.execute(delete(files).where(files.c.id == file_id))
                    return


def _gone() -> UnavailableError:
    return UnavailableError("The file has expired.")


def _evenly(chunks: Iterable[bytes]) -> Iterator[bytes]:
    pending = bytearray()
    for chunk in chunks:
        pending += chunk
        while len(pending) >= CHUNK_BYTES:
            yield bytes(pending[:CHUNK_BYTES])
            del pending[:CHUNK_BYTES]
    if pending:
        yield bytes(pending)
