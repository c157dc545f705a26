"""Recorded outcomes among people who are alike in columns that nobody named as controls. It is only observation."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from proxymine.capacity.results import Capacity
from proxymine.data.store import Handle
from proxymine.data.table import Column, Table
from proxymine.data.variables.arithmetic import quantities
from proxymine.harm.decisions import Recorded, decision_column, named_column
from proxymine.harm.design import Controls, Design, in_levels
from proxymine.harm.differencing import estimate_tells_of_few
from proxymine.harm.disparity import FEW
from proxymine.harm.estimate import Comparison, Estimate, estimate_if_possible
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.population import Population
from proxymine.harm.regression import fit
from proxymine.harm.results import AmongSimilar, Basis, Confounder, Disparity
from proxymine.harm.selection import MOST_LEVELS, spline
from proxymine.harm.side import Side
from proxymine.rules.cover import covered
from proxymine.search.table import SearchTable

CHOOSING_ROWS = 5000
"""Of each side, in the random sample that chooses the column."""
PIECES = 4
"""Of a number's spline. A number with no more values than the spline has terms is held at each value."""
MOST_ROWS, MOST_ALIKE = 20_000, 25


def find_confounder(
    searched: SearchTable, population: Handle[Population], outcomes: Handle[Outcomes], gap: Disparity
) -> Confounder | None:
    """The column that leaves the least of the gap, if its whole interval leaves under half.

    Columns are ranked by the far end of their interval, so a near-copy of the group cannot win by being imprecise.
    """
    store, alpha = searched.store, searched.options.alpha
    whole = store.submit(_comparison, population, outcomes, gap=gap)
    sample = store.submit(_sample, whole)

    def left(comparison: Handle[Comparison], column: str) -> Estimate | None:
        return store.compute(_remaining, comparison, outcomes, store.columns([column]), name=column)

    def largest_share(estimate: Estimate) -> float:
        return round(max(end / gap.gap for end in estimate.interval(alpha)), 9)

    shares = {column: largest_share(found) for column in searched.ordinary if (found := left(sample, column))}
    best = min(sorted(shares), key=shares.__getitem__, default=None)
    if best is None or not (found := left(whole, best)) or largest_share(found) >= 0.5:
        return None
    return store.compute(_held_fixed, whole, outcomes, store.columns([best]), name=best, gap=gap, alpha=alpha)


def against_the_outcome(
    searched: SearchTable, population: Handle[Population], outcomes: Handle[Outcomes], gap: Disparity
) -> Disparity:
    """A gap in scores or amounts, with that at an equal true outcome, and the outcome's gap at an equal score.

    The second is Cleary's test of a biased score. Either can show a gap where the other shows none.
    """
    store, options = searched.store, searched.options
    if not options.outcome or gap.rate is not None or gap.estimated:
        return gap
    truth = named_column(searched.table, options.outcome, "{outcome}")
    if truth.missing:  # those whose outcome is unknown would pass for people alike
        return gap
    score = decision_column(searched.table, options) if gap.source == "decisions" and truth.kind == "number" else None
    whole = store.submit(_comparison, population, outcomes, gap=gap)
    table = store.columns(column.name for column in (truth, score) if column)
    names = {"truth": truth.name, "score": score and score.name}
    return store.compute(_both_ways, whole, outcomes, table, **names, gap=gap, alpha=options.alpha)


def _both_ways(
    comparison: Comparison,
    outcomes: Outcomes,
    table: Table,
    *,
    truth: str,
    score: str | None,
    gap: Disparity,
    alpha: float,
) -> Disparity:
    """The gap with the regression of the score on the ``truth`` and, if the ``score`` is a column, the reverse one."""
    gap = replace(gap, at_equal_outcome=_held_fixed(comparison, outcomes, table, name=truth, gap=gap, alpha=alpha))
    if not score:
        return gap
    column = table.column(truth)
    reverse = replace(comparison, outcome=quantities(column)[column.codes[comparison.people.rows]])
    unsigned = replace(outcomes, higher_is_favourable=True)
    return replace(gap, at_equal_score=_held_fixed(reverse, unsigned, table, name=score, gap=gap, alpha=alpha))


def _comparison(population: Population, outcomes: Outcomes, gap: Disparity) -> Comparison:
    return outcomes.comparison(population.contrast_of(gap, outcomes.known))


def _sample(comparison: Comparison) -> Comparison:
    """The first ``CHOOSING_ROWS`` of each side, which are a random sample since the rows are shuffled."""
    sides = (np.flatnonzero(comparison.member == side)[:CHOOSING_ROWS] for side in (1, 0))
    return comparison.take(np.concatenate(list(sides)))


def _settles(column: Column, comparison: Comparison) -> bool:
    """Whether a cut or a set of levels gives every decision. That is the decision by another name, and no reason."""
    favoured, refused = (column.codes[comparison.people.rows[comparison.outcome == side]] for side in (1, 0))
    if column.ordered and favoured.size and refused.size:
        return bool(favoured.min() > refused.max() or refused.min() > favoured.max())
    return not np.intersect1d(favoured, refused).size


def _is_band(column: Column, comparison: Comparison) -> bool:
    """Whether its levels are bands cut from the amount: they neither overlap, nor stand apart as two jobs' pay can."""
    order = np.argsort(comparison.outcome, kind="stable")
    codes, steps = column.codes[comparison.people.rows[order]], np.diff(comparison.outcome[order])
    edges = np.diff(codes) != 0
    return bool(edges.sum() + 1 == len(np.unique(codes)) and not edges[steps.argmax()])


def _held_alike(column: Column, comparison: Comparison) -> tuple[Controls, Design]:
    """The column as a control: a spline if it is a number with many values, and otherwise levels."""
    controls, curved = Controls([column], comparison.people), column.ordered and column.distinct > PIECES + 2
    basis = spline(column.name, controls, comparison.people, PIECES) if curved else Basis(column.name, "levels")
    return controls, controls.design([(basis,)])


def _held_fixed(
    comparison: Comparison, outcomes: Outcomes, table: Table, *, name: str, gap: Disparity, alpha: float
) -> Confounder | None:
    """What least squares leaves of the gap with one column held alike. None if too few people can be compared."""
    controls, design = _held_alike(table.column(name), comparison)
    if not (found := estimate_if_possible(comparison, "units", design)):
        return None
    found = found.times(outcomes.sign)
    return Confounder(
        column=name,
        remaining=found.value,
        interval=found.interval(alpha),
        shown=found.is_shown(alpha, gap.comparisons),
        tells_of_few=estimate_tells_of_few(comparison, controls, design),
    )


def _remaining(comparison: Comparison, outcomes: Outcomes, table: Table, name: str) -> Estimate | None:
    """The gap that is left with one column held fixed. None for text, or a column that restates the outcome."""
    column = table.column(name)
    if column.kind == "text":
        return None
    if (_settles if outcomes.binary else _is_band)(column, comparison):
        return None
    comparison = comparison.merged([column.codes])
    _, design = _held_alike(column, comparison)
    if not (found := estimate_if_possible(comparison, "units", design)):
        return None
    # A category is exempt: a job can set nearly all of the pay, and be no measure of it.
    restates = column.ordered and _is_another_measure(design, comparison, binary=outcomes.binary)
    return None if restates else found.times(outcomes.sign)


def _is_another_measure(design: Design, comparison: Comparison, *, binary: bool) -> bool:
    """Whether a number shares most of its variance with the outcome: Fornell and Larcker's mark of the same construct.

    A decision is taken to be cut from a normal score, so its share is that of the biserial correlation.
    """
    weights = comparison.people.weights
    line = fit(design.plus(comparison.member), weights, comparison.outcome, "units")
    predicted = np.cov(line.predictor - line.slope * comparison.member, aweights=weights, ddof=0)
    if binary:
        cut = NormalDist().inv_cdf(np.average(comparison.outcome, weights=weights))
        return bool(predicted > NormalDist().pdf(cut) ** 2 / 2)
    return bool(predicted > np.cov(comparison.outcome, aweights=weights, ddof=0) / 2)


def recorded_sample(recorded: Recorded, population: Population) -> Side:
    """Some of the rows that have a recorded outcome, drawn at random."""
    return population.side(recorded.known).take(slice(MOST_ROWS))


def among_similar(
    sample: Table,
    drawn: Side,
    recorded: Recorded,
    population: Population,
    *,
    rule: Capacity,
    criterion: Sequence[str],
    alike: Collection[str],
) -> AmongSimilar:
    """How recorded outcomes differ with the rule's conditions on the ``criterion`` columns, among people who are alike.

    It is least squares on the ``alike`` columns, among those who meet the rest of the rule. No form is chosen: each
    column enters as flexibly as the people allow. ``sample`` holds the rows that were ``drawn``.
    """
    outcomes, names = Outcomes.on_record(recorded), tuple(alike)[:MOST_ALIKE]
    meets, values = covered(rule.rule.on(*criterion), sample), outcomes.oriented()[drawn.rows]
    everyone = Comparison(replace(outcomes.of(drawn), rows=np.arange(sample.rows)), meets.astype(np.float64), values)
    comparison = everyone.take(covered(rule.rule.without(*criterion), sample))
    comparison = comparison.merged(sample.column(name).codes for name in names)
    people = comparison.people
    found = AmongSimilar(people=people.people, alike_in=names)
    if min(people.take(comparison.member == side).people for side in (0, 1)) < FEW:
        return found
    columns = [*map(sample.column, names)]
    curves = [
        column.name for column in columns if column.ordered and column.distinct > min(MOST_LEVELS, people.records / FEW)
    ]
    # Columns that were not chosen as controls are many, so their rarer levels are pooled.
    pooled = (column if column.ordered or population.controls else in_levels(column, MOST_LEVELS) for column in columns)
    controls = Controls(pooled, people)
    terms = [(spline(name, controls, people, PIECES) if name in curves else Basis(name, "levels"),) for name in names]
    if not (estimate := estimate_if_possible(comparison, "units", controls.design(terms))):
        return found
    return replace(found, difference=estimate.value, interval=estimate.interval(population.options.alpha))
