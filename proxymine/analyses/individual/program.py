"""The best Lipschitz classifier, as a linear program."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxymine.analyses.individual.function import Distances
from proxymine.analyses.individual.geometry import Floats, Ints
from proxymine.harm.decisions import Recorded
from proxymine.models.scorer import Scores
from proxymine.record.individual.results import BestClassifier

_NEW_CONSTRAINTS = 4
_SLACK = 1e-8
_TOLERANCES = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9, "presolve": False}


def best_classifier(
    distances: Distances, scores: Scores, outcome: Recorded | None, *, higher_is_favourable: bool, most_rows: int
) -> BestClassifier:
    """The nearest classifier that meets the metric. Rows must be shuffled, as the first ``most_rows`` are a sample."""
    eligible = np.flatnonzero(outcome.known) if outcome else np.arange(distances.rows)
    targets = np.asarray(outcome.favourable, dtype=float) if outcome else scores.values
    cases = distances.profiles[eligible] if outcome else _cases(distances.profiles, targets)[0]
    rows = eligible if len(np.unique(cases)) <= most_rows else eligible[:most_rows]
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
    wanted = (targets - low) / scale
    _, firsts, sizes = _cases(profiles, wanted)
    chosen = _smallest(limits, _NEW_CONSTRAINTS) & (limits < 1)
    while True:
        fitted = _solve(profiles[firsts], wanted[firsts], sizes, limits, chosen)
        room = np.where(chosen, 0, limits - (fitted[:, None] - fitted))
        if room.min() >= -_SLACK:
            return low + scale * fitted[profiles]
        # Of the pairs that are too far apart, the near ones are likeliest to bind in the end.
        steepness = np.where(room < -_SLACK, room / (limits + _SLACK), 0)
        chosen |= _smallest(steepness, _NEW_CONSTRAINTS) & (room < -_SLACK)


def _cases(profiles: Ints, targets: Floats) -> tuple[Ints, Ints, Ints]:
    """Rows with one profile and one target are one case: each row's case, each case's first row, and its size."""
    distinct, codes = np.unique(targets, return_inverse=True)
    _, firsts, cases, sizes = np.unique(
        profiles * len(distinct) + codes, return_index=True, return_inverse=True, return_counts=True
    )
    return cases, firsts, sizes


def _solve(profiles: Ints, targets: Floats, sizes: Ints, limits: Floats, chosen: Any) -> Floats:
    """The best scores under ``score[i] - score[j] <= limits[i, j]`` for the chosen pairs.

    HiGHS is given the dual, a flow with one equation per profile. Its prices are the scores.
    """
    from scipy.optimize import linprog
    from scipy.sparse import csc_matrix

    above, below = np.nonzero(chosen)
    cases, arcs = np.arange(len(sizes)), len(sizes) + np.arange(len(above))
    signs = np.repeat([1.0, -1.0, 1.0], [len(cases), len(arcs), len(arcs)])
    balance = csc_matrix((signs, (np.concatenate([profiles, below, above]), np.concatenate([cases, arcs, arcs]))))
    bounds = np.vstack([np.column_stack([-sizes, sizes]), np.tile([0, np.inf], (len(arcs), 1))])
    costs = np.concatenate([targets, limits[chosen]])
    solved = linprog(
        costs, A_eq=balance, b_eq=np.zeros(len(limits)), bounds=bounds, method="highs-ds", options=_TOLERANCES
    )
    if not solved.success:
        raise RuntimeError(f"The linear program was not solved: {solved.message}")
    return np.clip(solved.eqlin.marginals, 0, 1)


def _smallest(matrix: Floats, count: int) -> NDArray[np.bool_]:
    """Marks the ``count`` smallest entries of each row and of each column."""
    marked = np.zeros(matrix.shape, dtype=bool)
    # Without a nudge, all rows would break a tie in favour of the same few columns.
    nudged = matrix + np.random.default_rng(0).random(matrix.shape) * 1e-12
    for axis in (0, 1):
        most = min(count, matrix.shape[axis])
        places = np.argpartition(nudged, most - 1, axis=axis).take(np.arange(most), axis=axis)
        np.put_along_axis(marked, places, True, axis=axis)
    return marked
