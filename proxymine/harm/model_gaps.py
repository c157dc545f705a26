"""A model's outcomes for the whole table, and the inputs that drive each gap in them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from proxymine.harm.contrasts import Contrast
from proxymine.harm.drivers import apportion, largest_first, plan_walks, share_pairs
from proxymine.harm.gaps import Gaps
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.results import Driver
from proxymine.models.scored import CHANGED_ROWS, TEXTS, Answer, ScoredTable
from proxymine.models.scorer import Scores
from proxymine.models.variables import ModelVariables
from proxymine.settings.declared import Settings

FEWEST_DRIVER_ROWS, MOST_DRIVER_ROWS = 40_000, 120_000
"""The drivers get what the use tests leave of ``CHANGED_ROWS``, within these."""


def model_outcomes(scored: ScoredTable) -> Outcomes:
    """The model's outcome for each row of the whole table. If only a sample was scored, the rest are not known."""
    scores, sample, known = scored.whole.scores, scored.table.sample, None
    if sample and len(scores.values) < sample.total:
        places = np.full(sample.total, -1)
        places[scored.covers] = np.arange(len(scores.values))
        scores, known = scores.take(places), places >= 0
    return Outcomes("model", scores, scored.scorer.higher_is_favourable, known=known, sampled=known is not None)


def with_drivers(
    gaps: Gaps,
    compared: Sequence[Contrast],
    scored: ScoredTable,
    variables: ModelVariables,
    outcomes: Outcomes,
    options: Settings,
) -> Gaps:
    """Add to each gap its drivers: each input's Shapley part. The focus and the clearest gaps get the budget first."""
    table, oriented, disparities = scored.table, outcomes.oriented(scored.real), list(gaps.disparity)
    ranked = sorted(
        range(len(disparities)), key=lambda at: (not disparities[at].focus, -(disparities[at].standard_deviations or 0))
    )
    spare = CHANGED_ROWS - (scored.rows_scored - max(len(scored.whole.scores.values), table.rows))
    sampled = [
        replace(contrast, own=contrast.own.within(table), other=contrast.other.within(table)) for contrast in compared
    ]
    ranked = [place for place in ranked if len(sampled[place].own.rows) and len(sampled[place].other.rows)]
    rows = int(min(max(spare, FEWEST_DRIVER_ROWS), MOST_DRIVER_ROWS, scored.rows_left / 2))
    rows = min(rows, max(table.rows // 2, 3 * TEXTS)) if scored.has_text else rows
    shares = share_pairs([sampled[place] for place in ranked], rows // max(len(variables.read), 1))
    inputs = [
        table.column(name) for name in sorted({table.feature_of(c) for variable in variables.read for c in variable})
    ]
    ignored = [Driver(columns=columns, part=0.0, interval=(0.0, 0.0)) for columns in variables.unread]
    with scored.progress.step("Finding what drives each gap", sum(shares)) as advance:
        for place, pairs in ((place, pairs) for place, pairs in zip(ranked, shares, strict=True) if pairs):
            contrast, drivers = sampled[place], []
            walks, mixed, stages = plan_walks(
                table, contrast, variables.read, pairs, options.seed, whole=variables.whole
            )
            starts = scored.real.take(contrast.other.rows[walks.other])
            ends = scored.real.take(contrast.own.rows[walks.own])
            scores = Scores.join([starts, ends, scored.score(mixed)])
            if not variables.whole and Answer(ends, scores.take(stages[:, -1])).moved(scored.tolerance):
                # The model reads a variable that it seemed to ignore.
                return with_drivers(gaps, compared, scored, variables.every(), outcomes, options)
            if variables.read:
                steps = walks.by_variable(outcomes.oriented(scores)[stages])
                if not outcomes.binary:
                    steps[np.abs(steps) <= scored.tolerance] = 0
                gap = disparities[place].gap if table.sample and not contrast.estimated else None
                drivers = apportion(contrast, walks, steps, oriented, inputs, variables.read, options.alpha, gap)
            named = [replace(driver, columns=variables.taken(driver.columns)) for driver in drivers]
            disparities[place] = replace(disparities[place], drivers=largest_first([*named, *ignored]), pairs=pairs)
            advance(pairs)
    return replace(gaps, disparity=tuple(disparities))
