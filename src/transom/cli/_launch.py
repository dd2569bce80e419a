"""`python -m transom.cli._launch FOLDER ARGUMENT...`: what `transom install` tells a client to run.

Most clients cannot be told in which folder to start a server, and the folder is the project. An argument that
ends in `env:NAME` takes that part from the environment, which keeps a password out of the client's file.
"""

import os
import re
import sys

from transom.cli import main

_FROM_ENVIRONMENT = re.compile(r"(?:^|(?<==))env:(\w+)$")


def launch(folder: str, *arguments: str) -> None:
    try:
        os.chdir(folder)
        sys.argv[1:] = [_FROM_ENVIRONMENT.sub(lambda match: os.environ[match[1]], each) for each in arguments]
    except OSError as error:
        sys.exit(
            f"Error: Cannot enter {folder}: {error.strerror}. Run `transom install` again in the project."
        )
    except KeyError as error:
        sys.exit(f"Error: The environment variable {error.args[0]} is not set.")
    main()


if __name__ == "__main__":
    launch(*sys.argv[1:])
