"""All that is said of how groups fare, from one set of outcomes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from proxymine.data.table import Column, Table
from proxymine.data.variables.arithmetic import Floats, decimals
from proxymine.harm.adjusted import adjust
from proxymine.harm.contrasts import SMALLEST_REFERENCE, Contrast, Multiplicity
from proxymine.harm.decisions import Recorded
from proxymine.harm.design import Controls
from proxymine.harm.differencing import to_round
from proxymine.harm.disparity import measure_disparity
from proxymine.harm.estimate import Comparison, Estimate, estimate_if_possible
from proxymine.harm.estimated import EstimatedGap
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.population import Population
from proxymine.harm.results import (
    Agreement,
    Basis,
    Breakdown,
    Disparity,
    ErrorRates,
    Form,
    ImpactTable,
    Segment,
)
from proxymine.harm.selection import choose_form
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
    form: Form | None = None
    """That which was chosen for the table. Its segments use it too."""


def measure_gaps(
    population: Population, outcomes: Outcomes, progress: Progress = SILENT
) -> tuple[Gaps, list[Contrast]]:
    """Each group's gap, plain and adjusted, with the impact ratios and error rates; and the people compared."""
    if outcomes.sampled and outcomes.known is not None:
        everyone = population.everyone
        population = replace(population, everyone=replace(everyone, weights=everyone.weights / outcomes.known.mean()))
    with progress.step("Comparing the groups"), one_thread():
        contrasts = list(population.contrasts(outcomes.oriented(), outcomes.known))
        multiplicity = Multiplicity.among(contrasts)
        disparity = [measure_contrast(population, contrast, outcomes, multiplicity) for contrast in contrasts]
        if ahead := _only_ahead(contrasts, disparity):
            contrasts = list(population.contrasts(outcomes.oriented(), outcomes.known, ahead))
            disparity = [measure_contrast(population, contrast, outcomes, multiplicity) for contrast in contrasts]
        people = population.side(outcomes.known)
        people = replace(people, counted=None) if outcomes.are_means(people) else people
        form = choose_form(people, outcomes.values, population.controls, binary=outcomes.binary)
        adjusted = tuple(with_controls(population, outcomes, form, contrasts, disparity, in_full=True))
    tables = () if outcomes.sampled else tuple(impact_tables(population, outcomes))  # these must count everyone
    gaps = Gaps(adjusted, tables, tuple(error_rates(population, outcomes)), form=form)
    return screened(population, outcomes, Table(pd.DataFrame(), {}, "", ""), gaps=gaps), contrasts


def screened(population: Population, outcomes: Outcomes, table: Table, *, gaps: Gaps) -> Gaps:
    """The gaps, with a mark on each figure that a report must round. The ``table`` has the segments' columns."""
    few = to_round(population, outcomes.known, gaps.disparity, gaps.segments, table) if gaps.disparity else set()
    return replace(
        gaps,
        disparity=tuple(replace(gap, tells_of_few=gap.protected in few) for gap in gaps.disparity),
        impact_ratios=tuple(replace(rates, tells_of_few=rates.protected in few) for rates in gaps.impact_ratios),
        segments=tuple(replace(segment, tells_of_few=segment in few) for segment in gaps.segments),
    )


def recorded_gaps(population: Population, recorded: Recorded) -> Gaps:
    return measure_gaps(population, Outcomes.on_record(recorded))[0]


def agreement(outcomes: Outcomes, recorded: Recorded) -> Agreement:
    """Count the recorded scores and decisions that the model reproduces."""
    scores, same_decisions = outcomes.scores, None
    known = recorded.known if outcomes.known is None else recorded.known & outcomes.known
    if recorded.favourable is not None and scores.decisions is not None:
        same_decisions = recorded.people(known & (scores.decisions == recorded.favourable))
    if (differences := score_differences(outcomes, recorded)) is None:
        return Agreement(rows=recorded.people(known), same_scores=None, same_decisions=same_decisions)
    return Agreement(
        rows=recorded.people(known),
        same_scores=recorded.people(known & (differences == 0)),
        same_decisions=same_decisions,
        recorded_higher=recorded.people(differences > 0),
        largest_difference=float(np.abs(differences).max()),
    )


def score_differences(outcomes: Outcomes, recorded: Recorded | None) -> Floats | None:
    """Each recorded score less the model's. It is 0 if the model's would round to it, or if either is unknown."""
    if recorded is None or recorded.scores is None:
        return None
    differences = recorded.scores - outcomes.scores.values
    known = recorded.known if outcomes.known is None else recorded.known & outcomes.known
    rounding = 0.5001 * 10.0 ** -min(decimals(recorded.scores), 6)
    return np.where(known & (np.abs(differences) > rounding), differences, 0.0)


def measure_contrast(
    population: Population, contrast: Contrast, outcomes: Outcomes, multiplicity: Multiplicity
) -> Disparity:
    """One gap with no controls. That of an estimated group has both of its estimates."""
    alpha = population.options.alpha
    gap = measure_disparity(contrast, outcomes, alpha, multiplicity.of(contrast))
    if groups := population.estimated_groups(contrast.protected):
        return EstimatedGap(groups, gap, population.side(outcomes.known), outcomes, alpha).with_both_estimates()
    return gap


def _only_ahead(contrasts: Sequence[Contrast], gaps: Sequence[Disparity]) -> list[str]:
    """Each small group that is shown to be ahead where none is shown to be behind, as ``--reference`` names it."""
    references = []
    pooled = [pair for pair in zip(contrasts, gaps, strict=True) if pair[0].rivals > 1 and not pair[0].within]
    for name in dict.fromkeys(gap.protected for _, gap in pooled):
        own = [(contrast.own.weights.sum(), gap) for contrast, gap in pooled if gap.protected == name]
        reference = next(contrast.other for contrast, gap in pooled if gap.protected == name)
        least = SMALLEST_REFERENCE * (sum(size for size, _ in own) + reference.weights.sum())
        ahead = [gap for size, gap in own if gap.shown and size >= least and not gap.focus]
        if ahead and not any(gap.shown and gap.gap < 0 for _, gap in own):
            references.append(f"{name}={max(ahead, key=lambda gap: gap.gap).group}")
    return references


def with_controls(
    population: Population,
    outcomes: Outcomes,
    form: Form,
    contrasts: Sequence[Contrast],
    gaps: Sequence[Disparity],
    *,
    in_full: bool = False,
) -> Iterator[Disparity]:
    """Each of the gaps, and for the focus group and the largest others also that among people who are alike."""
    largest = sorted(contrasts, key=lambda contrast: (not contrast.focus, -contrast.own.people))[:MOST_ADJUSTED]
    for contrast, gap in zip(contrasts, gaps, strict=True):
        controls, alpha = population.controls_for(contrast.protected), population.options.alpha
        own_form = form.on([column.name for column in controls])
        if not controls or contrast not in largest:
            yield gap
        elif groups := population.estimated_groups(contrast.protected):
            estimated = EstimatedGap(groups, gap, population.side(outcomes.known), outcomes, alpha)
            yield replace(gap, adjusted=estimated.adjusted(controls, own_form))
        else:
            yield replace(gap, adjusted=adjust(gap, contrast, outcomes, controls, own_form, alpha, in_full=in_full))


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
