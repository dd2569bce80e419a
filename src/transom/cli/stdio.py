"""`transom stdio`"""

from contextlib import closing

import click

from transom.cli._target import Target, takes_target
from transom.transports.stdio import claim_stdout


@click.command("stdio")
@takes_target
def command(target: Target) -> None:
    """Serve over standard input and output, as the local admin."""
    # First, since an app may print while it loads.
    output = claim_stdout()
    with closing(target.load_to_serve()) as server:
        server.run_stdio(output)
