"""Reading windows and streams of rows from one PostgreSQL connection."""

from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any

import msgspec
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
#: Every other type stays in the server's own text.
_JSON_TYPES = {BOOL, INT8, INT2, INT4, OID, FLOAT4, FLOAT8}
_MAY_NOT_FIT_JSON = {INT8, FLOAT4, FLOAT8}
BATCH_ROWS = 64
LONG_ROW_BYTES = 256 * 1024

_OPENING = "SELECT * FROM (SELECT * FROM ("
# libpq holds each batch whole, so the server must stop at a long row instead of sending it. The stored
# size is cheap to test, and a kilobyte cannot decompress to more than a long row.
_LONG_ROW = "transom: long row, read again with its cells cut"
_SHORT_ROWS_ONLY = (
    ' "transom page" WHERE CASE WHEN pg_catalog.pg_column_size("transom page".*) < 1024 THEN true ELSE'
    f' (CASE WHEN pg_catalog.octet_length("transom page".*::text) < {LONG_ROW_BYTES}'
    f" THEN 't' ELSE '{_LONG_ROW}' END)::bool END"
)
_PROGRAM_LIMIT = "54000"


class PostgreSQLConnection:
    def __init__(self, url: ServerUrl, type_names: dict[int, str]) -> None:
        self._pipeline = Pipeline(url)
        self._type_names = type_names
        self._transformer = Transformer()
        self._types: list[int] = []
        self._needs_check = False

    @property
    def reusable(self) -> bool:
        return not self._pipeline.running

    async def read(self, sql: str, window: Window, deadline: Deadline) -> Page:
        pipeline = self._pipeline
        source = f'{sql}\n) "transom query" OFFSET {window.skip} LIMIT {window.limit + 1})'
        builder = PageBuilder(window)
        await pipeline.send(encoded(_OPENING + source + _SHORT_ROWS_ONLY), BATCH_ROWS, deadline)
        first = result = await pipeline.receive(deadline)
        if first is not None:
            self._load_as(_types_of(first))
        while result is not None:
            if result.ntuples:
                builder.add(self._rows(result))
            if builder.more:
                break
            result = await pipeline.receive(deadline)
        if pipeline.error is not None and _is_long_row(pipeline.error):
            return await self._read_cut(source, window, deadline)
        self._raise_error(len(_OPENING) + len(sql))
        return await self._page(builder, first, deadline)

    def stream(self, sql: str, deadline: Deadline) -> Generator[Page, None, None]:
        # Names of types cannot be looked up while rows arrive.
        described = None
        if not sql.startswith(queries.OURS):
            described = complete(self.read(sql, Window(0, -1, 0), deadline)).columns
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

    async def _read_cut(self, source: str, window: Window, deadline: Deadline) -> Page:
        """Have the server send each cell as its length, a colon and its beginning."""
        described = await self._run(f'{_OPENING}{source} "transom page" LIMIT 0', deadline)
        types = _types_of(described)
        limit = cell_limit(window, len(types))
        aliases = [f"c{number}" for number in range(len(types))]
        cells = ", ".join(queries.CUT_CELL.format(cell=alias, limit=limit) for alias in aliases)
        statement = f'SELECT {cells} FROM (SELECT * FROM ({source} "transom page"({", ".join(aliases)})'
        await self._pipeline.send(encoded(statement), 1, deadline)
        self._load_as([TEXT] * len(types))
        loaders = [self._loader(oid) for oid in types]
        builder = PageBuilder(window)
        while not builder.more and (result := await self._pipeline.receive(deadline)) is not None:
            for row in self._rows(result):
                parts = [None if cell is None else str(cell).partition(":") for cell in row]
                values = [part and load(part[2].encode()) for part, load in zip(parts, loaders, strict=True)]
                lengths = {column: int(part[0]) for column, part in enumerate(parts) if part}
                builder.add_one(exact_rows([values])[0], lengths)
        self._raise_error(len(statement))
        return await self._page(builder, described, deadline)

    async def _page(self, builder: PageBuilder, result: PGresult | None, deadline: Deadline) -> Page:
        if result is None:
            raise QueryError("database", "The statement returned no result.")
        pipeline, names = self._pipeline, self._type_names
        types = _types_of(result)
        known = {oid: names.get(oid) for oid in types}
        unknown = [str(oid) for oid, name in known.items() if name is None]
        if pipeline.running:
            grace = deadline if unknown else deadline.within(DRAIN_SECONDS)
            with suppress(QueryError):
                while await pipeline.receive(grace) is not None:
                    pass
        warnings = tuple(pipeline.notices)
        if unknown and not pipeline.running:
            found = await self._run(queries.TYPE_NAMES.format(oids=", ".join(unknown)), deadline)
            loaded = msgspec.json.decode(found.get_value(0, 0) or b"{}", type=dict[int, str])
            names.update(loaded)
            known.update(loaded)
        columns = [
            ResultColumn(lenient_text(result.fname(number) or b""), known[oid] or "unknown")
            for number, oid in enumerate(types)
        ]
        return builder.page(columns, warnings)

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
        rows: list[Row] = self._transformer.load_rows(0, result.ntuples, tuple)
        return exact_rows(rows) if self._needs_check else rows


def _loaded_as(oid: int) -> int:
    return oid if oid in _JSON_TYPES else TEXT


def _types_of(result: PGresult) -> list[int]:
    return list(map(result.ftype, range(result.nfields)))


def _is_long_row(error: PGresult) -> bool:
    return (
        _LONG_ROW in field(error, DiagnosticField.MESSAGE_PRIMARY)
        or field(error, DiagnosticField.SQLSTATE) == _PROGRAM_LIMIT
    )
