"""Cheap scores that order rules during a search. Nothing here is reported: exact bounds come later, for survivors.

A rule ``covered`` some of the ``total`` people. Those who may not meet it are ``barred``, and those of them who do are
its ``exceptions``. Its ``cost`` is minus the log of its share of alpha.
"""

import math
from typing import Any

import numpy as np

from proxymine.capacity.bounds import Floats
from proxymine.capacity.problem import SearchProblem
from proxymine.data.table import Ints
from proxymine.plumbing.compiled import inner, kernel

STRENGTH, INFORMATION, AUC, EVIDENCE = range(4)
OBJECTIVES = {"strength": STRENGTH, "mutual-information": INFORMATION, "auc": AUC}


@inner
def _kl_divergence(share: float, base: float) -> float:
    low = share * math.log(share / base) if share > 0 else 0.0
    return low + ((1 - share) * math.log((1 - share) / (1 - base)) if share < 1 else 0.0)


@kernel
def score(objective: int, covered: float, exceptions: float, total: float, barred: float, cost: float) -> float:
    """A rule's quality by one objective, where higher is better.

    It never rises with exceptions, nor falls with other covered people, so a search can bound it.
    """
    if exceptions * total >= barred * covered:
        return -cost if objective == EVIDENCE else -1.0 if objective == STRENGTH else 0.0
    share, base = exceptions / covered, barred / total
    if objective == STRENGTH:  # close to the corrected bound
        slack = -math.expm1(-cost / covered)
        ceiling = share + (1 - share) * slack + math.sqrt(2 * share * slack) * (1 - share) * (1 - slack)
        return max(1 - ceiling / base, -1.0)
    if objective == AUC:
        return ((covered - exceptions) / (total - barred) - exceptions / barred) / 2
    inside = covered * _kl_divergence(share, base)
    if objective == EVIDENCE:  # the log likelihood ratio, less the correction
        return inside - cost
    return (inside + (total - covered) * _kl_divergence((barred - exceptions) / (total - covered), base)) / total


@kernel
def _score_all(objective: int, total: float, rules: Floats) -> None:
    """Fill row 4 of ``rules`` with the scores, from its rows of covered, exceptions, barred and cost."""
    for index in range(rules.shape[1]):
        rules[4, index] = score(objective, rules[0, index], rules[1, index], total, rules[2, index], rules[3, index])


def scores(problem: SearchProblem, objective: int, covered: Any, exceptions: Any, targets: Any, cost: Any) -> Floats:
    """The ``score`` of many rules, each for the target with that number. The arguments are broadcast."""
    rules = np.empty((5, *np.broadcast(covered, exceptions, targets, cost).shape))
    rules[0], rules[1], rules[2], rules[3] = covered, exceptions, problem.barred[targets], cost
    _score_all(objective, float(problem.total), rules.reshape(5, -1))
    return rules[4, ...]


def quality_measures(problem: SearchProblem) -> tuple[int, ...]:
    """The objectives that steer a search. A bound says little of half a rule, so evidence steers beside it."""
    objective = OBJECTIVES[problem.options.objective]
    return (STRENGTH, EVIDENCE) if objective == STRENGTH else (objective,)


def ranks_within(groups: Ints, quality: Any) -> Ints:
    """Each item's rank within its group, from 0 for the highest quality. Earlier items win ties."""
    order = np.lexsort((-quality, groups))
    ranked = groups[order]
    result = np.empty(len(order), dtype=np.int64)
    result[order] = np.arange(len(order)) - np.searchsorted(ranked, ranked)
    return result
