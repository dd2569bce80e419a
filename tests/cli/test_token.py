import json
from datetime import datetime, timedelta

from tests.support.processes import QUERY_TOOL, serving, transom

SETTINGS = """
db = "app.db"

[roles.support]
scopes = ["data:read"]
row_filters = { users = "tenant = :tenant" }
"""


def test_a_tokens_role_and_attributes_decide_what_it_reads(project):
    (project / "transom.toml").write_text(SETTINGS)
    options = ["--role", "support", "--attribute", "tenant=8", "--user", "42", "--expires", "30d"]
    created = transom("token", "create", "Bảo", *options)
    [token] = created.stdout.splitlines()
    assert created.stderr == ""
    empty = transom("token", "create", "empty")
    assert "may do nothing" in empty.stderr
    with serving() as server:
        assert server.rows("SELECT email FROM users", token=token) == [["bao@example.com"]]
        assert QUERY_TOOL not in str(server.post("tools/list", token=empty.stdout.strip())[1]["result"])
        assert transom("token", "revoke", "Bảo").returncode == 0
        assert server.post("tools/list", token=token)[0] == 401

    first, second = json.loads(transom("token", "list", "--json").stdout)
    created_at, expires_at = (datetime.fromisoformat(first.pop(key)) for key in ("created", "expires"))
    assert expires_at - created_at == timedelta(days=30)
    assert first == {
        "name": "Bảo",
        "status": "revoked",
        "roles": ["support"],
        "scopes": [],
        "attributes": {"tenant": "8"},
        "user": "42",
    }
    assert (second["status"], second["expires"]) == ("active", None)
    table = transom("token", "list").stdout
    assert table.splitlines()[1].split()[:6] == ["Bảo", "revoked", "support", "-", "tenant=8", "42"]
    assert token not in table


def test_a_taken_name_and_an_unknown_role_are_pointed_out(project):
    assert "no role suport" in transom("token", "create", "ann", "--role", "suport").stderr
    again = transom("token", "create", "ann", "--role", "admin")
    assert (again.returncode, again.stdout) == (1, "")
    assert "already exists" in again.stderr
