"""All that is said of how groups fare, from one set of outcomes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from proxymine.data.variables.arithmetic import decimals
from proxymine.harm.adjusted import adjust
from proxymine.harm.contrasts import Contrast
from proxymine.harm.decisions import Recorded
from proxymine.harm.disparity import Outcomes, measure_disparity
from proxymine.harm.population import Population
from proxymine.harm.results import Agreement, Disparity, ErrorRates, ImpactTable
from proxymine.harm.tables import error_rates, impact_tables
from proxymine.plumbing.progress import SILENT, Progress

MOST_ADJUSTED = 20


@dataclass(frozen=True)
class Gaps:
    disparity: tuple[Disparity, ...] = ()
    impact_ratios: tuple[ImpactTable, ...] = ()
    error_rates: tuple[ErrorRates, ...] = ()


def measure_gaps(
    population: Population, outcomes: Outcomes, progress: Progress = SILENT
) -> tuple[Gaps, list[Contrast]]:
    if outcomes.sampled and outcomes.known is not None:
        weights = np.ones(len(outcomes.known)) if population.weights is None else population.weights
        population = replace(population, weights=weights / outcomes.known.mean())
    contrasts = list(population.contrasts(outcomes.merit(), outcomes.known))
    # With more threads, the last digits would depend on the machine's cores.
    with progress.step("Comparing the groups"), threadpool_limits(1):
        disparity = tuple(_disparities(population, outcomes, contrasts))
    tables = () if outcomes.sampled else tuple(impact_tables(population, outcomes))  # these must count everyone
    return Gaps(disparity, tables, tuple(error_rates(population, outcomes))), contrasts


def recorded_gaps(population: Population, recorded: Recorded) -> Gaps:
    return measure_gaps(population, Outcomes.on_record(recorded))[0]


def agreement(outcomes: Outcomes, recorded: Recorded) -> Agreement:
    """A recorded score is reproduced if the model's would round to it."""
    scores, same_scores, same_decisions = outcomes.scores, None, None
    known = recorded.known if outcomes.known is None else recorded.known & outcomes.known
    if recorded.scores is not None:
        rounding = 0.5001 * 10.0 ** -min(decimals(recorded.scores), 6)
        same_scores = int((np.abs(scores.values - recorded.scores)[known] <= rounding).sum())
    if recorded.favourable is not None and scores.decisions is not None:
        same_decisions = int((scores.decisions == recorded.favourable)[known].sum())
    return Agreement(rows=int(known.sum()), same_scores=same_scores, same_decisions=same_decisions)


def _disparities(population: Population, outcomes: Outcomes, contrasts: Sequence[Contrast]) -> Iterator[Disparity]:
    alpha, merit = population.options.alpha, outcomes.merit()
    largest = sorted(contrasts, key=lambda one: -len(one.own.rows))[:MOST_ADJUSTED]
    for contrast in contrasts:
        disparity = measure_disparity(contrast, outcomes, alpha)
        if contrast.estimated:
            groups = next(one for one in population.estimated if one.name == contrast.protected)
            yield groups.with_both_estimates(
                disparity, population.side(population.everyone, outcomes.known), merit, alpha
            )
            continue
        own = next(one.columns for one in population.characteristics if one.name == contrast.protected)
        controls = [column for column in population.controls if column.name not in own]
        if controls and contrast in largest:
            disparity = replace(disparity, adjusted=adjust(disparity, contrast, merit, controls, alpha))
        yield disparity
