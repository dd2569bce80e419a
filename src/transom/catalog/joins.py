"""The shortest way to join tables along their foreign keys."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from transom.catalog.tables import Table, TableKey

MAX_HOPS = 4


class Join(NamedTuple):
    """Brings in `table`, whose `columns` equal the `other_columns` of a table already there."""

    table: TableKey
    columns: tuple[str, ...]
    other: TableKey
    other_columns: tuple[str, ...]


class JoinTree(NamedTuple):
    root: TableKey
    joins: list[Join]


class JoinGraph:
    def __init__(self, tables: Mapping[TableKey, Table]) -> None:
        self._joins: dict[TableKey, list[Join]] = defaultdict(list)
        for key, table in sorted(tables.items()):
            for foreign in table.foreign_keys:
                if foreign.target in tables and foreign.target != key and foreign.target_columns:
                    self._joins[key].append(
                        Join(foreign.target, foreign.target_columns, key, foreign.columns)
                    )
                    self._joins[foreign.target].append(
                        Join(key, foreign.columns, foreign.target, foreign.target_columns)
                    )

    def connect(self, keys: Sequence[TableKey]) -> list[JoinTree]:
        """One tree for each group of these tables that can be joined, the earlier ones first."""
        trees = []
        left = list(keys)
        while left:
            tree = JoinTree(left.pop(0), [])
            joined = [tree.root]
            while left and (path := self._nearest(joined, set(left))):
                tree.joins.extend(path)
                joined += [join.table for join in path]
                left = [key for key in left if key not in joined]
            if tree.joins:
                trees.append(tree)
        return trees

    def _nearest(self, sources: Sequence[TableKey], targets: set[TableKey]) -> list[Join]:
        seen = set(sources)
        queue: deque[tuple[TableKey, list[Join]]] = deque((source, []) for source in sources)
        while queue:
            key, path = queue.popleft()
            for join in self._joins.get(key, ()):
                if join.table in targets:
                    return [*path, join]
                if join.table not in seen and len(path) + 1 < MAX_HOPS:
                    seen.add(join.table)
                    queue.append((join.table, [*path, join]))
        return []
