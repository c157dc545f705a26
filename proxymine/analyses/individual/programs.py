"""Linear programs of Dwork and others: the earthmover distance between groups, and the best Lipschitz classifier."""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from proxymine.analyses.individual.metric import Distances, Geometry
from proxymine.data.table import Ints, Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.decisions import Recorded
from proxymine.models.scorer import Scores
from proxymine.record.individual import FUNCTION_ROWS, BestClassifier, Earthmover

_PIECE = 400
Pile = tuple[Ints, Ints]
"""Rows, and the whole-numbered mass on each."""
_NEW_PAIRS = 4  # constraints added for each row in each round
_SLACK = 1e-8
_HIGHS = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9, "presolve": False}


def group_distance(
    distances: Distances, scores: Floats, inside: Ints, outside: Ints, most_rows: int
) -> Earthmover | None:
    """A group's distance from the rest, beside the gap in their mean scores."""
    if (found := earthmover(distances, inside, outside, most_rows)) is None:
        return None
    (low, high, capped), gap = found, float(scores[inside].mean() - scores[outside].mean())
    exact, allowed = high - low <= 1e-9 * high, capped if np.ptp(scores) <= 1 else high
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
    source, sink = _net_piles(distances.profiles, first, second)
    total, beyond = len(first) * len(second), len(source[0]) + len(sink[0]) > most_rows
    if not len(source[0]):
        return 0.0, 0.0, 0.0
    if not isinstance(distances, Geometry) and (beyond or distances.rows > FUNCTION_ROWS):
        return None
    geometry = distances if beyond and isinstance(distances, Geometry) else None
    high = capped = 0.0
    for (rows, supply), (others, demand) in _pieces(geometry, source, sink) if geometry else [(source, sink)]:
        costs = distances.between(rows[:, None], others)
        high += (cost := _cheapest(costs, supply, demand) / total)
        capped += cost if costs.max() <= 1 else _cheapest(np.minimum(costs, 1), supply, demand) / total
    if not geometry:
        return high, high, capped
    low = min(_by_coordinate(geometry, source, sink) / total, high)
    if len(geometry.values) == 1 and (geometry.categories[0] or np.ptp(geometry.values) <= geometry.spans[0]):
        return low, low, min(low, capped)  # on a line, the lower bound is the distance itself
    return low, high, capped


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
    for axis, line in enumerate(geometry.values):
        span, category = geometry.spans[axis], geometry.categories[axis]
        # This puts a missing number a span below the largest, and so no further from any number than it counts as.
        values = line[rows] if category else np.maximum(line[rows], line.max() - span)
        distinct, codes = np.unique(values, return_inverse=True)
        net = np.bincount(codes, masses)
        moved = np.abs(net).sum() / 2 if category else np.abs(np.cumsum(net)[:-1]) @ np.diff(distinct)
        cost += geometry.weights[axis] * moved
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


def best_classifier(
    distances: Distances, scores: Scores, outcome: Recorded | None, most_rows: int, *, higher_is_favourable: bool
) -> BestClassifier:
    """The nearest classifier that meets the metric. Rows must be shuffled, as the first ``most_rows`` are a sample."""
    eligible = np.flatnonzero(outcome.known) if outcome else np.arange(distances.rows)
    targets = np.asarray(outcome.favourable, dtype=float) if outcome else scores.values
    cases = pd.DataFrame({"profile": distances.profiles, "score": 0 if outcome else targets}).iloc[eligible]
    rows = eligible if len(cases.drop_duplicates()) <= most_rows else eligible[:most_rows]
    loss = float(np.abs(closest_lipschitz(distances, rows, targets[rows]) - targets[rows]).mean())
    result = BestClassifier(
        target="outcome" if outcome else "scores",
        outcome_rule=outcome.rule if outcome else None,
        rows=len(rows),
        rows_eligible=len(eligible),
        sampled=len(rows) < len(eligible),
    )
    if outcome is None:
        return replace(result, mean_change=loss if loss > _SLACK * np.ptp(targets) else 0.0)
    truth, probabilities = targets[rows], scores.values if higher_is_favourable else 1 - scores.values
    are_chances = 0 <= probabilities.min() <= probabilities.max() <= 1
    own = float(1 - np.abs(probabilities[rows] - truth).mean()) if are_chances else None
    return replace(
        result,
        accuracy=1 - loss,
        model_accuracy=own,
        accuracy_cost=None if own is None else own - (1 - loss),
        decision_accuracy=None if scores.decisions is None else float((scores.decisions[rows] == truth).mean()),
        constant_accuracy=float(max(truth.mean(), 1 - truth.mean())),
    )


def closest_lipschitz(distances: Distances, rows: Ints, targets: Floats) -> Floats:
    """The scores with no violating pair that are nearest to ``targets`` in total absolute difference.

    For targets of 0 and 1, that total is the expected number of errors when each score is a chance of deciding 1.
    """
    low, scale = targets.min(), np.ptp(targets)
    if not scale:
        return targets
    _, examples, profiles = np.unique(distances.profiles[rows], return_index=True, return_inverse=True)
    limits = np.minimum(distances.between(rows[examples, None], rows[examples]) / scale, 1)
    np.fill_diagonal(limits, 1)
    cases, sizes = np.unique([profiles, (targets - low) / scale], axis=1, return_counts=True)
    chosen = _smallest(limits) & (limits < 1)
    while True:
        fitted = _solve(cases[0].astype(np.int64), cases[1], sizes, limits, chosen)
        room = np.where(chosen, 0, limits - (fitted[:, None] - fitted))
        if room.min() >= -_SLACK:
            return low + scale * fitted[profiles]
        # Of the pairs that are too far apart, the near ones are likeliest to bind in the end.
        steepness = np.where(room < -_SLACK, room / (limits + _SLACK), 0)
        chosen |= _smallest(steepness) & (room < -_SLACK)


def _solve(profiles: Ints, targets: Floats, sizes: Ints, limits: Floats, chosen: Mask) -> Floats:
    """The best scores under ``score[i] - score[j] <= limits[i, j]`` for the chosen pairs.

    ``sizes`` counts the rows with each profile and target. HiGHS is given the dual, whose prices are the scores.
    """
    from scipy.optimize import linprog
    from scipy.sparse import csc_matrix

    above, below = np.nonzero(chosen)
    cases, arcs = np.arange(len(sizes)), len(sizes) + np.arange(len(above))
    signs = np.repeat([1.0, -1.0, 1.0], [len(cases), len(arcs), len(arcs)])
    balance = csc_matrix((signs, (np.concatenate([profiles, below, above]), np.concatenate([cases, arcs, arcs]))))
    bounds = np.vstack([np.column_stack([-sizes, sizes]), np.tile([0, np.inf], (len(arcs), 1))])
    costs = np.concatenate([targets, limits[chosen]])
    solved = linprog(costs, A_eq=balance, b_eq=np.zeros(len(limits)), bounds=bounds, method="highs-ds", options=_HIGHS)
    if not solved.success:
        raise RuntimeError(f"The linear program was not solved: {solved.message}")
    return np.clip(solved.eqlin.marginals, 0, 1)


def _smallest(matrix: Floats) -> Mask:
    """Marks the few smallest entries of each row and of each column of a square matrix."""
    # Without a nudge, all rows would break a tie in favour of the same few columns.
    nudged, last = matrix + np.random.default_rng(0).random(matrix.shape) * 1e-12, min(len(matrix), _NEW_PAIRS) - 1
    return (nudged <= np.partition(nudged, last, axis=0)[last]) | (nudged <= np.partition(nudged, last)[:, [last]])
