"""Run Transom from a checkout, in a virtual environment that this script keeps up to date.

python3 scripts/run.py demo            serve the demo shop (any other `transom` command works too)
python3 scripts/run.py test [ARGS]     run the tests; ARGS go to pytest
python3 scripts/run.py lint            check style, types and layers
python3 scripts/run.py prepare         only install what those two need
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
LINTERS = (
    ["ruff", "check", "."],
    ["ruff", "format", "--check", "."],
    ["mypy"],
    ["lint-imports", "--no-logo"],
)


def install(extra):
    """Install the checkout with this extra, unless that was done for today's pyproject.toml."""
    stamp = ENVIRONMENT / f"installed-{extra}"
    # An environment holds absolute paths, so a checkout that has moved needs a new one.
    place = ENVIRONMENT / "made-for"
    if not place.exists() or place.read_bytes() != bytes(ROOT):
        try:
            venv.create(ENVIRONMENT, clear=True, symlinks=os.name != "nt", with_pip=True)
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"Could not create {ENVIRONMENT} (on Debian, install python3-venv): {error}")
        place.write_bytes(bytes(ROOT))
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing Transom into {ENVIRONMENT} ...", file=sys.stderr)
    pip = [PROGRAMS / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    # Standard output may be an MCP client's channel.
    if subprocess.call([*pip, "--editable", f".[{extra}]"], cwd=ROOT, stdout=sys.stderr):
        sys.exit("The installation failed: see pip's message above.")
    stamp.write_text(wanted)


def become(program, *arguments):
    command = [str(PROGRAMS / program), *arguments]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


def main(arguments):
    if sys.version_info < (3, 11):  # noqa: UP036 - this script is what an older Python meets first
        sys.exit("Transom needs Python 3.11 or later.")
    if not arguments:
        sys.exit(__doc__)
    if arguments == ["prepare"]:
        install("dev")
    elif arguments[0] == "test":
        install("dev")
        os.chdir(ROOT)
        become("pytest", "--numprocesses=3", "--dist=loadfile", *arguments[1:])
    elif arguments[0] == "lint":
        install("dev")
        statuses = [subprocess.call([PROGRAMS / name, *rest], cwd=ROOT) for name, *rest in LINTERS]
        sys.exit(1 if any(statuses) else 0)
    else:
        install("all")
        become("transom", *arguments)


if __name__ == "__main__":
    main(sys.argv[1:])
