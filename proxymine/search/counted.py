"""The search's counts, for a table in which each row is many people."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxymine.rules.space import Space
from proxymine.search.counter import BitsetCounter
from proxymine.search.kernels import Ints

Numbers = NDArray[np.int32]


class CountedCounter:
    """Implements ``capacity.problem.Counter``.

    Each binary digit of the counts is a class of its own to the bitsets, which then need no weights.
    """

    def __init__(self, space: Space, tally: Ints) -> None:
        """``tally`` gives the people of each row and class."""
        self._worth = 1 << np.arange(max(int(tally.max()).bit_length(), 1))
        self._counter = BitsetCounter(space, [np.flatnonzero(own & digit) for own in tally.T for digit in self._worth])
        self.totals: Ints = tally.sum(axis=0)

    def count(self, rules: Numbers) -> Ints:
        return self._people(self._counter.count(rules))

    def extend(self, parents: Numbers, terms: Numbers, starts: Ints) -> Ints:
        return self._people(self._counter.extend(parents, terms, starts))

    def overlaps(self, rules: Numbers, others: Numbers) -> Ints:
        return self._people(self._counter.overlaps(rules, others))

    def within(self, rules: Numbers, others: Numbers) -> Ints:
        return self._people(self._counter.within(rules, others))

    def histograms(self, parents: Numbers, features: Ints) -> NDArray[np.int32]:
        by_bin = self._people(self._counter.histograms(parents, features).swapaxes(1, 2))
        return np.ascontiguousarray(by_bin.swapaxes(1, 2), dtype=np.int32)

    def _people(self, rows: NDArray[Any]) -> Ints:
        return rows.reshape(*rows.shape[:-1], len(self.totals), len(self._worth)) @ self._worth
