"""The tool that finds tables, columns, glossary terms and whatever other features offer."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from transom.auth.principal import Principal
from transom.catalog.tables import Table
from transom.data.databases import Databases
from transom.data.search import Item, SearchIndex
from transom.data.words import words
from transom.errors import ToolError
from transom.features.data.answer import abridged
from transom.features.data.arguments import SCHEMA_READ, SKIP, Schema, database_argument, paging, read_tool
from transom.features.data.finder import TABLE_KINDS, Finder
from transom.features.data.glossary import visible_terms
from transom.features.data.survey import Survey, survey
from transom.runtime.context import Context
from transom.runtime.invocation import portable
from transom.runtime.results import text

MAX_QUERY_LENGTH = 500
MATCHES_PER_PAGE = 6
NAMES_PER_PAGE = 100
COLUMNS_SHOWN = 25
#: A match that scores less than this share of the best one waits for a later page.
RELEVANT_SHARE = 0.2
FOOTER_BYTES = 120


class Hit(NamedTuple):
    score: float
    #: Gives its text in at most this many bytes. Only the hits on a page are rendered.
    render: Callable[[int], str]
    finder: Finder | None = None
    table: Table | None = None


@lru_cache(maxsize=8)
def _indexed(items: tuple[Item, ...]) -> SearchIndex:
    return SearchIndex(items)


class SearchTool:
    def __init__(self, databases: Databases) -> None:
        self._databases = databases
        self._budget = databases.settings.max_result_bytes

    def schema(self) -> Schema:
        kinds = "table, view, column, glossary"
        return read_tool(
            "search_schema",
            "Search schema",
            "Find tables, columns, comments and terms by keywords. Gives compact DDL and join paths. "
            "An empty query lists everything.",
            scopes=[SCHEMA_READ],
            properties={
                "query": {"type": "string"},
                "kind": {
                    "type": "string",
                    "description": f"{kinds}…" if self._databases.search_sources else kinds,
                },
                "skip": SKIP,
                **database_argument(self._databases, "all"),
            },
        )

    @portable
    async def call(self, arguments: dict[str, Any], ctx: Context) -> Any:
        query = arguments.get("query", "")
        if len(query) > MAX_QUERY_LENGTH:
            raise ToolError(
                f"`query` is longer than {MAX_QUERY_LENGTH} characters.", hint="Give a few keywords."
            )
        kind = arguments.get("kind", "").strip().lower() or None
        seen = await survey(self._databases, ctx)
        only = arguments.get("database")
        skip, _ = paging(arguments)
        return text(await ctx.scheduler.blocking(self._answer, query, kind, skip, seen, only, ctx.principal))

    def _answer(
        self, query: str, kind: str | None, skip: int, seen: Survey, only: str | None, principal: Principal
    ) -> str:
        terms = visible_terms(self._databases.settings.glossary, seen, principal)
        items = [Item("glossary", term, f"GLOSSARY {term}: {said}", said) for term, said in terms.items()]
        # An app has views too.
        if kind not in (*TABLE_KINDS, "glossary") or kind == "view":
            items += [item for source in self._databases.search_sources for item in source(principal)]
        seen = seen if only is None else seen.of(only)
        kinds = dict.fromkeys([*TABLE_KINDS, "glossary", *(item.kind for item in items)])
        if kind is not None and kind not in kinds:
            raise ToolError("`kind` is not a kind of item here.", hint=f"Use one of: {', '.join(kinds)}.")
        if seen.errors and not seen.viewers and (len(items) == len(terms) or kind in TABLE_KINDS):
            raise next(iter(seen.errors.values()))
        notes = [f"Database {name} was not searched: {error.summary}" for name, error in seen.errors.items()]
        if not words(query):
            hits = self._everything(kind, seen, items)
            return self._page(hits, skip, NAMES_PER_PAGE, [*notes, _census(seen, items)], joins=False)
        hits = self._matches(query, kind, seen, items)
        if not hits:
            return "\n".join(
                [*notes, "Nothing matches. Try other words, or an empty query to list everything."]
            )
        relevant = sum(
            hit.score >= hits[0].score * RELEVANT_SHARE for hit in hits[skip : skip + MATCHES_PER_PAGE]
        )
        return self._page(hits, skip, relevant or MATCHES_PER_PAGE, notes, joins=True)

    def _finders(self, seen: Survey) -> Iterable[tuple[str, Finder]]:
        """Each with the prefix that tells its database from the others."""
        for database, viewer in seen.viewers.items():
            yield f"[{database.name}] " if len(self._databases) > 1 else "", viewer.derived(Finder)

    def _everything(self, kind: str | None, seen: Survey, items: list[Item]) -> list[Hit]:
        hits = [
            Hit(0, partial(_summary, prefix, finder, table))
            for prefix, finder in self._finders(seen)
            for table in finder.of_kind(kind)
        ]
        return hits + [
            Hit(0, partial(abridged, f"{item.kind} {item.name}"))
            for item in items
            if kind in (None, item.kind)
        ]

    def _matches(self, query: str, kind: str | None, seen: Survey, items: list[Item]) -> list[Hit]:
        index = _indexed(tuple(items))
        others = [(items[match.position], match.score) for match in index.search(query)]
        hits = [
            Hit(score, partial(abridged, item.text)) for item, score in others if kind in (None, item.kind)
        ]
        wanted = frozenset(words(query))
        terms = [(item, score) for item, score in others if item.kind == "glossary"][:MATCHES_PER_PAGE]
        for prefix, finder in self._finders(seen):
            found = {each.table.key: each for each in finder.search(query, kind)}
            scores = {key: each.score for key, each in found.items()}
            tables = {key: each.table for key, each in found.items()}
            # "revenue" leads to the tables that its definition names.
            for item, score in terms if kind is None else ():
                for table in finder.named_in(item.description):
                    scores[table.key] = max(scores.get(table.key, 0), score * 0.9)
                    tables[table.key] = table
            for key, table in tables.items():
                width = None if key in found and found[key].exact else COLUMNS_SHOWN
                hits.append(
                    Hit(scores[key], partial(_described, prefix, finder, table, wanted, width), finder, table)
                )
        return sorted(hits, key=lambda hit: -hit.score)

    def _page(self, hits: Sequence[Hit], skip: int, size: int, notes: list[str], *, joins: bool) -> str:
        lines = [abridged(note, self._budget // (4 * len(notes))) for note in notes]
        room = self._budget * 3 // 4 - FOOTER_BYTES
        shown: list[Hit] = []
        for hit in hits[skip : skip + size]:
            line = hit.render(room if not shown else self._budget)
            room -= len(line.encode()) + 1
            if room < 0 and shown:
                break
            lines.append(line)
            shown.append(hit)
        if joins:
            room = self._budget - FOOTER_BYTES - len("\n".join(lines).encode())
            for path in _join_paths(shown):
                if (room := room - len(path.encode()) - 1) >= 0:
                    lines.append(path)
        if (end := skip + len(shown)) < len(hits):
            lines.append(f"{len(hits) - end} more: call again with skip={end}.")
        elif hits and not shown:
            lines.append(f"There are only {len(hits)}; use a smaller skip.")
        return "\n".join(lines)


def _summary(prefix: str, finder: Finder, table: Table, size: int) -> str:
    return abridged(prefix + finder.outline.summary(table), size)


def _described(
    prefix: str, finder: Finder, table: Table, wanted: frozenset[str], width: int | None, size: int
) -> str:
    width = width or len(table.columns)
    while len((line := prefix + finder.outline.definition(table, wanted, width)).encode()) > size and width:
        width //= 2
    return abridged(line, size)


def _join_paths(hits: Sequence[Hit]) -> Iterable[str]:
    for finder in dict.fromkeys(hit.finder for hit in hits):
        if finder is not None:
            keys = [hit.table.key for hit in hits if hit.finder is finder and hit.table]
            yield from (f"Join path: {finder.outline.join(tree)}" for tree in finder.graph.connect(keys))


def _census(seen: Survey, items: list[Item]) -> str:
    counts = Counter(
        table.kind for viewer in seen.viewers.values() for table in viewer.guard.visible.values()
    )
    kinds = [*counts.items(), *Counter(item.kind for item in items).items()]
    listed = ", ".join(f"{kind} {count}" for kind, count in kinds)
    return f"By kind: {listed or 'nothing'}. Search a name for details."
