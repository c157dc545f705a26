"""Pairs each tested person with a *donor*: the most similar real person on the other side of the criterion.

*Covered* people meet the criterion, and are taken out of it. *Barred* people are of the protected group that all but
never meets it, and are put into it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from proxymine.capacity.problem import ranks_within
from proxymine.data.table import Ints, Mask, Table
from proxymine.settings.thresholds import PUT_IN
from proxymine.use.check import NamedComparator
from proxymine.use.counterparts import Choice, Values
from proxymine.use.criterion import Criterion, Term
from proxymine.use.nearest import Matches
from proxymine.use.people import People

ANY_VALUE = Choice({})
ROUNDS = 4
"""Most times that people whose nearest counterpart is full look for another."""
CANDIDATES = 4
"""Further people to put into a criterion are the nearest of so many times their number."""


@dataclass(frozen=True, eq=False)
class Pairs:
    """Each of ``rows`` takes its new values from the row beside it in ``sources``."""

    rows: Ints
    sources: Ints
    available: int
    matches: Matches | None = None


@dataclass(frozen=True, eq=False)
class Sides:
    """The two sets of rows that a use test moves between. Both meet the context."""

    covered: Mask
    """On the side of the protected line that can meet the criterion, and meeting it."""
    barred: Mask
    """Across the line, and not meeting it."""


@dataclass(frozen=True, eq=False)
class Donors:
    """Values come from the nearest real row on the other side that holds a counterpart."""

    people: People
    sides: Sides
    matched_on: tuple[str, ...]
    values: Values | None = None
    choice: Choice = ANY_VALUE
    tops_up: bool = False
    """Whether more people are put into the criterion when few meet it."""

    def take_out(self, chosen: Mask, limit: int) -> Pairs:
        """Match at most ``limit`` chosen people to donors, nearest first, giving each counterpart its share."""
        available = self.people.among(chosen)
        rows = available[:limit]
        found = Matches(np.full(len(rows), -1), np.zeros(len(rows)), np.zeros(len(rows), dtype=np.bool_))

        def give(places: Ints, matches: Matches, kept: Mask | slice = slice(None)) -> None:
            for name in ("rows", "distances", "proven"):
                getattr(found, name)[places[kept]] = getattr(matches, name)[kept]

        shares = np.array(list(self.choice.shares.values()))
        room, wanted = np.ceil(shares * len(rows) - 1e-9).astype(np.int64), round(shares.sum() * len(rows))
        for last in [False] * (ROUNDS - 1) + [True]:
            waiting = np.flatnonzero(found.rows < 0)
            if (missing := wanted - (len(rows) - len(waiting))) <= 0:
                break
            matches = self._nearest(np.append(room > 0, False)[self._counterpart], rows[waiting])
            # The nearest are served first. In the last round only the total is limited, so that the search ends.
            taken = self._counterpart[matches.rows]
            kept = (
                ranks_within(0 * taken, -matches.distances) < missing
                if last
                else ranks_within(taken, -matches.distances) < room[taken]
            )
            give(waiting, matches, kept)
            room -= np.bincount(taken[kept], minlength=len(room))
        if len(waiting := np.flatnonzero(found.rows < 0)):
            give(waiting, self._nearest(self.sides.barred, rows[waiting]))
        return Pairs(rows, found.rows, len(available), found)

    @cached_property
    def _counterpart(self) -> Ints:
        """For each row, the place in the choice of the counterpart that it holds, or -1."""
        assert self.values
        by_value = np.full(self.values.count + 1, -1)
        for place, values in enumerate(self.choice.shares):
            by_value[list(values)] = place
        return by_value[self.values.of_row]

    def _nearest(self, pool: Mask, rows: Ints) -> Matches:
        """For each of the ``rows``, the nearest barred row in the ``pool``."""
        return self.people.neighbours(self.sides.barred & pool, self.matched_on).nearest(rows)

    def put_in(self, taken_out: Pairs, limit: int) -> Pairs:
        """Put the donors of ``taken_out`` into the criterion. Each is the nearest match of someone covered."""
        chosen = self.people.mask(taken_out.sources)
        if self.tops_up and taken_out.available < PUT_IN:
            chosen[self._next_nearest(taken_out, PUT_IN - taken_out.available)] = True
        return self.from_covered(chosen, limit)

    def _next_nearest(self, taken_out: Pairs, wanted: int) -> Ints:
        """About ``wanted`` more barred people, matched many to one with the covered, in the donors' mix of values."""
        donors = self.people.mask(taken_out.sources)
        held = self.values.of_row if self.values else np.zeros(len(donors), dtype=np.int64)
        values, counts = np.unique(held[donors], return_counts=True)
        rows = self.people.among(self.sides.barred & ~donors & np.isin(held, values))[: CANDIDATES * wanted]
        if not len(rows):
            return rows
        found = self.people.neighbours(self.sides.covered, self.matched_on).nearest(rows)
        # Each covered person takes their nearest in turn, so that unusual ones count and people unlike them do not.
        turns = ranks_within(found.rows, -found.distances)
        matched = turns < wanted / taken_out.available
        rows, turns, kinds = rows[matched], turns[matched], np.searchsorted(values, held[rows[matched]])
        # Scarce values set the number, or else a common one would stand in for the true counterpart.
        supply = np.repeat(np.bincount(kinds, minlength=len(values)) / counts, counts)
        each = np.quantile(supply, 0.1, method="lower")
        return rows[ranks_within(kinds, -turns) < np.round(each * counts)[kinds]]

    def put_one_in(self, row: int) -> Pairs:
        """Put one person into the criterion. If it has a mirror, only a holder of that would have met it."""
        comparable = not self.choice.mirror or self._counterpart[row] >= 0
        return self.from_covered(self.people.mask(np.array([row])), int(comparable))

    def from_covered(self, chosen: Mask, limit: int) -> Pairs:
        """Match at most ``limit`` chosen people to the nearest covered rows, whose values they take."""
        rows = self.people.among(chosen)
        found = self.people.neighbours(self.sides.covered, self.matched_on).nearest(rows[:limit])
        return Pairs(rows[:limit], found.rows, len(rows), found)


@dataclass(frozen=True, eq=False)
class NamedValues:
    """Values come from the user. Only the people who hold a named value are changed."""

    table: Table
    donors: Donors
    term: Term
    named: Sequence[NamedComparator]
    rest: Mask
    """Rows that meet the criterion's other conditions, so that this one alone can put them into it."""

    def take_out(self, chosen: Mask, limit: int) -> Pairs:
        """Give at most ``limit`` chosen people the replacement that the user named for their value."""
        codes, sources = self.term.column.codes, np.full(len(chosen), -1)
        # A comparator for one value overrides one for every value.
        for named in sorted(self.named, key=lambda named: named.old is not None):
            sources[slice(None) if named.old is None else codes == named.old] = self._holder(named.new)
        rows = self.donors.people.among(chosen & (sources >= 0))
        return Pairs(rows[:limit], sources[rows[:limit]], len(rows))

    def put_in(self, taken_out: Pairs, limit: int) -> Pairs:
        """Give the barred people who hold a replacement the value that it replaced."""
        codes = self.term.column.codes
        holding = self.donors.sides.barred & self.rest & np.isin(codes, codes[taken_out.sources])
        if not holding.any():
            return Pairs(taken_out.rows[:0], taken_out.rows[:0], 0)
        covered = self.donors.people.mask(taken_out.rows)
        pairs = Donors(self.donors.people, Sides(covered, holding), self.donors.matched_on).from_covered(holding, limit)
        sources = pairs.sources.copy()
        for named in self.named:
            if named.old is not None and sum(other.new == named.new for other in self.named) == 1:
                sources[codes[pairs.rows] == named.new] = self._holder(named.old)
        return Pairs(pairs.rows, sources, pairs.available)

    def put_one_in(self, row: int) -> Pairs:
        """Give one person the value that theirs replaces. No pair unless the user named exactly one."""
        code = self.term.column.codes[row]
        olds = [named.old for named in self.named if named.new == code and named.old is not None]
        sources = [self._holder(olds[0])] if len(olds) == 1 and self.rest[row] else []
        return Pairs(np.full(len(sources), row), np.array(sources, dtype=np.int64), len(sources))

    def _holder(self, code: int) -> int:
        """A typical row that holds the value with this code."""
        people = self.donors.people
        rows = people.shuffled[self.term.column.codes[people.shuffled] == code]
        return typical(rows, self.term.linked, self.table)


def applicable(
    named: Sequence[NamedComparator], criterion: Criterion, sides: Sides
) -> tuple[Term, list[NamedComparator]] | None:
    """The first of the criterion's terms that the user's comparators take someone out of, with those comparators."""
    for term in criterion.terms:
        codes = term.column.codes
        found = [
            comparator
            for comparator in named
            if comparator.column == term.column.name
            and not term.swaps
            and not term.met[codes == comparator.new].any()
            and (comparator.old is None or (codes[sides.covered] == comparator.old).any())
        ]
        if found:
            return term, found
    return None


def typical(rows: Ints, columns: Sequence[str], table: Table) -> int:
    """The first of these rows that has their commonest values in the columns: linked columns disagree in a few."""
    for name in columns:
        codes = table.column(name).codes[rows] + 1
        rows = rows[codes == np.bincount(codes).argmax()]
    return int(rows[0])
