"""One side of a comparison: rows of the table, with their weights and with what ties them together."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from proxymine.data.table import Ints, Table
from proxymine.data.variables.arithmetic import Floats


@dataclass(frozen=True, eq=False)
class Side:
    """Rows of the table in random order. Every other array has an entry for each of those rows."""

    rows: Ints
    weights: Floats
    """All that a row stands for: its survey weight, times its count."""
    counted: Floats | None = None
    """For a table of counts, the people in each row."""
    persons: Ints | None = None
    """Equal for the rows of one person. None if nobody has several."""
    clusters: Ints | None = None
    """Equal for the rows of one cluster. None if no clusters were named."""

    def joined(self, other: "Side") -> "Side":
        return self._mapped(lambda name, values: np.append(values, getattr(other, name)))

    def take(self, places: Ints | slice | np.ndarray) -> "Side":
        return self._mapped(lambda _, values: values[places])

    def _mapped(self, change: Callable[[str, np.ndarray], np.ndarray]) -> "Side":
        arrays = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return replace(self, **{name: change(name, values) for name, values in arrays.items() if values is not None})

    @property
    def counts(self) -> Floats:
        return np.ones(len(self.rows)) if self.counted is None else self.counted

    @property
    def records(self) -> int:
        """The rows that it would have if its counts were written out."""
        return len(self.rows) if self.counted is None else int(self.counted.sum())

    @cached_property
    def people(self) -> int:
        return self.records if self.persons is None else len(pd.unique(self.persons))

    @property
    def effective_size(self) -> float:
        """Kish's effective sample size, which allows for unequal weights but not for clusters."""
        return float(f"{self.weights.sum() ** 2 / (self.weights**2 / self.counts).sum():.10g}")

    def people_at(self, levels: np.ndarray, chosen: np.ndarray | bool = True) -> np.ndarray:
        """How many people each level has among the ``chosen`` rows, from each row's level."""
        if self.persons is None:
            return np.bincount(levels, self.counts * chosen)
        size = int(levels.max()) + 1
        return np.bincount(np.unique((self.persons.astype(np.int64) * size + levels)[chosen]) % size, minlength=size)

    @property
    def is_weighted(self) -> bool:
        """Whether some people stand for more than others."""
        each = self.weights / self.counts
        return bool(np.ptp(each) > 1e-12 * each.max())

    @cached_property
    def clusterings(self) -> list[Ints]:
        """Each way in which its rows depend on one another, as numbers from 0. Empty if they are independent."""
        ties = [pd.factorize(labels)[0] for labels in (self.persons, self.clusters) if labels is not None]
        shared = [numbers for numbers in ties if numbers.max() + 1 < self.records]
        # A cluster that holds its people whole already allows for their repeated rows.
        return shared[1:] if len(shared) == 2 and is_constant_within(shared[1], shared[0]) else shared

    def mean(self, values: Floats) -> float:
        """The weighted mean of its rows, from a value for each row of the table."""
        return float(np.average(values[self.rows], weights=self.weights))

    def median(self, values: Floats) -> float:
        rows = np.argsort(values[self.rows], kind="stable")
        return float(values[self.rows[rows[at_shares(self.weights[rows], [0.5 - 1e-12, 0.5 + 1e-12])]]].mean())

    def merged(self, keys: Iterable[np.ndarray]) -> tuple["Side", Ints]:
        """As a table of counts, in which rows that agree in all the keys, and in weight and cluster, become one.

        A key has a value for each of these rows. Also gives the place of the first of each new row's members.
        """
        each, ties = self.weights / self.counts, [own for own in (self.persons, self.clusters) if own is not None]
        places = numbered(chain([each], keys, ties), len(self.rows))
        first, counts = first_places(places), np.bincount(places, self.counts).astype(np.float64)
        return replace(self.take(first), weights=each[first] * counts, counted=counts), first

    def within(self, table: Table) -> "Side":
        """The same side, numbered as rows of the working table, which may hold only a sample of the whole."""
        if table.sample is None:
            return self
        if table.sample.counts is None:
            places = table.sample.places(self.rows)
            side = replace(self, rows=places).take(places >= 0)
        else:
            each, order = np.zeros(table.sample.total), np.argsort(table.sample.lots, kind="stable")
            each[self.rows] = self.weights / self.counts
            side = Side(order, each[table.sample.rows[order]])
            side = side.take(side.weights > 0)
        return side.take(table.sample.lots[side.rows] < table.sample.share(side.rows))


def first_places(numbers: Ints) -> Ints:
    """Where each number first stands, if they were given out in order."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))


def is_constant_within(values: np.ndarray, numbers: Ints) -> bool:
    """Whether rows with the same number have the same value. The numbers must have been given out in order."""
    return bool((values[first_places(numbers)][numbers] == values).all())


def at_shares(weights: Floats, shares: Any) -> Ints:
    """The places at which the running total of the weights first reaches these shares of their sum."""
    reached = np.cumsum(weights)
    return np.searchsorted(reached / reached[-1], shares)


def numbered(keys: Iterable[np.ndarray], size: int) -> Ints:
    """For each of so many rows, a number for its combination of the keys' values, given out in order."""
    numbers = np.zeros(size, dtype=np.int64)
    for key in keys:
        codes, values = pd.factorize(key, use_na_sentinel=False)
        numbers = (numbers if numbers.max(initial=0) < 2**31 else pd.factorize(numbers)[0]) * len(values) + codes
    return pd.factorize(numbers)[0]
