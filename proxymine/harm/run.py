"""All that an audit asks of a model: the use tests, the proxies that it computes, and each gap with its drivers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from proxymine.capacity.proxy import Proxy
from proxymine.data.frames import Take
from proxymine.data.table import Table
from proxymine.errors import ModelError
from proxymine.harm.contrasts import Contrast, Side, within
from proxymine.harm.disparity import Outcomes
from proxymine.harm.drivers import apportion, largest_first
from proxymine.harm.gaps import Gaps, agreement, measure_gaps
from proxymine.harm.options import HarmOptions
from proxymine.harm.population import Population
from proxymine.harm.results import Disparity, Driver
from proxymine.harm.walks import plan_walks, share_pairs
from proxymine.models.scorer import Scorer, Scores
from proxymine.progress import SILENT, Progress
from proxymine.use.answers import ScoredTable
from proxymine.use.computed.run import find_computed
from proxymine.use.doubts import with_doubts
from proxymine.use.inputs import ModelVariables, find_model_variables
from proxymine.use.judge import UseResult
from proxymine.use.observed import Recorded
from proxymine.use.options import CHANGED_ROWS, UseOptions
from proxymine.use.run import judge_rules

FEWEST_DRIVER_ROWS, MOST_DRIVER_ROWS = 40_000, 120_000
"""The drivers get what the use tests leave of ``CHANGED_ROWS``, within these."""


def examine_model(
    take: Take,
    scorer: Scorer,
    table: Table,
    population: Population,
    recorded: Recorded | None = None,
    *,
    proxies: Sequence[Proxy],
    use_options: UseOptions,
    progress: Progress = SILENT,
) -> tuple[UseResult, Gaps]:
    """``table`` is the working one. A model that fails in the use tests raises ``ModelError``."""
    table, options = replace(table, frame=take(table.whole_rows)), population.options
    characteristics = [one.at(table.whole_rows) for one in population.characteristics]
    people = [within(table, Side(rows, np.broadcast_to(1.0, len(rows)))).rows for rows in population.people]

    def work() -> tuple[UseResult, Gaps]:
        scored = ScoredTable(table, scorer, use_options, progress, take)
        tested = judge_rules(scored, population.characteristics, proxies, use_options, progress=progress)
        outcomes = _outcomes(scored)
        with progress.step("Comparing the groups"):
            gaps, compared = measure_gaps(population, outcomes)
        disparities = gaps.disparity
        notes, failure = list(_cost_of_sampling(outcomes)), None
        try:
            variables = find_model_variables(scored, characteristics, use_options)
            tested = with_doubts(tested, scored, variables)
            if variables:
                with progress.step("Looking for proxies that the model computes"):
                    computed = find_computed(
                        scored, variables, characteristics, people, use_options, tested.uses, population.weights
                    )
                tested = replace(tested, computed=computed or ())
                disparities = _with_drivers(scored, variables, outcomes, compared, disparities, options, progress)
            if not variables or computed is None:
                notes.append("The query budget left no room to look for proxies that the model computes.")
        except ModelError as error:
            failure = str(error)
            notes.append(f"The model failed after the use tests, so drivers or computed proxies are missing. {error}")
        assert tested.summary
        warnings = (*tested.summary.warnings, *notes)
        summary = replace(
            tested.summary,
            warnings=warnings,
            unfinished=failure or tested.summary.unfinished,
            rows_scored=scored.rows_scored,
            sample_rows=table.rows if table.sample else None,
        )
        summary = replace(summary, agreement=agreement(outcomes, recorded) if recorded else None)
        return replace(tested, summary=summary), replace(gaps, disparity=disparities)

    return scorer.run(work)


def _outcomes(scored: ScoredTable) -> Outcomes:
    """By row of the whole table."""
    scores, sample, known = scored.whole.scores, scored.table.sample, None
    if sample and len(scores.values) < sample.total:
        places = np.full(sample.total, -1)
        places[scored.covers] = np.arange(len(scores.values))
        scores, known = scores.take(places), places >= 0
    return Outcomes("model", scores, scored.scorer.higher_is_favourable, known=known, sampled=known is not None)


def _cost_of_sampling(outcomes: Outcomes) -> Iterator[str]:
    if (known := outcomes.known) is not None:
        yield (
            f"To fit --query-budget, the model's gaps come from a random sample of {known.sum():,} of the "
            f"{len(known):,} rows. That makes their ranges about {known.mean() ** -0.5:.1f} times as wide."
        )


def _with_drivers(
    scored: ScoredTable,
    variables: ModelVariables,
    outcomes: Outcomes,
    compared: Sequence[Contrast],
    disparities: Sequence[Disparity],
    options: HarmOptions,
    progress: Progress,
) -> list[Disparity]:
    """The clearest gaps come first in the budget."""
    table, merit, found = scored.table, outcomes.merit(scored.real), list(disparities)
    ranked = sorted(range(len(compared)), key=lambda place: -(disparities[place].standard_deviations or 0))
    spare = CHANGED_ROWS - (scored.rows_scored - len(scored.whole.scores.values))
    sampled = [replace(one, own=within(table, one.own), other=within(table, one.other)) for one in compared]
    ranked = [place for place in ranked if len(sampled[place].own.rows) and len(sampled[place].other.rows)]
    rows = int(min(max(spare, FEWEST_DRIVER_ROWS), MOST_DRIVER_ROWS, scored.rows_left / 2))
    shares = share_pairs([sampled[place] for place in ranked], rows // max(len(variables.read), 1))
    inputs = [table.column(name) for name in sorted({table.feature_of(c) for one in variables.read for c in one})]
    ignored = [Driver(columns=columns, part=0.0, interval=(0.0, 0.0)) for columns in variables.unread]
    with progress.step("Finding what drives each gap", sum(shares)) as advance:
        for place, pairs in ((place, pairs) for place, pairs in zip(ranked, shares, strict=True) if pairs):
            contrast, drivers = sampled[place], []
            walks, mixed, stages = plan_walks(
                table, contrast, variables.read, pairs, options.seed, whole=variables.whole
            )
            starts, ends = (
                scored.real.take(side.rows[at])
                for side, at in ((contrast.other, walks.other), (contrast.own, walks.own))
            )
            scores = Scores.join([starts, ends, scored.score(mixed)])
            if not variables.whole and (np.abs(scores.values[stages[:, -1]] - ends.values) > scored.tolerance).any():
                # The model reads a variable that it seemed to ignore.
                return _with_drivers(scored, variables.every(), outcomes, compared, disparities, options, progress)
            if variables.read:
                steps = walks.by_variable(outcomes.merit(scores)[stages])
                steps[np.abs(walks.by_variable(scores.values[stages])) <= scored.tolerance] = 0
                gap = disparities[place].gap if table.sample and not contrast.estimated else None
                drivers = apportion(contrast, walks, steps, merit, inputs, variables.read, options.alpha, gap)
            named = [replace(driver, columns=variables.taken(driver.columns)) for driver in drivers]
            found[place] = replace(found[place], drivers=largest_first([*named, *ignored]), pairs=pairs)
            advance(pairs)
    return found
