import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def test_the_django_cases():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", HERE / "django_cases.py"]
    environment = os.environ | {"PYTHONPATH": str(HERE)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
