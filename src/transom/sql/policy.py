"""How one caller sees each table and view: hidden, masked, filtered or refused."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from threading import RLock

from transom.catalog.tables import Catalog, Table, TableKey
from transom.sql.analysis import Analysis, analyse, name_of, statement
from transom.sql.lexer import Token, split
from transom.sql.lookup import Lookup
from transom.sql.masks import Masks, is_search_table
from transom.sql.outline import outline
from transom.sql.plan import Access, QueryError
from transom.sql.quoting import fold, literal, quote_name
from transom.sql.routines import Routines
from transom.sql.scopes import NO_SECRETS, Exposure, Field
from transom.sql.screening import refusal, screen
from transom.sql.splices import Splices

_ROW_NUMBERS = {"sqlite": ("rowid", "oid", "_rowid_"), "mysql": ("_rowid",), "postgresql": ()}
_POSTGRESQL_SYSTEM_COLUMNS = ("ctid", "tableoid", "xmin", "xmax", "cmin", "cmax")
_READ_TABLES = "Query the tables behind it instead."


def _unfilterable(view: Table) -> QueryError:
    summary = f"The {view.kind} {view.key.name} is not allowed: your row filter cannot be applied to it."
    return refusal(summary, _READ_TABLES)


class Policy:
    """Everything is worked out when first asked for, so a large schema costs nothing up front."""

    def __init__(self, catalog: Catalog, access: Access) -> None:
        self.lookup = Lookup(catalog)
        self.routines = Routines(self.lookup, access.functions, lambda name: self.find(name) is not None)
        self._catalog = catalog
        self._dialect = catalog.dialect
        self._access = access
        self._masks = Masks(catalog, access)
        self._filters: dict[TableKey, list[str]] = defaultdict(list)
        for key, predicate in sorted(access.row_filters):
            self._filters[key].append(predicate)
        self._lock = RLock()
        self._hidden: dict[TableKey, bool] = {}
        self._exposures: dict[TableKey, Exposure | QueryError] = {}
        #: The views and filters that are being read, outermost first.
        self._reading: list[TableKey] = []
        #: Decides for us where the login may read only a part, since lineage runs through the rest.
        self._whole = None if catalog.whole is catalog else Policy(catalog.whole, access)

    def find(self, name: list[Token]) -> Table | None:
        return self.lookup.find(name, self.is_hidden)

    def is_hidden(self, key: TableKey) -> bool:
        if not self._access.hidden:
            return False
        if self._whole:
            return self._whole.is_hidden(key)
        if key not in self._hidden:
            seen, pending = {key}, [key]
            while pending and seen.isdisjoint(self._access.hidden):
                fresh = set(self._shown_by(pending.pop())) - seen
                seen |= fresh
                pending += fresh
            self._hidden[key] = not seen.isdisjoint(self._access.hidden)
        return self._hidden[key]

    def _shown_by(self, key: TableKey) -> Iterator[TableKey]:
        """The tables whose content this one shows."""
        table = self._catalog.tables.get(key)
        if table is None:
            return
        yield from table.parents
        if table.definition and table.kind != "table":
            try:
                tokens = statement(split(table.definition, self._dialect), self.lookup)
                screen(tokens, self._dialect)
                read = outline(tokens, self._dialect)
                names = [name_of(relation, tokens) for relation in read.relations]
            except QueryError:
                text = table.definition.lower()
                yield from (hidden for hidden in self._access.hidden if hidden.name.lower() in text)
            else:
                yield from (found.key for name in names if (found := self.lookup.find(name)))

    def expose(self, name: list[Token]) -> Exposure:
        table = self.find(name)
        if table is None:
            raise self.lookup.missing(name)
        return self.exposure(table)

    def exposure(self, table: Table) -> Exposure:
        known = self._exposures.get(table.key)
        if known is None:
            with self._lock:
                try:
                    known = self._exposures[table.key] = self._examine(table)
                except QueryError as error:
                    known = self._exposures[table.key] = error
        if isinstance(known, QueryError):
            raise QueryError(known.code, known.summary, hint=known.hint)
        return known

    def masked(self, table: Table) -> frozenset[str]:
        if self._whole:
            masked = self._whole.masked(self._catalog.whole.tables[table.key])
            return masked.intersection(column.name for column in table.columns)
        if table.kind == "table" and not (self._dialect == "sqlite" and table.parents):
            return self._masks.of_table(table)
        try:
            return self.exposure(table).masked
        except QueryError:
            return frozenset(column.name for column in table.columns)

    def is_restricted(self, table: Table) -> bool:
        return bool(self._filters or self._access.hidden or table.kind != "table" or self.masked(table))

    def filter_fault(self, predicate: str, table: Table) -> str | None:
        """Why a row filter cannot be applied to its table, if it cannot."""
        try:
            self._compile(predicate, table, table, (table.key,))
        except QueryError as error:
            return error.summary
        return None

    def _examine(self, table: Table) -> Exposure:
        if self._whole:
            whole = self._whole.exposure(self._catalog.whole.tables[table.key])
            if whole.body is not None and len(whole.table.columns) != len(table.columns):
                raise _unfilterable(table)
            return replace(self._plain(table, self.masked(table)), body=whole.body, predicate=whole.predicate)
        if table.key in self._reading:
            raise refusal(f"The view {table.key.name} is defined in terms of itself.", _READ_TABLES)
        self._reading.append(table.key)
        try:
            masked, body = self._read_view(table) if table.kind != "table" else (self._of_stored(table), None)
        finally:
            self._reading.pop()
        return replace(self._plain(table, masked), body=body, predicate=self._predicate(table, ()))

    def _plain(self, table: Table, masked: frozenset[str] = frozenset()) -> Exposure:
        fields: dict[bool, list[Field]] = {False: [], True: []}
        for column in table.columns:
            secrets = frozenset([f"{table.key.name}.{column.name}"]) if column.name in masked else NO_SECRETS
            is_key = table.primary_key == (column.name,) and not secrets
            fields[column.invisible].append(
                Field(fold(column.name, self._dialect), secrets, column.type, is_key)
            )
        if table.kind != "view":
            taken = {known.name for known in fields[False] + fields[True]}
            # A row number is another name for an integer primary key.
            secrets = frozenset(f"{table.key.name}.{name}" for name in masked.intersection(table.primary_key))
            fields[True] += [
                Field(name, secrets) for name in _ROW_NUMBERS[self._dialect] if name not in taken
            ]
            if self._dialect == "postgresql":
                fields[True] += map(Field, _POSTGRESQL_SYSTEM_COLUMNS)
        return Exposure(table, tuple(fields[False]), tuple(fields[True]), masked)

    def _of_stored(self, table: Table) -> frozenset[str]:
        masked = self._masks.of_table(table)
        for parent in self._masks.ancestors(table.key) if self._dialect == "sqlite" else ():
            shown = self.exposure(parent)
            if shown.is_filtered or (shown.masked and not is_search_table(table)):
                raise refusal(
                    f"{table.key.name} is not allowed: it stores restricted text of {parent.key.name}.",
                    f"Query {parent.key.name} instead.",
                )
            secret = {name.lower() for name in shown.masked}
            if copied := {column.name for column in table.columns if column.name.lower() in secret}:
                masked |= copied | {column.name for column in table.columns if column.invisible}
        return masked

    def _read_view(self, view: Table) -> tuple[frozenset[str], str | None]:
        """A view's masked columns, and its body if that must be read in its place."""
        name = view.key.name
        if not view.definition:
            raise refusal(
                f"The view {name} cannot be checked: the database login may not read its definition.",
                f"{_READ_TABLES} The owner can grant SHOW VIEW to the login.",
            )
        try:
            pieces = split(view.definition, self._dialect)
            analysis = analyse(pieces, self.lookup, self.expose, self.routines, computes=True)
            filtered = any(s.exposure and s.exposure.is_filtered for s in analysis.resolver.tables)
            body = Splices(analysis, embedded=True).template().fill(pieces) if filtered else None
        except QueryError as error:
            if error.code == "unknown_table":
                raise refusal(
                    f"The view {name} cannot be checked: it reads a table that the database login may not.",
                    "The owner can grant SELECT on the tables behind it to the login.",
                ) from None
            raise refusal(
                f"The view {name} is not allowed. In its definition: {error.summary}", _READ_TABLES
            ) from None
        if analysis.resolver.uses:
            secret = min(analysis.resolver.uses[0])
            raise refusal(
                f"The view {name} is not allowed: its rows depend on the masked column {secret}.",
                _READ_TABLES,
            )
        if filtered and (view.kind != "view" or analysis.columns.unresolved):
            raise _unfilterable(view)
        fields = analysis.output.fields
        unknown = self._loses_lineage(analysis) or (
            (analysis.output.is_open or len(fields) != len(view.columns)) and any(f.secrets for f in fields)
        )
        masked = frozenset(
            column.name
            for index, column in enumerate(view.columns)
            if not self._masks.is_released(view.key, column)
            and (
                unknown
                or self._masks.is_named(view, column)
                or any(f.secrets for f in fields[index : index + 1])
            )
        )
        return masked, body

    def _loses_lineage(self, analysis: Analysis) -> bool:
        """Whether the view may read a masked column in a way that the resolver did not follow."""
        secret = {name.lower() for s in analysis.resolver.tables if s.exposure for name in s.exposure.masked}
        if not secret:
            return False
        followed = analysis.columns.seen.union(*(relation.span for relation in analysis.found.relations))
        return bool(analysis.columns.unresolved) or any(
            token.value.lower() in secret and index not in followed
            for index, token in enumerate(analysis.tokens)
        )

    def _predicate(self, table: Table, within: tuple[TableKey, ...]) -> str | None:
        """All that a row of this table must meet. `within` holds the filters that led here."""
        if table.key in within or not (self._filters or self._access.hidden):
            return None
        within = (*within, table.key)
        inherits = self._dialect == "postgresql"
        conditions = [
            self._compile(predicate, owner, table, within)
            for owner in [table, *(self._masks.ancestors(table.key) if inherits else ())]
            for predicate in self._filters.get(owner.key, ())
        ]
        for child in self._masks.descendants(table.key) if inherits else ():
            own = ["FALSE"] if child.key in self._access.hidden else self._filters.get(child.key, [])
            for predicate in own:
                family = [child, *self._masks.descendants(child.key)]
                names = ", ".join(
                    f"{literal(self.lookup.qualified(t.key), 'postgresql')}::regclass" for t in family
                )
                conditions.append(
                    f"(tableoid NOT IN ({names}) OR {self._compile(predicate, child, table, within)})"
                )
        return " AND ".join(conditions) or None

    def _compile(self, predicate: str, owner: Table, table: Table, within: tuple[TableKey, ...]) -> str:
        """The owner's predicate, with every name tied down so that the caller's query cannot capture it."""

        def expose(name: list[Token]) -> Exposure:
            found = self.lookup.find(name)
            if found is None:
                raise QueryError("unknown_table", "It names a table that does not exist.")
            return replace(self._plain(found), predicate=self._predicate(found, (*within, owner.key)))

        alias = quote_name(owner.key.name, self._dialect)
        try:
            pieces = split(
                f"SELECT 1 FROM {self.lookup.qualified(table.key)} {alias} WHERE ({predicate}\n)",
                self._dialect,
            )
            analysis = analyse(pieces, self.lookup, expose, None)
            if analysis.columns.unresolved:
                raise QueryError(
                    "unknown_column", f"Column {analysis.columns.unresolved[0].value} does not exist."
                )
            start = analysis.found.relations[0].span.stop + 1
            if analysis.found.closing.get(start) != len(analysis.tokens) - 1:
                raise QueryError("syntax", "Its parentheses do not match.")
            splices = Splices(analysis, embedded=True)
        except QueryError as error:
            raise QueryError(
                "forbidden",
                f"The row filter on {table.key.name} cannot be applied. {error.summary}",
                hint="Ask the owner to correct the filter.",
            ) from None
        for index in analysis.resolver.tables[0].name_tokens:
            splices.replaced[index] = quote_name(table.key.name, self._dialect)
        return splices.template(range(start, len(analysis.tokens))).fill(pieces)
