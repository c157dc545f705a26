"""Rules in coded form, for the search, and the way back to printed conditions.

A feature is a column cut into bins. A term is one condition on a feature, and is known by its number.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxymine.data.table import RARE
from proxymine.rules.bins import BinnedColumn, roundest_between
from proxymine.rules.rule import Condition, Rule

RANGE, ONE_OF, NONE_OF, ABSENT, PRESENT, WORD = range(6)
Coded = tuple[int, ...]
"""A rule as term numbers, in the order of their features."""
Numbers = NDArray[np.int32]


class Term(NamedTuple):
    """One column's condition. A range gives its first and last bin; the other forms list theirs."""

    feature: int
    form: int
    bins: tuple[int, ...] = ()


class Space:
    """The columns that one search may use, and a number for each term that it has met."""

    def __init__(self, features: Iterable[BinnedColumn]) -> None:
        self.features = sorted(features, key=lambda feature: feature.name)  # so that nothing depends on column order
        self.terms: list[Term] = []
        self._numbers: dict[Term, int] = {}

    def number(self, term: Term) -> int:
        if (number := self._numbers.setdefault(term, len(self.terms))) == len(self.terms):
            self.terms.append(term)
        return number

    def join(self, rule: Coded, number: int) -> Coded:
        return tuple(sorted((*rule, number), key=lambda item: self.terms[item].feature))

    def features_of(self, rule: Coded) -> tuple[int, ...]:
        return tuple(self.terms[number].feature for number in rule)

    @cached_property
    def widths(self) -> NDArray[np.int64]:
        """Each feature's bins, counting the one for missing cells."""
        return np.array([feature.size + 1 for feature in self.features], dtype=np.int64)

    def levels(self, feature: int, bins: Sequence[int], excluded: bool = False) -> Term:
        """A choice of levels in its one spelling: by those in it, or by those left out if they are fewer."""
        size = self.features[feature].size
        if 2 * len(bins) > size or (2 * len(bins) == size and excluded):
            bins, excluded = np.setdiff1d(np.arange(size), bins).tolist(), not excluded
        if excluded and not bins:
            return Term(feature, PRESENT)
        return Term(feature, NONE_OF if excluded else ONE_OF, tuple(bins))

    def admits(self, term: Term) -> NDArray[np.bool_]:
        """For each bin of the term's feature, whether it meets the term. Text has no bin for ``PRESENT`` to name."""
        met = np.zeros(self.widths[term.feature], dtype=np.bool_)
        if term.form == RANGE:
            met[term.bins[0] : term.bins[1] + 1] = True
        elif term.form == ABSENT:
            met[-1] = True
        else:
            met[:-1] = term.form in (NONE_OF, PRESENT)
            met[list(term.bins)] = term.form != NONE_OF
        return met

    def decode(self, rule: Coded) -> Rule:
        return Rule(tuple(condition for number in rule for condition in self._conditions(self.terms[number])))

    def _conditions(self, term: Term) -> list[Condition]:
        feature = self.features[term.feature]
        if term.form == RANGE:
            return _range_conditions(feature, *term.bins)
        if term.form in (ABSENT, PRESENT):
            return [Condition(feature.name, "missing" if term.form == ABSENT else "not missing")]
        if term.form == WORD:
            return [Condition(feature.name, "contains", feature.words[term.bins[0]])]
        bins, listed = term.bins, term.form == ONE_OF
        # Rare levels have no name, so the other levels are listed.
        if feature.size - 1 in bins and feature.column.values[-1] == RARE:
            bins, listed = tuple(sorted(set(range(feature.size)).difference(bins))), not listed
        values = tuple(map(feature.column.value, bins))
        if len(values) == 1:
            return [Condition(feature.name, "==" if listed else "!=", values[0])]
        return [Condition(feature.name, "in" if listed else "not in", values)]


def stack(rules: Sequence[Coded]) -> Numbers:
    """Rules as the rows of an array, filled out with -1."""
    width = max(map(len, rules), default=0) or 1
    return np.array([rule + (-1,) * (width - len(rule)) for rule in rules], dtype=np.int32).reshape(-1, width)


def without(rule: Coded, position: int) -> Coded:
    return rule[:position] + rule[position + 1 :]


def _range_conditions(feature: BinnedColumn, first: int, last: int) -> list[Condition]:
    """The conditions that select the bins ``first`` to ``last``: by the column's own values, or by round cuts."""
    column = feature.column
    start = int(feature.members[first])
    stop = int(feature.members[last + 1]) if last + 1 < feature.size else len(column.values)
    exact = feature.discrete
    if exact and stop - start == 1 and (feature.size == 2 or 0 < first < feature.size - 1):
        return [Condition(feature.name, "==", column.value(start))]

    def gap_before(code: int) -> int | float:
        return roundest_between(float(column.values[code - 1]), float(column.values[code]))

    conditions = []
    if first > 0:
        conditions.append(Condition(feature.name, ">=", column.value(start) if exact else gap_before(start)))
    if last < feature.size - 1:
        upper = Condition(feature.name, "<=", column.value(stop - 1)) if exact else None
        conditions.append(upper or Condition(feature.name, "<", gap_before(stop)))
    return conditions
