"""Prefect's server, with its home in this folder and nothing reported. Running this migrates."""

import os
import subprocess
import sys
from pathlib import Path

os.environ.update(
    PREFECT_HOME=str(Path(__file__).resolve().parent / "home"),
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    PREFECT_SERVER_UI_ENABLED="false",
    DO_NOT_TRACK="1",
)

if __name__ == "__main__":
    subprocess.run([sys.executable, "-m", "prefect", "server", "database", "upgrade", "--yes"], check=True)
else:
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=True)
