"""Looking at every database, when some may not answer."""

from typing import NamedTuple

from transom.data.database import Database
from transom.data.databases import Databases
from transom.data.snapshot import Viewer
from transom.runtime.context import Context
from transom.sql.plan import QueryError


class Survey(NamedTuple):
    viewers: dict[Database, Viewer]
    #: By the database's name.
    errors: dict[str, QueryError]

    def of(self, name: str) -> "Survey":
        return Survey(
            {database: viewer for database, viewer in self.viewers.items() if database.name == name},
            {name: self.errors[name]} if name in self.errors else {},
        )


async def survey(databases: Databases, ctx: Context) -> Survey:
    seen = Survey({}, {})
    for database in databases:
        try:
            seen.viewers[database] = await database.browse(ctx.principal, ctx.scheduler)
        except QueryError as error:
            seen.errors[database.name] = error
    return seen
