"""What a name can mean at one place in a query."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp

from transom.catalog.tables import Table
from transom.sql.outline import Relation

#: Masked columns, as `table.column`, on which a value depends.
Secrets = frozenset[str]
NO_SECRETS: Secrets = frozenset()


class Field(NamedTuple):
    """A column of a table or of a subquery."""

    #: Folded for comparison; empty when the engine makes the name up.
    name: str
    secrets: Secrets = NO_SECRETS
    type: str = ""
    #: It alone tells its table's rows apart.
    is_key: bool = False


@dataclass(frozen=True, slots=True)
class Exposure:
    """How one caller sees one table or view."""

    table: Table
    fields: tuple[Field, ...]
    #: Columns that `*` leaves out.
    extras: tuple[Field, ...]
    masked: frozenset[str] = frozenset()
    #: The condition that a row must meet.
    predicate: str | None = None
    #: A view's SELECT with row filters spliced in, to be read in place of the view.
    body: str | None = None

    @property
    def is_filtered(self) -> bool:
        return self.predicate is not None or self.body is not None


@dataclass(eq=False)
class Source:
    """One item of a FROM clause."""

    alias: str
    fields: list[Field]
    #: It may have more columns than we know.
    is_open: bool = False
    is_function: bool = False
    #: The names of its columns are those that such a function usually has.
    is_guessed: bool = False
    relation: Relation | None = None
    exposure: Exposure | None = None
    #: The derived table or CTE that it reads.
    subquery: exp.Subquery | exp.CTE | None = None
    starred: bool = False
    #: The columns that the query names.
    named: dict[str, None] = field(default_factory=dict)
    #: Tokens that qualify a column with this source's schema, and with its name.
    schema_tokens: list[int] = field(default_factory=list)
    name_tokens: list[int] = field(default_factory=list)
    #: The columns of its primary key that are in GROUP BY, and the token where each starts.
    grouped_by: dict[str, int] = field(default_factory=dict)
    #: The select list that is grouped by them.
    grouped_items: list[exp.Expr] = field(default_factory=list)

    @cached_property
    def by_name(self) -> dict[str, list[Field]]:
        found: dict[str, list[Field]] = {}
        for known in self.fields:
            found.setdefault(known.name, []).append(known)
        return found

    def matches(self, name: str) -> list[Field]:
        found = self.by_name.get(name, [])
        if not found and self.exposure is not None:
            found = [known for known in self.exposure.extras if known.name == name]
        if found:
            self.named[name] = None
        return found

    @property
    def secrets(self) -> Secrets:
        return NO_SECRETS.union(*(known.secrets for known in self.fields))


@dataclass(slots=True)
class Scope:
    parent: "Scope | None"
    sources: list[Source] = field(default_factory=list)
    #: The select list, once it has been read.
    outputs: list[Field] = field(default_factory=list)

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.parent


class Output(NamedTuple):
    """The columns of a query."""

    fields: list[Field]
    is_open: bool = False
