"""Do people like the changed ones exist in the table?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from proxymine.data.table import Table
from proxymine.use.changes import Change


@dataclass(frozen=True)
class Unseen:
    """The counts that ``Direction`` describes."""

    ordinary: int
    unique_before: int
    categories: int


class SupportCheck:
    """A row's hash is the sum of its cells' hashes, so a changed row's follows from the few cells that changed."""

    def __init__(self, table: Table, ordinary: Sequence[str]) -> None:
        self._table, self._ordinary = table, frozenset(ordinary)
        self._categories = frozenset(name for name in ordinary if not table.column(name).ordered)
        generator = np.random.default_rng(0)
        self._hashes = {
            name: generator.integers(2**64, size=len(table.column(name).values) + 1, dtype=np.uint64)
            for name in sorted(ordinary)
        }
        self._rows: dict[frozenset[str], tuple[NDArray[np.uint64], NDArray[np.uint64]]] = {}

    def unseen(self, change: Change) -> Unseen:
        changed = self._ordinary.intersection(change.cells)
        return Unseen(
            ordinary=int((self._occurrences(change, self._ordinary) == 0).sum()),
            unique_before=int((self._occurrences(Change(change.rows, {}), self._ordinary) == 1).sum()),
            categories=int((self._occurrences(change, self._categories | changed) == 0).sum()),
        )

    def _occurrences(self, change: Change, names: frozenset[str]) -> NDArray[np.intp]:
        if names not in self._rows:
            total = np.zeros(self._table.rows, dtype=np.uint64)
            for name in names:
                total += self._hashes[name][self._table.column(name).codes]
            self._rows[names] = total, np.sort(total)
        real, ranked = self._rows[names]
        hashes = real[change.rows]
        for name in names.intersection(change.cells):
            cells, codes = self._hashes[name], self._table.column(name).codes
            hashes += cells[codes[change.cells[name]]] - cells[codes[change.rows]]
        return np.searchsorted(ranked, hashes, side="right") - np.searchsorted(ranked, hashes, side="left")
