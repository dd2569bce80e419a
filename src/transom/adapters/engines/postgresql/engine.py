"""The engine for PostgreSQL."""

from transom.adapters.engines.changes import SchemaWatch
from transom.adapters.engines.pool import Connection
from transom.adapters.engines.pooled import PooledEngine, clock_at
from transom.adapters.engines.postgresql import queries
from transom.adapters.engines.postgresql.reflection import reflect
from transom.adapters.engines.urls import ServerUrl
from transom.catalog.tables import Catalog, Dialect
from transom.data.engine import Clock


class PostgreSQLEngine(PooledEngine):
    dialect: Dialect = "postgresql"

    def __init__(self, url: ServerUrl, pool_size: int) -> None:
        super().__init__(url.address, pool_size)
        self._url = url
        self._type_names: dict[int, str] = {}
        self._watch = SchemaWatch(lambda: str(self._fetch(queries.SUMMARY)[0][0]))

    def reflect(self) -> Catalog:
        # A type may have been renamed.
        self._type_names.clear()
        return reflect(self._fetch)

    def fingerprint(self) -> str:
        snapshot, is_standby = self._fetch(queries.ACTIVITY)[0]
        return self._watch.fingerprint(snapshot, settled=not is_standby)

    def clock(self) -> Clock:
        return clock_at(*self._fetch(queries.CLOCK)[0])

    def excess_rights(self) -> list[str]:
        return [right for (right,) in self._fetch(queries.EXCESS_RIGHTS)]

    def _connect(self) -> Connection:
        from transom.adapters.engines.postgresql.connection import PostgreSQLConnection

        return PostgreSQLConnection(self._url, self._type_names)
