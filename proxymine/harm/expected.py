"""What a group would have had if treated as the reference is (Peters and Belson), and each control's part in that."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from proxymine.data.table import Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.contrasts import Side
from proxymine.harm.design import Design
from proxymine.harm.regression import Projection, least_squares, logistic
from proxymine.harm.results import Adjusted, Explained

RANKS = 20_000


def comparable(design: Design, reference: Floats) -> Mask:
    """The rows that a fit with the ``reference``'s weights can predict: it has their levels and spans their numbers."""
    # A random mixture of all the terms is predicted exactly for just those rows.
    generator, levels = np.random.default_rng(0), design.levels[design.absorbed]
    mixture = design.terms @ generator.normal(size=len(design.owners)) + generator.normal(size=levels.max() + 1)[levels]
    known = np.abs(Projection(design, reference).residuals(mixture)) < 1e-3
    for along in design.curves.values():
        known &= (along >= along[reference > 0].min()) & (along <= along[reference > 0].max())
    return known


def with_expected(
    adjusted: Adjusted, design: Design, people: Side, inside: Mask, own: Mask, outcome: Floats, *, binary: bool
) -> Adjusted:
    """For the ``own`` people of the group. In log odds the parts do not add up, so people are matched by rank."""
    weights, others = people.weights, ~inside
    parts = (logistic if binary else least_squares)(design, replace(people, weights=weights * others), outcome).parts
    index = parts.sum(axis=1)
    predicted = expit(index) if binary else index
    observed, expected = (float(np.average(values[own], weights=weights[own])) for values in (outcome, predicted))
    explained = expected - float(np.average(outcome[others], weights=weights[others]))
    if binary:
        first, second = (_at_ranks(np.flatnonzero(side), index, weights) for side in (own, others))
        rise = index[first] - index[second]
        slope = np.divide(predicted[first] - predicted[second], rise, out=np.zeros(RANKS), where=np.abs(rise) > 1e-9)
        shares = slope @ (parts[first] - parts[second]) / RANKS
    else:
        shares = np.subtract(*(np.average(parts[side], 0, weights[side]) for side in (own, others)))
    shares += (explained - shares.sum()) * np.abs(shares) / (np.abs(shares).sum() or 1)
    scale = float(weights[own].sum()) if binary else 1.0
    named = zip(adjusted.controls, shares.tolist(), strict=True)
    return replace(
        adjusted,
        people=people.take(own).people,
        observed=observed * scale,
        expected=expected * scale,
        shortfall=(expected - observed) * scale,
        explained=tuple(Explained(control=name, part=part + 0.0) for name, part in named),
        unexplained=observed - expected,
    )


def _at_ranks(rows: np.ndarray, index: Floats, weights: Floats) -> np.ndarray:
    rows, ranks = rows[np.argsort(index[rows].round(9), kind="stable")], (np.arange(RANKS) + 0.5) / RANKS
    return rows[np.searchsorted(np.cumsum(weights[rows]) / weights[rows].sum(), ranks).clip(max=len(rows) - 1)]
