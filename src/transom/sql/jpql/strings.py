"""The functions on strings, and CAST."""

from transom.sql.jpql.blocks import Block
from transom.sql.jpql.predicates import single_character
from transom.sql.jpql.problems import invalid, unsupported
from transom.sql.jpql.syntax import Call, Node
from transom.sql.jpql.values import NUMBERS, TEXTS, Value, as_double, as_long, as_text, require


def _text(call: Call, position: int, block: Block) -> Value:
    node = call.arguments[position]
    return as_text(require(block.value(node), (*TEXTS, "uuid", "type"), call.name, node.at), block.dialect)


def _count(call: Call, position: int, block: Block, least: int) -> str:
    """Engines disagree about a position or length that is out of range, so it is brought into range."""
    node = call.arguments[position]
    value = require(block.value(node), ("integer",), call.name, node.at)
    if value.kind == "integer" and value.literal is not None:
        if value.literal.startswith("-") or (value.literal == "0" and least):
            raise invalid(f"{call.name} needs at least {least} here.", node.at, "The first position is 1.")
        return value.sql
    bounded = f"CASE WHEN {value.atom} < {least} THEN {least} ELSE {value.sql} END"
    return f"CAST({bounded} AS INTEGER)" if block.dialect == "postgresql" else bounded


def _scalar(node: Node, block: Block, user: str) -> Value:
    value = block.value(node)
    return require(value, TEXTS, user, node.at) if value.kind == "entity" else value


def concat(call: Call, block: Block) -> Value:
    """It is null if any part is, which PostgreSQL's own concat() is not."""
    parts = [as_text(_scalar(node, block, "CONCAT"), block.dialect) for node in call.arguments]
    if block.dialect == "mysql":
        return Value(f"CONCAT({', '.join(part.sql for part in parts)})", "string")
    return Value(" || ".join(part.atom for part in parts), "string", compound=True)


def letter_case(call: Call, block: Block) -> Value:
    """SQLite's own UPPER and LOWER change only ASCII letters."""
    prefix = "UNICODE_" if block.dialect == "sqlite" else ""
    return Value(f"{prefix}{call.name}({_text(call, 0, block).sql})", "string")


def replace(call: Call, block: Block) -> Value:
    parts = (_text(call, position, block).sql for position in range(len(call.arguments)))
    return Value(f"{call.name}({', '.join(parts)})", "string")


def substring(call: Call, block: Block) -> Value:
    length = f", {_count(call, 2, block, 0)}" if call.arguments[2:] else ""
    return Value(f"SUBSTR({_text(call, 0, block).sql}, {_count(call, 1, block, 1)}{length})", "string")


def left_or_right(call: Call, block: Block) -> Value:
    text, count = _text(call, 0, block).sql, _count(call, 1, block, 0)
    if block.dialect != "sqlite":
        return Value(f"{call.name}({text}, {count})", "string")
    return Value(f"SUBSTR({text}, {1 if call.name == 'LEFT' else f'-{count}'}, {count})", "string")


def trim(call: Call, block: Block) -> Value:
    text, side = _text(call, 0, block).sql, call.option or "BOTH"
    character = single_character(call.arguments[1], block, "TRIM") if call.arguments[1:] else "' '"
    if block.dialect == "mysql":
        return Value(f"TRIM({side} {character} FROM {text})", "string")
    both = "TRIM" if block.dialect == "sqlite" else "BTRIM"
    return Value(
        f"{ {'LEADING': 'LTRIM', 'TRAILING': 'RTRIM'}.get(side, both) }({text}, {character})", "string"
    )


def length(call: Call, block: Block) -> Value:
    return Value(
        f"{'CHAR_LENGTH' if block.dialect == 'mysql' else 'LENGTH'}({_text(call, 0, block).sql})", "integer"
    )


def locate(call: Call, block: Block) -> Value:
    wanted, text = _text(call, 0, block).sql, _text(call, 1, block).sql
    start = _count(call, 2, block, 1) if call.arguments[2:] else None
    if block.dialect == "mysql":
        return Value(f"LOCATE({', '.join(filter(None, (wanted, text, start)))})", "integer")
    find = "INSTR" if block.dialect == "sqlite" else "STRPOS"
    if start is None:
        return Value(f"{find}({text}, {wanted})", "integer")
    found = f"{find}(SUBSTR({text}, {start}), {wanted})"
    return Value(f"CASE WHEN {found} = 0 THEN 0 ELSE {found} + {start} - 1 END", "integer")


def cast(call: Call, block: Block) -> Value:
    value, dialect = _scalar(call.arguments[0], block, "CAST"), block.dialect
    if call.option == "STRING":
        return Value(as_text(value, dialect).atom, "string")
    if call.option not in ("INTEGER", "LONG", "FLOAT", "DOUBLE"):
        hint = "Cast to STRING, INTEGER, LONG, FLOAT or DOUBLE. For a date, write EXTRACT(DATE FROM x)."
        raise unsupported(f"CAST to {call.option}", call.at, hint)
    require(value, (*TEXTS, *NUMBERS), f"CAST to {call.option}", call.at)
    value = as_text(value, dialect) if value.kind == "enum" else value
    if call.option in ("FLOAT", "DOUBLE"):
        return as_double(value, dialect)
    if value.kind in ("decimal", "float") and dialect != "sqlite":
        # The fraction is dropped, where these engines would round it.
        return as_long(f"TRUNCATE({value.sql}, 0)" if dialect == "mysql" else f"TRUNC({value.sql})", dialect)
    return as_long(value.sql, dialect)
