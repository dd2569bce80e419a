"""One timed run of wrk against one server."""

import json
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from benchmarks.peers.work import ROWS
from tests.support.wire import call, headers_for

CONNECTIONS = 16


class Run(NamedTuple):
    calls_a_second: float
    p99_milliseconds: float
    cpu_microseconds: float
    megabytes: float


def _cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _megabytes(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) / 1024


def measure(server, work, seconds):
    if work.sql:
        # The newest revision that all three database servers speak.
        body = call(server.sql_tool, {server.sql_argument: work.sql} | server.more_arguments, id="<n>")
        headers = headers_for(body, None) | {"MCP-Protocol-Version": "2025-11-25"}
    else:
        body = call(work.tool, {"a": "<n>", "b": 1}, id="<n>", modern=True)
        headers = headers_for(body, None)
    headers |= server.headers | {"Content-Type": "application/json"}
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout", "10s"]
    command += [
        "-s",
        Path(__file__).with_name("calls.lua"),
        *(f"-H{name}: {value}" for name, value in headers.items()),
    ]
    command += [
        server.url,
        "--",
        json.dumps(body).replace('"<n>"', "<n>"),
        str(work.span),
        str(ROWS),
        *work.expected,
    ]
    before = _cpu_seconds(server.pid)
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    cpu = _cpu_seconds(server.pid) - before
    right, wrong, microseconds, p99 = map(float, output.rpartition("RESULT")[2].split())
    if wrong or not right:
        raise SystemExit(f"{server.name} gave {wrong:.0f} wrong answers to {work.label}:\n{output[:2000]}")
    return Run(right / microseconds * 1e6, p99 / 1000, cpu / right * 1e6, _megabytes(server.pid))
