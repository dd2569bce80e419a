"""`transom check`"""

import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial

import click

from transom.auth.principal import LOCAL_ADMIN, Principal
from transom.catalog.tables import Catalog, TableKey
from transom.cli._grants import grants
from transom.cli._messages import explain, say
from transom.cli._target import Target, takes_target
from transom.data.database import Database
from transom.data.snapshot import Viewer
from transom.errors import TransomError
from transom.server import Server


@click.command("check")
@takes_target
def command(target: Target) -> None:
    """Validate settings and handlers, and show what callers can reach."""
    problems: list[str] = []
    # Its mistakes are reported below, once.
    logging.getLogger("transom.policy").disabled = True
    with closing(target.load_to_serve()) as server:
        sections: list[Callable[[], Iterable[str]]] = [
            *(partial(_database, database, server, problems) for database in server.databases),
            partial(_tools, server),
            partial(_tokens, server),
        ]
        for section in sections:
            try:
                click.echo("\n".join(section()) + "\n")
            except TransomError as error:
                problems.append(explain(error))
    for problem in dict.fromkeys(problems):
        say("Error", problem)
    if problems:
        sys.exit(1)
    click.echo("No errors found.")


def _database(database: Database, server: Server, problems: list[str]) -> Iterator[str]:
    catalog = database.schema.current().catalog
    yield f"Database `{database.name}`: {catalog.server} at {database.engine.address}"
    yield f"  Tables and views: {len(catalog.tables)}"
    if rights := database.engine.excess_rights():
        yield "  This login can do more than read. Transom only reads, but a read-only login is safer:"
        yield from (f"    - {right}" for right in rights)
    else:
        yield "  No rights beyond reading were found."
    if faults := database.policy_problems():
        problems += faults
        return
    everyone = database.viewer(LOCAL_ADMIN)
    closed = _closed(everyone, catalog)
    yield "  For everyone:"
    yield from (f"    {label}: {', '.join(sorted(names)) or 'none'}" for label, names in closed.items())
    for name in server.settings.roles:
        more = _closed(database.viewer(Principal("check", frozenset({name}))), catalog)
        lines = [
            f"    {label}: {', '.join(sorted(names - closed[label]))}"
            for label, names in more.items()
            if names - closed[label]
        ]
        yield f"  For the role `{name}`" + (", also:" if lines else ": the same.")
        yield from lines
    if rights and database.dialect != "sqlite":
        yield "  A login with no more than Transom needs:"
        yield from (f"    {statement}" for statement in grants(catalog, _needed(everyone, server)))


def _needed(everyone: Viewer, server: Server) -> set[TableKey]:
    """What some caller can see, and the hidden tables that a row filter reads."""
    settings = server.settings
    filters = " ".join(
        text for rules in (settings.policy, *settings.roles.values()) for text in rules.row_filters.values()
    )
    named = set(re.findall(r"\w+", filters.lower())) | {name.lower() for name in everyone.withheld}
    return {
        key
        for key in everyone.snapshot.catalog.tables
        if key in everyone.guard.visible or key.name.lower() in named
    }


def _closed(viewer: Viewer, catalog: Catalog) -> dict[str, set[str]]:
    def name(key: TableKey) -> str:
        return key.name if catalog.search_path[:1] == (key.schema,) else f"{key.schema}.{key.name}"

    guard = viewer.guard
    unseen = catalog.tables.keys() - guard.visible.keys()
    # A caller made up for this report has no attributes, so most filtered tables are withheld from it.
    withheld = {key for key in unseen if key.name in viewer.withheld}
    return {
        "Masked": {f"{name(key)}.{column}" for key in guard.visible for column in guard.masked(key)},
        "Hidden": set(map(name, unseen - withheld)),
        "Filtered by row": set(map(name, withheld.union(key for key, _ in viewer.access.row_filters))),
    }


def _tools(server: Server) -> Iterator[str]:
    tools = [offer for offer in server.check() if offer.kind == "tool"]
    yield "Tools"
    for hint, label in ((True, "Read"), (False, "Write"), (None, "Neither read nor write is declared")):
        yield f"  {label}: {', '.join(tool.name for tool in tools if tool.read_only is hint) or 'none'}"
    listed = sorted(server.listed(tools), key=lambda tool: -len(tool.listing))
    yield f"  Listed on every turn: {sum(len(tool.listing) for tool in listed):,} bytes"
    yield from (f"    {len(tool.listing):>6,}  {tool.name}" for tool in listed)


def _tokens(server: Server) -> Iterator[str]:
    live = [record for record in server.state.tokens.all() if record.revoked is None]
    yield f"Tokens: {len(live)} not revoked" + (", and TRANSOM_TOKEN" if server.settings.token else "")
