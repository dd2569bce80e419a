"""The `transom` command.

Each module here whose name does not start with `_` is a command, and defines `command`. Only the one
that runs is imported.
"""

import sys
from importlib import import_module
from pathlib import Path

import click

from transom.cli._messages import explain, say
from transom.errors import TransomError


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="transom", message="transom %(version)s")
def transom() -> None:
    """Give AI clients a safe window into an app or database, over MCP."""


def main() -> None:
    try:
        status = transom.main(prog_name="transom", standalone_mode=False)
    except click.ClickException as error:
        message = error.format_message()
        if message.startswith("Usage:"):  # A group was named without a command.
            click.echo(message, err=True)
        else:
            say("Error", message)
        status = error.exit_code
    except TransomError as error:
        say("Error", explain(error))
        status = 1
    except click.Abort:
        status = 130
    sys.exit(status)
