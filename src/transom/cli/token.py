"""`transom token`"""

import json
import re
import time
from collections.abc import Sequence
from contextlib import closing

import click

from transom.auth.principal import ADMIN
from transom.cli._messages import say
from transom.cli._target import Target, takes_target
from transom.cli._times import UNITS, read_moment, show_moment
from transom.errors import ConfigurationError
from transom.runtime.state import TokenRecord
from transom.runtime.tokens import TOKEN_CACHE_SECONDS, create_token
from transom.settings import Settings

ATTRIBUTE = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)=(.+)")


@click.group("token")
def command() -> None:
    """Create, list and revoke bearer tokens.

    Tokens belong to a project: run this in the server's folder, with the server's --config or --app.
    """


@command.command()
@click.argument("name")
@click.option("--role", "roles", multiple=True, help="`admin`, or a role from the settings. Repeatable.")
@click.option("--scope", "scopes", multiple=True, help="Such as data:read. Repeatable.")
@click.option(
    "--expires", metavar="WHEN", help="A duration (90m, 12h, 30d) or an ISO date.  [default: never]"
)
@click.option("--attribute", "attributes", multiple=True, metavar="NAME=VALUE", help="For row filters.")
@click.option("--user", help="The primary key of the app's user whom the token belongs to.")
@takes_target
def create(
    target: Target,
    name: str,
    roles: Sequence[str],
    scopes: Sequence[str],
    expires: str | None,
    attributes: Sequence[str],
    user: str | None,
) -> None:
    """Create a token and print it. It cannot be shown again."""
    lifetime = None if expires is None else _lifetime(expires)
    values = _attributes(attributes)
    roles = [role.strip() for written in roles for role in written.split(",") if role.strip()]
    scopes = " ".join(scopes).replace(",", " ").split()
    if user is not None and not user.strip():
        raise ConfigurationError("--user is empty.")
    with closing(target.load()) as server:
        token = create_token(
            server.state.tokens,
            name,
            roles=roles,
            scopes=scopes,
            attributes=values,
            user=user,
            lifetime=lifetime,
        )
        _remark_on_rights(server.settings, roles, scopes, user)
    click.echo(token)


@command.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
@takes_target
def list_tokens(target: Target, as_json: bool) -> None:
    """List the tokens, revoked and expired ones included."""
    with closing(target.load()) as server:
        rows = [_describe(record) for record in server.state.tokens.all()]
    if as_json:
        click.echo(json.dumps(rows, ensure_ascii=False, indent=2))
    elif not rows:
        say("Note", "This project has no tokens. `transom token create NAME --role admin` makes one.")
    else:
        table = [
            [key.upper() for key in rows[0]],
            *([_cell(value) for value in row.values()] for row in rows),
        ]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for line in table:
            click.echo("  ".join(map(str.ljust, line, widths)).rstrip())


@command.command()
@click.argument("name")
@takes_target
def revoke(target: Target, name: str) -> None:
    """Revoke a token. When this returns, no server accepts it."""
    with closing(target.load()) as server:
        if not (name.isprintable() and server.state.tokens.revoke(name)):
            raise ConfigurationError(
                f"This project has no token named {name!r} to revoke. See `transom token list`."
            )
    time.sleep(TOKEN_CACHE_SECONDS)
    say("Revoked", name)


def _lifetime(written: str) -> float:
    seconds = read_moment("--expires", written, ahead=True) - time.time()
    if not 0 < seconds < 5_000 * UNITS["w"]:
        raise ConfigurationError(f"--expires {written} must be in the future, and less than 95 years away.")
    return seconds


def _attributes(pairs: Sequence[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in pairs:
        match = ATTRIBUTE.fullmatch(pair)
        if match is None:
            raise ConfigurationError(f"Write --attribute as NAME=VALUE, such as tenant=7, not {pair!r}.")
        name, value = match.groups()
        if name in values:
            raise ConfigurationError(f"--attribute {name} is given twice; an attribute has one value.")
        # Kept as text: as a number, 7 would equal '7b' on MySQL.
        values[name] = value
    return values


def _remark_on_rights(
    settings: Settings, roles: Sequence[str], scopes: Sequence[str], user: str | None
) -> None:
    if unknown := [role for role in roles if role != ADMIN and role not in settings.roles]:
        say("Warning", f"The settings define no role {', '.join(unknown)}, so it grants nothing yet.")
    elif not roles and not scopes and user is None:
        say("Warning", "This token has no role or scope, so it may do nothing. Give --role or --scope.")


def _describe(record: TokenRecord) -> dict[str, object]:
    expired = record.expires is not None and record.expires <= time.time()
    return {
        "name": record.name,
        "status": "revoked" if record.revoked else "expired" if expired else "active",
        "roles": list(record.roles),
        "scopes": list(record.scopes),
        "attributes": dict(record.attributes),
        "user": record.user,
        "created": show_moment(record.created),
        "expires": None if record.expires is None else show_moment(record.expires),
    }


def _cell(value: object) -> str:
    if isinstance(value, dict):
        value = [f"{name}={each}" for name, each in value.items()]
    return (",".join(value) if isinstance(value, list) else str(value or "")) or "-"
