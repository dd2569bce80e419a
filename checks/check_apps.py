"""Compare what Transom says of the real apps with what their frameworks say.

python checks/check_apps.py --folder DIR [APP ...]
"""

import argparse
import subprocess
import sys
from pathlib import Path

from build_apps import CHECKS, REQUIREMENTS, interpreter


def main() -> None:
    parser = argparse.ArgumentParser(description="Check Transom on the apps that build_apps.py installed.")
    parser.add_argument("apps", nargs="*", metavar="APP", default=list(REQUIREMENTS))
    parser.add_argument("--folder", type=Path, required=True)
    options = parser.parse_args()
    failed = []
    for name in options.apps:
        project = options.folder.resolve() / name
        if not (project / "READY").exists():
            parser.error(f"{project} is not built. Run build_apps.py first.")
        print(f"== {name}", flush=True)
        if subprocess.run([interpreter(project), CHECKS / f"on_{name}.py"], cwd=project).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
