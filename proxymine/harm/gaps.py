"""How groups fare in one set of outcomes: their gaps, New York City's impact ratios, and their error rates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from proxymine.data.table import Table
from proxymine.harm.adjusted import AdjustedGap
from proxymine.harm.differencing import to_round
from proxymine.harm.disparity import EstimatedGap, measure_disparity
from proxymine.harm.impact import SMALL_SHARE
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.population import (
    SMALLEST_REFERENCE,
    Contrast,
    Population,
    compared_groups,
    count_comparisons,
    crossings,
    known_for,
    members_of,
)
from proxymine.harm.results import (
    Breakdown,
    Calibration,
    Disparity,
    ErrorRates,
    Form,
    ImpactRatio,
    ImpactTable,
    Segment,
)
from proxymine.harm.selection import choose_form
from proxymine.harm.side import Side
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.plumbing.threads import one_thread
from proxymine.rules.groups import Characteristic
from proxymine.rules.rule import Scalar

MOST_ADJUSTED = 20
BANDS = 10
"""Of the scores, for calibration."""
SEVERAL = "two or more"


@dataclass(frozen=True)
class Gaps:
    disparity: tuple[Disparity, ...] = ()
    impact_ratios: tuple[ImpactTable, ...] = ()
    error_rates: tuple[ErrorRates, ...] = ()
    segments: tuple[Segment, ...] = ()
    breakdowns: tuple[Breakdown, ...] = ()
    form: Form | None = None
    """That which was chosen for the table. Its segments use it too."""

    def joined(self, other: "Gaps") -> "Gaps":
        """These with each of the other's lists after its own."""
        lists = {name: (*own, *vars(other)[name]) for name, own in vars(self).items() if name != "form"}
        return replace(self, **lists)  # type: ignore[arg-type]


def measure_gaps(
    population: Population, outcomes: Outcomes, progress: Progress = SILENT
) -> tuple[Gaps, list[Contrast]]:
    """Each group's gap, plain and adjusted, with the impact ratios and error rates; and the people compared."""
    people = population.side(outcomes.known)
    if outcomes.sampled and outcomes.known is not None:
        people = replace(people, weights=people.weights / outcomes.known.mean())
    population = replace(population, everyone=people)
    with progress.step("Comparing the groups"), one_thread():
        choosing = replace(people, counted=None) if outcomes.are_means(people) else people
        form = choose_form(choosing, outcomes.values, population.controls, binary=outcomes.binary)
        contrasts = list(population.contrasts(outcomes.oriented()))
        comparisons = count_comparisons(contrasts)
        disparity = tuple(measure_contrasts(population, outcomes, form, contrasts, comparisons, in_full=True))
        if ahead := _only_ahead(contrasts, disparity):
            contrasts = list(population.contrasts(outcomes.oriented(), chosen=ahead))
            disparity = tuple(measure_contrasts(population, outcomes, form, contrasts, comparisons, in_full=True))
        disparity = _stepped_down(list(disparity), contrasts, outcomes, population.options.alpha)
    tables = () if outcomes.sampled else tuple(_impact_tables(population, outcomes))  # these must count everyone
    gaps = Gaps(disparity, tables, tuple(_error_rates(population, outcomes)), form=form)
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


def measure_contrasts(
    population: Population,
    outcomes: Outcomes,
    form: Form,
    contrasts: Sequence[Contrast],
    comparisons: tuple[int, int] = (1, 1),
    in_full: bool = False,
) -> Iterator[Disparity]:
    """Each contrast's gap. For the focus group and the largest others, also that among people alike in the controls.

    ``comparisons`` are as ``count_comparisons`` gives them. ``in_full`` adds the coefficients and the simpler models.
    """
    alpha = population.options.alpha
    largest = sorted(contrasts, key=lambda contrast: (not contrast.focus, -contrast.own.people))[:MOST_ADJUSTED]
    for contrast in contrasts:
        gap = measure_disparity(contrast, outcomes, alpha, comparisons[1] if contrast.focus else comparisons[0])
        controls = population.controls_for(gap.protected) if contrast in largest else []
        own_form = form.on([column.name for column in controls])
        if contrast.estimated:
            estimated = EstimatedGap(gap, population, outcomes)
            gap = estimated.with_both_estimates()
            gap = replace(gap, adjusted=estimated.adjusted(controls, own_form, gap.too_weak)) if controls else gap
        elif controls:
            models = AdjustedGap(gap, contrast, outcomes, controls, alpha)
            gap = replace(gap, adjusted=models.in_full(own_form) if in_full else models.in_form(own_form))
        yield gap


def _stepped_down(
    gaps: list[Disparity], contrasts: Sequence[Contrast], outcomes: Outcomes, alpha: float
) -> tuple[Disparity, ...]:
    """Holm's method: each gap that is shown leaves one comparison fewer for the others to allow for."""
    family = [place for place, contrast in enumerate(contrasts) if not contrast.focus and not contrast.estimated]
    shown = 0
    while (now := sum(bool(gaps[place].shown) for place in family)) > shown:
        shown = now
        for place in family:
            gap, left = gaps[place], max(gaps[place].comparisons - shown, 1)
            if not gap.shown and gap.p_value is not None and gap.p_value <= alpha / left:
                gaps[place] = replace(gap, shown=measure_disparity(contrasts[place], outcomes, alpha, left).shown)
    return tuple(gaps)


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


def _impact_tables(population: Population, outcomes: Outcomes) -> Iterator[ImpactTable]:
    """Impact ratios for each characteristic and each pair. Scores count by the share above everyone's median."""
    everyone, oriented = population.everyone, outcomes.oriented()
    if not len(everyone.rows):
        return
    median = everyone.median(oriented) if outcomes.scores.decisions is None else None
    selected = oriented if median is None else (oriented > median).astype(np.float64)
    for parts in crossings(population.recorded):
        known = everyone.take(np.all([part.codes[everyone.rows] >= 0 for part in parts], axis=0))
        groups = dict(_categories(parts, known))
        rates = {name: side.mean(selected) for name, side in groups.items()}
        least = SMALL_SHARE * known.weights.sum()
        large = {name: rates[name] for name, side in groups.items() if side.weights.sum() >= least}
        best, best_large = max(rates.values(), default=0), max(large.values(), default=0) * (len(large) < len(rates))
        yield ImpactTable(
            protected="+".join(part.name for part in parts),
            source=outcomes.source,
            measure="selection" if median is None else "scoring",
            unknown=everyone.people - known.people,
            ties=0 if median is None else known.take(oriented[known.rows] == median).people,
            groups=tuple(
                ImpactRatio(
                    group=name,
                    rows=side.people,
                    records=None if side.persons is None else side.records,
                    selected=int(selected[side.rows] @ side.counts),
                    rate=rates[name],
                    impact_ratio=rates[name] / best if best else None,
                    small=name not in large,
                    without_small=large[name] / best_large if best_large and name in large else None,
                )
                for name, side in groups.items()
            ),
        )


def _categories(parts: Sequence[Characteristic], people: Side) -> Iterator[tuple[Scalar, Side]]:
    """Divide the people into named categories that do not overlap. People in several groups have their own."""
    names = [[_category(part, place) for place in range(len(part.classes))] for part in parts]
    cells = np.ravel_multi_index([part.codes[people.rows] for part in parts], list(map(len, names)))
    by_name = defaultdict(list)
    for cell, own in enumerate(product(*names)):
        by_name[own[0] if len(own) == 1 else " + ".join(map(str, own))].append(cell)
    for name, members in by_name.items():
        if (inside := np.isin(cells, members)).any():
            yield name, people.take(inside)


def _category(characteristic: Characteristic, place: int) -> Scalar:
    """The name of a class's group, or "two or more" for each part in which it has several."""
    groups = [group for group in compared_groups(characteristic) if place in group.classes]
    if len(groups) < 2:
        return groups[0].name if groups else characteristic.classes[place]
    parts = zip(*(group.parts or (group.name,) for group in groups), strict=True)
    return " + ".join(str(own[0]) if len(set(own)) == 1 else SEVERAL for own in parts)


def _error_rates(population: Population, outcomes: Outcomes) -> Iterator[ErrorRates]:
    """Each group's shares wrongly refused and wrongly favoured, and its calibration, if true outcomes are known."""
    if (y_true := population.y_true) is None:
        return
    scores, decisions = outcomes.scores.values, outcomes.scores.decisions
    decided = np.ones(len(y_true), dtype=np.bool_) if outcomes.known is None else outcomes.known
    known, own_selection = decided & ~np.isnan(y_true), known_for(y_true, decisions, decided)
    selection = population.known_for or own_selection
    if selection and selection == own_selection:  # or the stray rows would count
        known &= decisions == (selection == "favourable")
    people, edges = population.side(known), np.unique(scores[known])
    if len(edges) > 2 * BANDS:
        order, places = np.argsort(scores[people.rows]), (people.records - 1) * np.arange(BANDS) // BANDS
        edges = np.unique(scores[people.rows[order[np.searchsorted(np.cumsum(people.counts[order]), places, "right")]]])
    has_errors = decisions is not None and not selection
    for characteristic in population.recorded:
        for group, side in members_of(characteristic, compared_groups(characteristic), people).items():
            good, bad = (side.take(y_true[side.rows] == value) for value in (1, 0))
            band_of_row = np.searchsorted(edges, scores[side.rows], side="right") - 1
            bands = [(float(edges[band]), side.take(band_of_row == band)) for band in np.unique(band_of_row)]
            calibration = (Calibration(threshold=at, rows=own.people, base_rate=own.mean(y_true)) for at, own in bands)
            yield ErrorRates(
                protected=characteristic.name,
                group=group.name,
                source=outcomes.source,
                rows=side.people,
                deserving=good.people,
                known_for=selection,
                base_rate=side.mean(y_true),
                wrongly_refused=good.mean(1 - outcomes.values) if has_errors and good.people else None,
                wrongly_favoured=bad.mean(outcomes.values) if has_errors and bad.people else None,
                calibration=tuple(calibration) if outcomes.scored or not selection else (),
            )
