"""Compare the lexer with the three engines at length: `python -m checks.fuzz.engines [COUNT]`."""

import sys
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from tests.robustness.readings import compare
from tests.support.databases import DIALECTS, temporary_database


def main(count="30000"):
    found = 0
    for dialect in DIALECTS:
        with TemporaryDirectory() as folder, temporary_database(dialect, Path(folder)) as url:
            ways, disagreements = compare(dialect, url, Random(2), int(count))
        print(f"{dialect}: {dict(ways)}, {len(disagreements)} disagreements")
        for text in sorted(set(disagreements), key=len)[:10]:
            print(f"  {text!r}")
        found += len(disagreements)
    sys.exit(bool(found))


main(*sys.argv[1:])
