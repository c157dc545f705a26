"""All that an audit asks of a model: the use tests, the proxies that it computes, and each gap with its drivers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from proxymine.capacity.proxy import Proxy
from proxymine.data.table import Table
from proxymine.errors import ModelError
from proxymine.harm.contrasts import Contrast, Side, contrasts, read_references
from proxymine.harm.disparity import Outcomes, measure_disparity
from proxymine.harm.drivers import apportion, largest_first
from proxymine.harm.options import HarmOptions
from proxymine.harm.results import Disparity, Driver
from proxymine.harm.walks import plan_walks, share_pairs
from proxymine.models.scorer import Scorer, Scores
from proxymine.progress import SILENT, Progress
from proxymine.rules.groups import Characteristic, Group
from proxymine.use.answers import ScoredTable
from proxymine.use.computed.run import find_computed
from proxymine.use.inputs import ModelVariables, find_model_variables
from proxymine.use.judge import UseResult
from proxymine.use.nearest import Ints
from proxymine.use.observed import Recorded
from proxymine.use.options import UseOptions
from proxymine.use.run import judge_rules

CHANGED_ROWS, FEWEST_DRIVER_ROWS, MOST_DRIVER_ROWS = 290_000, 40_000, 120_000
"""The drivers get what the use tests leave of the first number, within the other two."""


def examine_model(
    table: Table,
    scorer: Scorer,
    characteristics: Sequence[Characteristic],
    people: Sequence[Ints],
    *,
    proxies: Sequence[Proxy],
    use_options: UseOptions,
    options: HarmOptions,
    progress: Progress = SILENT,
) -> tuple[UseResult, list[Disparity]]:
    """``people`` has a row for each person, by characteristic. A model that fails in the use tests raises."""

    def work() -> tuple[UseResult, list[Disparity]]:
        scored = ScoredTable(table, scorer, use_options, progress)
        tested = judge_rules(scored, characteristics, proxies, use_options, progress=progress)
        outcomes = Outcomes("model", scored.real, scorer.higher_is_favourable)
        compared = _contrasts(characteristics, people, outcomes, read_references(characteristics, options.references))
        disparities = [measure_disparity(contrast, outcomes, options.alpha) for contrast in compared]
        assert tested.summary
        notes, failure = [], None
        try:
            if variables := find_model_variables(scored, characteristics, use_options):
                with progress.step("Looking for proxies that the model computes"):
                    computed = find_computed(scored, variables, characteristics, people, use_options, tested.uses)
                tested = replace(tested, computed=computed or ())
                disparities = _with_drivers(scored, variables, outcomes, compared, disparities, options, progress)
            if not variables or computed is None:
                notes.append("The query budget left no room to look for proxies that the model computes.")
        except ModelError as error:
            failure = str(error)
            notes.append(f"The model failed after the use tests, so drivers or computed proxies are missing. {error}")
        assert tested.summary
        warnings = (*tested.summary.warnings, *notes)
        summary = replace(tested.summary, warnings=warnings, unfinished=failure, rows_scored=scored.rows_scored)
        return replace(tested, summary=summary), disparities

    return scorer.run(work)


def recorded_disparities(
    recorded: Recorded, characteristics: Sequence[Characteristic], people: Sequence[Ints], *, options: HarmOptions
) -> list[Disparity]:
    scored = recorded.scores is not None
    values = recorded.scores if recorded.scores is not None else np.asarray(recorded.favourable, dtype=np.float64)
    outcomes = Outcomes("decisions", Scores(values, recorded.favourable), recorded.higher_is_favourable, scored)
    known = [rows[recorded.known[rows]] for rows in people]
    compared = _contrasts(characteristics, known, outcomes, read_references(characteristics, options.references))
    return [measure_disparity(contrast, outcomes, options.alpha) for contrast in compared]


def _contrasts(
    characteristics: Sequence[Characteristic],
    people: Sequence[Ints],
    outcomes: Outcomes,
    references: Mapping[str, Group],
) -> list[Contrast]:
    merit = outcomes.merit()
    return [
        contrast
        for characteristic, rows in zip(characteristics, people, strict=True)
        for contrast in contrasts(characteristic, Side(rows, np.ones(len(rows))), merit, references)
    ]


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
    table, merit, found = scored.table, outcomes.merit(), list(disparities)
    ranked = sorted(range(len(compared)), key=lambda place: -(disparities[place].standard_deviations or 0))
    spare = CHANGED_ROWS - (scored.rows_scored - table.rows)
    rows = int(min(max(spare, FEWEST_DRIVER_ROWS), MOST_DRIVER_ROWS, scored.rows_left / 2))
    shares = share_pairs([compared[place] for place in ranked], rows // max(len(variables.read), 1))
    inputs = [table.column(name) for name in sorted({table.feature_of(c) for one in variables.read for c in one})]
    ignored = [Driver(columns=columns, part=0.0, interval=(0.0, 0.0)) for columns in variables.unread]
    with progress.step("Finding what drives each gap", sum(shares)) as advance:
        for place, pairs in ((place, pairs) for place, pairs in zip(ranked, shares, strict=True) if pairs):
            contrast, drivers = compared[place], []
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
                drivers = apportion(contrast, walks, steps, merit, inputs, variables.read, options.alpha)
            named = [replace(driver, columns=variables.taken(driver.columns)) for driver in drivers]
            found[place] = replace(found[place], drivers=largest_first([*named, *ignored]), pairs=pairs)
            advance(pairs)
    return found
