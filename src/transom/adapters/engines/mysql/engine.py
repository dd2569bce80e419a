"""The engine for MySQL and MariaDB."""

import re
from functools import cached_property

from transom.adapters.engines.changes import SchemaWatch
from transom.adapters.engines.mysql.reflection import reflect, summarize
from transom.adapters.engines.pool import Connection
from transom.adapters.engines.pooled import PooledEngine, clock_at
from transom.adapters.engines.urls import ServerUrl
from transom.catalog.tables import Catalog, Dialect
from transom.data.engine import Clock
from transom.errors import ConfigurationError

_CLOCK = """
SELECT UNIX_TIMESTAMP(NOW(6)),
    IF(@@time_zone = 'SYSTEM', IF(@@system_time_zone = 'UTC', 'UTC', ''), @@time_zone),
    TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), NOW())
"""
# The server counts each statement that can change a schema as it begins.
_COUNTERS = (
    *(
        f"{verb}_{noun}"
        for verb in ("create", "drop")
        for noun in ("table", "view", "index", "function", "db")
    ),
    *("alter_table", "rename_table", "grant", "grant_role", "grant_roles", "revoke", "revoke_all", "flush"),
)
_ACTIVITY = "SHOW GLOBAL STATUS WHERE Variable_name IN ('Threads_running', {})".format(
    ", ".join(f"'Com_{counter}'" for counter in _COUNTERS)
)
# Oracle's MySQL counts its event scheduler among the running threads.
_RESTING_THREADS = "SELECT 1 + (@@event_scheduler = 'ON' AND VERSION() NOT LIKE '%MariaDB%')"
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
        self._watch = SchemaWatch(lambda: summarize(self._fetch))

    def reflect(self) -> Catalog:
        return reflect(self._fetch)

    def fingerprint(self) -> str:
        counters = {row[0]: row[1] for row in self._fetch(_ACTIVITY)}
        # A statement that was counted may still be running, unless ours is the only one.
        settled = int(counters.pop("Threads_running")) <= self._resting_threads
        return self._watch.fingerprint(str(counters), settled=settled)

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

    @cached_property
    def _resting_threads(self) -> int:
        return int(self._fetch(_RESTING_THREADS)[0][0])

    def _connect(self) -> Connection:
        from transom.adapters.engines.mysql.connection import MySQLConnection

        return MySQLConnection(self._url)
