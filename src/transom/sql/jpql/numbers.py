"""Arithmetic and the functions on numbers."""

from transom.sql.jpql.blocks import Block
from transom.sql.jpql.problems import unsupported
from transom.sql.jpql.syntax import Call, Chain, Node
from transom.sql.jpql.values import NUMBERS, TEMPORAL, Value, as_double, as_long, require


def number(node: Node, block: Block, user: str) -> Value:
    value = block.value(node)
    if value.kind in TEMPORAL and user in "+-":
        raise unsupported(
            "Date arithmetic", node.at, "Compare with a literal such as {d '2026-07-01'}, or use SQL."
        )
    if value.kind == "boolean" and value.field and not value.field.type and block.dialect == "mysql":
        # A tinyint(1) is often just a small number.
        return Value(value.sql, "integer")
    require(value, NUMBERS, user, node.at)
    if block.dialect == "mysql" and value.kind == "integer" and value.field:
        declared = value.field.column.type.lower()
        if "unsigned" in declared and user in ("+", "-", "*"):
            # An unsigned result may not go below zero.
            return (
                Value(f"CAST({value.sql} AS DECIMAL(20))", "integer")
                if "bigint" in declared
                else as_long(value.sql, "mysql")
            )
    return value


def _promoted(*values: Value) -> str:
    kinds = {value.kind for value in values}
    return next((kind for kind in ("other", *reversed(NUMBERS)) if kind in kinds), "null")


def arithmetic(chain: Chain, block: Block) -> Value:
    chain = _with_grouped_start(chain, block)
    left = number(chain.operands[0], block, chain.operators[0])
    left = Value(left.atom, left.kind, field=left.field)
    for operator, node in zip(chain.operators, chain.operands[1:], strict=True):
        right = number(node, block, operator)
        kind = _promoted(left, right)
        if (kind, block.dialect) == ("integer", "postgresql") and _may_overflow(operator, left, right):
            right = as_long(right.sql, block.dialect)
        if operator == "/":
            operator = _division(kind, block)
        left = Value(f"{left.sql} {operator} {right.atom}", kind, compound=True)
    return left


def _with_grouped_start(chain: Chain, block: Block) -> Chain:
    """`x / 10 * 10` starts with the `x / 10` that the query groups by."""
    for size in sorted(block.groups.chain_lengths, reverse=True):
        if size < len(chain.operators):
            start = Chain(chain.at, chain.operands[: size + 1], chain.operators[:size])
            if block.groups.written_as(start):
                return Chain(chain.at, [start, *chain.operands[size + 1 :]], chain.operators[size:])
    return chain


def _may_overflow(operator: str, *values: Value) -> bool:
    """PostgreSQL computes in the width of its operands, where the other engines use 64 bits."""
    return operator == "*" or all(each.field and each.field.column.type == "smallint" for each in values)


def _division(kind: str, block: Block) -> str:
    """Two integers give an integer, and nothing else loses its fraction."""
    if block.dialect == "mysql":
        # MySQL keeps only four digits more than the dividend has.
        return {"integer": "DIV", "decimal": "* 1.000000000000 /"}.get(kind, "/")
    # SQLite stores the decimal 10.00 as the integer 10.
    return "* 1.0 /" if block.dialect == "sqlite" and kind in ("decimal", "float") else "/"


def sign_prefix(call: Call, block: Block) -> Value:
    value = number(call.arguments[0], block, call.name)
    return Value(f"-{value.atom}", value.kind, compound=True) if call.name == "-" else value


def same_type(call: Call, block: Block) -> Value:
    """ABS, CEILING and FLOOR."""
    value = number(call.arguments[0], block, call.name)
    if value.kind == "integer" and call.name != "ABS":
        return value
    return Value(f"{call.name}({value.sql})", value.kind)


def sign(call: Call, block: Block) -> Value:
    sql = f"SIGN({number(call.arguments[0], block, 'SIGN').sql})"
    return as_long(sql, block.dialect) if block.dialect == "postgresql" else Value(sql, "integer")


def floating(call: Call, block: Block) -> Value:
    """EXP, LN, POWER and SQRT."""
    values = (as_double(number(node, block, call.name), block.dialect) for node in call.arguments)
    return Value(f"{call.name}({', '.join(value.sql for value in values)})", "float")


def mod(call: Call, block: Block) -> Value:
    left, right = (require(block.value(node), ("integer",), "MOD", node.at) for node in call.arguments)
    return Value(f"{left.atom} % {right.atom}", "integer", compound=True)


def rounded(call: Call, block: Block) -> Value:
    value, digits = number(call.arguments[0], block, "ROUND"), Value("0", "integer", literal="0")
    if call.arguments[1:]:
        digits = require(block.value(call.arguments[1]), ("integer",), "ROUND", call.arguments[1].at)
    sql = f"ROUND({value.sql}, {digits.sql})"
    if block.dialect == "postgresql":
        sql = f"ROUND(CAST({value.sql} AS NUMERIC), CAST({digits.sql} AS INTEGER))"
        if value.kind == "float":
            return as_double(Value(sql, "decimal"), block.dialect)
    elif block.dialect == "sqlite" and not (digits.literal or "").isdigit():
        # SQLite takes a negative number of digits for none.
        unit = f"POWER(10, -{digits.atom})"
        sql = f"CASE WHEN {digits.atom} < 0 THEN ROUND({value.atom} / {unit}) * {unit} ELSE {sql} END"
    return as_long(sql, block.dialect) if value.kind == "integer" else Value(sql, value.kind)
