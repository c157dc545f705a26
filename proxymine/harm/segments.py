"""Where a gap is: in each level, band or period of a ``--by`` column, and in the segments that a search finds."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import fdtrc

from proxymine.data.store import Handle
from proxymine.data.table import FEWEST_HOLDERS, RARE, Column, Table
from proxymine.errors import InputError
from proxymine.harm.disparity import FEW
from proxymine.harm.estimate import Estimate
from proxymine.harm.gaps import Gaps, measure_contrasts, screened
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.population import Contrast, Population, count_comparisons
from proxymine.harm.results import Breakdown, Disparity, Segment
from proxymine.harm.segment_search import MOST_FOUND, PooledGap, find_segments
from proxymine.harm.similar import against_the_outcome, find_confounder
from proxymine.plumbing.threads import one_thread
from proxymine.rules.bins import bin_column
from proxymine.rules.counter import rows_by_class
from proxymine.rules.cover import admitted
from proxymine.rules.rule import Condition, Rule
from proxymine.rules.space import RANGE, Space, Term
from proxymine.rules.text import format_rule
from proxymine.search.table import SearchTable

MOST_COMPARISONS, MOST_EXPLAINED = 6, 3
MOST_SEGMENTS = 1000
MOST_VALUES, BANDS, MOST_PERIODS = 30, 5, 24
"""A column with up to so many numbers is broken down by each, and any other into bands."""


def with_segments(
    gaps: Gaps, searched: SearchTable, population: Handle[Population], outcomes: Handle[Outcomes]
) -> Gaps:
    """Add the breakdowns that ``--by`` names, the segments that a search finds, and any confounder of a gap."""
    if not (form := gaps.form):
        return gaps
    store, options = searched.store, searched.options
    pooled = [gap for gap in gaps.disparity if not gap.within and not gap.too_weak]
    largest = sorted(pooled, key=lambda gap: (not gap.focus, -min(gap.rows, gap.reference_rows)))
    # Each characteristic's largest group comes before any second one.
    turns = {gap: [rival for rival in largest if rival.protected == gap.protected].index(gap) for gap in largest}
    leading = sorted(largest, key=turns.__getitem__)[:MOST_COMPARISONS]
    large = [gap for gap in leading if min(gap.rows, gap.reference_rows) >= 4 * FEW and searched.ordinary]
    shown = [gap for gap in pooled if gap.shown and gap.source == "decisions" and not gap.estimated]
    shown.sort(key=lambda gap: (not gap.focus, gap.gap > 0, -(gap.standard_deviations or 0)))
    found: list[tuple[float, Segment]] = []
    with one_thread():
        for name in options.by:
            table = store.columns([name])
            gaps = store.compute(_with_breakdown, population, outcomes, table, name=name, gaps=gaps, leading=leading)
        for gap in large:
            compared = store.submit(PooledGap, population, outcomes, gap=gap, form=form)
            found += find_segments(searched, compared, gap, 2 * len(large))  # a gap may be wider either way
        unexplained = [] if options.controls else shown[:MOST_EXPLAINED]
        confounders = {gap: find_confounder(searched, population, outcomes, gap) for gap in unexplained}
        checked = {gap: against_the_outcome(searched, population, outcomes, gap) for gap in leading}
        disparity = tuple(
            replace(checked.get(gap, gap), searched=gap in large, confounder=confounders.get(gap))
            for gap in gaps.disparity
        )
        clearest = [segment for _, segment in sorted(found, key=lambda pair: -round(pair[0], 6))[:MOST_FOUND]]
        gaps = replace(gaps, disparity=disparity, segments=(*gaps.segments, *clearest))
        columns = store.columns({name for segment in gaps.segments for name in segment.rule.columns})
        return store.compute(screened, population, outcomes, columns, gaps=gaps) if gaps.segments else gaps


def segment_rules(column: Column) -> list[Rule]:
    """A rule for each level, band or period of a column, and for blanks. A value too rare to name has none."""
    if column.kind == "text" or column.identifying or not column.distinct:
        raise InputError.of("{by} needs categories, numbers or dates, and {!r} is blank, text or an ID.", column.name)
    if column.kind == "date":
        for unit in "MQY":  # months, or quarters or years if there would be too many
            if len(periods := pd.period_range(column.values[0], column.values[-1], freq=unit)) <= MOST_PERIODS:
                break
        days = pairwise(f"{period.start_time:%Y-%m-%d}" for period in (*periods, periods[-1] + 1))
        rules = [Rule((Condition(column.name, ">=", first), Condition(column.name, "<", end))) for first, end in days]
    elif column.ordered and column.distinct > MOST_VALUES:
        space = Space([bin_column(column, BANDS - 1, 0)])
        rules = [space.decode((space.number(Term(0, RANGE, (at, at))),)) for at in range(space.features[0].size)]
    else:
        pooled = column.pooled()
        values = (value for code in range(len(pooled.values)) if (value := pooled.value(code)) != RARE)
        rules = [Rule((Condition(column.name, "==", value),)) for value in values]
    if len(rules) > MOST_SEGMENTS:
        message = "{by} {!r} would make {:,} segments, and the limit is {:,}. Merge some, or give it as a {control}."
        raise InputError.of(message, column.name, len(rules), MOST_SEGMENTS)
    return [*rules, Rule((Condition(column.name, "missing"),))] if column.missing else rules


def _with_breakdown(
    population: Population, outcomes: Outcomes, table: Table, *, name: str, gaps: Gaps, leading: Sequence[Disparity]
) -> Gaps:
    """Add the gaps in each segment of one ``--by`` column, and whether the ``leading`` gaps differ among them."""
    assert gaps.form
    column, everyone, oriented = table.column(name), population.everyone, outcomes.oriented()
    rules, place_of_code = segment_rules(column), np.full(len(column.values) + 1, -1, dtype=np.int16)
    for place, rule in enumerate(rules):
        place_of_code[admitted(rule, column)] = place
    places = place_of_code[column.codes]
    parts = [population.among(everyone.take(own)) for own in rows_by_class(places[everyone.rows], len(rules))]
    compared = [list(filter(_can_be_listed, part.contrasts(oriented, outcomes.known))) for part in parts]
    comparisons, segments, breakdowns = count_comparisons(*compared), [], []
    for rule, part, contrasts in zip(rules, parts, compared, strict=True):
        for gap in measure_contrasts(part, outcomes, gaps.form, contrasts, comparisons):
            segments.append(Segment(**vars(gap), origin="named", conditions=rule.conditions, text=format_rule(rule)))
    for gap in leading:
        listed = [any(contrast.protected == gap.protected for contrast in contrasts) for contrasts in compared]
        pooled = PooledGap(population, outcomes, gap, gaps.form)
        breakdowns.append(_breakdown(pooled, name, places, listed, len(leading)))
    return gaps.joined(Gaps(segments=tuple(segments), breakdowns=tuple(breakdowns)))


def _can_be_listed(contrast: Contrast) -> bool:
    """Whether it is between whole groups that are both large enough for their means to hide each person."""
    return not contrast.within and min(contrast.own.people, contrast.other.people) >= FEWEST_HOLDERS


def heterogeneity(estimates: Sequence[Estimate]) -> tuple[Estimate, float]:
    """Their inverse-variance mean, and the p-value that they share it: Cochran's Q with Welch's correction."""
    values, errors, freedoms = np.array([(found.value, found.error, found.freedom) for found in estimates]).T
    weights, count = errors**-2, len(estimates)
    common = Estimate(float(np.average(values, weights=weights)), float(weights.sum() ** -0.5))
    doubt = max(((1 - weights / weights.sum()) ** 2 / freedoms).sum() / (count**2 - 1), 1e-9)
    ratio = weights @ (values - common.value) ** 2 / (count - 1) / (1 + 2 * (count - 2) * doubt)
    return common, float(fdtrc(count - 1, 1 / (3 * doubt), ratio))


def _breakdown(pooled: PooledGap, column: str, places: NDArray[np.int16], listed: list[bool], tests: int) -> Breakdown:
    """Whether a gap differs among segments. ``places`` gives each row's, and ``listed`` says which the record has."""
    gap, comparison = pooled.gap, pooled.comparison.merged([places, *(control.codes for control in pooled.controls)])
    places = places[comparison.people.rows]
    parts = map(comparison.take, rows_by_class(places, len(listed)))
    estimates = list(filter(None, pooled.estimates([part for part in parts if part.smaller_side >= FEW])))
    common, p_value = heterogeneity(estimates) if len(estimates) > 1 else (None, None)
    alpha, sign = pooled.population.options.alpha, pooled.outcomes.sign
    return Breakdown(
        column=column,
        protected=gap.protected,
        group=gap.group,
        reference=gap.reference,
        source=gap.source,
        left_out=comparison.people.take(~np.append(listed, False)[places]).people,
        p_value=p_value,
        differ=p_value is not None and p_value <= alpha / tests,
        opposite=bool(gap.shown and common and common.is_shown(alpha) and common.value * sign * gap.gap < 0),
    )
