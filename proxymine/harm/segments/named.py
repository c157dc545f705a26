"""Each gap inside every level, band or period of a column, and whether those differ."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from proxymine.data.table import FEWEST_HOLDERS, RARE, Column, Ints, Table
from proxymine.errors import InputError
from proxymine.harm.contrasts import Contrast, Multiplicity
from proxymine.harm.disparity import FEW
from proxymine.harm.estimate import Estimate
from proxymine.harm.gaps import PooledGap, measure_contrast, with_controls
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.population import Population
from proxymine.harm.results import Breakdown, Disparity, Form, Segment
from proxymine.rules.bins import bin_column
from proxymine.rules.cover import admitted
from proxymine.rules.rule import Condition, Rule
from proxymine.rules.space import RANGE, Space, Term
from proxymine.rules.text import format_rule

MOST_SEGMENTS = 1000
MOST_VALUES, BANDS, MOST_PERIODS = 30, 5, 24
"""A column with up to so many numbers is broken down by each, and any other into bands."""


def segment_rules(column: Column) -> list[Rule]:
    """A rule for each level, band or period of a column, and for blanks. A value too rare to name has none."""
    if column.kind == "text" or column.identifying or not column.distinct:
        raise InputError.of("{by} needs categories, numbers or dates, and {!r} is blank, text or an ID.", column.name)
    if column.kind == "date":
        rules = list(_periods(column))
    elif column.ordered and column.distinct > MOST_VALUES:
        space = Space([bin_column(column, BANDS - 1, 0)])
        rules = [space.decode((space.number(Term(0, RANGE, (at, at))),)) for at in range(space.features[0].size)]
    else:
        pooled = column.pooled()
        values = (value for code in range(len(pooled.values)) if (value := pooled.value(code)) != RARE)
        rules = [Rule((Condition(column.name, "==", value),)) for value in values]
    if len(rules) > MOST_SEGMENTS:
        raise InputError.of(
            "{by} {!r} would make {:,} segments, and the limit is {:,}. Merge some, or give it as a {control}.",
            column.name,
            len(rules),
            MOST_SEGMENTS,
        )
    return [*rules, Rule((Condition(column.name, "missing"),))] if column.missing else rules


def break_down(
    population: Population, outcomes: Outcomes, table: Table, *, name: str, form: Form, pooled: Sequence[Disparity]
) -> tuple[list[Segment], list[Breakdown]]:
    """The gaps in each segment of a column, and whether those of each ``pooled`` gap differ."""
    column, everyone = table.column(name), population.everyone
    rules, oriented, places = segment_rules(column), outcomes.oriented(), _places(column)
    parts = [population.among(everyone.take(own)) for own in _divided(places[everyone.rows], len(rules))]
    compared = [list(filter(_can_be_shown, part.contrasts(oriented, outcomes.known))) for part in parts]
    multiplicity, segments = Multiplicity.among(*compared), []
    for rule, part, contrasts in zip(rules, parts, compared, strict=True):
        gaps = [measure_contrast(part, contrast, outcomes, multiplicity) for contrast in contrasts]
        for gap in with_controls(part, outcomes, form, contrasts, gaps):
            segments.append(Segment(**vars(gap), origin="named", conditions=rule.conditions, text=format_rule(rule)))
    tests = (_breakdown(PooledGap(population, outcomes, gap, form), column, places, segments) for gap in pooled)
    least = population.options.alpha / max(len(pooled), 1)
    return segments, [replace(test, differ=test.p_value is not None and test.p_value <= least) for test in tests]


def _places(column: Column) -> Ints:
    """For each row, the number of its segment among ``segment_rules``, or -1."""
    place_of_code = np.full(len(column.values) + 1, -1)
    for place, rule in enumerate(segment_rules(column)):
        place_of_code[admitted(rule, column)] = place
    return place_of_code[column.codes]


def heterogeneity(estimates: Sequence[Estimate]) -> tuple[Estimate, float]:
    """Their inverse-variance mean, and the p-value that they share it: Cochran's Q with Welch's correction."""
    values, errors, freedoms = np.array([(found.value, found.error, found.freedom) for found in estimates]).T
    weights, count = errors**-2, len(estimates)
    common = Estimate(float(np.average(values, weights=weights)), float(weights.sum() ** -0.5))
    doubt = max(((1 - weights / weights.sum()) ** 2 / freedoms).sum() / (count**2 - 1), 1e-9)
    ratio = weights @ (values - common.value) ** 2 / (count - 1) / (1 + 2 * (count - 2) * doubt)
    return common, float(fdtrc(count - 1, 1 / (3 * doubt), ratio))


def _can_be_shown(contrast: Contrast) -> bool:
    """Whether it is between whole groups that are both large enough for their means to hide each person."""
    return not contrast.within and min(contrast.own.people, contrast.other.people) >= FEWEST_HOLDERS


def _divided(places: Ints, count: int) -> list[Ints]:
    """For each number from 0 to below ``count``, where it stands among the ``places``."""
    return np.split(np.argsort(places, kind="stable"), np.cumsum(np.bincount(places + 1, minlength=count + 1))[:-1])[1:]


def _periods(column: Column) -> Iterator[Rule]:
    """Months, or quarters or years if there would be too many."""
    for unit in "MQY":
        periods = pd.period_range(column.values[0], column.values[-1], freq=unit)
        if len(periods) <= MOST_PERIODS:
            break
    for first, after in pairwise(f"{period.start_time:%Y-%m-%d}" for period in (*periods, periods[-1] + 1)):
        yield Rule((Condition(column.name, ">=", first), Condition(column.name, "<", after)))


def _breakdown(pooled: PooledGap, column: Column, places: Ints, listed: Sequence[Segment]) -> Breakdown:
    """Whether the gap differs among the segments. ``places`` gives each row's segment."""
    gap, comparison = pooled.gap, pooled.comparison.merged([places, *(control.codes for control in pooled.controls)])
    parts = map(comparison.take, _divided(places[comparison.people.rows], int(places.max()) + 1))
    estimates = list(filter(None, pooled.estimates([part for part in parts if part.smaller_side >= FEW])))
    shown = np.zeros(len(column.values) + 1, dtype=np.bool_)
    for segment in (segment for segment in listed if segment.protected == gap.protected):
        shown |= admitted(segment.rule, column)
    found = Breakdown(
        column=column.name,
        protected=gap.protected,
        group=gap.group,
        reference=gap.reference,
        source=gap.source,
        left_out=comparison.people.take(~shown[column.codes[comparison.people.rows]]).people,
    )
    if len(estimates) < 2:
        return found
    common, chance = heterogeneity(estimates)
    turned = common.is_shown(pooled.population.options.alpha) and common.value * pooled.outcomes.sign * gap.gap < 0
    return replace(found, p_value=chance, opposite=bool(gap.shown and turned))
