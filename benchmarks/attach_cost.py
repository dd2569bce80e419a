"""What attaching adds to an app's start-up, and to each of its other requests.

    python benchmarks/attach_cost.py [--runs 7]

Each run is a new process that loads a small app, then imports and calls `attach`. Figures are medians of CPU
time. A "bare" app has loaded only its framework, so Transom pays for every library that it needs. The exit
status is 1 if a start-up is over the budget.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile

BUDGET_MS = 150
#: Each defines `app`, to attach to, and `get()`, which makes one request in process.
APPS = {
    "django": """
import django
from django.conf import settings
settings.configure(ROOT_URLCONF="__main__", ALLOWED_HOSTS=["*"], SECRET_KEY="x")
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.urls import path
from wsgiref.util import setup_testing_defaults
handler = get_wsgi_application()
app = urlpatterns = [path("", lambda request: HttpResponse("hi"))]
def get():
    setup_testing_defaults(environ := {})
    handler(environ, lambda *answer: None).close()
""",
    "fastapi": """
from fastapi import FastAPI
app = FastAPI()
@app.get("/")
async def home():
    return "hi"
async def ignore(message):
    pass
def get():
    scope = {"type": "http", "method": "GET", "path": "/", "headers": [], "query_string": b""}
    for _ in app(scope, None, ignore).__await__():
        raise RuntimeError("The request waited for something.")
""",
    "flask": """
from flask import Flask
from wsgiref.util import setup_testing_defaults
app = Flask(__name__)
app.get("/")(lambda: "hi")
def get():
    setup_testing_defaults(environ := {})
    app(environ, lambda *answer: None).close()
""",
}
MEASURE = """
import importlib, json, sys, time, timeit
started = time.process_time()
if sys.argv[2] == "attached":
    importlib.import_module("transom." + sys.argv[1]).attach(app)
start_up = time.process_time() - started
request = min(timeit.repeat(get, timer=time.process_time, number=200, repeat=5)) / 200
print(json.dumps([start_up * 1e3, request * 1e6]))
"""


def measure(framework: str, mode: str, runs: int, folder: str) -> list[float]:
    # A deployed app has its bytecode already, so the first run, which writes it, is not counted.
    environment = os.environ | {"XDG_STATE_HOME": folder, "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-c", APPS[framework] + MEASURE, framework, mode]
    figures = [
        json.loads(subprocess.check_output(command, cwd=folder, env=environment)) for _ in range(runs + 1)
    ]
    return [statistics.median(column) for column in zip(*figures[1:], strict=True)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=7)
    runs = parser.parse_args().runs
    print("| Bare app | Added to start-up | A request, before | After |\n|---|---|---|---|")
    slowest = 0.0
    with tempfile.TemporaryDirectory() as folder:
        for framework in APPS:
            _, before = measure(framework, "plain", runs, folder)
            start_up, after = measure(framework, "attached", runs, folder)
            slowest = max(slowest, start_up)
            print(f"| {framework} | {start_up:.0f} ms | {before:.0f} µs | {after:.0f} µs |", flush=True)
    return int(slowest >= BUDGET_MS)


if __name__ == "__main__":
    sys.exit(main())
