"""Whole queries: SELECT, with its grouping and order."""

from collections.abc import Sequence
from dataclasses import replace

from transom.sql.jpql.blocks import Block, Compilation, Selected
from transom.sql.jpql.declarations import declare
from transom.sql.jpql.expressions import evaluate, truth
from transom.sql.jpql.model import Model
from transom.sql.jpql.parser import parse
from transom.sql.jpql.paths import THIS, field_value, reach, starts_at_variable
from transom.sql.jpql.problems import Problem, invalid
from transom.sql.jpql.selection import Output, outputs, sort_key
from transom.sql.jpql.sets import combined
from transom.sql.jpql.sources import Source
from transom.sql.jpql.syntax import Item, Literal, Node, Ordering, Path, Query, Select, SetOperation
from transom.sql.jpql.values import Value, as_text


def compile_jpql(text: str, model: Model, *, allow_semicolon: bool = True) -> str:
    try:
        query = parse(text, allow_semicolon=allow_semicolon)
        return _query(query, Compilation(model, evaluate, _subquery), outermost=True)[0]
    except Problem as problem:
        raise problem.located(text) from None


def _query(query: Query, compilation: Compilation, *, outermost: bool) -> tuple[str, list[Output]]:
    if isinstance(query, SetOperation):
        left, right = (_query(side, compilation, outermost=False) for side in (query.left, query.right))
        return combined(query, left, right, Block(compilation), ordered=outermost), left[1]
    block = _filtered(query, Block(compilation))
    compared = query.distinct or bool(query.groups) or not outermost
    columns = outputs(query.items or [_implicit_item(query)], block, compared=compared)
    having = _having(query, block)
    block.clause = "ORDER BY"
    order = [key for ordering in query.order for key in _sort_keys(ordering, query, columns, block)]
    if not outermost:
        # PostgreSQL combines an enum with nothing but itself.
        columns = [
            each._replace(value=as_text(each.value, block.dialect)) if each.value.kind == "enum" else each
            for each in columns
        ]
    listed = ", ".join(f"{each.value.sql} AS {block.model.quoted(each.label)}" for each in columns)
    sql = _assembled(query, block, listed, having)
    # The order of one side of a set operation has no effect.
    return sql + (f" ORDER BY {', '.join(order)}" if order and outermost else ""), columns


def _subquery(query: Select, outer: Block, conditions: Sequence[str]) -> Selected:
    if len(query.items) > 1:
        raise invalid("A subquery selects one value.", query.items[1].expression.at)
    block = Block(outer.compilation, outer)
    block.conditions += conditions
    _filtered(query, block)
    value = block.value(query.items[0].expression)
    parts = value.parts or (value.sql,)
    labels = [f"v{number}" for number in range(1, len(parts) + 1)]
    listed = ", ".join(f"{part} AS {label}" for part, label in zip(parts, labels, strict=True))
    sql = _assembled(query, block, listed, _having(query, block))
    return Selected(sql, labels, replace(value, literal=None), block.aggregates and not query.groups)


def _implicit_item(query: Select) -> Item:
    first, *others = query.declarations
    if any(each.join == "," for each in others):
        raise invalid("A query over several entities needs a SELECT clause.", query.at)
    name = first.variable or THIS
    return Item(Path(first.at, (name,), (first.at,)), None, name)


def _filtered(query: Select, block: Block) -> Block:
    for declaration in query.declarations:
        declare(declaration, block)
    block.clause = "WHERE"
    if query.where:
        test = truth(query.where, block, "WHERE")
        alone = not block.conditions and not block.sources[0].conditions
        block.conditions.append(test.sql if alone else test.atom)
    block.clause = "GROUP BY"
    for node in query.groups:
        block.groups += _grouped(_named_item(node, query.items, block) or node, block)
    block.clause = "SELECT"
    return block


def _named_item(node: Node, items: list[Item], block: Block, *, first: bool = False) -> Node | None:
    """The select item that a result variable or a position stands for. `first` lets it hide a field."""
    if isinstance(node, Literal) and node.kind == "integer":
        if len(node.text) > 5 or not 1 <= int(node.text) <= len(items):
            raise invalid(f"There is no select item number {node.text[:20]}.", node.at)
        return items[int(node.text) - 1].expression
    if isinstance(node, Path) and not node.treated and (first or not starts_at_variable(node, block)):
        named = [each for each in items if (each.variable or "").casefold() == node.text.casefold()]
        if len(named) > 1:
            raise invalid(f"The result variable {node.text} is declared twice.", node.at)
        return named[0].expression if named else None
    return None


def _grouped(node: Node, block: Block) -> list[tuple[Node, Value]]:
    if isinstance(node, Path) and starts_at_variable(node, block):
        source, member = reach(node, block)
        if member is None and not source.entity.key.names:
            return [
                (Node(node.at), field_value(source, field, block, node.at)) for field in source.entity.fields
            ]
    value = block.value(node)
    if value.is_constant and value.kind == "type":
        # The TYPE of an entity with no subtypes.
        value = value.rewritten(f"COALESCE({value.sql}, '')")
    elif value.is_constant:
        raise invalid("GROUP BY needs a field, not a constant.", node.at)
    return [(node, value)]


def _having(query: Select, block: Block) -> str:
    block.clause = "HAVING"
    names = [(each.variable or "").casefold() for each in query.items]
    block.results = {
        name: each.expression for name, each in zip(names, query.items, strict=True) if names.count(name) == 1
    }
    return f" HAVING {truth(query.having, block, 'HAVING').sql}" if query.having else ""


def _assembled(query: Select, block: Block, listed: str, having: str) -> str:
    groups = _group_keys(block) if block.groups or block.aggregates or having else []
    group_by = f" GROUP BY {', '.join(groups)}" if groups else ""
    return f"SELECT {'DISTINCT ' * query.distinct}{listed}{block.from_where()}{group_by}{having}"


def _group_keys(block: Block) -> list[str]:
    """SQLite and MariaDB would answer with any row's value for a field that the groups do not decide."""
    keys = dict.fromkeys(part for _, value in block.groups for part in value.parts or (value.sql,))

    def is_decided(source: Source) -> bool:
        key = source.entity.key
        if key.names and all(column in keys for column in source.columns(key)):
            return True
        owner, columns = source.decided_by or (None, [])
        return owner is not None and (
            owner.block is not block or all(each in keys for each in columns) or is_decided(owner)
        )

    for use in block.uses:
        if use.sql not in keys and not is_decided(use.source):
            raise invalid(
                "This is neither grouped nor aggregated.", use.at, "Add it to GROUP BY, or aggregate it."
            )
    return [*keys | dict.fromkeys(use.sql for use in block.uses)]


def _sort_keys(ordering: Ordering, query: Select, columns: list[Output], block: Block) -> list[str]:
    node = ordering.expression
    named = _named_item(node, query.items, block, first=True)
    # An expression that is selected keeps its SQL, so that DISTINCT sees that it is the same.
    selected = [
        each
        for each in columns
        if each.item.expression == (named or node) and not isinstance(each.item.expression, Path)
    ]
    value = selected[0].value if selected else block.value(named or node)
    keys = [value.atom] if not value.parts else list(value.parts)
    if value.is_constant:
        return []
    shown = [each.value.atom for each in columns]
    if query.distinct and not set(keys) <= set(shown):
        raise invalid("With DISTINCT, ORDER BY can use only what is selected.", node.at, "Add it to SELECT.")
    return [
        sort_key(key, str(shown.index(key) + 1) if key in shown else key, ordering, block.model)
        for key in keys
    ]
