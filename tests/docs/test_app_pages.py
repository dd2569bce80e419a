"""The examples on the pages about an attached app run, and say what those pages show."""

import json
import re
import shlex
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from flask import Flask, render_template_string

from tests.support.processes import run
from transom.demo.folder import generate
from transom.demo.shop import open_shop
from transom.flask import attach
from transom.testing import Client

DOCS = Path(__file__).parents[2] / "docs"


def page(name):
    return (DOCS / f"{name}.md").read_text("utf-8")


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


@pytest.fixture
def mcp(tmp_path):
    with closing(attach(Flask(__name__), state=str(tmp_path / "state.db"), checkout={})) as server:
        yield server


def test_declaring_facts(mcp):
    mails = [SimpleNamespace(code="welcome", body="Hello {{ customer.name }}")]
    model = SimpleNamespace(objects=SimpleNamespace(all=lambda: mails))
    exec("\n".join(blocks("structure", "python")), {"mcp": mcp, "Mail": model})
    client = Client(mcp)
    event = client.call_tool("get_web_event_schema_by_name", {"name": "order_shipped"})
    assert event["structuredContent"]["arguments"] == ["order"]
    [mail] = mcp.structure.items("template")
    assert (mail["name"], mail["type"], mail["parameters"][0]["attributes"]) == ("welcome", "MAIL", ["name"])


def test_a_template_function(mcp):
    exec("\n".join(blocks("templates", "python")), {"mcp": mcp})
    [call] = re.findall(r"`({{ ezyfunctions.*?}})`", page("templates"))
    with mcp.app.native.app_context():
        assert render_template_string(call, city="Huế") == "Reaches Huế in 3 days"


def test_the_described_template_is_the_demos(tmp_path):
    [shown] = map(json.loads, blocks("templates", "json"))
    generate(tmp_path)
    with closing(open_shop(tmp_path).mcp) as shop:
        [item] = [each for each in shop.structure.items("template") if each["name"] == shown["name"]]
    assert {key: item[key] for key in shown} == shown


def test_checkout_links(mcp):
    one = {
        "product_codes": "ao-dai",
        "quantities": "2",
        "color_names": "Xanh ngọc",
        "clear_shopping_cart": "true",
    }
    two = {"product_codes": "non-la,classic-tee", "quantities": "3,", "size_names": ",XL"}
    prompts = [Client(mcp).get_prompt("generate_checkout_link", each) for each in (one, two)]
    links = [prompt["messages"][0]["content"]["text"].split()[-1] for prompt in prompts]
    assert links == blocks("templates", "text")[0].split()


def test_generating_a_shop_for_several_workers(tmp_path):
    commands = blocks("demo", "sh")[-1]
    (tmp_path / "shop").mkdir()
    done = run([sys.executable, "-c", shlex.split(commands.splitlines()[0])[-1]], cwd=tmp_path)
    user = re.search(r"create lan --user (\d+)", commands)[1]
    assert f"id={user}, email='lan@example.com'" in done.stdout, done.stderr
