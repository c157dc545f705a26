"""Each group by itself: its impact ratio as New York City asks for it, and its error rates if the truth is known."""

from collections.abc import Iterator

import numpy as np

from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.contrasts import SMALLEST_REFERENCE, Side, compared_groups
from proxymine.harm.disparity import Outcomes
from proxymine.harm.population import Population
from proxymine.harm.results import Calibration, ErrorRates, ImpactRatio, ImpactTable
from proxymine.rules.groups import Characteristic
from proxymine.rules.rule import Scalar

BANDS = 10


def impact_tables(population: Population, outcomes: Outcomes) -> Iterator[ImpactTable]:
    """Scores count by the share above the whole sample's median."""
    everyone, merit = population.side(population.everyone, outcomes.known), outcomes.merit()
    if not len(everyone.rows):
        return
    scoring = outcomes.scores.decisions is None
    selected = (merit > _median(everyone, merit)).astype(np.float64) if scoring else merit
    for characteristic in filter(None, (*population.characteristics, population.crossed)):
        known = everyone.take(characteristic.codes[everyone.rows] >= 0)
        groups = dict(_groups(characteristic, known))
        small = {
            name: bool(side.weights.sum() < SMALLEST_REFERENCE * known.weights.sum()) for name, side in groups.items()
        }
        best = max((side.mean(selected) for name, side in groups.items() if not small[name]), default=0)
        yield ImpactTable(
            protected=characteristic.name,
            source=outcomes.source,
            measure="scoring" if scoring else "selection",
            unknown=len(everyone.rows) - len(known.rows),
            groups=tuple(
                ImpactRatio(
                    group=name,
                    rows=len(side.rows),
                    selected=int(selected[side.rows].sum()),
                    rate=side.mean(selected),
                    impact_ratio=side.mean(selected) / best if best and not small[name] else None,
                    small=small[name],
                )
                for name, side in groups.items()
            ),
        )


def error_rates(population: Population, outcomes: Outcomes) -> Iterator[ErrorRates]:
    if (deserving := population.deserving) is None:
        return
    known = ~np.isnan(deserving) if outcomes.known is None else ~np.isnan(deserving) & outcomes.known
    values, decisions = outcomes.scores.values, outcomes.scores.decisions
    if not known.any():
        return
    edges = np.unique(values[known])
    if len(edges) > 2 * BANDS:
        edges = np.unique(np.quantile(values[known], np.arange(BANDS) / BANDS, method="lower"))
    for characteristic, rows in zip(population.characteristics, population.people, strict=True):
        for name, side in _groups(characteristic, population.side(rows, known)):
            right, bands = deserving[side.rows] == 1, np.searchsorted(edges, values[side.rows], side="right") - 1
            refused = favoured = None
            if decisions is not None:
                refused, favoured = _mean(side, right, 1 - outcomes.merit()), _mean(side, ~right, outcomes.merit())
            yield ErrorRates(
                protected=characteristic.name,
                group=name,
                source=outcomes.source,
                rows=len(side.rows),
                deserving=int(right.sum()),
                base_rate=side.mean(deserving),
                wrongly_refused=refused,
                wrongly_favoured=favoured,
                calibration=tuple(
                    Calibration(threshold=float(edges[band]), rows=len(own.rows), base_rate=own.mean(deserving))
                    for band in np.unique(bands).tolist()
                    for own in [side.take(bands == band)]
                ),
            )


def _groups(characteristic: Characteristic, people: Side) -> Iterator[tuple[Scalar, Side]]:
    classes = characteristic.codes[people.rows]
    for group in compared_groups(characteristic):
        if (inside := np.isin(classes, group.classes)).any():
            yield group.name, people.take(inside)


def _mean(side: Side, among: np.ndarray, values: Floats) -> float | None:
    return side.take(among).mean(values) if among.any() else None


def _median(people: Side, values: Floats) -> float:
    order = np.argsort(values[people.rows], kind="stable")
    below = np.cumsum(people.weights[order])
    middle = (np.searchsorted(below, below[-1] / 2, side=side) for side in ("left", "right"))  # type: ignore[call-overload]
    return float(np.mean([values[people.rows[order[min(place, len(order) - 1)]]] for place in middle]))
