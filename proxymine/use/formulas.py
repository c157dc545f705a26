"""Which other columns change with a criterion, so that the changed row could exist.

Restatements, lookups and bands take the donor's cell. A formula's result follows its inputs, and an input its result.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from proxymine.data.changes import Change
from proxymine.data.results import Variable
from proxymine.data.table import MISSING, Ints, Mask, Table
from proxymine.data.variables.arithmetic import Floats, Formula, decimals, quantities, rounded_to

_DIFFERS = 3
"""Standard errors by which an input must differ across the line to be part of the proxy. Others are moved last."""
Cells = dict[str, Ints]
Results = dict[str, Floats]
Crossed = Callable[[str, Ints], Mask]
"""Whether each person would be across the criterion with a column's value in the given rows."""
_TRIED = 17
"""Values tried in each round of the search for an input."""


class Links:
    """The table's restatements, lookups and bands, by feature."""

    def __init__(self, table: Table) -> None:
        self._decides: dict[str, set[str]] = defaultdict(set)
        self._decided_by: dict[str, dict[str, set[str]]] = {kind: defaultdict(set) for kind in ("band", "lookup")}
        for variable in table.variables:
            names = set(map(table.feature_of, variable.columns))
            if variable.kind == "linked":
                for name in names:
                    self._decides[name] |= names
                    for sources in self._decided_by.values():
                        sources[name] |= names
            elif variable.kind in self._decided_by:
                self._decided_by["lookup"][variable.name] |= names
                self._decided_by[variable.kind][variable.name] |= names
                self._decides[variable.columns[0]].add(variable.name)

    def of(self, name: str, fixed: Collection[str] = ()) -> set[str]:
        """Whatever decides this feature, and whatever any of those decides. Nothing is reached through ``fixed``."""
        return self._spread(name, self._decided_by["lookup"], fixed)

    def implied(self, name: str) -> set[str]:
        """The features that follow from this one. Codes that decide it are left out, so donors can match on them."""
        return self._spread(name, self._decided_by["band"], ())

    def _spread(self, name: str, upward: Mapping[str, set[str]], fixed: Collection[str]) -> set[str]:
        """The features reached from this one by going ``upward``, and then down to all that those decide."""
        found = {name}
        for edges in (upward, self._decides):
            waiting = list(found)
            while waiting:
                feature = waiting.pop()
                new = set() if feature in fixed and feature != name else edges.get(feature, set()) - found
                found |= new
                waiting += new
        return found - {name}


class Numbers:
    """Columns as numbers, and the way back from a number to a real row that holds the nearest."""

    def __init__(self, table: Table, shuffled: Ints) -> None:
        self._table, self._shuffled = table, shuffled
        self.by_code = cache(lambda name: quantities(table.column(name)))
        self.decimals = cache(lambda name: decimals(self.by_code(name)))
        self.holders = cache(self._holders)

    def at(self, name: str, rows: Ints) -> Floats:
        """The column's number in each of these rows, or NaN for a blank."""
        return self.by_code(name)[self._table.column(name).codes[rows]]

    def nearest_row(self, name: str, numbers: Floats) -> Ints:
        """For each number, a row that holds the column's nearest value."""
        values = self.by_code(name)[:-1]
        return self.holders(name)[np.searchsorted(values[:-1] / 2 + values[1:] / 2, numbers)]

    def _holders(self, name: str) -> Ints:
        """For each of the column's values, a row that holds it."""
        codes, first = np.unique(self._table.column(name).codes[self._shuffled], return_index=True)
        return self._shuffled[first[codes != MISSING]]


@dataclass(frozen=True, eq=False)
class Formulas:
    """The formulas that one criterion touches."""

    table: Table
    links: Links
    numbers: Numbers
    copied: frozenset[str]
    """The features that take the donor's cell."""
    fixed: frozenset[str]
    """Those that never change."""
    context: frozenset[str]
    """The rule's other columns. They do not change either, except by a rounding step to keep a formula true."""
    barred: Mask

    @cached_property
    def _formulas(self) -> list[Variable]:
        """The table's formulas whose results may change."""
        return [known for known in self.table.variables if known.kind == "formula" and known.name not in self.fixed]

    @cached_property
    def _staying(self) -> set[str]:
        """The context, and whatever could not change without it."""
        names = {name for formula in self._formulas for name in (formula.name, *formula.columns)} - self.copied
        return {name for name in names if name in self.context or self._copies(name) & self.context}

    @cached_property
    def solved(self) -> dict[str, list[str]]:
        """The results that are given, each with the inputs that may be moved to bring it about, in the order tried."""
        given, solved = set(self.copied), {}
        for formula in reversed(self._formulas):
            if formula.name in given or (formula.name in self._staying and given.intersection(formula.columns)):
                free = set(formula.columns) - given - self.fixed - self._staying - set(self.table.one_hots)
                ranked = sorted(free, key=lambda name: (-self._rank_difference(name), name))
                solved[formula.name] = [name for name in ranked if self._rank_difference(name) > _DIFFERS] or ranked
                given.update(solved[formula.name])
        return solved

    @cached_property
    def recomputed(self) -> list[Variable]:
        """The formulas whose results must be worked out again, because an input changes."""
        moved = {name for names in self.solved.values() for name in names}
        changing = moved.union(self.table.columns_of(self.copied), *map(self._copies, moved))
        found = []
        for formula in self._formulas:
            free = formula.name not in self._staying or self.solved.get(formula.name)
            if free and changing.intersection(formula.columns):
                found.append(formula)
                changing |= {formula.name, *self._copies(formula.name)}
        return found

    @property
    def implied(self) -> set[str]:
        """The features that follow from the change, so that donors cannot be matched on them."""
        first = {names[0] for names in self.solved.values() if names}
        own = first | {
            formula.name for formula in self.recomputed if first.intersection(formula.columns) or not self.solved
        }
        return own.union(*map(self.links.implied, own))

    @property
    def changed(self) -> set[str]:
        """The features that change to keep the formulas true."""
        own = {formula.name for formula in self.recomputed}.union(*self.solved.values())
        return own.union(*map(self._copies, own)) - self.context - self._staying

    @property
    def held(self) -> set[str]:
        """Context that a formula ties to the change, and that therefore no longer fits it."""
        moving, followed = self.copied | self.changed, {formula.name for formula in self.recomputed}
        formulas = (
            formula for formula in self.table.variables if formula.kind == "formula" and formula.name not in followed
        )
        sides = ({formula.name, *formula.columns} for formula in formulas)
        return {name for side in sides if side & moving for name in side & (self.fixed | self._staying)}

    def follow(self, change: Change, crossed: Crossed) -> Change:
        """The change, extended so that every formula stays true."""
        cells, numbers = dict(change.cells), dict[str, Floats]()
        for formula in reversed(self._formulas):
            if formula.name in self.solved:
                self._solve(formula, change.rows, cells, crossed)
        for formula in self.recomputed:
            self._recompute(formula, change.rows, cells, numbers)
        return replace(change, cells=cells, numbers=numbers)

    def _solve(self, formula: Variable, rows: Ints, cells: Cells, crossed: Crossed) -> None:
        """Bring about a formula's new result by moving one input after another, for those who are not yet across."""
        work_out, wanted = Formula(str(formula.formula)), self.numbers.at(formula.name, cells.get(formula.name, rows))
        waiting = self._differ(formula, rows, cells, {})
        for name in self.solved[formula.name]:
            operands = self._values(formula.columns, rows, cells, {})
            others = {operand: values[waiting, None] for operand, values in operands.items()}
            codes, reached = _closest(work_out, others, name, self.numbers.by_code(name)[:-1], wanted[waiting])
            sources = cells.get(name, rows).copy()
            # A blank result, or a blank input, cannot be solved for. There the input comes from the donor too.
            sources[waiting] = np.where(
                np.isfinite(reached), self.numbers.holders(name)[codes], cells.get(formula.name, rows)[waiting]
            )
            self._copy(name, sources, waiting, rows, cells)
            result = work_out(self._values(formula.columns, rows, cells, {}))
            across = crossed(formula.name, self.numbers.nearest_row(formula.name, np.nan_to_num(result)))
            waiting &= np.where(np.isfinite(wanted), ~(across & np.isfinite(result)), np.isfinite(result))

    def _recompute(self, formula: Variable, rows: Ints, cells: Cells, numbers: Results) -> None:
        """Work a result out from its changed inputs, and write it into ``cells`` and ``numbers``."""
        name, numbers_of = formula.name, self.numbers
        moved = self._differ(formula, rows, cells, numbers)
        result = Formula(str(formula.formula))(self._values(formula.columns, rows, cells, numbers))
        result = np.where(moved & np.isfinite(result), rounded_to(result, numbers_of.decimals(name)), np.nan)
        # With no result, the table's own way of saying so stays, or comes from the row that gave the input.
        givers = np.array([cells.get(operand, rows) for operand in formula.columns])
        giver = givers[(givers != rows).argmax(axis=0), np.arange(len(rows))]
        fallback = np.where(np.isfinite(numbers_of.at(name, rows)), giver, rows)
        sources = np.where(np.isnan(result), fallback, numbers_of.nearest_row(name, np.nan_to_num(result)))
        self._copy(name, sources, moved, rows, cells)
        numbers[name] = result
        values = numbers_of.by_code(name)[:-1]
        for other in self._copies(name):  # a smooth curve of it, such as its logarithm, is read between two real rows
            column = self.table.column(other)
            if column.kind == "number" and column.distinct > len(values) / 2:
                between = np.interp(result, values, numbers_of.at(other, numbers_of.holders(name)))
                numbers[other] = rounded_to(between, numbers_of.decimals(other))

    def _copy(self, name: str, sources: Ints, where: Mask, rows: Ints, cells: Cells) -> None:
        """Make a feature, and all that restates it, take its cells from ``sources`` for the people ``where``."""
        features = [name, *self._copies(name)]
        for column in {*features, *self.table.columns_of(features)}:
            cells[column] = np.where(where, sources, cells.get(column, rows))

    def _copies(self, name: str) -> set[str]:
        """The features that restate this one, and may change with it."""
        return self.links.of(name, self.fixed) - self.fixed

    def _values(self, names: Collection[str], rows: Ints, cells: Cells, numbers: Results) -> Results:
        """Each person's number in each of these columns, after the changes so far."""
        values = {name: self.numbers.at(name, cells.get(name, rows)) for name in names}
        for name in values.keys() & numbers.keys():
            values[name] = np.where(np.isnan(numbers[name]), values[name], numbers[name])
        return values

    def _differ(self, formula: Variable, rows: Ints, cells: Cells, numbers: Results) -> Mask:
        """Whether the formula's result or any input has changed, for each person."""
        values = self._values((formula.name, *formula.columns), rows, cells, numbers)
        pairs = ((new, self.numbers.at(name, rows)) for name, new in values.items())
        return np.logical_or.reduce([(new != old) & ~(np.isnan(new) & np.isnan(old)) for new, old in pairs])

    def _rank_difference(self, name: str) -> float:
        """How far the column's ranks differ across the protected line, in standard errors."""
        column, barred = self.table.column(name), int(self.barred.sum())
        ranks = np.cumsum(column.counts) - column.counts / 2
        excess = ranks @ column.counts_among(self.barred) - ranks @ column.counts * barred / column.rows
        return abs(float(excess)) / np.sqrt(max(barred * (column.rows - barred), 1) * column.rows / 12)


def _closest(formula: Formula, others: Results, name: str, values: Floats, wanted: Floats) -> tuple[Ints, Floats]:
    """For each person, the place among ``values`` of the input that gives the result nearest to that wanted."""
    low, high, people = np.zeros(len(wanted)), np.full(len(wanted), len(values) - 1.0), np.arange(len(wanted))
    while True:
        tried = np.linspace(low, high, _TRIED, axis=1).round().astype(np.int64)
        misses = np.abs(formula({**others, name: values[tried]}) - wanted[:, None])
        best = np.where(np.isfinite(misses), misses, np.inf).argmin(axis=1)
        if (high - low < _TRIED).all():
            return tried[people, best], misses[people, best]
        step = np.ceil((high - low) / (_TRIED - 1))
        low, high = np.maximum(tried[people, best] - step, low), np.minimum(tried[people, best] + step, high)
