"""Could the changed people exist? Counts those who are like nobody, and notices relations that a change breaks."""

from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxymine.data.changes import Change
from proxymine.data.table import Ints, Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.use.plan import Unseen

SAMPLE_ROWS, FEWEST_ROWS = 3000, 300
SUSPECTS, INPUTS = 6, 10
"""For a changed column, so many of those most associated with it are examined, each from so many others."""
MOST_FITTED = 50
"""Columns examined in a run. The most serious findings come first."""
BINS, FEW_STEPS, MOST_LEVELS = 8, 10, 50
UNEXPLAINED = 0.05
"""A column is determined if a tree leaves at most this share of the error of guessing."""
BREAKING = 0.2
"""The share of changed rows that must miss by more than 99% of real ones do."""


class SupportCheck:
    """Counts the changed rows that occur nowhere in the table.

    A row's hash is the sum of its cells' hashes, so a changed row's follows from the few cells that changed.
    """

    def __init__(self, table: Table, ordinary: Sequence[str]) -> None:
        self._table, self._ordinary, generator = table, frozenset(ordinary), np.random.default_rng(0)
        self._categories = frozenset(name for name in ordinary if not table.column(name).ordered)
        self._by_code = {
            name: generator.integers(2**64, size=table.column(name).distinct + 1, dtype=np.uint64) for name in ordinary
        }
        self._real = cache(self._hash_rows)

    def unseen(self, change: Change) -> Unseen:
        changed = self._ordinary.intersection(change.cells)
        return Unseen(
            ordinary=int((self._occurrences(change, self._ordinary) == 0).sum()),
            unique_before=int((self._occurrences(Change(change.rows, {}), self._ordinary) == 1).sum()),
            categories=int((self._occurrences(change, self._categories | changed) == 0).sum()),
        )

    def _occurrences(self, change: Change, names: frozenset[str]) -> NDArray[np.intp]:
        """For each changed row, the real rows that have the same values in these columns."""
        real, ranked = self._real(names)
        hashes = real[change.rows]
        for name in names.intersection(change.cells):
            cells, codes = self._by_code[name], self._table.column(name).codes
            hashes += cells[codes[change.cells[name]]] - cells[codes[change.rows]]
        return np.searchsorted(ranked, hashes, side="right") - np.searchsorted(ranked, hashes, side="left")

    def _hash_rows(self, names: frozenset[str]) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
        """A hash of each real row in these columns, and the same sorted."""
        cells = (self._by_code[name][self._table.column(name).codes] for name in names)
        hashes = sum(cells, np.zeros(self._table.rows, dtype=np.uint64))
        return hashes, np.sort(hashes)


class RelationCheck:
    """Finds relations that hold in nearly every real row, are no known variable, and are broken by a change.

    A relation is a decision tree that predicts one column's ranks from those of the columns most associated with it.
    """

    def __init__(self, table: Table, shuffled: Ints, ordinary: Sequence[str]) -> None:
        following: set[str] = set()  # a column that is known to follow others has nothing to add
        for variable in table.variables:
            if variable.kind in ("lookup", "band", "formula"):
                following.add(variable.name)
            elif variable.kind == "linked" and not variable.declared:
                following.update(variable.columns[1:])
        self._table, self._real = table, Change(shuffled[:SAMPLE_ROWS], {})
        self._names = [name for name in ordinary if name not in following and len(self._real) >= FEWEST_ROWS]
        self._fitted: dict[str, tuple[list[str], Any, float] | None] = {}
        self._bins, self._associations = cache(self._binned), cache(self._chi_squares)

    def broken(self, change: Change, read: Collection[str] | None) -> set[str]:
        """The unchanged columns of each broken relation. If ``read`` is given, only those that the model reads."""
        examined, found = set(), set[str]()
        for name in set(self._names).intersection(change.cells):
            if suspects := [other for other, z in self._associations(name)[:SUSPECTS] if z > 8]:
                examined |= {name, *suspects}
        for name in sorted(examined):
            if len(self._fitted) < MOST_FITTED and name not in self._fitted:
                self._fitted[name] = self._fit(name)
            if relation := self._fitted.get(name):
                inputs, tree, tolerance = relation
                errors = tree.predict(self._ranks(inputs, change)) - self._ranks([name], change)[:, 0]
                if (np.abs(errors) > tolerance).mean() >= BREAKING:
                    found |= set(inputs).difference(change.cells) if name in change.cells else {name}
        return {name for name in found if read is None or not set(self._table.columns_of([name])).isdisjoint(read)}

    def _ranks(self, names: Sequence[str], change: Change) -> Floats:
        """For each changed row and column, the table's rows that have a lower value. A missing one is lowest."""
        ranks = []
        for column in map(self._table.column, names):
            by_code = np.append(np.cumsum(column.counts) - column.counts + column.missing, 0)
            ranks.append(by_code[column.codes[change.cells.get(column.name, change.rows)]])
        return np.column_stack(ranks).astype(np.float64)

    def _binned(self, name: str) -> Ints:
        """The column in the sampled rows, as its levels or as a few even bins."""
        ranks = self._ranks([name], self._real)[:, 0]
        levels = np.unique(ranks, return_inverse=True)[1]
        return levels if levels.max() < MOST_LEVELS else (ranks * BINS / self._table.rows).astype(np.int64)

    def _chi_squares(self, name: str) -> list[tuple[str, float]]:
        """The other columns, closest first, each with its chi-square against this one in standard deviations."""
        strengths = {}
        for other in (other for other in self._names if other != name):
            cells = self._bins(name) * MOST_LEVELS + self._bins(other)
            counts = np.bincount(cells, minlength=MOST_LEVELS**2).reshape(MOST_LEVELS, -1)
            counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
            expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
            freedom = max((counts.shape[0] - 1) * (counts.shape[1] - 1), 1)
            strengths[other] = (((counts - expected) ** 2 / expected).sum() - freedom) / np.sqrt(2 * freedom)
        return sorted(strengths.items(), key=lambda pair: -pair[1])

    def _fit(self, name: str) -> tuple[list[str], Any, float] | None:
        """A tree's inputs, the tree and the error that it seldom exceeds. None unless it is nearly exact if tested."""
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        column, fitted = self._table.column(name), 2 * len(self._real) // 3
        steps = not column.ordered or column.distinct <= FEW_STEPS
        if steps and column.distinct > MOST_LEVELS:
            return None
        inputs = sorted(other for other, _ in self._associations(name)[:INPUTS])
        y_train, y_test = np.split(self._ranks([name], self._real)[:, 0], [fitted])
        tree = (DecisionTreeClassifier if steps else DecisionTreeRegressor)(min_samples_leaf=2, random_state=0)
        importances = tree.fit(self._ranks(inputs, self._real)[:fitted], y_train).feature_importances_
        # It is fitted again without the columns that only fitted noise.
        inputs = [other for other, share in zip(inputs, importances, strict=True) if share > 0.01] or inputs
        x_train, x_test = np.split(self._ranks(inputs, self._real), [fitted])
        errors = np.abs(tree.fit(x_train, y_train).predict(x_test) - y_test)
        if steps:
            guessing = len(y_test) - np.unique(y_test, return_counts=True)[1].max()
            return (inputs, tree, 0.0) if np.count_nonzero(errors) < UNEXPLAINED * guessing else None
        determined = (errors**2).mean() < UNEXPLAINED * y_test.var()
        return (inputs, tree, float(np.quantile(errors, 0.99))) if determined else None
