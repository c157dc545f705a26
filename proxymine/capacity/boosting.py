"""The standard learner for predictive capacity: small gradient-boosted trees.

scikit-learn's would add about a third to `mine`, and to the audit of a model that does not import scikit-learn itself.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxymine.capacity.bounds import Floats
from proxymine.data.table import Ints, Mask
from proxymine.plumbing.compiled import inner, kernel

NAME = "gradient-boosted trees"
BINS, DEPTH, ROUNDS, RATE, RIDGE = 128, 4, 25, 0.3, 1.0
GRADIENT, HESSIAN, PEOPLE = range(3)


def boosted_probabilities(features: Floats, member: Mask, train: Mask) -> Floats:
    """Each row's probability of being a member, learnt from the ``train`` rows alone.

    Features are cut into equal steps, so they should be ranks or rates.
    """
    low, span = features.min(axis=0), np.ptp(features, axis=0)
    bins = np.ascontiguousarray(((features - low) / np.where(span > 0, span, 1) * (BINS - 1)).T, dtype=np.uint8)
    share = member[train].mean()
    log_odds = np.full(len(member), math.log(share / (1 - share)))
    smallest_leaf = float(np.clip(len(member) // 100, 2, 20))
    slopes, node = np.empty((2, len(member))), np.empty(len(member), dtype=np.int64)
    sums, best, leaves = np.zeros((1 << DEPTH, BINS, 3)), np.empty((1 << DEPTH, 3)), np.empty((1 << DEPTH, 2))
    _boost(bins, member, np.flatnonzero(train), smallest_leaf, log_odds, (*slopes, node, sums, best, leaves))
    return 1 / (1 + np.exp(-log_odds))


@kernel
def _boost(
    bins: NDArray[np.uint8], member: Mask, train: Ints, smallest_leaf: float, log_odds: Floats, scratch: tuple[Any, ...]
) -> None:
    """Add ``ROUNDS`` trees to ``log_odds``, by Newton steps on the log loss.

    Each tree is grown a level at a time, and a node that cannot split sends all its rows left.
    """
    gradients, hessians, node, sums, best, leaves = scratch
    for _ in range(ROUNDS):
        for row in train:
            probability = 1 / (1 + math.exp(-log_odds[row]))
            gradients[row], hessians[row] = member[row] - probability, probability * (1 - probability)
        for row in range(len(node)):
            node[row] = 0
        for level in range(DEPTH):
            for at in range(1 << level):
                best[at, 0] = 0.0  # the gain, and then the feature and the last bin that goes left
            for feature in range(len(bins)):
                for row in train:
                    at, value = node[row], bins[feature, row]
                    sums[at, value, GRADIENT] += gradients[row]
                    sums[at, value, HESSIAN] += hessians[row]
                    sums[at, value, PEOPLE] += 1
                for at in range(1 << level):
                    _best_split(sums[at], feature, smallest_leaf, best[at])
            for row in range(len(node)):
                at = node[row]
                node[row] = 2 * at + (best[at, 0] > 0 and bins[int(best[at, 1]), row] > best[at, 2])
        for at in range(len(leaves)):
            leaves[at, GRADIENT] = leaves[at, HESSIAN] = 0.0
        for row in train:
            leaves[node[row], GRADIENT] += gradients[row]
            leaves[node[row], HESSIAN] += hessians[row]
        for row in range(len(node)):
            log_odds[row] += RATE * leaves[node[row], GRADIENT] / (leaves[node[row], HESSIAN] + RIDGE)


@inner
def _best_split(sums: Floats, feature: int, smallest_leaf: float, best: Floats) -> None:
    """Put a better cut, if there is one, in ``best``; and clear ``sums`` for the next feature."""
    gradient, hessian, people = sums[:, GRADIENT].sum(), sums[:, HESSIAN].sum(), sums[:, PEOPLE].sum()
    left_gradient, left_hessian, left_people = 0.0, 0.0, 0.0
    for value in range(BINS):
        if sums[value, PEOPLE] == 0:
            continue
        left_gradient, left_hessian = left_gradient + sums[value, GRADIENT], left_hessian + sums[value, HESSIAN]
        left_people += sums[value, PEOPLE]
        sums[value, GRADIENT] = sums[value, HESSIAN] = sums[value, PEOPLE] = 0.0
        if smallest_leaf <= left_people <= people - smallest_leaf:
            right = (gradient - left_gradient) ** 2 / (hessian - left_hessian + RIDGE)
            gain = left_gradient**2 / (left_hessian + RIDGE) + right - gradient**2 / (hessian + RIDGE)
            if gain > best[0] + 1e-9:  # so that rounding does not choose between equal cuts
                best[0], best[1], best[2] = gain, feature, value
