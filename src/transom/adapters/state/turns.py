"""One process's writers queue here for a SQLite file, so that a locked file holds up only one connection.

Otherwise they would take every connection and thread, and tokens could no longer be read.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from sqlalchemy import Connection

from transom.adapters.state.connections import LOCK_SECONDS


class Turns:
    def __init__(self) -> None:
        self._lock = Lock()
        #: When the writer whose turn it is began to wait for another process.
        self._locked_since: float | None = None

    @contextmanager
    def take(self, patience: float) -> Iterator[None]:
        """Time that others have already waited for the file counts against the patience."""
        since = self._locked_since
        if not self._lock.acquire(timeout=max(0, patience - (time.monotonic() - since if since else 0))):
            raise TimeoutError("database is locked")
        try:
            yield
        finally:
            self._lock.release()

    def begin(self, connection: Connection, patience: float) -> None:
        self._locked_since = time.monotonic()
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {int(patience * 1000)}")
        try:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        finally:
            self._locked_since = None
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {LOCK_SECONDS * 1000}")
