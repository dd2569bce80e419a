"""The manual names everything, its links hold, and its examples run."""

import re
import tomllib
from contextlib import closing
from pathlib import Path

import click
import pytest
from msgspec import inspect

from tests.support.processes import serving
from transom.cli import transom
from transom.demo.folder import generate
from transom.demo.shop import open_shop
from transom.settings import Settings, load_settings
from transom.settings.loading import field_names
from transom.testing import Client

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(*names):
    return "".join(page.read_text("utf-8") for page in PAGES if not names or page.stem in names)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text_of(page), re.DOTALL)


def missing(words, text):
    return {word for word in words if not re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text)}


def words_of(command):
    yield command.name
    yield from (option.opts[0] for option in command.params if isinstance(option, click.Option))
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from words_of(command.get_command(None, name))


def test_every_command_and_option_is_documented():
    assert missing(words_of(transom), text_of("cli", "audit", "clients")) == set()


def test_every_setting_is_documented():
    assert missing(Settings.__struct_fields__, text_of("settings")) == set()
    assert missing(field_names(inspect.type_info(Settings)), text_of()) == set()


def test_every_built_in_is_documented(tmp_path):
    generate(tmp_path)
    with closing(open_shop(tmp_path).mcp) as mcp:
        client = Client(mcp)
        names = [one["name"] for one in client.list_tools() + client.list_prompts()]
        names += [
            one.get("uri") or one["uriTemplate"]
            for one in client.list_resources() + client.list_resource_templates()
        ]
    assert len(names) > 30
    assert missing(names, text_of("tools", "demo")) == set()


def test_the_readme_lists_every_page():
    assert missing([f"docs/{page.name}" for page in PAGES[1:]], text_of("README")) == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_hold(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]


@pytest.mark.parametrize("page", [page.stem for page in PAGES if blocks(page.stem, "toml")])
def test_settings_examples_load(page, tmp_path):
    for block in blocks(page, "toml"):
        (tmp_path / "transom.toml").write_text(block, "utf-8")
        loaded = load_settings(tmp_path / "transom.toml")
        assert all(getattr(loaded, name) is not None for name in tomllib.loads(block))


@pytest.mark.parametrize("page", ["extending", "writes", "policy"])
def test_whole_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    with closing(names["mcp"]) as mcp:
        assert mcp.check()


def test_the_readmes_tool_runs(tmp_path):
    (tmp_path / "tools.py").write_text(
        next(code for code in blocks("README", "python") if "# tools.py" in code)
    )
    with serving("--app", "tools:mcp", cwd=tmp_path) as server:
        assert server.call_tool("shipping_days", {"country": "Vietnam"})["content"][0]["text"] == "2"
