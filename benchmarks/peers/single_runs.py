"""The figures that are one call, or one start, and not a load."""

import json
import subprocess
import time
from statistics import median

import httpx2

from benchmarks.peers import contenders
from tests.support.databases import execute
from tests.support.processes import QUERY_TOOL, TRANSOM, environment
from tests.support.wire import Pipe, call, message

ROUNDS = 9
AGGREGATE = "SELECT region, count(*), sum(amount) FROM sales GROUP BY region ORDER BY region"


def _seconds(action):
    began = time.perf_counter()
    result = action()
    return time.perf_counter() - began, result


def aggregate(folder, url):
    columns = "n % 50 AS region, (n % 9973 * 0.25)::numeric(12, 2) AS amount"
    execute(
        url,
        f"CREATE TABLE sales AS SELECT {columns} FROM generate_series(1, 5000000) n",
        "VACUUM ANALYZE sales",
    )
    body = call(QUERY_TOOL, {"queryString": AGGREGATE})
    rounds = []
    with (
        contenders.transom_sql(folder, url) as server,
        httpx2.Client(headers=server.headers, timeout=60) as client,
    ):
        for _ in range(ROUNDS + 1):
            ours, answer = _seconds(lambda: client.post(server.url, json=body).json())
            # psql's own timing, which leaves out its start and its connection.
            *lines, timing = subprocess.check_output(
                ["psql", "-XAtq", "-c", r"\timing", "-c", AGGREGATE, url], text=True
            ).splitlines()
            if ["|".join(map(str, row)) for row in answer["result"]["structuredContent"]["rows"]] != lines:
                raise SystemExit(f"The aggregate differs from psql's: {answer}")
            rounds.append((ours * 1000, float(timing.split()[1])))
    ours, theirs = map(median, zip(*rounds[1:], strict=True))
    ratio = median(one / other for one, other in rounds[1:])
    print(f"\nAggregate of 5 million rows: Transom {ours:.0f} ms, psql {theirs:.0f} ms, ratio {ratio:.2f}")


def _first_list(command, folder):
    def ask(pipe):
        hello = {
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": "b", "version": "1"},
        }
        pipe.ask(message("initialize", hello))
        pipe.send(message("notifications/initialized", id=None))
        return pipe.ask(message("tools/list", id=2))

    env = environment(contenders.QUIET | {"PYTHONPATH": contenders.HERE, "XDG_STATE_HOME": folder})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, env=env, **pipes) as process:
        seconds, answer = _seconds(lambda: ask(Pipe(process)))
    if not answer["result"]["tools"]:
        raise SystemExit(f"No tools: {json.dumps(answer)}")
    return seconds * 1000


def start_up(folder, url):
    commands = {
        "FastMCP, two tools": [contenders.PYTHON, contenders.HERE / "tool_server.py", "fastmcp"],
        "Transom, the same tools": [*TRANSOM, "stdio", "--app", "tool_server:mcp"],
        "Transom, a database": [*TRANSOM, "stdio", "--db", url],
    }
    rounds = [[_first_list(command, folder) for command in commands.values()] for _ in range(ROUNDS + 1)][1:]
    print("\nStart of stdio to the first tool list:")
    for position, name in enumerate(commands):
        ratio = median(one[position] / one[0] for one in rounds)
        print(f"  {name}: {median(one[position] for one in rounds):.0f} ms, {ratio:.2f} of FastMCP's time")
