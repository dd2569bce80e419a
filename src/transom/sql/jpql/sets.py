"""UNION, INTERSECT and EXCEPT."""

from transom.sql.jpql.blocks import Block
from transom.sql.jpql.comparisons import check_alike
from transom.sql.jpql.problems import invalid
from transom.sql.jpql.selection import Output, sort_key
from transom.sql.jpql.syntax import Literal, Node, Path, SetOperation

Side = tuple[str, list[Output]]


def combined(query: SetOperation, first: Side, second: Side, block: Block, *, ordered: bool) -> str:
    (left, columns), (right, others) = first, second
    if len(columns) != len(others):
        raise invalid(
            f"The sides of {query.operator} have {len(columns)} and {len(others)} columns.", query.at
        )
    for one, other in zip(columns, others, strict=True):
        check_alike(one.value, other.value, block, other.item.expression.at)
    quoted = block.model.quoted
    if block.dialect != "sqlite":
        chained = isinstance(query.left, SetOperation) and query.left.operator == query.operator
        sql = f"{left if chained else f'({left})'} {query.operator} ({right})"
    elif query.operator in ("INTERSECT ALL", "EXCEPT ALL"):
        # SQLite lacks these. Numbering the copies of each row makes a bag into a set.
        names = [", ".join(quoted(each.label) for each in side) for side in (columns, others)]
        left, right = (
            f"SELECT {listed}, ROW_NUMBER() OVER (PARTITION BY {listed}) AS copy_number FROM ({side})"
            for listed, side in zip(names, (left, right), strict=True)
        )
        sql = f"SELECT {names[0]} FROM ({left} {query.operator.removesuffix(' ALL')} {right})"
    else:
        # SQLite knows no parentheses here, and applies every operator from the left.
        nested = isinstance(query.right, SetOperation)
        sql = f"{left} {query.operator} {f'SELECT * FROM ({right})' if nested else right}"
    order = []
    for ordering in query.order:
        position = _position(ordering.expression, columns, others)
        order.append(sort_key(quoted(columns[position].label), str(position + 1), ordering, block.model))
    return sql + (f" ORDER BY {', '.join(order)}" if order and ordered else "")


def _position(node: Node, *sides: list[Output]) -> int:
    if isinstance(node, Literal) and node.text in map(str, range(1, len(sides[0]) + 1)):
        return int(node.text) - 1
    name = node.text.casefold() if isinstance(node, Path) else None
    for columns in sides:
        for position, each in enumerate(columns):
            is_item = each.item.expression == node and sum(other.item is each.item for other in columns) == 1
            if is_item or name in (each.label.casefold(), each.longer.casefold()):
                return position
    raise invalid(
        "After a set operation, ORDER BY can use only what is selected.", node.at, "Name the item with AS."
    )
