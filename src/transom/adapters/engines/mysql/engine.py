"""The engine for MySQL and MariaDB."""

import re

from transom.adapters.engines.mysql.reflection import fingerprint, reflect
from transom.adapters.engines.pool import Connection
from transom.adapters.engines.pooled import PooledEngine, clock_at
from transom.adapters.engines.urls import ServerUrl
from transom.catalog.tables import Catalog, Dialect
from transom.data.engine import Clock
from transom.errors import ConfigurationError

_CLOCK = """
SELECT UNIX_TIMESTAMP(NOW(6)), IF(@@time_zone = 'SYSTEM', IF(@@system_time_zone = 'UTC', 'UTC', ''), @@time_zone),
    TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), NOW())
"""
_GRANT = re.compile(r"GRANT (.+?) ON (.+?) TO ")
_READING = {"SELECT", "USAGE", "SHOW VIEW"}


class MySQLEngine(PooledEngine):
    dialect: Dialect = "mysql"

    def __init__(self, url: ServerUrl, pool_size: int) -> None:
        if not url.database:
            raise ConfigurationError(
                f"The URL {url.address} names no database. Add its name after the slash."
            )
        super().__init__(url.address, pool_size)
        self._url = url

    def reflect(self) -> Catalog:
        return reflect(self._fetch)

    def fingerprint(self) -> str:
        return fingerprint(self._fetch)

    def clock(self) -> Clock:
        epoch, zone, offset = self._fetch(_CLOCK)[0]
        return clock_at(float(epoch), zone, offset)

    def excess_rights(self) -> list[str]:
        # The rest of a grant's text can hold a password hash.
        rights = []
        for (text,) in self._fetch("SHOW GRANTS"):
            if grant := _GRANT.match(text):
                held = re.sub(r" \(.*?\)", "", grant[1]).split(", ")
                excess = [right for right in held if right not in _READING]
                if text.endswith("WITH GRANT OPTION"):
                    excess.append("GRANT OPTION")
                if excess:
                    rights.append(f"has {', '.join(excess)} on {grant[2]}")
        return rights

    def _connect(self) -> Connection:
        from transom.adapters.engines.mysql.connection import MySQLConnection

        return MySQLConnection(self._url)
