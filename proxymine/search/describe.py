"""A rule's entry in the record. Every count is taken afresh from the printed conditions.

A target is a group with a link, such as "only women". A rule's exceptions are the people that it covers although its
target bars them. A cost is minus the log of a share of alpha.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from proxymine.capacity.associations import mutual_information
from proxymine.capacity.bounds import Floats, effective_counts, strength, strength_bound
from proxymine.capacity.grading import fisher_surprisal, grade_for
from proxymine.capacity.results import Capacity, Contingency, Part, Sample
from proxymine.data.store import Handle, Store, rows_of
from proxymine.data.table import Ints, Mask, Table
from proxymine.errors import InputError
from proxymine.rules.bind import on_columns
from proxymine.rules.cover import covered
from proxymine.rules.groups import Characteristic, Target
from proxymine.rules.rule import Rule
from proxymine.rules.text import format_rule
from proxymine.search.table import Rows, held_out, searched_half
from proxymine.settings.declared import Settings

LOWEST_BOUND = -1.0  # any bound below 0 says the same thing: nothing is confirmed
ROWS, PEOPLE, HELD_OUT = range(3)
"""Each is a part of the one before: rows with a protected value; one for each person; the second half of those."""
EVERYONE = Rule(())
Chooser = Literal["search", "half", "user"]
"""Who chose a rule. A set of many levels fits the half of the people who chose it too well for them to count."""


class Describer:
    """Counts and grades rules for one characteristic, and remembers the counts."""

    def __init__(
        self, store: Store, characteristic: Handle, people: Handle, options: Settings, copies: Sequence[str]
    ) -> None:
        self.store, self.options, self.copies = store, options, copies
        self.tested = HELD_OUT if options.correction == "holdout" else PEOPLE
        """Whom the bounds of the search's rules come from."""
        self._classes = len(store.view(characteristic, "name", "classes").classes)
        self._cells = store.partition(store.submit(_cells, people, characteristic), rows_of)
        self._held = None if store.table.counts is None else store.compute(held_out, people, characteristic)
        self._sums: dict[Rule, Floats] = {}

    def describe(self, target: Target, rule: Rule, cost: float, part_costs: Sequence[float], by: Chooser) -> Capacity:
        """A rule's counts, strength, bound and grade. ``part_costs`` has the cost of each column's conditions alone."""
        written = on_columns(rule, self.store.table)
        if written is None:
            raise InputError(
                f"The rule {format_rule(rule)} cannot be stated in the table's own one-hot columns. "
                "Give a rule for each level."
            )
        self.sums(written, *map(rule.on, rule.columns))  # in one pass over the rows
        observed, tested = {"search": (PEOPLE, self.tested), "half": (HELD_OUT, HELD_OUT), "user": (PEOPLE, PEOPLE)}[by]

        def measured(rule: Rule, cost: float) -> tuple[float, float, Sample]:
            seen, counts = (self._effective_counts(target, rule, among) for among in (observed, tested))
            bound = max(float(strength_bound(*counts, -cost)), LOWEST_BOUND)
            return float(strength(*seen)), bound, Sample(*map(round, counts))

        def part(column: str, cost: float) -> Part:
            alone, bound, seen = measured(own := rule.on(column), cost)
            linked = seen.covered > 0 and alone > 0 and fisher_surprisal(*self.counts(target, own, tested)) >= cost
            rows = self.counts(target, own, ROWS)[0]
            return Part(column=column, rows=rows, strength=alone, strength_bound=bound, significant=linked)

        whole, (own_strength, bound, sample) = Sample(*self.counts(target, written, ROWS)), measured(written, cost)
        supporters, eligible = whole.covered - whole.exceptions, whole.total - whole.barred
        cells = np.array([[supporters, whole.exceptions], [eligible - supporters, whole.barred - whole.exceptions]])
        information, entropy = mutual_information(cells)
        (a, b), (c, d) = (cells if target.link == "only" else cells[:, ::-1]).tolist()
        return Capacity(
            protected=target.characteristic.name,
            group=target.group.name,
            link=target.link,
            conditions=written.conditions,
            text=format_rule(written),
            rows=whole.covered,
            exceptions=whole.exceptions,
            strength=own_strength,
            strength_bound=bound,
            grade=grade_for(own_strength, bound, self.options, estimated=target.characteristic.estimated),
            log_alpha=-cost,
            purity=supporters / max(whole.covered, 1),
            coverage=supporters / eligible,
            mutual_information=information,
            normalised_mutual_information=information / entropy,
            contingency=Contingency(covered_group=a, covered_others=b, uncovered_group=c, uncovered_others=d),
            sample=sample,
            parts=tuple(map(part, rule.columns, part_costs)),
            origin="user" if by == "user" else "search",
            copy=len(rule.columns) == 1 and rule.columns[0] in self.copies,
            held_out=by == "half",
            variable_conditions=() if written == rule else rule.conditions,
        )

    def sums(self, *rules: Rule) -> list[Floats]:
        """For each rule its people, and then any sums of survey weights and of their squares.

        Each of those is by ``ROWS``, ``PEOPLE`` or ``HELD_OUT``, and by class.
        """
        if new := [rule for rule in dict.fromkeys(rules) if rule not in self._sums]:
            given = {"rules": new, "classes": self._classes, "held": self._held, "weights": self.options.weights}
            sums = self.store.sum(_sums, self.store.partitions, self._cells, **given)
            if self.options.weights:  # rounded, so that the order of the rows cannot matter
                sums[:, 1:] = np.vectorize(lambda total: float(f"{total:.11g}"))(sums[:, 1:])
            self._sums.update(zip(new, sums, strict=True))
        return [self._sums[rule] for rule in rules]

    def counts(self, target: Target, rule: Rule, among: int) -> tuple[int, int, int, int]:
        """Covered people, exceptions, total and barred, among ``ROWS``, ``PEOPLE`` or ``HELD_OUT``."""
        (own, everyone), barred = (sums[0, among] for sums in self.sums(rule, EVERYONE)), target.barred_classes
        return int(own.sum()), int(own[barred].sum()), int(everyone.sum()), int(everyone[barred].sum())

    def _effective_counts(self, target: Target, rule: Rule, among: int) -> tuple[float, float, float, float]:
        """The ``counts`` or, with survey weights, those of an equally informative plain sample."""
        if not self.options.weights:
            return self.counts(target, rule, among)
        sides = np.array([~target.barred_classes, target.barred_classes]).T
        return effective_counts(*(sums[1:, among] @ sides for sums in self.sums(rule, EVERYONE)))


def _cells(people: Rows, characteristic: Characteristic) -> NDArray[np.int16]:
    """For each row, three times one more than its class, plus the innermost of the three sets that it is in."""
    innermost = np.full(len(characteristic.codes), ROWS, dtype=np.int8)
    innermost[people] = HELD_OUT
    innermost[searched_half(people)] = PEOPLE
    return 3 * (characteristic.codes.astype(np.int16) + 1) + innermost


def _sums(
    table: Table, cells: NDArray[Any], rules: Sequence[Rule], classes: int, held: Ints | None, weights: str | None
) -> Floats:
    """One partition's part of ``Describer.sums``. For a table of counts, ``held`` has each row's held-out people."""
    size = 3 * classes + 3

    def by_cell(met: Mask) -> Iterator[NDArray[Any]]:
        if table.counts is None or held is None:
            yield np.bincount(cells.compress(met), minlength=size)
        else:
            halves, people = np.add.outer([PEOPLE, HELD_OUT], cells // 3 * 3), np.array([table.counts - held, held])
            yield np.bincount(halves.ravel(), (people * met).ravel(), size)
        if weights:
            own = table.column(weights).values[table.column(weights).codes[met]].astype(np.float64)
            yield from (np.bincount(cells[met], own**power, size) for power in (1, 2))

    sums = np.array([list(by_cell(covered(rule, table))) for rule in rules], dtype=np.float64)
    innermost = sums.reshape(len(rules), -1, classes + 1, 3)[:, :, 1:].swapaxes(2, 3)
    return np.cumsum(innermost[:, :, ::-1], axis=2)[:, :, ::-1]
