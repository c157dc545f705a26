"""The earthmover distance between two sets of rows, each of total mass 1."""

import sys
from collections.abc import Iterator

import numpy as np

from proxymine.analyses.individual.function import Distances
from proxymine.analyses.individual.geometry import Floats, Geometry, Ints
from proxymine.record.individual.options import FUNCTION_ROWS
from proxymine.record.individual.results import Earthmover

_PIECE = 400
_SLACK = 1e-9
Pile = tuple[Ints, Ints]
"""Rows, and the whole-numbered mass on each."""


def group_distance(
    distances: Distances, scores: Floats, inside: Ints, outside: Ints, most_rows: int
) -> Earthmover | None:
    """A group's distance from the rest, beside the gap in their mean scores."""
    if (found := earthmover(distances, inside, outside, most_rows)) is None:
        return None
    (low, high, capped), gap = found, float(scores[inside].mean() - scores[outside].mean())
    exact, allowed = high - low <= _SLACK * high, capped if np.ptp(scores) <= 1 else high
    return Earthmover(
        method="exact" if exact else "bracket",
        distance=high,
        distance_low=high if exact else low,
        parity_bound=min(capped, 1.0),
        score_gap=gap,
        exceeded=bool(abs(gap) > allowed + 1e-7 * np.abs(scores).max()),  # the solver's tolerance is no finding
    )


def earthmover(distances: Distances, first: Ints, second: Ints, most_rows: int) -> tuple[float, float, float] | None:
    """The least and the most that the distance can be, and the most if each pair's is cut off at 1.

    It is exact for up to ``most_rows`` distinct rows. Beyond, a function gets None.
    """
    if not isinstance(distances, Geometry) and distances.rows > FUNCTION_ROWS:
        return None
    source, sink = _net_piles(distances.profiles, first, second)
    total = len(first) * len(second)
    if not len(source[0]):
        return 0.0, 0.0, 0.0
    beyond = len(source[0]) + len(sink[0]) > most_rows
    geometry = distances if beyond and isinstance(distances, Geometry) else None
    if beyond and not geometry:
        return None
    high = capped = 0.0
    for (rows, supply), (others, demand) in _pieces(geometry, source, sink) if geometry else [(source, sink)]:
        costs = distances.between(rows[:, None], others)
        high += (cost := _cheapest(costs, supply, demand) / total)
        capped += cost if costs.max() <= 1 else _cheapest(np.minimum(costs, 1), supply, demand) / total
    low = min(_by_coordinate(geometry, source, sink) / total, high) if geometry else high
    return (low, low, min(low, capped)) if geometry and _is_line(geometry) else (low, high, capped)


def _is_line(geometry: Geometry) -> bool:
    """Whether there is one coordinate, for which the lower bound is the distance itself."""
    return len(geometry.values) == 1 and (geometry.categories[0] or np.ptp(geometry.values) <= geometry.spans[0])


def _net_piles(profiles: Ints, first: Ints, second: Ints) -> tuple[Pile, Pile]:
    """What each side has in excess at each place. By the triangle inequality, the rest need not move."""
    examples = np.unique(profiles, return_index=True)[1]
    here, there = (np.bincount(profiles[rows], minlength=len(examples)) for rows in (first, second))
    net = here * len(second) - there * len(first)
    return (examples[net > 0], net[net > 0]), (examples[net < 0], -net[net < 0])


def _cheapest(costs: Floats, supply: Ints, demand: Ints) -> float:
    """The least total cost of carrying the supply to the demand, by POT's network simplex."""
    from ot import emd2

    mass, scale = float(supply.sum()), float(costs.max()) or 1.0  # its tolerance suits costs of about 1
    # By default it gives up after 100,000 steps, with a plan that is not the cheapest.
    return mass * scale * float(emd2(supply / mass, demand / mass, costs / scale, numItermax=sys.maxsize))


def _by_coordinate(geometry: Geometry, source: Pile, sink: Pile) -> float:
    """A lower bound: any plan must also carry each coordinate's distribution to the other's."""
    rows, masses = np.concatenate([source[0], sink[0]]), np.concatenate([source[1], -sink[1]])
    cost = 0.0
    for line, weight, span, category in zip(
        geometry.values, geometry.weights, geometry.spans, geometry.categories, strict=True
    ):
        # This puts a missing number a span below the largest, and so no further from any number than it counts as.
        values = line[rows] if category else np.maximum(line[rows], line.max() - span)
        distinct, codes = np.unique(values, return_inverse=True)
        net = np.bincount(codes, masses)
        cost += weight * (
            np.abs(net).sum() / 2 if category else (np.abs(np.cumsum(net)[:-1]) * np.diff(distinct)).sum()
        )
    return float(cost)


def _pieces(geometry: Geometry, source: Pile, sink: Pile) -> Iterator[tuple[Pile, Pile]]:
    """Halve both sides by mass along the same coordinate, until each piece is small enough to match."""
    if len(source[0]) * len(sink[0]) <= _PIECE**2:
        yield source, sink
        return
    line, half = geometry.values[geometry.widest(np.concatenate([source[0], sink[0]]))], int(source[1].sum()) // 2
    for piles in zip(_halves(line, source, half), _halves(line, sink, half), strict=True):
        yield from _pieces(geometry, *piles)


def _halves(line: Floats, pile: Pile, half: int) -> list[Pile]:
    """The pile cut in two along the line, with the mass ``half`` below the cut."""
    order = np.argsort(line[pile[0]], kind="stable")
    rows, masses = pile[0][order], pile[1][order]
    lower = np.clip(half - (np.cumsum(masses) - masses), 0, masses)
    return [(rows[part > 0], part[part > 0]) for part in (lower, masses - lower)]
