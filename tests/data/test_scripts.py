from dataclasses import replace
from datetime import UTC, datetime, timedelta

from tests.data.support import SHOP, download
from transom.auth.principal import LOCAL_ADMIN
from transom.testing import Client

EXTRAS = {
    "sqlite": """
CREATE TABLE "odd name" ("select" TEXT DEFAULT (lower('A')), n INT, twice INT AS (n * 2),
  UNIQUE (n, "select"));
CREATE INDEX odd ON "odd name" (lower("select")) WHERE n > 0;
""",
    "postgresql": """
CREATE SCHEMA sales;
CREATE TYPE sales.mood AS ENUM ('mới', 'it''s');
CREATE TABLE sales."Odd" (id serial PRIMARY KEY, "select" sales.mood[], n int,
  boss int REFERENCES sales."Odd", twice int GENERATED ALWAYS AS (n * 2) STORED);
CREATE UNIQUE INDEX odd ON sales."Odd" ((n + 1), boss) WHERE n > 0;
ALTER TABLE customers ADD last_order int REFERENCES orders;
CREATE MATERIALIZED VIEW a_summary AS SELECT count(*) AS n FROM paid_orders;
""",
    "mysql": """
CREATE TABLE `odd name` (`select` ENUM('a', 'it''s') DEFAULT 'a', n INT, twice INT AS (n * 2), body TEXT,
  at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP, KEY part (body(10)));
ALTER TABLE customers ADD last_order INT, ADD FOREIGN KEY (last_order) REFERENCES orders (id);
""",
}


def shape(server):
    tables = server.databases.get().viewer(LOCAL_ADMIN).guard.visible
    return {
        key.name: (
            table.kind,
            [(column.name, column.type, column.nullable, column.default) for column in table.columns],
            table.primary_key,
            sorted((foreign.columns, foreign.target.name) for foreign in table.foreign_keys),
            sorted((index.columns, index.unique) for index in table.indexes),
            len(table.checks),
        )
        for key, table in tables.items()
    }


def test_the_engine_rebuilds_the_same_schema_from_the_script(dialect, make_database, serve):
    original = serve(make_database(dialect, SHOP + EXTRAS[dialect]))
    script, _ = download(Client(original), "get_sql_scripts")
    assert shape(serve(make_database(dialect, script))) == shape(original)
    assert "orders" in shape(original)


def test_an_orm_groups_tables_and_lists_migrations(make_database, serve):
    def by_module(catalog):
        modules = {"salaries": "hr", "bonuses": "hr", "customers": "shop", "orders": "shop"}
        tables = {key: replace(table, module=modules.get(key.name)) for key, table in catalog.tables.items()}
        return replace(catalog, tables=tables)

    server = serve(make_database("sqlite", SHOP), policy={"hide": ["salaries"]})
    database = server.databases.get()
    database.enrich(by_module)
    database.migrations = lambda: {"shop": ["0001_initial"], "hr": ["0001_salaries"]}
    script, _ = download(Client(server), "get_sql_scripts")
    marks = [
        "Module: hr",
        "TABLE bonuses",
        "Module: shop",
        "TABLE customers",
        "Migrations of shop: 0001_initial",
    ]
    assert sorted(marks, key=script.index) == marks
    assert "salaries" not in script


def test_start_time_gives_the_zone_and_a_version_that_workers_share(shop, connect):
    one, two = connect(shop, timezone="Asia/Ho_Chi_Minh"), connect(shop)
    zoned, plain = (client.call_tool("get_server_start_time")["structuredContent"] for client in (one, two))
    now = datetime.fromisoformat(zoned["now"])
    assert (zoned["timezone"], now.utcoffset()) == ("Asia/Ho_Chi_Minh", timedelta(hours=7))
    assert abs(now - datetime.now(UTC)) < timedelta(minutes=1)
    assert zoned["storageTimezone"] == plain["timezone"]
    assert zoned["schemaVersion"] == plain["schemaVersion"] == download(two, "get_sql_scripts")[1]["version"]
