"""What each server is asked. In a template, `<n>` differs on every call and `<last>` follows from it."""

from dataclasses import dataclass, replace

ROWS = 200_000
COLUMNS = "id, code, city, total, placed, quantity"
PRODUCTS = {"postgresql": "PostgreSQL", "sqlite": "SQLite", "mysql": "MariaDB"}


@dataclass(frozen=True)
class Work:
    label: str
    #: Texts that a right answer holds.
    expected: tuple[str, ...]
    span: int
    tool: str | None = None
    sql: str | None = None


ADD = Work("Trivial tool, async", ("sum is <last>.",), 2, tool="add")
ADD_SYNC = Work("Trivial tool, sync", ("sum is <last>.",), 2, tool="add_sync")


def rows_of(dialect, count):
    sql = f"SELECT {COLUMNS} FROM orders WHERE id BETWEEN <n> AND <last> ORDER BY id"
    label = f"{PRODUCTS[dialect]}, {count:,} row{'s' if count > 1 else ''}"
    return Work(label, ("order-<n>-", "order-<last>-"), count, sql=sql)


def of_new_shapes(dialect, count):
    """An alias that differs on every call, so that the guard must parse each query."""
    work = rows_of(dialect, count)
    return replace(work, label=f"{work.label}, new shapes", sql=work.sql.replace("orders", "orders o<n>"))


def script_for(dialect):
    """One table with a credential column, so that masking has work to do."""
    numbers = {
        "postgresql": f"generate_series(1, {ROWS}) AS numbers(n)",
        "mysql": f"(SELECT seq AS n FROM seq_1_to_{ROWS}) numbers",
        "sqlite": f"(WITH s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s LIMIT {ROWS}) SELECT n FROM s)",
    }[dialect]
    code = "CONCAT('order-', n, '-')" if dialect == "mysql" else "'order-' || n || '-'"
    return f"""
CREATE TABLE orders (id INTEGER PRIMARY KEY, code VARCHAR(40), city VARCHAR(40), total DECIMAL(12, 2),
    placed {"DATETIME" if dialect == "mysql" else "TIMESTAMP"}, quantity INTEGER, access_token VARCHAR(40));
INSERT INTO orders SELECT n, {code}, CASE n % 3 WHEN 0 THEN 'Hà Nội' WHEN 1 THEN 'Lisbon' ELSE 'Toronto' END,
    n % 9973 * 0.25, '2026-07-01 08:30:00', n % 7, 'secret' FROM {numbers};
{"ANALYZE TABLE orders" if dialect == "mysql" else "ANALYZE orders"}
"""
