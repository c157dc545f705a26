"""Which rates and means a report may give exactly, so that no sum or difference of them tells of only a few people.

Each figure is a total over a set of people. Whatever follows from any number of them lies in the span of those sets'
indicators. If something in that span concerns four people or fewer, one of them has a leverage of at least 1/4 in a
regression on the indicators. So figures are admitted, the most needed first, while nobody's leverage gets so high.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from proxymine.data.table import FEWEST_HOLDERS, Ints, Mask, Table
from proxymine.harm.design import Controls, Design
from proxymine.harm.estimate import Comparison
from proxymine.harm.population import Population, compared_groups, crossings
from proxymine.harm.results import Disparity, Segment, clearest_first
from proxymine.harm.side import Side, first_places, numbered
from proxymine.rules.cover import admitted

MOST_NUMBERS = 20_000_000
"""The check holds one for each figure and cell. Figures that would take more are left unchecked, and so rounded."""


class ExactFigures:
    """The figures admitted so far. People who agree in all the ``keys`` are one cell, and a set is a mask of cells."""

    def __init__(self, people: Side, keys: Iterable[Ints]) -> None:
        from scipy.sparse import csr_array

        cells = numbered(keys, len(people.rows))
        self.rows = people.rows[first_places(cells)]
        """One row of the table for each cell."""
        self.exempt = np.zeros(len(self.rows), dtype=np.bool_)
        """The cells of the group whose case it is, whose outcomes may be told."""
        self._sizes, self._leverage = np.bincount(cells, people.counts), np.zeros(len(self.rows))
        self._basis = np.zeros((0, len(self.rows)))
        self._rows_held = None
        if people.persons is not None:
            self._rows_held = csr_array((people.counts, (pd.factorize(people.persons)[0], cells)))

    def admit(self, sets: Iterable[Mask]) -> bool:
        """Admit the totals of all the sets that are large enough to be printed, unless that would tell of a few."""
        basis, leverage = self._basis, self._leverage
        for inside in sets:
            if self._people(inside) < FEWEST_HOLDERS and not self.exempt[inside].all():
                continue
            new = inside - (basis @ (self._sizes * inside)) @ basis  # Gram-Schmidt
            if (length := self._sizes @ new**2) > 1e-6:
                basis, leverage = np.vstack([basis, new / np.sqrt(length)]), leverage + new**2 / length
            if basis.size > MOST_NUMBERS:
                return False
        risk = np.where(self.exempt, 0, leverage)
        risk = risk if self._rows_held is None else self._rows_held @ risk
        if len(self._basis) and risk.max() > 1 / (FEWEST_HOLDERS - 1) - 1e-9:  # one breakdown alone tells of nobody
            return False
        self._basis, self._leverage = basis, leverage
        return True

    def _people(self, inside: Mask) -> float:
        return float(self._sizes @ inside if self._rows_held is None else np.count_nonzero(self._rows_held @ inside))


def to_round(
    population: Population, known: Mask | None, gaps: Sequence[Disparity], segments: Sequence[Segment], table: Table
) -> set[str | Segment]:
    """The characteristics, their crossings (as "sex+race") and the segments whose figures must not be exact."""
    people, recorded = population.side(known), {entry.name: entry for entry in population.recorded}
    keys: list[np.ndarray] = [entry.codes[people.rows] for entry in recorded.values()]
    for column in map(table.column, {name for segment in segments for name in segment.rule.columns}):
        rules = {segment.rule.on(column.name) for segment in segments}
        kinds = numbered((admitted(rule, column) for rule in rules), len(column.values) + 1)
        keys.append(kinds[column.codes[people.rows]])
    figures, refused = ExactFigures(people, keys), set[str | Segment]()

    def sides(gap: Disparity) -> list[Mask]:
        entry = recorded[gap.protected]
        classes = {group.name: group.classes for group in (*entry.groups, *compared_groups(entry))}
        group, reference = (np.isin(entry.codes[figures.rows], classes[name]) for name in (gap.group, gap.reference))
        return [group, reference & ~group]

    def need(segment: Segment) -> tuple[bool, int, bool, int]:
        by, column = population.options.by, segment.rule.columns[0]
        return segment.origin == "found", by.index(column) if column in by else 0, not segment.shown, -segment.rows

    gaps = sorted((gap for gap in gaps if not gap.estimated), key=clearest_first)  # estimates are no sets of people
    if gaps and gaps[0].focus:
        figures.exempt = sides(gaps[0])[0]
    for name in dict.fromkeys(gap.protected for gap in gaps):
        if not figures.admit(side for gap in gaps if gap.protected == name for side in sides(gap)):
            refused.add(name)
    for crossed in (parts for parts in crossings(population.recorded) if parts[1:]):
        codes = np.array([entry.codes[figures.rows] for entry in crossed])
        cells = np.where(codes.min(axis=0) < 0, -1, numbered(codes, len(figures.rows)))
        if not figures.admit(cells == cell for cell in range(cells.max() + 1)):
            refused.add("+".join(entry.name for entry in crossed))
    for segment in sorted((segment for segment in segments if not segment.estimated), key=need):
        columns = map(table.column, segment.rule.columns)
        inside = np.all([admitted(segment.rule, column)[column.codes[figures.rows]] for column in columns], axis=0)
        if segment.protected in refused or not figures.admit(side & inside for side in sides(segment)):
            refused.add(segment)
    return refused


def estimate_tells_of_few(comparison: Comparison, controls: Controls, design: Design) -> bool:
    """Whether a regression on both sides, beside their own means, could give the outcome of fewer than five people.

    It rests on the total of each side and of each level. Those set apart the people in rare levels, those in levels
    that the other side lacks, and the rest of each side.
    """
    inside, sizes = comparison.member == 1, []
    for levels in _levels(controls, design):
        own, other = (comparison.people.people_at(levels, side) for side in (inside, ~inside))
        sizes.append((own + other)[own + other < FEWEST_HOLDERS].sum())
        for side, alone in ((own, other == 0), (other, own == 0)):
            sizes += [side[alone].sum(), side[~alone].sum()] if side[alone].any() else []
    return any(0 < size < FEWEST_HOLDERS for size in sizes)


def parts_tell_of_few(people: Side, inside: Mask, matched: Mask, controls: Controls, design: Design) -> bool:
    """Whether the parts of a gap, beside the sides' own means, could give the outcome of fewer than five people.

    They set the matched apart from the unmatched, and weigh each level by the group's share of it. So the levels in
    which a side has only a few people hide one another only if they come in many different shares.
    """
    sizes = [people.take(side & part).people for side in (inside, ~inside) for part in (matched, ~matched)]
    for levels in _levels(controls, design):
        own, other = (people.people_at(levels, side & matched) for side in (inside, ~inside))
        for side in (own, other):
            few = (side > 0) & (side < FEWEST_HOLDERS)
            sizes.append(len(np.unique(own[few] / (own + other)[few])))
    return any(0 < size < FEWEST_HOLDERS for size in sizes)


def _levels(controls: Controls, design: Design) -> list[np.ndarray]:
    """Each row's level, from 0, in each factor and in each number that has only a few values."""
    short = [controls.codes(name) for name, column in controls.columns.items() if column.distinct < FEWEST_HOLDERS]
    return [levels - levels.min() for levels in (*(factor.levels for factor in design.factors), *short)]
