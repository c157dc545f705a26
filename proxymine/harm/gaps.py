"""All that is said of how groups fare, from one set of outcomes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from proxymine.data.variables.arithmetic import decimals
from proxymine.harm.adjusted import adjust
from proxymine.harm.contrasts import SMALLEST_REFERENCE, Contrast
from proxymine.harm.decisions import Recorded
from proxymine.harm.disparity import Outcomes, comparisons_among, measure_disparity
from proxymine.harm.population import Population
from proxymine.harm.results import Agreement, Breakdown, Disparity, ErrorRates, ImpactTable, Segment
from proxymine.harm.tables import error_rates, impact_tables
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.plumbing.threads import one_thread

MOST_ADJUSTED = 20


@dataclass(frozen=True)
class Gaps:
    disparity: tuple[Disparity, ...] = ()
    impact_ratios: tuple[ImpactTable, ...] = ()
    error_rates: tuple[ErrorRates, ...] = ()
    segments: tuple[Segment, ...] = ()
    breakdowns: tuple[Breakdown, ...] = ()


def measure_gaps(
    population: Population, outcomes: Outcomes, progress: Progress = SILENT
) -> tuple[Gaps, list[Contrast]]:
    if outcomes.sampled and outcomes.known is not None:
        weights = np.ones(len(outcomes.known)) if population.weights is None else population.weights
        population = replace(population, weights=weights / outcomes.known.mean())
    with progress.step("Comparing the groups"), one_thread():
        contrasts, disparity = _compare(population, outcomes)
        if ahead := _only_ahead(population, contrasts, disparity):
            contrasts, disparity = _compare(population, outcomes, ahead, disparity[0].comparisons)
        disparity = tuple(with_controls(population, outcomes, contrasts, disparity))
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
        same_scores = recorded.people(known & (np.abs(scores.values - recorded.scores) <= rounding))
    if recorded.favourable is not None and scores.decisions is not None:
        same_decisions = recorded.people(known & (scores.decisions == recorded.favourable))
    return Agreement(rows=recorded.people(known), same_scores=same_scores, same_decisions=same_decisions)


def _compare(
    population: Population, outcomes: Outcomes, references: Sequence[str] = (), comparisons: int | None = None
) -> tuple[list[Contrast], tuple[Disparity, ...]]:
    contrasts = list(population.contrasts(outcomes.merit(), outcomes.known, references))
    comparisons = comparisons or comparisons_among(contrasts)
    return contrasts, tuple(measure_contrast(population, one, outcomes, comparisons) for one in contrasts)


def measure_contrast(population: Population, contrast: Contrast, outcomes: Outcomes, comparisons: int) -> Disparity:
    gap = measure_disparity(contrast, outcomes, population.options.alpha, comparisons)
    if groups := population.estimated_groups(contrast.protected):
        people = population.side(population.everyone, outcomes.known)
        return groups.with_both_estimates(gap, people, outcomes.merit(), population.options.alpha)
    return gap


def _only_ahead(population: Population, contrasts: Sequence[Contrast], gaps: Sequence[Disparity]) -> list[str]:
    """Each small group that is shown to be ahead where none is shown to be behind, as ``--reference`` names it."""
    references = []
    for name in dict.fromkeys(one.protected for one in contrasts if one.rivals > 1 and not one.within):
        own = [pair for pair in zip(contrasts, gaps, strict=True) if pair[0].protected == name and not pair[0].within]
        everyone = sum(one.own.weights.sum() for one, _ in own) + own[0][0].other.weights.sum()
        ahead = [gap for one, gap in own if gap.shown and one.own.weights.sum() >= SMALLEST_REFERENCE * everyone]
        if ahead and not any(gap.shown and gap.gap < 0 for _, gap in own):
            references.append(f"{name}={max(ahead, key=lambda gap: gap.gap).group}")
    return references


def with_controls(
    population: Population, outcomes: Outcomes, contrasts: Sequence[Contrast], gaps: Sequence[Disparity]
) -> Iterator[Disparity]:
    largest, alpha = sorted(contrasts, key=lambda one: -one.own.people)[:MOST_ADJUSTED], population.options.alpha
    for contrast, gap in zip(contrasts, gaps, strict=True):
        if not (controls := population.controls_for(contrast.protected)) or contrast not in largest:
            yield gap
        elif groups := population.estimated_groups(contrast.protected):
            people = population.side(population.everyone, outcomes.known)
            yield replace(gap, adjusted=groups.adjusted(gap, people, outcomes.merit(), controls, alpha))
        else:
            yield replace(gap, adjusted=adjust(gap, contrast, outcomes, controls, alpha))
