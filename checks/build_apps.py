"""Install three real apps, each in its own environment beside this checkout.

python checks/build_apps.py --folder DIR [--python PYTHON_3_12] [APP ...]
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

CHECKS = Path(__file__).resolve().parent
REQUIREMENTS = {
    "oscar": ["django-oscar[sorl-thumbnail]==4.2.1", "django>=6.1,<6.2"],
    "ihatemoney": ["ihatemoney==7.2.1"],
    "prefect": ["prefect==3.9.1"],
}
README = """Each folder is a project with its own environment, in which Transom is installed editable.
Run code from inside the folder. Importing `project` sets the app up, with analytics off.

  cd {folder}/oscar && .venv/bin/python -c "import project"        # Django; project.app is None
  cd {folder}/ihatemoney && .venv/bin/python -c "import project"   # Flask; project.app
  cd {folder}/prefect && .venv/bin/python -c "import project"      # FastAPI; project.app

Serve them with `.venv/bin/transom serve --django shop_settings` or `--app project:app`.
Each has a migrated SQLite database. An app is ready once its folder holds the file READY.
"""


def interpreter(project: Path) -> Path:
    return project / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def build(name: str, folder: Path, python: str) -> None:
    project = folder / name
    shutil.copytree(CHECKS / "projects" / name, project, dirs_exist_ok=True)
    own = interpreter(project)
    if not own.exists():
        subprocess.run(["uv", "venv", "--quiet", "--python", python, project / ".venv"], check=True)
    install = ["uv", "pip", "install", "--quiet", "--python", own, "--editable", CHECKS.parent]
    subprocess.run([*install, *REQUIREMENTS[name]], check=True)
    subprocess.run([own, "project.py"], cwd=project, check=True)
    (project / "READY").touch()


def main() -> None:
    parser = argparse.ArgumentParser(description="Install the real apps that the checks run on.")
    parser.add_argument("apps", nargs="*", metavar="APP", help=f"any of {', '.join(REQUIREMENTS)}")
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--python", default="python3.12", help="Python 3.12: a path, or a name on PATH")
    options = parser.parse_args()
    if unknown := set(options.apps) - REQUIREMENTS.keys():
        parser.error(f"no such app: {', '.join(sorted(unknown))}")
    if not shutil.which("uv"):
        parser.error("uv is not on PATH")
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "README.txt").write_text(README.format(folder=folder))
    failed = []
    for name in options.apps or REQUIREMENTS:
        try:
            build(name, folder, options.python)
            print(f"{name} is ready", flush=True)
        except subprocess.CalledProcessError:
            failed.append(name)
    if failed:
        sys.exit(f"Not built: {', '.join(failed)}")


if __name__ == "__main__":
    main()
