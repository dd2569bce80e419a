import re
from pathlib import Path

import click

from tests.support.processes import serving
from transom.cli import transom

ROOT = Path(__file__).parents[2]


def words_of(command):
    yield command.name
    yield from (option.opts[0] for option in command.params if isinstance(option, click.Option))
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from words_of(command.get_command(None, name))


def test_every_command_and_option_is_documented():
    page = "".join((ROOT / "docs" / f"{name}.md").read_text("utf-8") for name in ("cli", "audit", "clients"))
    assert {word for word in words_of(transom) if word not in page} == set()


def test_the_readmes_tool_runs(project):
    code = re.search(r"```python\n(# tools\.py.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[1]
    (project / "tools.py").write_text(code)
    with serving("--app", "tools:mcp", "--db", "app.db") as server:
        assert "2" in server.call_tool("shipping_days", {"country": "Vietnam"})["content"][0]["text"]
