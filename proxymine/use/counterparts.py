"""What similar people across the protected line have instead of a criterion.

Everyone on the side that can meet it, covered or not, is matched to their nearest row across the line. The values that
the matches hold more often than they do are the counterparts. A *mirror* is a counterpart that their own side all but
never holds, as with wife for husband.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from proxymine.data.table import MISSING, Column, Ints, Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.rules.bins import even_starts, roundest_between
from proxymine.rules.rule import Condition, Rule
from proxymine.rules.text import format_name, format_rule
from proxymine.settings.thresholds import MIRROR
from proxymine.use.criterion import Criterion, Term

FEW_VALUES = 12
"""Numbers with more values are counted in bands."""
BANDS, FINE_BANDS = 4, 32
_NAMED = 4
AMPLE = 0.8
"""A mirror that could take this share of the covered people takes them all. The rest is a difference in degree."""
MOST_MIRRORS = 6
HANDFUL = 50
"""Fewer holders than this, and than a quarter of the covered people, are a poor comparator."""


class Values:
    """Numbers the different things that people have in place of a criterion.

    ``of_row`` is each row's number, or -1 where the criterion is met. ``eligible`` and ``barred`` are the two sides
    of the protected line, within the context.
    """

    def __init__(self, criterion: Criterion, eligible: Mask, barred: Mask) -> None:
        self._terms, self._sides = criterion.terms, (eligible, barred)
        parts = [np.where(term.met, -1, self._value_of_code(term)[term.column.codes]) for term in self._terms]
        combined = np.zeros(len(eligible), dtype=np.int64)
        for part in parts:
            combined = pd.factorize(combined * (part.max() + 2) + part + 1, sort=True)[0]
        self.of_row: Ints = np.where(criterion.met, -1, combined)
        self.count = int(self.of_row.max()) + 1

    def holders(self, rows: Mask | Ints, weights: Floats | None = None) -> NDArray[Any]:
        """How many of these rows meet the criterion, and then how many hold each value."""
        return np.bincount(self.of_row[rows] + 1, weights, minlength=self.count + 1)

    def of_codes(self, codes: Sequence[int]) -> tuple[int, ...]:
        """The numbers of these codes, for a criterion on one column."""
        held = np.unique(self.of_row[np.isin(self._terms[0].column.codes, codes)])
        return tuple(held[held >= 0].tolist())

    def describe(self, values: Sequence[int]) -> str:
        """What the holders of these values have, as rule text or a phrase."""
        rows = np.isin(self.of_row, values)
        return " and ".join(self._describe(term, rows) for term in self._terms if not term.met[rows].all())

    def _describe(self, term: Term, rows: Mask) -> str:
        """What these rows have in one term's column."""
        column, rows = term.column, rows & ~term.met
        name, codes = column.name, np.unique(column.codes[rows])
        if column.kind == "text" or len(codes) == 1:
            return term.describe(int(rows.argmax()))
        values = tuple(column.value(code) for code in codes if code != MISSING)
        if column.ordered:
            return format_rule(Rule(tuple(_range(column, int(codes[codes != MISSING][0]), int(codes[-1])))))
        if len(codes) > _NAMED or len(values) < len(codes) or not column.showable[codes].all():
            return f"one of {len(codes):,} values of {format_name(name)}"
        return format_rule(Rule((Condition(name, "in", values),)))

    def _value_of_code(self, term: Term) -> Ints:
        """A number for each code of the term's column: its level or its band. All texts count as one."""
        column, codes = term.column, np.arange(term.column.distinct)
        if column.kind == "text":
            return np.zeros(column.distinct + 1, dtype=np.int64)
        if column.ordered and column.distinct > FEW_VALUES:
            codes = np.searchsorted(self._band_starts(term), codes, side="right")
        return np.append(codes + 1, 0)

    def _band_starts(self, term: Term) -> Ints:
        """A few even bands, cut again at the criterion and around any range that only the other side holds."""
        outside = term.column.counts_among(~term.met)
        edges = np.flatnonzero(np.diff(outside > 0)) + 1
        if not outside.any():
            return edges
        fine = np.union1d(even_starts(outside, FINE_BANDS - 1), edges)
        own, across = (np.add.reduceat(term.column.counts_among(side), fine) / side.sum() for side in self._sides)
        mirrors = fine[1:][np.diff(own < MIRROR * across)]
        return np.unique(np.concatenate([even_starts(outside, BANDS - 1), edges, mirrors]))


def _range(column: Column, first: int, last: int) -> Iterator[Condition]:
    """Conditions, on round numbers, that cover the column's codes from ``first`` to ``last``."""
    whole = column.kind == "date" or column.values.dtype.kind == "i"

    def gap_before(code: int) -> int | float:
        return roundest_between(float(column.values[code - 1]), float(column.values[code]))

    if whole or first > 0:
        yield Condition(column.name, ">=", column.value(first) if whole else gap_before(first))
    if whole:
        yield Condition(column.name, "<=", column.value(last))
    elif last + 1 < column.distinct:
        yield Condition(column.name, "<", gap_before(last + 1))
    elif first == 0:
        yield Condition(column.name, "not missing")


@dataclass(frozen=True, eq=False)
class Choice:
    """What covered people are to be given in one test."""

    shares: Mapping[tuple[int, ...], float]
    """For each counterpart, its values and the share of people who take one. The rest take any value."""
    mirror: float = 0
    """If everyone is given a mirror, the share of them that its excess accounts for."""


class Counterparts:
    """Finds the counterparts of a criterion, from a sample of the ``people`` who can meet it and their ``matches``."""

    def __init__(self, values: Values, people: Ints, matches: Ints, alpha: float) -> None:
        self.people, self._of_people, self._of_matches = people, values.of_row[people], values.of_row[matches]
        self._clusters = np.unique(matches, return_inverse=True)[1]
        own, theirs = values.holders(people), values.holders(matches)
        self._own, self._theirs = own[1:], theirs[1:]
        self._met_across = int(theirs[0]) / max(int(own[0]), 1)  # matches who meet the criterion, per person who does
        self._held = np.flatnonzero(self._own + self._theirs)
        self._critical = -float(ndtri(alpha / max(len(self._held), 1)))  # alpha is shared among the values
        self._candidates = self._in_excess()
        self._significant = list(filter(self._stands_out, self._candidates))

    def choices(self, covered: Mask) -> list[Choice]:
        """One test against each ample mirror, since the table cannot say which is the right one. Else one test."""
        mirrors = [values for values in self._significant if self._is_mirror(values) and self._met_across <= MIRROR]
        together = tuple(value for values in self._candidates if self._is_mirror(values) for value in values)
        # How many more of the people are covered than of their matches.
        surplus = max(int(covered[self.people].sum()) * (1 - self._met_across), 1.0)
        dominant = self._excess(together)[0] >= sum(self._excess(values)[0] for values in self._significant) / 2

        def is_ample(values: tuple[int, ...]) -> bool:
            excess, error = self._excess(values)
            slack = min(2 * error, excess / 3)
            # A far larger value is no counterpart of a small one, if most people across the line have something else.
            return excess + slack >= AMPLE * surplus and (dominant or AMPLE * (excess - slack) <= surplus)

        for options in (mirrors, [together] if mirrors else []):
            if ample := list(filter(is_ample, options)):
                likeliest = self._likeliest(ample, covered)
                return [Choice({values: 1.0}, min(self._excess(values)[0] / surplus, 1)) for values in likeliest]
        return [self._in_shares(surplus)]

    def _in_shares(self, surplus: float) -> Choice:
        """Share the covered people among the counterparts, in proportion to each one's excess."""
        excess = {values: self._excess(values)[0] for values in self._significant}
        others = np.setdiff1d(self._held, [value for values in excess for value in values])
        left, error = surplus - sum(excess.values()), self._excess(others)[1]
        total = surplus if left > min(self._critical * error, surplus / 2) else sum(excess.values())
        return Choice({values: amount / total for values, amount in excess.items()})

    def _likeliest(self, mirrors: Sequence[tuple[int, ...]], covered: Mask) -> list[tuple[int, ...]]:
        """The mirrors that covered people's own matches tend to hold: a husband's match is seldom a daughter."""
        theirs, own = self._of_matches, covered[self.people]
        if not own.any():
            return list(mirrors[:MOST_MIRRORS])
        lift = {values: np.isin(theirs[own], values).mean() / np.isin(theirs, values).mean() for values in mirrors}
        likely = [values for values in mirrors if lift[values] >= max(lift.values()) / 2]
        return sorted(likely, key=lambda values: abs(self._excess(values)[0] - own.sum()))[:MOST_MIRRORS]

    def _excess(self, values: Sequence[int] | Ints) -> tuple[float, float]:
        """How many more matches than people hold these values, with a standard error clustered by the match."""
        differences = np.isin(self._of_matches, values).astype(np.float64) - np.isin(self._of_people, values)
        by_match = np.bincount(self._clusters, differences)
        return float(by_match.sum()), float(np.sqrt((by_match**2).sum()))

    def _is_mirror(self, values: Sequence[int]) -> bool:
        """Whether the people all but never hold these values, compared with their matches."""
        return bool(self._own[list(values)].sum() <= MIRROR * self._theirs[list(values)].sum())

    def _stands_out(self, values: Sequence[int]) -> bool:
        """Whether the excess of these values is significant."""
        excess, error = self._excess(values)
        return excess > self._critical * error

    def _in_excess(self) -> list[tuple[int, ...]]:
        """Each value in excess, largest first, and then as one the mirrors that are too small to stand out alone."""
        own, theirs = self._own, self._theirs
        ranked = np.argsort(own - theirs, kind="stable")[: np.count_nonzero(theirs > own)]
        large = ranked[(theirs - own)[ranked] > self._critical**2][:100]  # a smaller excess cannot be significant
        alone = [value for value in large.tolist() if self._stands_out([value])]
        small = np.setdiff1d(ranked[own[ranked] <= MIRROR * theirs[ranked]], alone)
        # In a column of many rare values, each side has some of its own by chance. Only an imbalance counts.
        lopsided = len(small) and theirs[small].sum() > 2 * own[theirs <= MIRROR * own].sum()
        return [*((value,) for value in alone), *([tuple(small.tolist())] if lopsided else [])]


def rare_mirrors(
    values: Values, weights: Floats, eligible: Mask, barred: Mask, covered: Mask, matches: Ints, alpha: float
) -> list[Choice]:
    """The mirrors, common enough to take everyone, of a criterion that a sample would all but miss.

    Every row is counted. ``matches`` are some covered people's, and show a rarer mirror that goes with their kind.
    """
    scale, seen = weights[eligible].sum() / weights[barred].sum(), values.holders(barred)
    own, theirs = values.holders(eligible, weights[eligible]), scale * values.holders(barred, weights[barred])
    if theirs[0] > MIRROR * own[0]:
        return []
    surplus, hits = float(weights[covered].sum() * (1 - theirs[0] / own[0])), values.holders(matches)[1:]
    own, theirs, seen = own[1:], theirs[1:], seen[1:]
    critical = ndtri(alpha / max(int(np.count_nonzero(own + theirs)), 1)) ** 2
    mirror = (own <= MIRROR * theirs) & (seen > critical)
    akin = np.where(hits > critical, hits / len(matches) * surplus, 0)
    excess, slack = np.maximum(theirs - own, akin), np.minimum(2 / np.sqrt(np.maximum(seen, 1)), 1 / 3)
    ample = mirror & (excess * (1 + slack) >= AMPLE * surplus) & (AMPLE * excess * (1 - slack) <= surplus)
    ample &= akin >= akin[ample].max(initial=0) / 2
    closest = np.flatnonzero(ample)[np.argsort(np.abs(excess - surplus)[ample], kind="stable")][:MOST_MIRRORS]
    return [Choice({(value,): 1.0}, min(float(excess[value] / surplus), 1)) for value in closest.tolist()]


def without_handfuls(
    choices: list[Choice], values: Values, eligible: Mask, barred: Mask, covered: Mask
) -> list[Choice]:
    """The choices without mirrors that only a handful hold. If that leaves none, all that side's values as one."""
    own, theirs = values.holders(eligible)[1:], values.holders(barred)[1:]
    fewest = min(HANDFUL, covered.sum() / 4)
    if larger := [choice for choice in choices if not choice.mirror or theirs[list(*choice.shares)].sum() >= fewest]:
        return larger
    theirs_alone = np.flatnonzero((theirs > 0) & (own / eligible.sum() <= MIRROR * theirs / barred.sum()))
    together = np.union1d(theirs_alone, np.concatenate([mirror for choice in choices for mirror in choice.shares]))
    return [Choice({tuple(together.tolist()): 1.0}, choices[0].mirror)]
