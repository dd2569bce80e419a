"""The schema of a PostgreSQL database, as far as the login may read it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from msgspec.json import decode

from transom.adapters.engines.pooled import Fetch
from transom.adapters.engines.postgresql import queries
from transom.catalog.tables import Catalog, Column, ForeignKey, Index, Routine, Table, TableKey, TableKind

_KINDS: Mapping[str, TableKind] = {"v": "view", "m": "materialized view"}
#: Columns by table oid and column number.
Columns = defaultdict[int, dict[int, Column]]


def reflect(fetch: Fetch) -> Catalog:
    version, search_path = fetch(queries.SESSION)[0]
    types = {
        oid: (TableKey(schema, name), tuple(decode(labels)))
        for oid, schema, name, labels in fetch(queries.TYPES)
    }
    fetch = cache(fetch)
    columns, readable_columns = _columns(fetch, {oid: labels for oid, (_, labels) in types.items()})
    relations = fetch(queries.RELATIONS)
    readable = [relation for relation in relations if relation[-1]]
    is_partial = readable != relations or readable_columns != columns
    return Catalog(
        "postgresql",
        _tables(fetch, readable, readable_columns),
        tuple(decode(search_path)),
        functions=_routines(fetch, queries.FUNCTIONS),
        operators=_routines(fetch, queries.OPERATORS),
        types=dict(sorted(types.values())),
        types_running_code=frozenset(name for (name,) in fetch(queries.TYPES_RUNNING_CODE)),
        server=f"PostgreSQL {version.split()[0]}",
        built_in_functions=frozenset(decode(fetch(queries.BUILT_IN_FUNCTIONS)[0][0])),
        all_tables=_tables(fetch, relations, columns) if is_partial else None,
    )


def _routines(fetch: Fetch, query: str) -> tuple[Routine, ...]:
    return tuple(
        Routine(schema, name, tuple(decode(arguments)), extension)
        for schema, name, arguments, extension in fetch(query)
    )


def _columns(fetch: Fetch, labels: Mapping[int, tuple[str, ...]]) -> tuple[Columns, Columns]:
    """All columns, and those that the login may read."""
    columns: Columns = defaultdict(dict)
    readable: Columns = defaultdict(dict)
    for oid, listed in fetch(queries.COLUMNS):
        for number, name, kind, required, expression, generated, comment, base_type, may_read in decode(
            listed
        ):
            columns[oid][number] = Column(
                name,
                kind,
                nullable=not required,
                default=None if generated else expression,
                comment=comment,
                choices=labels.get(base_type, ()),
                generated=expression if generated else None,
            )
            if may_read:
                readable[oid][number] = columns[oid][number]
    return columns, readable


def _tables(fetch: Fetch, relations: list[Sequence[Any]], columns: Columns) -> dict[TableKey, Table]:
    def names(oid: int, terms: str) -> tuple[str, ...]:
        """Spell out column numbers. It gives nothing if the login may not read one of them."""
        try:
            return tuple(term if isinstance(term, str) else columns[oid][term].name for term in decode(terms))
        except KeyError:
            return ()

    keys = {oid: TableKey(schema, name) for oid, schema, name, *_ in relations}
    primary_keys = {}
    foreign_keys, checks, indexes, parents = (defaultdict(list) for _ in range(4))
    for oid, kind, numbers, target, target_numbers, check in fetch(queries.CONSTRAINTS):
        own = names(oid, numbers)
        if kind == "p":
            primary_keys[oid] = own
        elif kind == "c" and own:
            checks[oid].append(check)
        elif own and target in keys and (referred := names(target, target_numbers)):
            foreign_keys[oid].append(ForeignKey(own, keys[target], referred))
    for oid, name, unique, where, terms in fetch(queries.INDEXES):
        if indexed := names(oid, terms):
            indexes[oid].append(Index(name, indexed, unique, where))
    for oid, schema, name in fetch(queries.PARENTS):
        parents[oid].append(TableKey(schema, name))
    return {
        keys[oid]: Table(
            keys[oid],
            tuple(columns[oid].values()),
            _KINDS.get(kind, "table"),
            primary_key=primary_keys.get(oid, ()),
            foreign_keys=tuple(foreign_keys[oid]),
            indexes=tuple(indexes[oid]),
            checks=tuple(checks[oid]),
            comment=comment,
            definition=body and body.strip().removesuffix(";"),
            parents=tuple(parents[oid]),
        )
        for oid, _, _, kind, comment, body, _ in relations
    }
