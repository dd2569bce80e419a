"""The derived tables and views that MariaDB must not merge into the query that reads them.

It loses track of a merged table's column in some subqueries, and reads another row's value there.
A stored table is safe, so a mask would turn a right answer into a wrong one.
"""

from collections.abc import Iterator

from sqlglot import exp

from transom.sql.analysis import Analysis
from transom.sql.scopes import Source

#: It stops the merge. Unlike LIMIT, it lets conditions in, so that a look-up still uses its index.
NO_MERGE = " HAVING TRUE"
_AFTER_GROUPING = ("expressions", "having", "order")
_NEVER_MERGED = ("group", "having", "distinct", "limit")


def unmerged(analysis: Analysis) -> set[Source]:
    columns, selects = analysis.columns, analysis.resolver.selects
    if not analysis.resolver.is_mariadb or len(selects) < 2:
        return set()
    scopes = {id(select): scope for select, scope in selects}
    grouped = {id(select) for select, _ in selects if select.args.get("group") or select.find(exp.Window)}
    found: set[Source] = set()
    for column in columns.structure.root.find_all(exp.Column):
        if column.is_star or columns.structure.position(column.this) not in columns.seen:
            continue
        name, qualifier = columns.name(column.this), column.args.get("table")
        alias = qualifier and columns.lookup.written(columns.token(qualifier))
        inner: list[str] = []
        for select, clause in _enclosing(column):
            sources = scopes[id(select)].sources if id(select) in scopes else []
            if owners := [s for s in sources if (s.alias == alias if alias else name in s.by_name)]:
                if (
                    (inner and clause == "having")
                    or any(each in _AFTER_GROUPING for each in inner)
                    or (id(select) in grouped and (inner or _is_sought_in_subquery(column)))
                ):
                    found.update(owners)
                break
            inner.append(clause)
    return found


def mergeable_span(source: Source, analysis: Analysis) -> range | None:
    """The tokens of a derived table or of a CTE's name, with the alias, unless it is never merged."""
    query = source.subquery.this.unnest() if source.subquery else None
    if not isinstance(query, exp.Select) or any(query.args.get(key) for key in _NEVER_MERGED):
        return None
    if source.relation:
        return source.relation.span
    if not source.subquery or not source.alias:
        return None
    closing = analysis.found.closing
    alias = analysis.columns.structure.position(source.subquery.args["alias"].this)
    end = alias - 1 - (analysis.tokens[alias - 1].key == "AS")
    start = next(opening for opening, partner in closing.items() if partner == end)
    return range(start, closing.get(alias + 1, alias) + 1)


def _enclosing(node: exp.Expr) -> Iterator[tuple[exp.Select, str]]:
    """Each SELECT around a node, innermost first, with the clause that holds the node."""
    while node.parent is not None:
        if isinstance(node.parent, exp.Select):
            yield node.parent, node.arg_key or ""
        node = node.parent


def _is_sought_in_subquery(column: exp.Column) -> bool:
    test = column.find_ancestor(exp.Predicate, exp.Select)
    if isinstance(test, exp.In):
        return bool(test.args.get("query"))
    return test is not None and isinstance(test.args.get("expression"), (exp.Any, exp.All))
