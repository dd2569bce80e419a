"""TARGET: the options that say what to serve, and the server that they make."""

import functools
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click

from transom.cli._apps import import_server
from transom.cli._messages import log_to_stderr
from transom.data.databases import DEFAULT_NAME
from transom.errors import ConfigurationError
from transom.server import Server

NAMED_DATABASE = re.compile(r"([\w-]+)=(.*)")
OPTIONS = (
    click.option(
        "--db",
        multiple=True,
        metavar="[NAME=]URL",
        help="A database URL, or a SQLite file's path. Repeat it, with names, for several.",
    ),
    click.option("--app", metavar="MODULE:ATTRIBUTE", help="A transom.Server to serve."),
    click.option(
        "--handlers",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="A folder of handlers, reloaded when it changes.",
    ),
    click.option(
        "--config",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="The settings file.  [default: transom.toml]",
    ),
)


@dataclass(frozen=True)
class Target:
    """Plain data, so that it can be sent to each worker process."""

    db: tuple[str, ...] = ()
    app: str | None = None
    handlers: Path | None = None
    config: Path | None = None

    def load(self) -> Server:
        if str(Path.cwd()) not in sys.path:
            sys.path.insert(0, str(Path.cwd()))
        if self.config:
            # An app builds its own Server, which finds the file by this variable.
            os.environ["TRANSOM_CONFIG"] = str(self.config.absolute())
        databases = self._databases()
        if self.app:
            server = import_server(self.app)
            for name, url in databases.items():
                server.add_database(url, name)
        else:
            # The options stand in for the settings `db` and `databases`.
            unnamed = databases.pop(DEFAULT_NAME, None)
            named: dict[str, Any] = {"databases": databases} if databases else {}
            server = Server(db=unnamed, **named)
        log_to_stderr()
        if self.handlers:
            server.watch(self.handlers)
        return server

    def load_to_serve(self) -> Server:
        """Like `load`, but refuse a target that can only be a mistake."""
        server = self.load()
        if not (self.app or self.handlers or len(server.databases)):
            raise ConfigurationError(
                "There is nothing to serve. Give --db, --app or --handlers, or set `db` in transom.toml."
            )
        for database in server.databases:
            # A server may come up later, but a file that is not there has been mistyped.
            if database.dialect == "sqlite":
                database.engine.fingerprint()
        return server

    def _databases(self) -> dict[str, str]:
        databases: dict[str, str] = {}
        for written in self.db:
            named = NAMED_DATABASE.fullmatch(written)
            name, url = (named[1], named[2]) if named else (DEFAULT_NAME, written)
            if not url.strip():
                raise ConfigurationError("--db is empty. Give a database URL or a SQLite file's path.")
            if name in databases:
                raise ConfigurationError("Give each database a name of its own, as in --db NAME=URL.")
            databases[name] = url
        return databases


def takes_target(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the TARGET options, which it receives as one first argument."""

    @functools.wraps(command)
    def gather(**options: Any) -> None:
        command(Target(**{field.name: options.pop(field.name) for field in fields(Target)}), **options)

    decorated: Callable[..., None] = gather
    for option in reversed(OPTIONS):
        decorated = option(decorated)
    return decorated
