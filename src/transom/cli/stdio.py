"""`transom stdio`"""

import asyncio
from contextlib import closing, nullcontext

import click

from transom.auth.principal import LOCAL_ADMIN
from transom.cli._target import Target, takes_target
from transom.errors import ConfigurationError
from transom.runtime.peer import Caller
from transom.server import Server
from transom.transports.stdio import claim_stdout, serve_stdio


@click.command("stdio")
@takes_target
def command(target: Target) -> None:
    """Serve over standard input and output, as the local admin."""
    # First, since an app may print while it loads.
    output = claim_stdout()
    with closing(target.load_to_serve()) as server:
        if server.app and server.app.framework == "starlette":
            asyncio.run(_serve_once_started(server, output))
        else:
            server.run_stdio(output)


async def _serve_once_started(server: Server, output: int) -> None:
    """The app's databases and users can be read only after its lifespan has begun, and on its loop."""
    async with server.app.lifespan() if server.app else nullcontext():
        await asyncio.to_thread(server.preparation.run)
        principal = await asyncio.to_thread(server.authenticator.entitle, LOCAL_ADMIN)
        if principal is None:
            raise ConfigurationError("The user that --user names is no longer active.")
        await serve_stdio(server, Caller(principal), output)
