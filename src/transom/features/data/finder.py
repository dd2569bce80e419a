"""Searching what one caller sees of one database."""

from collections.abc import Sequence
from typing import NamedTuple

from transom.catalog.joins import JoinGraph
from transom.catalog.tables import Table
from transom.data.search import Item, SearchIndex
from transom.data.snapshot import Viewer
from transom.data.words import unaccented
from transom.features.data.glossary import words_in
from transom.features.data.outline import Outline

TABLE_KINDS = {
    "table": ("table",),
    "view": ("view", "materialized view"),
    "materialized view": ("materialized view",),
    "column": ("table", "view", "materialized view"),
}


class Found(NamedTuple):
    table: Table
    score: float
    exact: bool


class Finder:
    def __init__(self, viewer: Viewer) -> None:
        self.outline = Outline(viewer)
        self.graph = JoinGraph(viewer.guard.visible)
        self.tables = sorted(
            viewer.guard.visible.values(), key=lambda table: (len(self.outline.path(table.key)), table.key)
        )
        self.by_name = {".".join(self.outline.path(table.key)): table for table in self.tables}
        self._index = SearchIndex(self._item(table, viewer.guard.masked(table.key)) for table in self.tables)

    def of_kind(self, kind: str | None) -> list[Table]:
        kinds = TABLE_KINDS.get(kind or "column", ())
        return [table for table in self.tables if table.kind in kinds]

    def search(self, query: str, kind: str | None) -> list[Found]:
        kinds = TABLE_KINDS.get(kind or "column", ())
        matches = self._index.search(query, parts_only=kind == "column") if kinds else []
        found = (Found(self.tables[position], score, exact) for position, score, exact in matches)
        return [each for each in found if each.table.kind in kinds]

    def named_in(self, text: str) -> list[Table]:
        """The tables whose names a text, such as a glossary's definition, spells out."""
        said = words_in(text)
        return [table for table in self.tables if table.key.name.lower() in said]

    def complete(self, typed: str) -> Sequence[str]:
        start = unaccented(typed).casefold()
        begun = [name for name in self.by_name if unaccented(name).casefold().startswith(start)]
        return begun or [".".join(self.outline.path(each.table.key)) for each in self.search(typed, None)]

    def _item(self, table: Table, masked: frozenset[str]) -> Item:
        return Item(
            kind=table.kind,
            name=".".join(self.outline.path(table.key)),
            description=" ".join(filter(None, (table.comment, table.module))),
            parts=tuple(column.name for column in table.columns),
            details=tuple(
                detail
                for column in table.columns
                if column.name not in masked
                for detail in (column.comment, *column.choices)
                if detail
            ),
        )
