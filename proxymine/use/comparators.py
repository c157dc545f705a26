"""Pairs each tested person with a *donor*: the most similar real person on the other side of the criterion.

*Covered* people meet the criterion, and are taken out of it. *Barred* people are of the protected group that all but
never meets it, and are put into it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from proxymine.capacity.problem import ranks_within
from proxymine.data.table import Ints, Mask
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
    distance: float | None = None
    """The mean Gower distance to the sources, if they are donors."""
    approximate: int = 0
    """The people whose donor may not be the nearest of all."""

    @staticmethod
    def matched(rows: Ints, found: Matches, available: int) -> "Pairs":
        distance = float(found.distances.mean()) if len(rows) else None
        return Pairs(rows, found.rows, available, distance, int((~found.proven).sum()))


@dataclass(frozen=True, eq=False)
class Donors:
    """Values come from the nearest real row on the other side that holds a counterpart."""

    people: People
    covered: Mask
    """In the context, on the side of the protected line that can meet the criterion, and meeting it."""
    barred: Mask
    """In the context, across the line, and not meeting it."""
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
            for name, values in vars(matches).items():
                getattr(found, name)[places[kept]] = values[kept]

        shares = np.array(list(self.choice.shares.values()))
        room, wanted = np.ceil(shares * len(rows) - 1e-9).astype(np.int64), round(shares.sum() * len(rows))
        for last in [False] * (ROUNDS - 1) + [True]:
            waiting = np.flatnonzero(found.rows < 0)
            if (missing := wanted - (len(rows) - len(waiting))) <= 0:
                break
            matches = self._nearest(np.append(room > 0, False)[self._counterpart], rows[waiting])
            # The nearest are served first. In the last round only the total is limited, so that the search ends.
            taken = self._counterpart[matches.rows]
            queue, places = (0 * taken, missing) if last else (taken, room[taken])
            kept = ranks_within(queue, -matches.distances) < places
            give(waiting, matches, kept)
            room -= np.bincount(taken[kept], minlength=len(room))
        if len(waiting := np.flatnonzero(found.rows < 0)):
            give(waiting, self._nearest(self.barred, rows[waiting]))
        return Pairs.matched(rows, found, len(available))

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
        return self.people.neighbours(self.barred & pool, self.matched_on).nearest(rows)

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
        rows = self.people.among(self.barred & ~donors & np.isin(held, values))[: CANDIDATES * wanted]
        if not len(rows):
            return rows
        found = self.people.neighbours(self.covered, self.matched_on).nearest(rows)
        # Each covered person takes their nearest in turn, so that unusual ones count and people unlike them do not.
        turns = ranks_within(found.rows, -found.distances)
        matched = turns < wanted / taken_out.available
        rows, turns, kinds = rows[matched], turns[matched], np.searchsorted(values, held[rows[matched]])
        # Scarce values set the number, or else a common one would stand in for the true counterpart.
        supply = np.repeat(np.bincount(kinds, minlength=len(values)) / counts, counts)
        each = np.quantile(supply, 0.1, method="lower")
        return rows[ranks_within(kinds, -turns) < np.round(each * counts)[kinds]]

    def move_one(self, row: int, *, meets: bool) -> Pairs:
        """Take one person out of the criterion, or put them in. If it has a mirror, only its holders can be put in."""
        alone = self.people.mask(np.array([row]))
        if meets:
            return self.take_out(alone, int(self.barred.any()))
        return self.from_covered(alone, int(not self.choice.mirror or self._counterpart[row] >= 0))

    def from_covered(self, chosen: Mask, limit: int) -> Pairs:
        """Match at most ``limit`` chosen people to the nearest covered rows, whose values they take."""
        rows = self.people.among(chosen)
        found = self.people.neighbours(self.covered, self.matched_on).nearest(rows[:limit])
        return Pairs.matched(rows[:limit], found, len(rows))


@dataclass(frozen=True, eq=False)
class NamedValues:
    """Values come from the user. Only the people who hold a named value are changed."""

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
        holding = self.donors.barred & self.rest & np.isin(codes, codes[taken_out.sources])
        if not holding.any():
            return Pairs(taken_out.rows[:0], taken_out.rows[:0], 0)
        covered = self.donors.people.mask(taken_out.rows)
        pairs = replace(self.donors, covered=covered).from_covered(holding, limit)
        sources = pairs.sources.copy()
        for named in self.named:
            if named.old is not None and sum(other.new == named.new for other in self.named) == 1:
                sources[codes[pairs.rows] == named.new] = self._holder(named.old)
        return Pairs(pairs.rows, sources, pairs.available)

    def move_one(self, row: int, *, meets: bool) -> Pairs:
        """Take one person out, or give them the value that theirs replaces if the user named exactly one."""
        if meets:
            return self.take_out(self.donors.people.mask(np.array([row])), 1)
        code = self.term.column.codes[row]
        olds = [named.old for named in self.named if named.new == code and named.old is not None]
        sources = [self._holder(olds[0])] if len(olds) == 1 and self.rest[row] else []
        return Pairs(np.full(len(sources), row), np.array(sources, dtype=np.int64), len(sources))

    def _holder(self, code: int) -> int:
        """A typical row that holds the value with this code."""
        people = self.donors.people
        rows = people.shuffled[self.term.column.codes[people.shuffled] == code]
        return people.typical(rows, self.term.linked)


def named_values(named: Sequence[NamedComparator], criterion: Criterion, donors: Donors) -> NamedValues | None:
    """The user's comparators for the first of the criterion's columns that they take someone out of, if any."""
    for term in (term for term in criterion.terms if not term.swaps):
        codes = term.column.codes
        found = [
            comparator
            for comparator in named
            if comparator.column == term.column.name
            and not term.met[codes == comparator.new].any()
            and (comparator.old is None or (codes[donors.covered] == comparator.old).any())
        ]
        if found:
            rest = np.logical_and.reduce([other.met | (other is term) for other in criterion.terms])
            return NamedValues(donors, term, found, rest)
    return None
