"""Which values are of like type, and how each engine compares them."""

from collections.abc import Sequence

from transom.sql.jpql.blocks import Block
from transom.sql.jpql.literals import adapted
from transom.sql.jpql.problems import invalid
from transom.sql.jpql.values import MOMENTS, NUMBERS, TEMPORAL, TEXTS, UNKNOWN, Value, as_text, condition
from transom.sql.quoting import literal

_MIRRORED = {"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_SQLITE_FORMS = {"date": "%Y-%m-%d", "time": "%H:%M:%f", "timestamp": "%Y-%m-%d %H:%M:%f"}


def check_alike(left: Value, right: Value, block: Block, at: int) -> None:
    if not (_fits(left, right, block) or _fits(right, left, block)):
        hint = (
            "Compare an entity with another of its kind, or name a field."
            if left.entity or right.entity
            else None
        )
        raise invalid(f"The types differ: {left.description} and {right.description}.", at, hint)


def _fits(one: Value, other: Value, block: Block) -> bool:
    if one.kind == "entity" and one.entity:
        if other.kind == "entity" and other.entity:
            return one.entity.key == other.entity.key
        if other.kind == "boolean":
            return False
        return other.kind == "null" or (
            one.field is not None and _fits(Value("", one.field.kind), other, block)
        )
    if other.kind == "entity":
        return False
    kinds = {one.kind, other.kind}
    families: list[Sequence[str]] = [NUMBERS, (*TEXTS, "uuid", "type"), MOMENTS]
    if block.dialect != "postgresql":
        families.append(("boolean", "integer"))
    if block.dialect == "sqlite":
        families += (("string", kind) for kind in TEMPORAL)
    return len(kinds) == 1 or one.kind in UNKNOWN or any(kinds.issubset(family) for family in families)


def aligned(left: Value, right: Value, block: Block, at: int) -> tuple[Value, Value]:
    """The two in forms that the engine's own operators compare rightly, but for SQLite's dates."""
    left, right = adapted(left, right, block, at), adapted(right, left, block, at)
    check_alike(left, right, block, at)
    if block.dialect == "postgresql":
        kinds = {left.kind, right.kind}
        if len(kinds) > 1 and kinds <= {*TEXTS, "uuid"} and left.literal is None and right.literal is None:
            return as_text(left, block.dialect), as_text(right, block.dialect)
        if left.zoned != right.zoned:
            return _zoned(left, block), _zoned(right, block)
    return left, right


def _zoned(value: Value, block: Block) -> Value:
    """The app's zone decides what a plain timestamp means, not the zone of our own session."""
    zone = block.model.timezone
    if value.zoned or zone is None or value.kind not in MOMENTS:
        return value
    plain = value.atom if value.kind == "timestamp" else f"CAST({value.sql} AS TIMESTAMP)"
    return Value(
        f"{plain} AT TIME ZONE {literal(zone, block.dialect)}", "timestamp", compound=True, zoned=True
    )


def needs_care(value: Value, block: Block) -> bool:
    """Whether IN and BETWEEN must be spelled out as single comparisons."""
    return value.kind in TEMPORAL and block.dialect == "sqlite"


def compare(operator: str, left: Value, right: Value, block: Block, at: int) -> Value:
    left, right = aligned(left, right, block, at)
    check_ordered(operator, left, right, at)
    if "null" in (left.kind, right.kind):
        return condition("NULL = 1")
    if needs_care(left, block) or needs_care(right, block):
        return _compare_as_text(operator, left, right)
    return condition(f"{left.atom} {operator} {right.atom}")


def check_ordered(operator: str, left: Value, right: Value, at: int) -> None:
    if operator not in ("=", "<>") and {left.kind, right.kind} & {"entity", "type"}:
        raise invalid("Entities and their types have no order; only = and <> compare them.", at)


def _compare_as_text(operator: str, left: Value, right: Value) -> Value:
    """SQLite keeps a date as text, in whichever form the writer liked."""
    if left.literal is not None and right.literal is None:
        operator, left, right = _MIRRORED[operator], right, left
    if _written_by_orm(left) and left.kind == right.kind:
        if right.literal is not None and left.kind != "date":
            # Writers differ only in trailing zeros. Bounds that span them all leave the index usable.
            seconds, _, fraction = right.literal.partition(".")
            shortest = f"'{seconds}.{fraction.rstrip('0')}'" if fraction else f"'{seconds}'"
            longest = f"'{seconds}.{fraction.ljust(6, '0')}'"
            if operator in ("=", "<>"):
                return condition(f"{left.atom} {'NOT ' * (operator == '<>')}BETWEEN {shortest} AND {longest}")
            return condition(f"{left.atom} {operator} {shortest if operator in ('<', '>=') else longest}")
        if right.literal is not None or _written_by_orm(right):
            return condition(f"{left.atom} {operator} {right.atom}")
    kinds = (left.kind, right.kind)
    form = _SQLITE_FORMS[next(kind for kind in ("timestamp", "date", "time") if kind in kinds)]
    return condition(f"strftime('{form}', {left.sql}) {operator} strftime('{form}', {right.sql})")


def _written_by_orm(value: Value) -> bool:
    return bool(value.field and value.field.type)


def unified(values: list[Value], block: Block, at: int) -> tuple[list[Value], Value]:
    """The results of a CASE or COALESCE in one type, and a value that has that type."""
    known = [each for each in values if each.kind != "null"] or values
    model = next((each for each in known if each.literal is None), known[0])
    if model.kind in TEMPORAL or model.kind == "boolean":
        values = [adapted(each, model, block, at) for each in values]
        known = [each for each in values if each.kind != "null"]
    if zoned := next((each for each in known if each.zoned), None):
        values, model = [_zoned(each, block) for each in values], zoned
    for value in known:
        check_alike(model, value, block, at)
        if len(value.parts) > 1:
            raise invalid(f"{value.description} has a composite key, so it cannot be a result.", at)
    kinds = {each.kind for each in known}
    if len(kinds) == 1 or "entity" in kinds:
        return values, model
    if kinds <= {*TEXTS, "uuid", "type"}:
        return [as_text(each, block.dialect) for each in values], Value("", "string")
    widest = next((kind for kind in ("other", *reversed(NUMBERS), "timestamp") if kind in kinds), model.kind)
    return values, Value("", widest, zoned=any(each.zoned for each in known))
