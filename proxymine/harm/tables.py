"""Each group by itself: its impact ratio as New York City asks for it, and its error rates if the truth is known."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np

from proxymine.harm.contrasts import compared_groups
from proxymine.harm.impact import SMALL_SHARE
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.population import Population, known_for
from proxymine.harm.results import Calibration, ErrorRates, ImpactRatio, ImpactTable
from proxymine.harm.side import Side
from proxymine.rules.characteristics import MAX_GROUPS
from proxymine.rules.groups import Characteristic
from proxymine.rules.rule import Scalar

BANDS = 10
SEVERAL = "two or more"


def impact_tables(population: Population, outcomes: Outcomes) -> Iterator[ImpactTable]:
    """Impact ratios for each characteristic and each pair. Scores count by the share above everyone's median."""
    everyone, oriented = population.side(outcomes.known), outcomes.oriented()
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


def crossings(characteristics: Sequence[Characteristic]) -> Iterator[Sequence[Characteristic]]:
    """Each characteristic alone, and then each pair of plain ones that is not already an intersection."""
    yield from ([characteristic] for characteristic in characteristics)
    plain = [
        characteristic
        for characteristic in characteristics
        if len(characteristic.columns) == 1 and characteristic.groups[0].shape == "level"
    ]
    asked = [set(characteristic.columns) for characteristic in characteristics]
    for first, second in combinations(plain, 2):
        if {first.name, second.name} not in asked and len(first.groups) * len(second.groups) <= MAX_GROUPS:
            yield first, second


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
    groups = [group for group in compared_groups(characteristic) if place in group.classes]
    if len(groups) < 2:
        return groups[0].name if groups else characteristic.classes[place]
    parts = zip(*(group.parts or (group.name,) for group in groups), strict=True)
    return " + ".join(str(own[0]) if len(set(own)) == 1 else SEVERAL for own in parts)


def error_rates(population: Population, outcomes: Outcomes) -> Iterator[ErrorRates]:
    """Each group's shares wrongly refused and wrongly favoured, and its calibration, if true outcomes are known."""
    if (y_true := population.y_true) is None:
        return
    values, decisions = outcomes.scores.values, outcomes.scores.decisions
    decided = np.ones(len(y_true), dtype=np.bool_) if outcomes.known is None else outcomes.known
    if not (known := decided & ~np.isnan(y_true)).any():
        return
    selection = population.known_for or known_for(y_true, decisions, decided)
    if selection and selection == known_for(y_true, decisions, decided):  # or the stray rows would count
        known &= decisions == (selection == "favourable")
    edges = np.unique(values[known])
    if len(edges) > 2 * BANDS:
        everyone = population.side(known)
        order = np.argsort(values[everyone.rows])
        places = (everyone.records - 1) * np.arange(BANDS) // BANDS
        firsts = order[np.searchsorted(np.cumsum(everyone.counts[order]), places, "right")]
        edges = np.unique(values[everyone.rows[firsts]])
    for characteristic in population.recorded:
        for name, side in _groups(characteristic, population.side(known)):
            right, bands = y_true[side.rows] == 1, np.searchsorted(edges, values[side.rows], side="right") - 1
            refused = favoured = None
            if decisions is not None and not selection:
                refused = side.take(right).mean(1 - outcomes.values) if right.any() else None
                favoured = None if right.all() else side.take(~right).mean(outcomes.values)
            yield ErrorRates(
                protected=characteristic.name,
                group=name,
                source=outcomes.source,
                rows=side.people,
                deserving=side.take(right).people,
                known_for=selection,
                base_rate=side.mean(y_true),
                wrongly_refused=refused,
                wrongly_favoured=favoured,
                calibration=tuple(
                    Calibration(threshold=float(edges[band]), rows=own.people, base_rate=own.mean(y_true))
                    for band in (np.unique(bands).tolist() if outcomes.scored or not selection else ())
                    for own in [side.take(bands == band)]
                ),
            )


def _groups(characteristic: Characteristic, people: Side) -> Iterator[tuple[Scalar, Side]]:
    classes = characteristic.codes[people.rows]
    for group in compared_groups(characteristic):
        if (inside := np.isin(classes, group.classes)).any():
            yield group.name, people.take(inside)
