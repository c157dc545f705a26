"""The search for where a gap is worst. Counts put a rule forward, and a regression on its people decides."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np
from scipy.special import ndtri_exp

from proxymine.capacity.correction import Correction
from proxymine.data.store import Handle
from proxymine.data.table import Column, Mask, Table
from proxymine.harm.disparity import FEW, Outcomes
from proxymine.harm.gaps import measure_contrast, with_controls
from proxymine.harm.population import Population
from proxymine.harm.results import Disparity, Segment
from proxymine.harm.segments.effect import Compared, deviations, standing_out
from proxymine.harm.segments.screen import Classes, Screen, classify
from proxymine.rules.bins import even_starts
from proxymine.rules.cover import covered
from proxymine.rules.dummies import on_columns
from proxymine.rules.rule import Rule
from proxymine.rules.space import Space
from proxymine.rules.text import format_rule
from proxymine.search.table import SearchTable

MOST_FOUND, MOST_TRIED = 5, 8
NEAR_MISS = 1.0
"""In standard errors. The counts are only a guide to what the regression will find."""
HELD_BANDS, HELD_LEVELS = 32, 200


@dataclass(frozen=True, eq=False)
class _Comparison:
    population: Population
    outcomes: Outcomes
    gap: Disparity
    compared: Compared


def find_segments(
    searched: SearchTable, population: Handle[Population], outcomes: Handle[Outcomes], gaps: Sequence[Disparity]
) -> list[Segment]:
    """The clearest first. Alpha is shared among the ``gaps``, the two ways that each could go, and all the rules."""
    found = [one for gap in gaps for one in _search(searched, population, outcomes, gap, 2 * len(gaps))]
    return [segment for _, segment in sorted(found, key=lambda pair: -round(pair[0], 6))[:MOST_FOUND]]


def _search(
    searched: SearchTable, population: Handle[Population], outcomes: Handle[Outcomes], gap: Disparity, targets: int
) -> Iterator[tuple[float, Segment]]:
    store, alpha = searched.store, searched.options.alpha
    own = [name for one in searched.characteristics if one.name == gap.protected for name in one.columns]
    space = Space(feature for feature in searched.features if feature.name not in own)
    if not space.features:
        return
    comparison = store.submit(_comparison, population, outcomes, gap=gap)
    classes = store.submit(_classes, comparison)
    means, spread = store.compute(attrgetter("means", "spread"), classes)
    counter = searched.counter(space, store.submit(attrgetter("labels"), classes), len(means))
    screen, correction = Screen(space, counter, means, spread), Correction(space, alpha=alpha, targets=targets, depth=2)
    whole = counter.count(rules := screen.candidates(alpha))
    if not (wider := screen.beyond_the_whole(whole)).any():
        return
    rules, whole = rules[wider], whole[wider]
    coded = [tuple(number for number in rule if number >= 0) for rule in rules.tolist()]
    bars = -ndtri_exp([-correction.cost(rule) for rule in coded])
    inside, everyone, tried = whole, counter.totals, np.zeros(len(rules), dtype=np.bool_)
    sizes, columns = whole.sum(axis=1), [space.features_of(rule) for rule in coded]
    taken: list[int] = []

    def judged(place: int) -> tuple[float, Disparity] | None:
        rule, *others = (space.decode(coded[one]) for one in (place, *taken))
        table = store.columns([name for one in (rule, *others) for name in one.columns])
        if on_columns(rule, searched.table) is None:
            return None
        return store.compute(_judge, comparison, table, rule=rule, others=others, bar=bars[place])

    for _ in range(MOST_TRIED):
        merit = np.where(tried, -np.inf, screen.wider(inside, everyone - inside) - bars)
        best = int(merit.argmax())
        if merit[best] < -NEAR_MISS or len(taken) == MOST_FOUND:
            return
        shared = counter.within(rules, rules[[best]]).sum(axis=1)
        if not (found := judged(best)):
            tried |= 2 * shared > np.maximum(sizes, sizes[best])
            continue
        # The counts cannot hold people alike, so they may favour a rule that is too broad.
        close = np.flatnonzero((shared == sizes) & (sizes < sizes[best]) & (merit > merit[best] - 2 * NEAR_MISS))
        narrower = max((at for at in close.tolist() if columns[at] == columns[best]), key=merit.item, default=None)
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


def _comparison(population: Population, outcomes: Outcomes, gap: Disparity) -> _Comparison:
    return _Comparison(population, outcomes, gap, Compared.of(population.contrast_of(gap, outcomes.known), outcomes))


def _classes(one: _Comparison) -> Classes:
    return classify(one.compared, one.population.controls_for(one.gap.protected), len(one.outcomes.scores.values))


def _judge(
    one: _Comparison, table: Table, rule: Rule, others: Sequence[Rule], bar: float
) -> tuple[float, Disparity] | None:
    """How far the rule clears its bar, and the gap inside it. People are held alike in its own columns too."""
    controls, met = one.population.controls_for(one.gap.protected), covered(rule, table)
    own = [table.column(name) for name in rule.columns if name not in [column.name for column in controls]]
    held, place = [*controls, *(_in_levels(column) for column in own if column.kind != "text")], met.astype(np.int8)
    for other in others:
        place[covered(other, table)] = -1
    compared = one.compared.merged([place, *(column.codes for column in held)])
    sides = [compared.take(place[compared.people.rows] == side) for side in (1, 0)]
    if min(size for side in sides for size in side.sizes) < 2 * FEW:
        return None
    inside = sides[0].effect(held, added=2)
    if not inside or abs(inside.size) < bar * inside.error or not (outside := sides[1].effect(held, added=2)):
        return None
    margin = float(standing_out(inside.size, inside.error**2, outside.size, outside.error**2))
    clear = deviations(margin, 1, min(inside.freedom, outside.freedom)) - bar
    gap = _gap_inside(one, met, reverse=inside.size > 0) if clear > 0 else None
    return (clear, gap) if gap and (gap.gap < 0 or gap.adjusted) else None


def _gap_inside(one: _Comparison, met: Mask, *, reverse: bool) -> Disparity:
    """For whichever of the two fares worse there."""
    part = one.population.among(one.population.everyone[met[one.population.everyone]], one.population.people)
    contrast = one.population.contrast_of(one.gap, met if one.outcomes.known is None else met & one.outcomes.known)
    contrast = contrast.reversed() if reverse else contrast
    (gap,) = with_controls(part, one.outcomes, [contrast], [measure_contrast(part, contrast, one.outcomes, 1)])
    return replace(gap, shown=gap.shown or not gap.adjusted)


def _in_levels(column: Column) -> Column:
    """A number in bands, or the commonest levels with the rest as one."""
    codes = np.arange(len(column.values))
    if column.ordered:
        levels = np.searchsorted(even_starts(column.counts, HELD_BANDS - 1), codes, side="right") - 1
    else:
        levels = np.argsort(np.argsort(-column.counts, kind="stable")).clip(max=HELD_LEVELS)
    return Column(column.name, "category", np.append(levels, -1).astype(np.int32)[column.codes], np.unique(levels))
