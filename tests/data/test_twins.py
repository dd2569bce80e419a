"""The guard's twin databases, reached through the settings, a caller's attributes and the tool."""

from tests.data.support import ask, member
from tests.sql.test_twins import HIDDEN_DATA, SCHEMA, Writer

ROLE = {
    "hide": ["vault"],
    "mask": ["people.salary"],
    "row_filters": {
        "people": "tenant = :tenant",
        "sales": "sales.tenant = :tenant",
        "items": "sale IN (SELECT id FROM sales)",
    },
}
SEEDS = range(1000, 1100)


def told(client, text, schema):
    found = ask(client, text.replace("{schema}", schema), limit=1000)
    # SQL promises no order here.
    found["rows"] = sorted(map(str, found.get("rows", ())))
    found["warnings"] = sorted(found.get("warnings", ()))
    return str(found).replace(schema, "")


def test_answers_and_errors_never_depend_on_hidden_data(dialect, make_database, connect):
    transcripts = []
    for data in HIDDEN_DATA:
        url = make_database(dialect, SCHEMA + data)
        schema = {"sqlite": "main", "postgresql": "public"}.get(dialect, url.rpartition("/")[2])
        client = connect(url, member("shop", tenant=1), roles={"shop": ROLE})
        transcripts.append([told(client, Writer(dialect, seed).query(), schema) for seed in SEEDS])
    assert transcripts[0] == transcripts[1]
    assert sum("'success': True" in answer for answer in transcripts[0]) > len(SEEDS) // 4
