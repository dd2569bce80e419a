"""Transom beside its peers, in turn, on one machine.

python -m benchmarks.peers [--rounds 7] [--seconds 2] [--only postgresql]

Needs wrk, Node 22, psql, and the PostgreSQL and MariaDB servers of the tests. Linux only.
"""

import argparse
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from statistics import median

from benchmarks.peers import contenders, single_runs
from benchmarks.peers.load import measure
from benchmarks.peers.work import ADD, ADD_SYNC, of_new_shapes, rows_of, script_for
from tests.support.databases import temporary_database

TOOL_SERVERS = (
    contenders.transom_tools,
    contenders.transom_under_asgi,
    contenders.official_sdk,
    contenders.fastmcp,
)
SQL_SERVERS = (contenders.transom_sql, contenders.toolbox, contenders.dbhub)
SIZES = {"postgresql": (1, 100, 1000), "sqlite": (100,), "mysql": (100,)}


def compare(starters, works, options):
    """Each round runs every server in turn, and a ratio is the median of the rounds' own ratios."""
    with ExitStack() as stack:
        servers = [stack.enter_context(start()) for start in starters]
        for work in works:
            for server in servers:
                measure(server, work, 1)
            rounds = [
                [measure(server, work, options.seconds) for server in servers] for _ in range(options.rounds)
            ]
            for position, server in enumerate(servers):
                runs = [one[position] for one in rounds]
                ratio = median(one[0].calls_a_second / one[position].calls_a_second for one in rounds)
                print(
                    f"| {work.label} | {server.name} | {median(run.calls_a_second for run in runs):,.0f} "
                    f"| {median(run.p99_milliseconds for run in runs):.1f} "
                    f"| {median(run.cpu_microseconds for run in runs):,.0f} | {runs[-1].megabytes:.0f} "
                    f"| {f'{ratio:.2f}×' if position else ''} |",
                    flush=True,
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=int, default=2)
    parser.add_argument("--only", action="append", choices=["tool", *SIZES, "aggregate", "start"])
    parser.add_argument("--alone", action="store_true", help="leave out the peers, while tuning")
    options = parser.parse_args()
    count = 1 if options.alone else None
    contenders.install()
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)

        @cache
        def database(dialect):
            return stack.enter_context(temporary_database(dialect, folder, script_for(dialect)))

        def wanted(part):
            return not options.only or part in options.only

        print("| Work | Server | Calls/s | p99 ms | CPU µs a call | Memory MB | Transom is |\n|" + "---|" * 7)
        if wanted("tool"):
            starters = [lambda start=start: start(folder) for start in TOOL_SERVERS[:count]]
            compare(starters, [ADD, ADD_SYNC], options)
        for dialect in filter(wanted, SIZES):
            url = stack.enter_context(contenders.reader_of(database(dialect)))
            starters = [lambda start=start, url=url: start(folder, url) for start in SQL_SERVERS[:count]]
            works = [rows_of(dialect, size) for size in SIZES[dialect]]
            if dialect == "postgresql":
                works.append(of_new_shapes(dialect, 100))
            compare(starters, works, options)
        if wanted("aggregate"):
            single_runs.aggregate(folder, database("postgresql"))
        if wanted("start"):
            single_runs.start_up(folder, database("sqlite"))


main()
