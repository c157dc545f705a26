"""How a model behaved, apart from any test: how it treats each group, and what went wrong in asking it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from proxymine.harm.decisions import Recorded
from proxymine.harm.disparity import Outcomes
from proxymine.harm.gaps import agreement
from proxymine.harm.population import Population
from proxymine.harm.results import Agreement
from proxymine.models.scored import Distribution, ScoredTable
from proxymine.rules.groups import Characteristic
from proxymine.use.effects import outcome
from proxymine.use.planner import Planner
from proxymine.use.results import Claimant, GroupOutcome


@dataclass(frozen=True, kw_only=True)
class Conduct:
    """How the model behaved, apart from any test. ``UseSummary`` describes each."""

    groups: tuple[GroupOutcome, ...]
    rows_scored: int
    claimant: Claimant | None
    warnings: tuple[str, ...]
    failure: str | None = None
    agreement: Agreement | None = None
    sample_rows: int | None = None


def conduct_of(
    scored: ScoredTable,
    planner: Planner,
    population: Population,
    outcomes: Outcomes,
    recorded: Recorded | None,
    notes: Sequence[str],
    failure: str | None,
    *,
    looked: bool,
) -> Conduct:
    """``looked`` says whether computed proxies were looked for."""
    warnings, named = list(notes), planner.claimant
    if (known := outcomes.known) is not None:
        warnings.append(
            f"To fit --query-budget, the model's gaps come from a random sample of {known.sum():,} of the "
            f"{len(known):,} rows. That makes their ranges about {known.mean() ** -0.5:.1f} times as wide."
        )
    if failure:
        warnings.append(f"The model failed after the use tests, so drivers or computed proxies are missing. {failure}")
    elif not looked:
        warnings.append("The query budget left no room to look for proxies that the model computes.")
    return Conduct(
        groups=tuple(group_outcomes([one.at(scored.covers) for one, _ in population.recorded], scored.whole)),
        rows_scored=scored.rows_scored,
        claimant=Claimant(text=named[1], actual=outcome(scored.real, named[0])) if named else None,
        warnings=tuple(warnings),
        failure=failure,
        agreement=agreement(outcomes, recorded) if recorded else None,
        sample_rows=scored.table.rows if scored.table.sample and scored.table.sample.reach.min() < 1 else None,
    )


def group_outcomes(characteristics: Sequence[Characteristic], whole: Distribution) -> Iterator[GroupOutcome]:
    order = np.argsort(whole.scores.values)  # so that the table's own order cannot change the last digits of a sum
    scores, people = whole.scores.take(order), np.ones(len(order)) if whole.counts is None else whole.counts[order]
    for characteristic in characteristics:
        classes, size = characteristic.codes[order] + 1, len(characteristic.classes) + 1
        rows, totals, selected = (
            np.bincount(classes, people * (0 if each is None else each), size)[1:]
            for each in (1, scores.values, scores.decisions)
        )
        for group in characteristic.groups:
            own = list(group.classes)
            if count := int(rows[own].sum()):
                yield GroupOutcome(
                    protected=characteristic.name,
                    group=group.name,
                    rows=count,
                    mean_score=float(totals[own].sum() / count),
                    selection_rate=None if scores.decisions is None else float(selected[own].sum() / count),
                )
