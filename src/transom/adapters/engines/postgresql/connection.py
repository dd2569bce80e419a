"""Reading windows and streams of rows from one PostgreSQL connection."""

import re
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import DiagnosticField, Format
from psycopg.pq.abc import PGresult

from transom.adapters.engines.deadline import Deadline
from transom.adapters.engines.paging import (
    DRAIN_SECONDS,
    STREAM_PAGE_BYTES,
    PageBuilder,
    cell_limit,
    encoded,
    exact_rows,
    lenient_text,
    size_of,
)
from transom.adapters.engines.postgresql import queries
from transom.adapters.engines.postgresql.pipeline import Pipeline
from transom.adapters.engines.postgresql.session import field, query_error
from transom.adapters.engines.urls import ServerUrl
from transom.data.engine import Page, ResultColumn, Row, Window
from transom.runtime.scheduling import complete
from transom.sql.plan import QueryError

BOOL, INT8, INT2, INT4, TEXT, OID, FLOAT4, FLOAT8 = 16, 20, 21, 23, 25, 26, 700, 701
BPCHAR, VARCHAR, NUMERIC = 1042, 1043, 1700
#: Every other type stays in the server's own text.
_JSON_TYPES = {BOOL, INT8, INT2, INT4, OID, FLOAT4, FLOAT8}
_MAY_NOT_FIT_JSON = {INT8, FLOAT4, FLOAT8}
#: With date, time, timestamp, timestamptz, interval and uuid.
_FIXED_WIDTH = _JSON_TYPES | {1082, 1083, 1114, 1184, 1186, 2950}
#: What cannot change a result's types. A number after `(` may be a type's length, so it stays.
_LITERAL = re.compile(r"'[^']*'|(?<=[\w=<>,] )\d+\b")
_MAX_SHAPES = 1024
_BUILT_IN_NAMES = {
    oid: kind.name.strip('"') + suffix
    for kind in psycopg.postgres.types
    for oid, suffix in ((kind.oid, ""), (kind.array_oid, "[]"))
}
_NO_ROWS = Window(skip=0, limit=-1, max_bytes=0)  # a read asks for one row more than its limit
_LONGEST_NUMBER = 32
BATCH_ROWS = 64
NARROW_BATCH_ROWS = 256
LONG_ROW_BYTES = 256 * 1024

_OPENING = "SELECT * FROM (SELECT * FROM ("
#: As long as the other, so that the caller's text starts at the same place.
_NARROW_OPENING = "SELECT * FROM (".rjust(len(_OPENING))
# libpq holds each batch whole, so the server must stop at a long row instead of sending it. The stored
# size is cheap to test, and a kilobyte cannot decompress to more than a long row.
_LONG_ROW = "transom: long row, read again with its cells cut"
_STORED_BYTES = 'pg_catalog.pg_column_size("transom page".*)'
_SHORT_ROWS_ONLY = (
    f' "transom page" WHERE {_STORED_BYTES} < 1024 OR (CASE WHEN {_STORED_BYTES} < {LONG_ROW_BYTES}'
    f' AND pg_catalog.octet_length("transom page".*::text) < {LONG_ROW_BYTES}'
    f" THEN 't' ELSE '{_LONG_ROW}' END)::bool"
)
_PROGRAM_LIMIT = "54000"
_decode_cut_cells = msgspec.json.Decoder(list[tuple[str | None, int | None]]).decode


class PostgreSQLConnection:
    def __init__(self, url: ServerUrl, type_names: dict[int, str]) -> None:
        self._pipeline = Pipeline(url)
        self._type_names = type_names
        self._transformer = Transformer()
        self._types: list[int] = []
        self._needs_check = False
        self._narrow_shapes: set[int] = set()

    @property
    def reusable(self) -> bool:
        return not self._pipeline.running

    async def read(self, sql: str, window: Window, deadline: Deadline) -> Page:
        pipeline = self._pipeline
        source = f'{sql}\n) "transom query" OFFSET {window.skip} LIMIT {window.limit + 1})'
        builder = PageBuilder(window)
        shape = hash(_LITERAL.sub("", sql))
        is_narrow = shape in self._narrow_shapes
        statement = _NARROW_OPENING + source[:-1] if is_narrow else _OPENING + source + _SHORT_ROWS_ONLY
        await pipeline.send(encoded(statement), NARROW_BATCH_ROWS if is_narrow else BATCH_ROWS, deadline)
        first = result = await pipeline.receive(deadline)
        if first is not None:
            self._load_as(_types_of(first))
            self._learn_width(shape, first)
        while result is not None:
            if result.ntuples:
                builder.add(self._rows(result))
            if builder.more:
                break
            result = await pipeline.receive(deadline)
        if pipeline.error is not None and _is_long_row(pipeline.error):
            return await self._read_cut(source, window, deadline)
        self._raise_error(len(_OPENING) + len(sql))
        if first is None:
            raise QueryError("database", "The statement returned no result.")
        if pipeline.running:
            await self._drain(deadline.within(DRAIN_SECONDS))
        warnings = tuple(pipeline.notices)
        return builder.page(await self._columns(first, deadline), warnings)

    def stream(self, sql: str, deadline: Deadline) -> Generator[Page, None, None]:
        # Names of types cannot be looked up while rows arrive.
        described = None
        if not sql.startswith(queries.OURS):
            described = complete(self.read(sql, _NO_ROWS, deadline)).columns
        pipeline = self._pipeline
        complete(pipeline.send(encoded(sql), 1, deadline))
        result = complete(pipeline.receive(deadline))
        if result is not None:
            self._load_as(_types_of(result))
        rows: list[Row] = []
        size = 0
        while result is not None:
            rows += (batch := self._rows(result))
            size += size_of(batch)
            if size > STREAM_PAGE_BYTES:
                yield Page(described or (), rows, True)
                deadline.check()
                rows, size = [], 0
            result = complete(pipeline.receive(deadline))
        self._raise_error(len(sql))
        yield Page(described or (), rows, False, warnings=tuple(pipeline.notices))

    def close(self) -> None:
        self._pipeline.close()

    def _learn_width(self, shape: int, result: PGresult) -> None:
        """The test for long rows costs the server a fifth of a small query, and some types need none."""
        characters = 0
        for number, oid in enumerate(self._types):
            if oid not in _FIXED_WIDTH:
                declared = result.fmod(number) if oid in (BPCHAR, VARCHAR, NUMERIC) else -1
                # A numeric's precision is in the upper half of its modifier.
                characters += (
                    LONG_ROW_BYTES if declared < 0 else declared >> 16 if oid == NUMERIC else declared
                )
        if characters >= LONG_ROW_BYTES // 4:
            self._narrow_shapes.discard(shape)
            return
        if len(self._narrow_shapes) >= _MAX_SHAPES:
            self._narrow_shapes.clear()
        self._narrow_shapes.add(shape)

    async def _read_cut(self, source: str, window: Window, deadline: Deadline) -> Page:
        """Have the server send the beginning and the length of each cell."""
        described = await self._run(f'{_OPENING}{source} "transom page" LIMIT 0', deadline)
        columns = await self._columns(described, deadline)
        loaders = [self._loader(oid) for oid in _types_of(described)]
        numbers = range(len(columns))
        cells = queries.CUT_CELLS.format(
            limit=max(cell_limit(window, len(columns)), _LONGEST_NUMBER),
            cases=" ".join(queries.PRINTED_CELL.format(n=number) for number in numbers),
            last=numbers[-1],
        )
        aliases = ", ".join(f"c{number}" for number in numbers)
        statement = f'SELECT {cells} FROM (SELECT * FROM ({source} "transom page"({aliases})'
        await self._pipeline.send(encoded(statement), 1, deadline)
        builder = PageBuilder(window)
        while not builder.more and (result := await self._pipeline.receive(deadline)) is not None:
            if result.ntuples:
                cut = _decode_cut_cells(_repaired(result.get_value(0, 0) or b""))
                texts, lengths = zip(*cut, strict=True)
                row = [text and load(text.encode()) for text, load in zip(texts, loaders, strict=True)]
                builder.add_one(exact_rows([row])[0], dict(enumerate(lengths)))
        self._raise_error(len(statement))
        await self._drain(deadline.within(DRAIN_SECONDS))
        return builder.page(columns, tuple(self._pipeline.notices))

    async def _drain(self, grace: Deadline) -> None:
        """Drop the unwanted rows. If they take too long, the pool stops the query."""
        with suppress(QueryError):
            while self._pipeline.running:
                await self._pipeline.receive(grace)

    async def _columns(self, result: PGresult, deadline: Deadline) -> list[ResultColumn]:
        types = _types_of(result)
        names = [_BUILT_IN_NAMES.get(oid) or self._type_names.get(oid) for oid in types]
        if None in names:
            while self._pipeline.running:
                await self._pipeline.receive(deadline)
            found = await self._run(queries.TYPE_NAMES.format(oids=", ".join(map(str, types))), deadline)
            loaded = msgspec.json.decode(found.get_value(0, 0) or b"{}", type=dict[int, str])
            self._type_names.update(loaded)
            names = list(map(loaded.get, types))
        return list(map(_column, map(result.fname, range(len(names))), names))

    async def _run(self, statement: str, deadline: Deadline) -> PGresult:
        await self._pipeline.send(encoded(statement), 1, deadline)
        results = []
        while (result := await self._pipeline.receive(deadline)) is not None:
            results.append(result)
        self._raise_error(len(statement))
        return results[0]

    def _raise_error(self, query_end: int) -> None:
        if self._pipeline.error is not None:
            raise query_error(self._pipeline.error, query_end)

    def _load_as(self, types: list[int]) -> None:
        if types != self._types:
            self._types = types
            self._needs_check = not _MAY_NOT_FIT_JSON.isdisjoint(types)
            self._transformer.set_loader_types([_loaded_as(oid) for oid in types], Format.TEXT)

    def _loader(self, oid: int) -> Callable[[bytes], Any]:
        return self._transformer.get_loader(_loaded_as(oid), Format.TEXT).load

    def _rows(self, result: PGresult) -> list[Row]:
        self._transformer.set_pgresult(result, set_loaders=False)
        try:
            rows: list[Row] = self._transformer.load_rows(0, result.ntuples, tuple)
        except UnicodeDecodeError:
            loaders = list(enumerate(map(self._loader, self._types)))
            rows = [
                [
                    None if (cell := result.get_value(row, column)) is None else load(_repaired(cell))
                    for column, load in loaders
                ]
                for row in range(result.ntuples)
            ]
        return exact_rows(rows) if self._needs_check else rows


@lru_cache(4096)
def _column(name: bytes | None, type_name: str | None) -> ResultColumn:
    return ResultColumn(lenient_text(name or b""), type_name or "unknown")


def _repaired(cell: bytes) -> bytes:
    return cell.decode(errors="replace").encode()


def _loaded_as(oid: int) -> int:
    return oid if oid in _JSON_TYPES else TEXT


def _types_of(result: PGresult) -> list[int]:
    return list(map(result.ftype, range(result.nfields)))


def _is_long_row(error: PGresult) -> bool:
    return (
        _LONG_ROW in field(error, DiagnosticField.MESSAGE_PRIMARY)
        or field(error, DiagnosticField.SQLSTATE) == _PROGRAM_LIMIT
    )
