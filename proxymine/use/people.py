"""Choosing people, and finding who is like whom, in a way that ignores the order of rows and columns."""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.table import MISSING, Ints, Mask, Table
from proxymine.use.nearest import Neighbours, coordinates


class People:
    """Draws people from a table at random, and finds their nearest neighbours."""

    def __init__(self, table: Table, *, id: str | None, seed: int) -> None:
        self.table = table
        self._ids = None if id is None else table.column(id, "{id}").codes
        prints = table.fingerprints(table.columns, seed)
        # Identical rows are interchangeable, so numbering them depends on no order that matters.
        repeat = pd.Series(prints).groupby(prints).cumcount().to_numpy().astype(np.uint64)
        self.keys: NDArray[np.uint64] = pd.util.hash_array(prints + repeat)
        self.shuffled: Ints = np.argsort(self.keys, kind="stable")
        # People are drawn by their IDs, so that one with many rows is no likelier to be tested.
        self._person_keys = None if id is None else pd.util.hash_array(table.fingerprints([id], seed))
        self._line = cache(lambda name: coordinates(table.column(name)))
        self._tree = lru_cache(maxsize=6)(self._build_tree)
        self._matched: dict[tuple[bytes, frozenset[str], int], tuple[Ints, Ints]] = {}

    def every(self, chosen: Mask) -> Ints:
        """The chosen rows, in random order. Of a long table, a fair sample of them."""
        rows = self.shuffled[chosen[self.shuffled]]
        return self.table.sample.even(rows) if self.table.sample else rows

    def weights(self) -> NDArray[np.float64]:
        """How many rows of the whole table each row stands for."""
        return 1 / self.table.sample.reach.astype(np.float64) if self.table.sample else np.ones(self.table.rows)

    def in_whole(self, count: int, chosen: Mask) -> int:
        """Scale a count among the sampled ``chosen`` rows up to the whole table."""
        return round(count / self.table.sample.share(chosen)) if self.table.sample else count

    def mask(self, rows: Ints) -> Mask:
        """For each row of the table, whether it is one of these."""
        chosen = np.zeros(self.table.rows, dtype=np.bool_)
        chosen[rows] = True
        return chosen

    def among(self, chosen: Mask) -> Ints:
        """One of the chosen rows for each person, in random order. Any first few are thus a random sample."""
        rows = self.every(chosen)
        if self._ids is None or self._person_keys is None:
            return rows
        ids = self._ids[rows]
        rows = rows[(ids == MISSING) | ~pd.Index(ids).duplicated()]
        anonymous = self._ids[rows] == MISSING
        keys = np.where(anonymous, pd.util.hash_array(self.keys[rows]), self._person_keys[rows])
        return rows[np.argsort(keys, kind="stable")]

    def neighbours(self, pool: Mask, columns: Sequence[str]) -> Neighbours:
        """A search tree over the ``pool``. Related rules often share their donors, so the last few are kept."""
        return self._tree(np.packbits(pool).tobytes(), tuple(sorted(columns)))

    def _build_tree(self, packed_pool: bytes, columns: tuple[str, ...]) -> Neighbours:
        pool = np.unpackbits(np.frombuffer(packed_pool, np.uint8), count=self.table.rows).astype(np.bool_)
        return Neighbours([*map(self._line, columns)], self.keys, self.every(pool))

    def matched(self, side: Mask, across: Mask, columns: Sequence[str], most: int) -> tuple[Ints, Ints]:
        """Some people from one side, and each one's nearest row across the line. Rules on one column share them."""
        key = np.packbits([side, across]).tobytes(), frozenset(columns), min(most, int(side.sum()))
        if key not in self._matched:
            rows = self.among(side)[:most]
            self._matched = dict(list(self._matched.items())[-30:])  # only the latest are kept
            self._matched[key] = rows, self.neighbours(across, columns).nearest(rows).rows
        return self._matched[key]

    def typical(self, rows: Ints, columns: Sequence[str]) -> int:
        """The first of these rows with their commonest values in the columns: linked columns disagree in a few."""
        for name in columns:
            codes = self.table.column(name).codes[rows] + 1
            rows = rows[codes == np.bincount(codes).argmax()]
        return int(rows[0])
