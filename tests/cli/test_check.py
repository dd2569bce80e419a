from tests.support.processes import transom

SETTINGS = """
db = "app.db"

[policy]
hide = ["salaries"]

[roles.analyst]
mask = ["users.email"]

[roles.support]
row_filters = { users = "tenant = :tenant" }
"""
APP = """
from transom import Server

mcp = Server()

@mcp.tool
def undecided() -> str:
    "Say nothing about its effects."
"""
BROKEN_SCHEMA = """
@mcp.on("odd_mcp_tool_schema_event")
def describe(data, ctx):
    raise KeyError("title")

@mcp.on("odd_mcp_tool_event")
def call(arguments, ctx): ...
"""


def test_check_reports_what_is_closed_and_what_is_undeclared(project):
    (project / "transom.toml").write_text(SETTINGS)
    (project / "myapp.py").write_text(APP)
    result = transom("check", "--app", "myapp:mcp")
    assert (result.returncode, result.stderr) == (0, "")
    for passage in (
        "For everyone:\n    Masked: users.password_hash\n    Hidden: salaries\n",
        "`analyst`, also:\n    Masked: users.email\n",
        "`support`, also:\n    Filtered by row: users\n",
        "Neither read nor write is declared: undecided\n",
    ):
        assert passage in result.stdout


def test_check_reports_a_superuser(project, make_database):
    result = transom("check", "--db", make_database("postgresql"))
    assert result.returncode == 0
    assert "superuser" in result.stdout.lower()


def test_check_fails_on_a_rule_that_matches_nothing_and_on_a_broken_schema(project):
    (project / "transom.toml").write_text(SETTINGS.replace("salaries", "salary"))
    (project / "myapp.py").write_text(APP + BROKEN_SCHEMA)
    result = transom("check", "--app", "myapp:mcp")
    rule, schema = result.stderr.splitlines()
    assert result.returncode == 1
    assert "`salary`" in rule
    assert "odd" in schema and "myapp.py" in schema
