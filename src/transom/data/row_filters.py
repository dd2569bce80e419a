"""Checking the owner's row filters, and binding them to a caller."""

from transom.auth.principal import Principal
from transom.catalog.tables import Catalog, Dialect, TableKey
from transom.data.names import Names
from transom.sql.binding import bind, parameters
from transom.sql.plan import QueryError, Scalar


def bound_filter(predicate: str, principal: Principal, dialect: Dialect) -> str:
    """Raises `LookupError` with the name of a value that the caller lacks."""
    known: dict[str, Scalar] = {**principal.attributes, "id": principal.id}
    if principal.user is not None:
        known["user"] = principal.user
    values = {name: known.get(name) for name in parameters(predicate, dialect)}
    for name, value in values.items():
        # MySQL holds that '' = 0, so an empty value could match somebody's rows.
        if value is None or value == "":
            raise LookupError(name)
        if dialect == "mysql" and not isinstance(value, str):
            # It also holds that 'acme' = 0 and '1st' = 1, while '1' equals only 1 and '1'.
            values[name] = str(int(value) if isinstance(value, bool) else value)
    return f"({bind(predicate, values, dialect)})"


def filter_fault(predicate: str, catalog: Catalog, key: TableKey, names: Names) -> str | None:
    """Say what is wrong with a filter.

    An engine looks for a column that the table lacks in the enclosing query, which the caller
    writes. So a mistyped column is a way in, not merely an error.
    """
    import sqlglot
    from sqlglot import exp

    dialect = catalog.dialect
    try:
        text = bind(predicate, dict.fromkeys(parameters(predicate, dialect), "0"), dialect)
        tree = sqlglot.parse_one(
            text, read="postgres" if dialect == "postgresql" else dialect, into=exp.Condition
        )
    except (QueryError, sqlglot.errors.SqlglotError):
        return "is not one SQL condition"
    if any(node.comments for node in tree.walk()):
        return "holds a comment"
    for column in tree.find_all(exp.Column):
        sources = [(key.name, key)]
        scope = column.parent_select
        while scope is not None:
            for table in (each for each in scope.find_all(exp.Table) if each.parent_select is scope):
                found = names.granted_tables(".".join(filter(None, (table.db, table.name))))
                if not found:
                    return f"names the unknown table `{table.name}`"
                sources += [(table.alias_or_name, each) for each in found]
            scope = scope.parent_select
        name = column.name
        if dialect == "postgresql":
            name = name if column.this.args.get("quoted") else name.lower()
        if not column.is_star and not any(
            each.name == name if dialect == "postgresql" else each.name.lower() == name.lower()
            for alias, source in sources
            if column.table.lower() in ("", alias.lower())
            for each in catalog.tables[source].columns
        ):
            return f"names the unknown column `{column.sql()}`"
    return None
