"""The design matrix of a regression, from the controls and their form.

A term is one control or the interaction of two. Each control in it has a basis: a line, a spline or levels.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from proxymine.data.table import Column, Ints
from proxymine.data.variables.arithmetic import Floats, quantities
from proxymine.harm.results import Basis, Term
from proxymine.harm.side import Side
from proxymine.rules.bins import even_starts


@dataclass(frozen=True, eq=False)
class Block:
    """Some columns of a design matrix, with equally many entries in each row."""

    term: Term
    columns: Ints
    """By row and entry, the column that the entry is in."""
    values: Floats
    width: int

    @staticmethod
    def dense(term: Term, values: Floats) -> "Block":
        """From a matrix with a column for each of its own."""
        return Block(term, np.broadcast_to(np.arange(values.shape[1]), values.shape), values, values.shape[1])

    def times(self, other: "Block") -> "Block":
        """The product of each of its columns with each of the other's."""
        columns = self.columns[:, :, None] * other.width + other.columns[:, None, :]
        values, rows = self.values[:, :, None] * other.values[:, None, :], len(columns)
        width = self.width * other.width
        return Block(self.term + other.term, columns.reshape(rows, -1), values.reshape(rows, -1), width)


@dataclass(frozen=True, eq=False)
class Factor:
    """A term that has levels."""

    term: Term
    levels: Ints
    """Each row's level. The commonest is 0."""
    size: int

    @cached_property
    def block(self) -> Block:
        """A dummy for each level but the commonest."""
        levels = self.levels[:, None]
        return Block(self.term, (levels - 1).clip(0), (levels > 0).astype(np.float64), max(self.size - 1, 1))


@dataclass(frozen=True, eq=False)
class Design:
    absorbed: Factor
    """The factor with most levels. Each has an intercept, which costs no column."""
    blocks: Sequence[Block]
    factors: Sequence[Factor]
    """All of them, absorbed or not."""

    @cached_property
    def starts(self) -> Ints:
        """Each block's first column, and last the number of columns."""
        return np.cumsum([0, *(block.width for block in self.blocks)])

    @property
    def width(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def matrix(self) -> Any:
        rows = len(self.absorbed.levels)
        shifted = (block.columns + start for block, start in zip(self.blocks, self.starts, strict=False))
        columns = np.concatenate([np.empty((rows, 0), np.int32), *shifted], axis=1, dtype=np.int32)
        values = np.hstack([np.empty((rows, 0)), *(block.values for block in self.blocks)])
        filled = values != 0
        ends = np.append(0, np.cumsum(filled.sum(axis=1)))
        return sparse.csr_array((values[filled], columns[filled], ends), (rows, self.width))

    @cached_property
    def entries(self) -> tuple[Ints, Any, Floats]:
        """The CSR matrix's three arrays, always in the same dtypes, so that each kernel is compiled once."""
        return self.matrix.indptr.astype(np.int64), self.matrix.indices.astype(np.uint32), self.matrix.data

    def plus(self, values: Floats) -> "Design":
        """With further columns at the end, from a vector or a matrix."""
        return replace(self, blocks=[*self.blocks, Block.dense((), values.reshape(len(values), -1))])


class Controls:
    """The controls of some people. It makes the design for any terms, and builds each term only once."""

    def __init__(self, columns: Iterable[Column], people: Side) -> None:
        self.columns, self._people = {column.name: column for column in columns}, people
        self._terms: dict[Term, tuple[list[Factor], list[Block]]] = {}

    def design(self, terms: Iterable[Term]) -> Design:
        built = [self._term(term) for term in terms]
        factors = [factor for own, _ in built for factor in own if factor.size > 1]
        everyone = Factor((), np.zeros(len(self._people.rows), dtype=np.int64), 1)
        absorbed = max(factors, key=lambda factor: factor.size, default=everyone)
        dummies = [factor.block for factor in factors if factor is not absorbed]
        return Design(absorbed, [*dummies, *(block for _, own in built for block in own)], factors or [everyone])

    def codes(self, name: str) -> np.ndarray:
        return self.columns[name].codes[self._people.rows]

    def numbers(self, name: str) -> Floats:
        """NaN where a cell is blank or infinite."""
        numbers = quantities(self.columns[name])[self.codes(name)]
        return np.where(np.isfinite(numbers), numbers, np.nan)

    def centre_and_range(self, name: str) -> tuple[float, float]:
        """What is taken from a number, and what it is then divided by, to make the column of its line."""
        numbers = self.numbers(name)
        known = ~np.isnan(numbers)
        if not known.any() or not (reach := float(np.ptp(numbers[known]))):
            return 0, np.inf
        return float(np.average(numbers[known], weights=self._people.counts[known])), reach

    def scaled(self, name: str) -> Floats:
        """A number less its mean and over its range, with 0 for a blank."""
        centre, reach = self.centre_and_range(name)
        return np.nan_to_num((self.numbers(name) - centre) / reach)

    def _term(self, term: Term) -> tuple[list[Factor], list[Block]]:
        if term not in self._terms:
            self._terms[term] = self._alone(term[0]) if len(term) == 1 else self._interaction(*term)
        return self._terms[term]

    def _alone(self, basis: Basis) -> tuple[list[Factor], list[Block]]:
        """The factors and blocks of one control. A number comes with a factor that sets its blanks apart."""
        if basis.shape == "levels":
            return [self._factor((basis,), self.codes(basis.control))], []
        scaled, (centre, reach) = self.scaled(basis.control), self.centre_and_range(basis.control)
        block = Block.dense((basis,), scaled[:, None])
        if basis.shape == "spline" and reach < np.inf:
            block = _spline(basis, scaled, (np.array(basis.knots) - centre) / reach)
        return [self._factor((basis,), ~np.isnan(self.numbers(basis.control)))], [block]

    def _interaction(self, first: Basis, second: Basis) -> tuple[list[Factor], list[Block]]:
        """Two sets of levels give one factor of their combinations. With a number, they give a block of products."""
        ([factor], own), ([other], others) = self._term((first,)), self._term((second,))
        if not own and not others:
            return [self._factor((first, second), factor.levels * other.size + other.levels)], []
        return [], [(own or [factor.block])[0].times((others or [other.block])[0])]

    def _factor(self, term: Term, keys: np.ndarray) -> Factor:
        levels = pd.factorize(keys, sort=True)[0]
        sizes = np.bincount(levels, self._people.counts)
        return Factor(term, np.argsort(np.argsort(-sizes, kind="stable"))[levels], len(sizes))


def in_levels(column: Column, most: int) -> Column:
    """A number in so many bands of about equal size, or the commonest levels with the rest as one."""
    if column.ordered:
        levels = np.searchsorted(even_starts(column.counts, most - 1), np.arange(column.distinct), side="right") - 1
    else:
        levels = np.argsort(np.argsort(-column.counts, kind="stable")).clip(max=most)
    return Column(column.name, "category", np.append(levels, -1).astype(np.int32)[column.codes], np.unique(levels))


def _spline(basis: Basis, numbers: Floats, knots: Floats) -> Block:
    """Quadratic B-splines. Three of them are above 0 at any point."""
    from scipy.interpolate import BSpline

    low, high = numbers.min(), numbers.max()
    matrix = BSpline.design_matrix(numbers, np.r_[[low] * 3, knots[(low < knots) & (knots < high)], [high] * 3], 2)
    return Block((basis,), matrix.indices.reshape(-1, 3), matrix.data.reshape(-1, 3), matrix.shape[1])
