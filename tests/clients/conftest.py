"""Real `transom` processes, each with a question whose answer is worked out without Transom."""

import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.databases import execute, shared_data
from tests.support.processes import TRANSOM, Running, serving

CHINOOK_QUESTION = """
    SELECT ar.Name AS artist, COUNT(*) AS tracks
    FROM Track t JOIN Album al ON al.AlbumId = t.AlbumId JOIN Artist ar ON ar.ArtistId = al.ArtistId
    GROUP BY ar.Name ORDER BY tracks DESC LIMIT 3"""
DEMO_QUESTION = """
    SELECT c.city, COUNT(*) AS orders FROM orders o JOIN customers c ON c.id = o.customer_id
    WHERE c.country = 'Vietnam' AND c.city <> 'Huế' GROUP BY c.city ORDER BY orders DESC, c.city LIMIT 3"""


class Subject(NamedTuple):
    http: Running
    stdio: list[str]
    question: str
    answer: list[list]


def _subject(server, path, question):
    answer = [list(row) for row in execute(f"sqlite:///{path}", question)]
    assert len(answer) == 3
    return Subject(server, [*TRANSOM, "stdio", "--db", str(path)], question, answer)


@pytest.fixture(scope="module", params=["chinook", "demo"])
def subject(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "chinook":
        script = shared_data("chinook", "sqlite.sql").read_text("utf-8-sig")
        with closing(sqlite3.connect(folder / "chinook.db")) as connection:
            connection.executescript(f"BEGIN; {script}; COMMIT")
        with serving("--db", "chinook.db", cwd=folder) as server:
            yield _subject(server, folder / "chinook.db", CHINOOK_QUESTION)
    else:
        with serving(command="demo", token=None, cwd=folder) as server:
            server.token = server.wait_for(r"Token +(\S+)")[1]
            settings = tomllib.loads(Path(server.wait_for(r"Settings +(.+)")[1]).read_text("utf-8"))
            yield _subject(server, settings["db"], DEMO_QUESTION)
