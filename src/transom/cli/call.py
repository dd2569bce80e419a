"""`transom call`"""

import base64
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from transom.cli._servers import Naming, require, run, with_options
from transom.cli._tables import show_rows
from transom.cli._terminal import AtTerminal, remark, show, show_json
from transom.errors import ToolError
from transom.host.names import prefix_of
from transom.host.person import Json
from transom.host.texts import arguments_from, compact, failure_in, result_text

if TYPE_CHECKING:
    from transom.host.transports import Route


@click.command("call")
@click.argument("server")
@click.argument("name", metavar="TOOL")
@click.argument("arguments", metavar="[JSON]", required=False)
@click.option("--resource", is_flag=True, help="TOOL is a resource's URI: read it.")
@click.option("--prompt", is_flag=True, help="TOOL is a prompt's name: get it.")
@click.option("--yes", is_flag=True, help="Agree to the confirmation that the server asks for.")
@click.option(
    "--save/--no-save",
    default=None,
    help="Save an artifact under .agents/.  [default: if it is at the server's own address]",
)
@with_options()
def command(
    server: str,
    name: str,
    arguments: str | None,
    resource: bool,
    prompt: bool,
    yes: bool,
    save: bool | None,
    mcp_config: Path | None,
    token: str | None,
    token_env: str | None,
    timeout: float,
    as_json: bool,
) -> None:
    """Call a tool of any MCP server, read a resource or get a prompt.

    SERVER is a URL, a command in quotes, or a name from a client's configuration. JSON is the arguments: an
    object, @FILE, or - for standard input.
    """
    if resource and (prompt or arguments):
        raise click.UsageError("--resource takes a URI and nothing else.")
    require("mcp")
    [entry] = Naming(mcp_config, token, token_env).entries([server])

    async def call() -> None:
        values = _read_arguments(arguments)
        from transom.host.host import Host

        person = AtTerminal(chose_the_call=True, agrees=yes)
        async with Host([entry], person=person, timeout=timeout, follow_changes=False) as host:
            full_name = prefix_of(entry.name) + name
            if prompt:
                texts = {
                    key: each if isinstance(each, str) else compact(each) for key, each in values.items()
                }
                result = await host.get_prompt(full_name, texts)
            elif resource or ("://" in name and not values):
                result = await host.read_resource(full_name)
            else:
                result = await host.call_tool(
                    full_name, values, progress=_report if sys.stderr.isatty() else None
                )
            # While the server runs: over stdio, its files go with it.
            saved = (
                None if save is False else await _save(result, await host.servers[entry.name].route(), save)
            )
        _present(result, saved, as_json)

    run(call(), entry)


def _read_arguments(written: str | None) -> Json:
    if written is None or not (written == "-" or written.startswith("@")):
        return arguments_from(written)
    try:
        data = sys.stdin.buffer.read() if written == "-" else Path(written[1:]).read_bytes()
    except OSError as error:
        raise ToolError(f"Cannot read {written[1:]}: {error.strerror}.") from None
    return arguments_from(data)


async def _report(done: float, total: float | None, message: str | None) -> None:
    remark("Progress", f"{done:g}{f' of {total:g}' if total else ''} {message or ''}")


async def _save(result: Json, route: "Route", insists: bool | None) -> str | None:
    from transom.host import artifacts

    artifact = artifacts.artifact_in(result)
    if artifact is None:
        return None
    if not (insists or artifacts.is_at_server(artifact, route)):
        remark(
            "Note", "The artifact is not at the server's address. Give --save to fetch it, without the token."
        )
        return None
    with _progress(artifact.filename, artifact.size) as advance:
        saved = await artifacts.save(artifact, route, advance)
    facts = {key: each for key, each in result["structuredContent"].items() if key not in ("url", "path")}
    return f"{'Reused' if saved.reused else 'Saved'} {saved.path.as_posix()} {compact(facts)}"


@contextmanager
def _progress(name: str, size: int) -> Iterator[Callable[[int], None]]:
    """A bar at a terminal. Elsewhere, a line for each tenth of a large download."""
    if sys.stderr.isatty():
        from rich import progress
        from rich.console import Console

        columns = (name, progress.BarColumn(), progress.DownloadColumn(), progress.TransferSpeedColumn())
        with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(name, total=size)
            yield lambda count: bar.advance(task, count)
        return
    done, step = 0, max(size // 10, 2**20)

    def advance(count: int) -> None:
        nonlocal done
        if (done + count) // step > done // step:
            remark("Downloading", f"{name} {(done + count) * 100 // size}%")
        done += count

    yield advance


def _present(result: Json, saved: str | None, as_json: bool) -> None:
    if as_json:
        show_json(result)
    if result.get("isError"):
        raise failure_in(result)
    if saved:
        show(saved, err=as_json)
    elif as_json:
        return
    elif (
        len(contents := result.get("contents", ())) == 1 and "blob" in contents[0] and not sys.stdout.isatty()
    ):
        try:
            sys.stdout.buffer.write(base64.b64decode(contents[0]["blob"]))
        except ValueError:
            raise ToolError("The resource is not valid base64.") from None
    elif not show_rows(result.get("structuredContent")):
        show(result_text(result))
