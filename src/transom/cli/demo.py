"""`transom demo`"""

import json
import os
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from transom.auth.principal import ADMIN
from transom.cli import _http
from transom.cli._messages import log_to_stderr
from transom.runtime.tokens import create_token

WELCOME = """\
Transom is serving a demo shop.

    URL       {url}
    Token     {token}
    Settings  {settings}

Add it to Claude Code:

    claude mcp add --transport http shop {url} --header "Authorization: Bearer {token}"

or to any client that reads `mcpServers`:

{snippet}

Then ask: "Which products sold best last month?" or "Hôm qua có bao nhiêu đơn hàng?"
Ctrl+C stops the demo and deletes its data."""


@click.command("demo")
@_http.port_option
def command(port: int) -> None:
    """Serve a generated shop, to try Transom on."""
    from transom.demo.shop import SETTINGS_FILE, open_shop

    # Settings that are meant for a real project must not point the demo at its data or its state.
    for name in [name for name in os.environ if name.startswith("TRANSOM_") and name != "TRANSOM_TOKEN"]:
        del os.environ[name]
    _http.exit_on_terminate()
    log_to_stderr()
    with (
        _http.listen(_http.LOOPBACK, port) as listener,
        TemporaryDirectory(prefix="transom-demo-") as folder,
        closing(open_shop(Path(folder))) as server,
    ):
        token = create_token(server.state.tokens, "demo", roles=[ADMIN])
        url = _http.endpoint(listener)
        entry = {"type": "http", "url": url, "headers": {"Authorization": f"Bearer {token}"}}
        snippet = json.dumps({"mcpServers": {"shop": entry}}, indent=2)
        click.echo(
            WELCOME.format(url=url, token=token, settings=Path(folder, SETTINGS_FILE), snippet=snippet)
        )
        _http.run(server, listener)
