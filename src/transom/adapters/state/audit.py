"""The audit trail's table."""

from collections.abc import Sequence
from itertools import chain

from sqlalchemy import delete, select

from transom.adapters.state.database import StateDatabase
from transom.adapters.state.tables import audit
from transom.runtime.state import AuditFilter, AuditRecord

_PRUNE_ROWS = 5000
_STATEMENT_ROWS = 100
#: In the order of `AuditRecord`.
_COLUMNS = [column.name for column in audit.columns][1:]


class SqlAuditStore:
    def __init__(self, database: StateDatabase) -> None:
        self._database = database
        # Written out, since SQLAlchemy's work for each row would cost more than the call it records.
        self._row = f"({','.join(['?' if database.dialect == 'sqlite' else '%s'] * len(_COLUMNS))})"
        self._insert = f"INSERT INTO {audit.name} ({', '.join(_COLUMNS)}) VALUES {self._row}"

    def append(self, records: Sequence[AuditRecord]) -> None:
        with self._database.write() as connection:
            if self._database.dialect != "sqlite":
                connection.exec_driver_sql(self._insert, list(records))
                return
            # sqlite3 would hand the interpreter lock back and forth for every row of an executemany.
            for start in range(0, len(records), _STATEMENT_ROWS):
                rows = records[start : start + _STATEMENT_ROWS]
                statement = self._insert + f",{self._row}" * (len(rows) - 1)
                connection.exec_driver_sql(statement, tuple(chain.from_iterable(rows)))

    def page(
        self, wanted: AuditFilter, limit: int, *, after: int | None = None, before: int | None = None
    ) -> list[tuple[int, AuditRecord]]:
        query = select(audit).limit(limit).order_by(audit.c.id.desc() if after is None else audit.c.id)
        for name in ("caller", "name", "outcome"):
            if (value := getattr(wanted, name)) is not None:
                query = query.where(audit.c[name] == value)
        for bound, condition in (
            (wanted.since, audit.c.at.__ge__),
            (wanted.until, audit.c.at.__lt__),
            (after, audit.c.id.__gt__),
            (before, audit.c.id.__lt__),
        ):
            if bound is not None:
                query = query.where(condition(bound))
        with self._database.read() as connection:
            rows = connection.execute(query).all()
        return sorted((row[0], AuditRecord(*row[1:])) for row in rows)

    def prune(self, before: float) -> bool:
        # The oldest records have the lowest numbers, so no index on the time has to be kept up.
        with self._database.read() as connection:
            oldest = connection.execute(
                select(audit.c.id, audit.c.at).order_by(audit.c.id).limit(_PRUNE_ROWS)
            )
            expired = [number for number, at in oldest if at < before]
        if expired:
            with self._database.write() as connection:
                connection.execute(delete(audit).where(audit.c.id <= expired[-1], audit.c.at < before))
        return bool(expired)
