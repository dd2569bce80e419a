import asyncio
import json
import re
import socket
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.host.support import HERE, Agreeable, plain_server, text_of
from tests.support.processes import PATIENCE, free_port
from transom import ToolError
from transom.host import Host, NotApproved, ServerError, Toolbox
from transom.host.names import qualified


def with_host(servers, work, **options):
    async def run():
        async with asyncio.timeout(PATIENCE), Host({"mcpServers": servers}, **options) as host:
            return await work(host)

    return asyncio.run(run())


def test_a_server_is_started_only_when_it_is_needed(bank, tmp_path):
    mark = tmp_path / "started"

    async def work(host):
        await host.call_tool("bank__total")
        assert not mark.exists()
        await host.tools()
        assert mark.exists()

    with_host({"bank": bank.entry, "other": {"command": "touch", "args": [mark]}}, work)


def test_failures_and_credentials_stay_with_their_server(bank, notes):
    servers = {
        "bank": bank.entry,
        "notes": {"url": notes.url},
        "down": {"url": f"http://ann:hunter2@127.0.0.1:{free_port()}/mcp?key=hunter2"},
        "missing": {"command": "no-such-program", "args": ["--key", "hunter2"]},
        "unset": {"url": bank.url, "headers": {"Authorization": "Bearer ${NOT_SET}"}},
        "shut": {"url": bank.url},
        "nonsense": 7,
    }

    async def work(host):
        assert {tool.server for tool in await host.tools()} == {"bank", "notes"}
        assert text_of(await host.call_tool("notes__authorization")) == "none"
        return {name: str(failure) for name, failure in host.failures.items()}

    failures = with_host(servers, work)
    assert "hunter2" not in str(failures)
    assert "Cannot connect" in failures["down"]
    assert "No such file" in failures["missing"]
    assert "NOT_SET" in failures["unset"]
    assert "token" in failures["shut"]
    assert "`command` or a `url`" in failures["nonsense"]


def test_a_process_that_dies_is_reported_and_started_again(monkeypatch):
    monkeypatch.setenv("ELSEWHERE", "a secret")

    async def work(host):
        first = text_of(await host.call_tool("notes__process_id"))
        with pytest.raises(ServerError, match=r"closed the connection.*out of ink"):
            await host.call_tool("notes__crash")
        assert text_of(await host.call_tool("notes__process_id")) != first
        assert text_of(await host.call_tool("notes__variable", {"name": "ELSEWHERE"})) == "unset"

    with_host({"notes": plain_server()}, work)


def test_a_call_that_times_out_leaves_the_server_usable(notes):
    async def work(host):
        await host.tools()
        host.servers["notes"].timeout = 0.1
        with pytest.raises(ServerError, match="No answer in time"):
            await host.call_tool("notes__stall")
        host.servers["notes"].timeout = PATIENCE
        assert text_of(await host.call_tool("notes__authorization")) == "none"

    with_host({"notes": {"url": notes.url}}, work)


def test_a_tool_that_does_not_say_that_it_only_reads_needs_approval(notes):
    async def work(host):
        with pytest.raises(NotApproved):
            await host.call_tool("notes__add_note", {"text": "unapproved"})
        assert "unapproved" not in text_of(await host.call_tool("notes__notes.list"))

    with_host({"notes": {"url": notes.url}}, work)


@pytest.mark.parametrize("present", [True, False], ids=["input request", "token"])
@pytest.mark.parametrize("confirms", [True, False])
@pytest.mark.parametrize("generic", [True, False])
def test_a_confirmation_goes_to_the_person_and_not_the_model(bank, present, confirms, generic):
    person, before = Agreeable(present=present, confirms=confirms), bank.total()
    # Even a valid token counts for nothing when the model sends it.
    arguments = {"dollars": 5} | bank.call_tool("pay", {"dollars": 5})["structuredContent"]
    arguments = {key: arguments[key] for key in ("dollars", "confirmationToken")}

    def respelled(values):
        return json.dumps(values).replace("Token", "\\u0054oken")

    async def work(host):
        toolbox = Toolbox(host, generic=generic)
        if not generic:
            seen = [await toolbox.definitions(), (await toolbox.run("bank__pay", arguments)).text]
        else:
            seen = [
                (await toolbox.run("mcp", {"name": name, "arguments": respelled(values)})).text
                for name, values in [("describe", {"name": "bank__pay"}), ("bank__pay", arguments)]
            ]
        return json.dumps(seen)

    seen = with_host({"bank": bank.entry}, work, person=person)
    assert "dollars" in seen and "confirmationToken" not in seen and "Pay $5" not in seen
    assert person.asked == [("bank", "pay", {"dollars": 5}), "Pay $5."]
    assert bank.total() - before == (5 if confirms else 0)


def test_a_new_tool_is_listed(bank):
    async def work(host):
        async def names():
            return {tool.name for tool in await host.tools()}

        while not host.servers["bank"]._link or not host.servers["bank"]._link.watched:
            assert "bank__sprout" not in await names()
        await host.call_tool("bank__grow")
        while "bank__sprout" not in await names():
            await asyncio.sleep(0.01)
        return text_of(await host.call_tool("bank__sprout"))

    assert with_host({"bank": bank.entry}, work) == "Here."


def test_changes_and_input_requests_in_the_handshake_era(monkeypatch):
    monkeypatch.setattr("mcp.client.client.negotiate_auto", lambda session: session.initialize())
    monkeypatch.setattr("transom.host.connection._LIST_MILLISECONDS", 3_600_000)
    entry = {"command": sys.executable, "args": ["-m", "transom", "stdio", "--app", "bank:mcp"], "cwd": HERE}
    person = Agreeable(present=True)

    async def work(host):
        assert text_of(await host.call_tool("bank__pay", {"dollars": 3})) == "Paid."
        assert await host.tools() == await host.tools()
        await host.call_tool("bank__grow")
        while "bank__sprout" not in {tool.name for tool in await host.tools()}:
            await asyncio.sleep(0.01)

    with_host({"bank": entry}, work, person=person)
    assert person.asked[1:] == ["Pay $3."]


def test_two_servers_with_the_same_names(bank):
    async def work(host):
        guide = "guide://admin-data-fetching"
        assert {f"a__{guide}", f"b__{guide}"} <= {each.name for each in await host.resources()}
        assert "SELECT" in (await host.read_resource(f"b__{guide}"))["contents"][0]["text"]
        assert f"a__{guide}" in (await Toolbox(host).run("read_resource", {"uri": guide})).text
        with pytest.raises(ToolError, match="names no server"):
            await host.call_tool("total")

    with_host({"a": bank.entry, "b": bank.entry}, work)


NAMES = st.text("ab_-. é", max_size=5) | st.text("ab", min_size=60, max_size=70)


@given(st.sets(st.tuples(NAMES, NAMES), max_size=20))
def test_names_are_distinct_and_fit_a_models_api(pairs):
    names = {qualified(*pair) for pair in pairs | {("a", "b__c"), ("a__b", "c"), ("a_", "b"), ("a", "_b")}}
    assert len(names) == len(pairs | {("a", "b__c"), ("a__b", "c"), ("a_", "b"), ("a", "_b")})
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)


def test_the_generic_function_stays_small_and_reaches_any_of_500_tools():
    async def work(host):
        toolbox = Toolbox(host, generic=True)
        assert len(await host.tools()) > 500
        sent = [{"type": "function", "function": each} for each in await toolbox.definitions()]
        assert len(json.dumps(sent).encode()) < 1000
        found = await toolbox.run("mcp", {"name": "search", "arguments": {"query": "find giraffes"}})
        best = next(iter(json.loads(found.text)["tools"]))
        assert best == "notes__tool_317"
        assert (await toolbox.run("mcp", {"name": best, "arguments": {"name": "NOT_SET"}})).text == "unset"

    with_host({"notes": plain_server(500)}, work)


def test_a_call_fetches_only_its_tools_page_while_the_cursor_lasts():
    async def work(host):
        await host.call_tool("tool_7", {"name": "A"})
        answers = [json.loads(text_of(await host.call_tool("pages"))) for _ in range(3)]
        first = [0, 0, 200, 400]
        assert answers == [first, [*first, 400], [*first, 400, 0, 200, 400]]

    with_host({"notes": plain_server(500)}, work)


@pytest.mark.parametrize(
    "choice", [{"disabled_tools": ["crash"]}, {"enabled_tools": ["process_id", "variable"]}]
)
def test_a_tool_that_the_configuration_turns_off_is_not_there(choice):
    async def work(host):
        assert [tool.name for tool in await host.tools()] == ["a__process_id", "a__variable"]
        with pytest.raises(ToolError, match="no tool named crash"):
            await host.call_tool("a__crash")

    with_host({"a": plain_server() | choice}, work)


def test_a_silent_event_stream_times_out_although_a_person_could_sign_in():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        servers = {"a": {"url": f"http://127.0.0.1:{silent.getsockname()[1]}/sse"}}
        with pytest.raises(ServerError, match="No answer in time"):
            with_host(servers, lambda host: host.tool("a"), person=Agreeable(present=True), timeout=0.2)


@pytest.mark.parametrize(
    ("name", "arguments", "said"),
    [
        ("bank__totl", "{}", "Did you mean total"),
        ("bank__echo", "{'text': 1}", "not valid JSON"),
        ("bank__echo", '{"text": NaN}', "not valid JSON"),
        ("bank__echo", "[]", "object"),
        ("bank__echo", "", '"text" is a required'),
    ],
)
def test_a_models_mistake_becomes_text(bank, name, arguments, said):
    outcome = with_host({"bank": bank.entry}, lambda host: Toolbox(host).run(name, arguments))
    assert outcome.failed and said in outcome.text
