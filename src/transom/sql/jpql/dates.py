"""The clock, and the parts of a date. Both are in the zone in which the app stores timestamps."""

from transom.sql.jpql.blocks import Block
from transom.sql.jpql.problems import invalid, unsupported
from transom.sql.jpql.syntax import Call
from transom.sql.jpql.values import UNKNOWN, Value, as_double, as_long
from transom.sql.quoting import literal

CLOCKS = {
    "CURRENT_DATE": "date",
    "CURRENT_TIME": "time",
    "CURRENT_TIMESTAMP": "timestamp",
    "LOCAL DATE": "date",
    "LOCAL TIME": "time",
    "LOCAL DATETIME": "timestamp",
}
_OF_DATE = ("YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "DATE")
_OF_TIME = ("HOUR", "MINUTE", "SECOND", "TIME")
_FIELDS = {"date": _OF_DATE, "time": _OF_TIME, "timestamp": _OF_DATE + _OF_TIME}
#: `{0}` is the value.
_SQLITE = {
    "YEAR": "CAST(strftime('%Y', {0}) AS INTEGER)",
    "QUARTER": "((strftime('%m', {0}) + 2) / 3)",
    "MONTH": "CAST(strftime('%m', {0}) AS INTEGER)",
    # An ISO week belongs to the year of its Thursday.
    "WEEK": "((strftime('%j', {0}, '-3 days', 'weekday 4') + 6) / 7)",
    "DAY": "CAST(strftime('%d', {0}) AS INTEGER)",
    "HOUR": "CAST(strftime('%H', {0}) AS INTEGER)",
    "MINUTE": "CAST(strftime('%M', {0}) AS INTEGER)",
    # Read from the text, because strftime keeps only milliseconds.
    "SECOND": "CAST(CASE WHEN {0} LIKE '%:__:__%' THEN SUBSTR({0}, INSTR({0}, ':') + 4)"
    " ELSE strftime('%S', {0}) END AS REAL)",
    "DATE": "date({0})",
    "TIME": "(time({0}) || CASE WHEN INSTR({0}, '.')"
    " THEN RTRIM(SUBSTR(SUBSTR({0}, INSTR({0}, '.')) + 1.0, 2), '0.') ELSE '' END)",
}
_MYSQL = {
    "WEEK": "WEEK({0}, 3)",
    "SECOND": "(SECOND({0}) + MICROSECOND({0}) / 1e6)",
    "DATE": "DATE({0})",
    "TIME": "TIME({0})",
}
_KINDS = {"SECOND": "float", "DATE": "date", "TIME": "time"}


def clock(call: Call, block: Block) -> Value:
    kind, zone = CLOCKS[call.name], block.model.timezone
    if block.dialect == "sqlite":
        # Django sets the zone of the process to the one in which it stores naive timestamps.
        moment = "'now'" if zone in (None, "UTC") else "'now', 'localtime'"
        return Value(f"{'datetime' if kind == 'timestamp' else kind}({moment})", kind)
    if block.dialect == "mysql":
        if zone in (None, "UTC"):
            return Value(f"{'UTC' if zone else 'CURRENT'}_{kind.upper()}()", kind)
        # It is null on a server whose zone tables are not loaded.
        local = f"CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', {literal(zone, 'mysql')})"
        now = Value(f"COALESCE({local}, CURRENT_TIMESTAMP())", "timestamp")
    else:
        now = Value("CURRENT_TIMESTAMP", "timestamp", zoned=True)
    return now if kind == "timestamp" else _part(kind.upper(), now, block)


def extract(call: Call, block: Block) -> Value:
    field, (node,) = call.option, call.arguments
    if field not in _FIELDS["timestamp"]:
        raise unsupported(f"EXTRACT of {field}", call.at, f"It takes {', '.join(_FIELDS['timestamp'])}.")
    value = block.value(node)
    untyped = value.kind in UNKNOWN or (value.kind == "string" and block.dialect == "sqlite")
    if not untyped and field not in _FIELDS.get(value.kind, ()):
        raise invalid(f"EXTRACT finds no {field} in {value.description}.", node.at)
    return _part(field, value, block)


def _part(field: str, value: Value, block: Block) -> Value:
    kind, sql = _KINDS.get(field, "integer"), value.atom
    if block.dialect == "sqlite":
        return Value(_SQLITE[field].format(sql), kind)
    if block.dialect == "mysql":
        return Value(_MYSQL.get(field, f"EXTRACT({field} FROM {{0}})").format(sql), kind)
    if value.zoned and block.model.timezone:
        sql = f"({sql} AT TIME ZONE {literal(block.model.timezone, block.dialect)})"
    if field in ("DATE", "TIME"):
        return Value(f"CAST({sql} AS {field})", kind)
    sql = f"EXTRACT({field} FROM {sql})"
    return as_double(Value(sql, "decimal"), block.dialect) if kind == "float" else as_long(sql, block.dialect)
