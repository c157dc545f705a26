"""The search for where a gap is worst. Counts put a rule forward, and a regression on its people decides.

A segment is the people who meet a rule. A rule's bar is the z-score that it needs, given its share of alpha.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logit, ndtri_exp

from proxymine.capacity.bounds import Correction
from proxymine.capacity.problem import ranks_within
from proxymine.data.store import Handle
from proxymine.data.table import MISSING, Column, Ints, Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.design import Controls, in_levels
from proxymine.harm.disparity import FEW
from proxymine.harm.estimate import MOST_COLUMNS, Comparison, Estimate, critical_value, estimate_if_possible, two_sided
from proxymine.harm.gaps import measure_contrasts
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.population import Population
from proxymine.harm.regression import fit
from proxymine.harm.results import Basis, Disparity, Form, Segment
from proxymine.rules.bind import on_columns
from proxymine.rules.bins import even_starts
from proxymine.rules.counter import Counter
from proxymine.rules.cover import covered
from proxymine.rules.rule import Rule
from proxymine.rules.space import Space
from proxymine.rules.text import format_rule
from proxymine.search.grid import features_of, terms_of
from proxymine.search.table import SearchTable

FINE, COARSE = 63, 15
"""The detail of a rule's only condition, and of each of two."""
PARENTS, PER_COLUMN = 40, 6
BANDS = 8
WIDER = 1.25
"""A segment's gap must pass so many times that outside. An odds ratio that is the same for everyone still looks a
little wider among people who are more alike, and a long table would show that."""
Rules = NDArray[np.int32]
MOST_FOUND, MOST_TRIED = 5, 8
NEAR_MISS = 1.0
"""In standard errors. The counts are only a guide to what the regression will find."""
HELD_BANDS, HELD_LEVELS = 32, 200
SAME_ORDER = 0.999
"""A rank correlation that an amount's percentiles reach, and a pay scale's dozen grades do not."""


class PooledGap:
    """A gap over the whole table, with the people and the controls behind it, from which its segments are tested."""

    def __init__(self, population: Population, outcomes: Outcomes, gap: Disparity, form: Form) -> None:
        self.population, self.outcomes, self.gap = population, outcomes, gap
        self.comparison = outcomes.comparison(population.contrast_of(gap, outcomes.known))
        self.controls = population.controls_for(gap.protected)
        self.form = form.on([column.name for column in self.controls])

    def estimates(self, parts: Sequence[Comparison], held: Sequence[Column] = ()) -> list[Estimate | None]:
        """The gap in each part of its people, all on one scale. The levels of ``held`` are further controls."""
        terms = [*self.form.terms, *((Basis(column.name, "levels"),) for column in held)]
        # Where one side gets nothing there is no ratio, but only a difference.
        totals = ((part.outcome @ part.member, part.outcome @ (1 - part.member)) for part in parts)
        lopsided = any(min(both) == 0 < max(both) for both in totals)
        scale = "units" if self.form.scale == "log mean" and lopsided else self.form.scale
        designs = (Controls([*self.controls, *held], part.people).design(terms) for part in parts)
        return [estimate_if_possible(part, scale, design) for part, design in zip(parts, designs, strict=True)]


def standing_out(inside: Any, variance: Any, outside: Any, outside_variance: Any) -> Floats:
    """By how many standard errors the gap inside is beyond both 0 and ``WIDER`` times the gap outside."""
    beyond = np.abs(inside) - WIDER * np.maximum(np.sign(inside) * outside, 0)
    return np.asarray(beyond / np.sqrt(variance + WIDER**2 * outside_variance))


def classify(pooled: PooledGap) -> tuple[NDArray[np.int16], Floats, float | None]:
    """Put people in classes by their group, their outcome, and the outcome that the controls lead one to expect.

    Returns the class of each row of the table, and the ``means`` and ``spread`` that a ``Screen`` needs.
    """
    comparison, controls, form = pooled.comparison, pooled.controls, pooled.form
    people, member, outcome, spread = comparison.people, comparison.member, comparison.outcome, None
    amounts = form.scale != "log odds"
    if form.scale in ("logarithm", "log mean"):
        outcome = np.log(outcome + (outcome.mean() if form.scale == "log mean" else 0) + 1e-300)
    outcome, expected = pooled.outcomes.sign * outcome, np.zeros(len(member))
    if controls and (design := Controls(controls, people).design(form.terms)).width <= MOST_COLUMNS:
        line = fit(design.plus(member), people.weights, outcome, "units")
        expected = line.predictor - line.slope * member
    if amounts:
        outcome = outcome - expected
        spread = float(np.cov(outcome, aweights=people.weights, ddof=0))
    else:  # a line ranks people nearly as a logistic regression would, at a tenth of the cost
        ranks = _bands(expected, people.counts, 4 * BANDS)
        expected = (np.bincount(ranks, people.weights * outcome) / np.bincount(ranks, people.weights))[ranks]
    keys = (member, outcome) if amounts else (member, outcome, expected)
    combined = sum(_bands(key, people.counts) * BANDS**place for place, key in enumerate(keys))
    class_of_row = np.cumsum(np.bincount(combined) > 0)[combined] - 1
    weights = people.weights * people.records / people.weights.sum()
    figures = np.ones(len(class_of_row)), member, member**2, outcome, member * outcome, expected, member * expected
    sums = np.column_stack([np.bincount(class_of_row, weights * figure) for figure in figures])
    labels = np.full(len(pooled.outcomes.values), MISSING, dtype=np.int16)
    labels[people.rows] = class_of_row
    return labels, sums / np.bincount(class_of_row, people.counts)[:, None], spread


def _bands(values: Floats, counts: Floats, most: int = BANDS) -> Ints:
    """Each value's band, among so many that hold about as many people each."""
    codes = pd.factorize(values.round(7), sort=True)[0]
    return np.searchsorted(even_starts(np.bincount(codes, counts), most - 1), codes, side="right") - 1


@dataclass(frozen=True, eq=False)
class Screen:
    """Estimates the gap inside many rules at once, roughly, from their counts of people in each class."""

    space: Space
    counter: Counter
    means: Floats
    """By class, a person's weight, and that times each of the figures that ``_gap`` adds up."""
    spread: float | None
    """For amounts, the variance that the controls leave."""

    @np.errstate(all="ignore")
    def candidates(self, alpha: float) -> tuple[Rules, Ints]:
        """Rules whose gap passes ``WIDER`` times everyone's, with their counts. Each condition must add something."""
        singles, terms = (terms_of(self.space, range(len(self.space.features)), detail) for detail in (FINE, COARSE))
        features, alone = features_of(self.space, terms), self.counter.count(terms[:, None])
        (own, own_variance), (rest, rest_variance) = self._gap(alone), self._gap(self.counter.totals - alone)
        promise = np.nan_to_num(np.abs(own - rest) / np.sqrt(own_variance + rest_variance)).round(6)
        best = np.flatnonzero(ranks_within(features, promise) < PER_COLUMN)
        best = best[np.argsort(-promise[best], kind="stable")[:PARENTS]]
        both = self.counter.extend(terms[best, None], terms, np.zeros(len(best), dtype=np.int64))
        first, second = np.repeat(best, len(terms)), np.tile(np.arange(len(terms)), len(best))
        adds = np.min([self.wider(both, alone[parent] - both) for parent in (first, second)], axis=0)
        kept = (adds > critical_value(2 * alpha / len(terms))) & (features[first] != features[second])
        pairs = terms[np.unique(np.sort(np.column_stack([first, second])[kept]), axis=0)]
        rules = np.concatenate([np.column_stack([singles, np.full_like(singles, -1)]), pairs])
        counts = self.counter.count(rules)
        own, whole = self._gap(counts)[0], self._gap(self.counter.totals[None])[0]
        wider = (np.abs(own) - WIDER * np.sign(own) * whole).round(6) > 0
        return rules[wider], counts[wider]

    @np.errstate(all="ignore")
    def wider(self, inside: Ints, outside: Ints) -> Floats:
        """``standing_out`` from the counts inside and outside each rule, or 0 where people are too few."""
        return np.nan_to_num(standing_out(*self._gap(inside), *self._gap(outside))).round(6)

    def _gap(self, counts: Ints) -> tuple[Floats, Floats]:
        """The gap and its variance for each row of counts by class: in amounts, or else in log odds."""
        weight, *sums = (counts @ self.means).T
        share, square, outcome, own_outcome, chance, own_chance = (total / weight for total in sums)
        variance, ends = square - share**2, np.array([1 - share, -share])
        sizes = weight * variance / np.abs(ends)
        sizes[:, ~(sizes.min(axis=0) >= 2 * FEW - 1e-6)] = np.nan
        observed = outcome + ends * (own_outcome - share * outcome) / variance
        if self.spread is not None:
            return observed[0] - observed[1], self.spread * (1 / sizes).sum(axis=0)
        expected = chance + ends * (own_chance - share * chance) / variance
        observed, expected = (observed.clip(0, 1) * sizes + 1) / (sizes + 2), expected.clip(1e-6, 1 - 1e-6)
        own, other = logit(observed) - logit(expected)
        return own - other, (1 / (sizes * observed * (1 - observed))).sum(axis=0)


def find_segments(
    searched: SearchTable, pooled: Handle[PooledGap], gap: Disparity, targets: int
) -> Iterator[tuple[float, Segment]]:
    """The segments in which a gap is wider, each after how far it clears its bar. So many ``targets`` share alpha."""
    store, alpha = searched.store, searched.options.alpha
    excluded = [name for known in searched.characteristics if known.name == gap.protected for name in known.columns]
    if gap.rate is None:
        ranks = store.submit(_ranks, pooled)
        numbers = [name for name in searched.ordinary if searched.table.features[name].ordered]
        excluded += [name for name in numbers if store.compute(_restates, pooled, ranks, store.column(name))]
    space = Space(feature for feature in searched.features if feature.name not in excluded)
    if not space.features:
        return
    classes = store.submit(classify, pooled)
    means, spread = store.compute(itemgetter(1, 2), classes)
    counter = searched.counter(space, store.submit(itemgetter(0), classes), len(means))
    screen, correction = Screen(space, counter, means, spread), Correction(space, alpha=alpha, targets=targets, depth=2)
    rules, whole = screen.candidates(alpha)
    if not len(rules):
        return
    coded = [tuple(number for number in rule if number >= 0) for rule in rules.tolist()]
    bars = -ndtri_exp([-correction.cost(rule) for rule in coded])
    inside, everyone, tried = whole, counter.totals, np.zeros(len(rules), dtype=np.bool_)
    sizes, columns = whole.sum(axis=1), [space.features_of(rule) for rule in coded]
    taken: list[int] = []

    def judged(place: int) -> tuple[float, Disparity] | None:
        rule, *others = (space.decode(coded[at]) for at in (place, *taken))
        table = store.columns([name for each in (rule, *others) for name in each.columns])
        if on_columns(rule, searched.table) is None:
            return None
        return store.compute(_judge, pooled, table, rule=rule, others=others, bar=bars[place])

    for _ in range(MOST_TRIED):
        promise = np.where(tried, -np.inf, screen.wider(inside, everyone - inside) - bars)
        best = int(promise.argmax())
        if promise[best] < -NEAR_MISS or len(taken) == MOST_FOUND:
            return
        shared = counter.within(rules, rules[[best]]).sum(axis=1)
        if not (found := judged(best)):
            tried |= 2 * shared > np.maximum(sizes, sizes[best])
            continue
        # The counts cannot hold people alike, so they may favour a rule that is too broad.
        close = np.flatnonzero((shared == sizes) & (sizes < sizes[best]) & (promise > promise[best] - 2 * NEAR_MISS))
        narrower = max((at for at in close.tolist() if columns[at] == columns[best]), key=promise.item, default=None)
        tried |= 2 * shared > np.minimum(sizes, sizes[best])
        if narrower is not None and (rival := judged(narrower)) and rival[0] > found[0]:
            best, found = narrower, rival
        rule = on_columns(space.decode(coded[best]), searched.table)
        assert rule is not None
        yield found[0], Segment(**vars(found[1]), origin="found", conditions=rule.conditions, text=format_rule(rule))
        # Its people are set aside, so that no later rule can restate it.
        taken.append(best)
        inside = whole - counter.within(rules, rules[taken])
        everyone = counter.totals - counter.within(np.full((1, 1), -1, dtype=np.int32), rules[taken])[0]


def _ranks(pooled: PooledGap, column: Column | None = None) -> Floats:
    """Each row's weighted mid-rank in the column or, without one, in the outcome."""
    people, outcome = pooled.comparison.people, pooled.comparison.outcome
    codes = pd.factorize(outcome if column is None else column.codes[people.rows], sort=True)[0]
    totals = np.bincount(codes, people.weights)
    return np.asarray((totals.cumsum() - totals / 2)[codes])


def _restates(pooled: PooledGap, outcome_ranks: Floats, column: Column) -> bool:
    """Whether the column is the amount on another scale, by Spearman's correlation."""
    moments = np.cov(_ranks(pooled, column), outcome_ranks, aweights=pooled.comparison.people.weights, ddof=0)
    return bool(moments[0, 1] ** 2 > SAME_ORDER**2 * moments[0, 0] * moments[1, 1])


def _judge(
    pooled: PooledGap, table: Table, rule: Rule, others: Sequence[Rule], bar: float
) -> tuple[float, Disparity] | None:
    """How far the rule clears its bar, and the gap inside it. People are held alike in its own columns too."""
    met, named = covered(rule, table), [column.name for column in pooled.controls]
    own = [column for name in rule.columns if name not in named and (column := table.column(name)).kind != "text"]
    own = [in_levels(column, HELD_BANDS if column.ordered else HELD_LEVELS) for column in own]
    place = met.astype(np.int8)
    for other in others:
        place[covered(other, table)] = -1
    comparison = pooled.comparison.merged([place, *(column.codes for column in (*pooled.controls, *own))])
    sides = [comparison.take(place[comparison.people.rows] == side) for side in (1, 0)]
    if min(side.smaller_side for side in sides) < 2 * FEW:
        return None

    inside, outside = pooled.estimates(sides, own)
    if not inside or critical_value(inside.cautious_p_value) < bar or not outside:
        return None
    # Where one side gets none of a decision, Wald's error overstates the doubt that the test leaves.
    error = min(inside.error, inside.value / inside.deviations)
    margin = float(standing_out(inside.value, error**2, outside.value, outside.error**2))
    clear = min(critical_value(two_sided(margin, min(inside.freedom, outside.freedom))), margin) - bar
    if not clear > 0:
        return None

    part, outcomes = pooled.population.among(pooled.population.side(met)), pooled.outcomes
    contrast = part.contrast_of(pooled.gap, outcomes.known)
    if inside.value * outcomes.sign > 0:  # a segment is told for whichever of the two fares worse there
        contrast = replace(contrast.reversed(), focus=0)
    (gap,) = measure_contrasts(part, outcomes, pooled.form, [contrast])
    return (clear, replace(gap, shown=gap.shown or not gap.adjusted)) if gap.gap < 0 or gap.adjusted else None
