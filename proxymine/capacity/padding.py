"""The test that every condition of a rule must pass: does it differ from the rest of the wider rule?"""

import math

import numpy as np
from numpy.typing import NDArray

from proxymine.capacity.correction import log_choose
from proxymine.capacity.problem import SearchProblem
from proxymine.compiled import kernel


@kernel
def surprise(covered: int, exceptions: int, wider: int, wider_exceptions: int) -> float:
    """Minus the log of Fisher's one-sided p-value that ``covered`` of the ``wider`` rows hold so few exceptions.

    It is 0 if they hold their share or more, which no test could call significant.
    """
    if float(exceptions) * wider >= float(wider_exceptions) * covered:
        return 0.0
    clean = wider - wider_exceptions
    log_first = (
        log_choose(float(wider_exceptions), float(exceptions))
        + log_choose(float(clean), float(covered - exceptions))
        - log_choose(float(wider), float(covered))
    )
    total, term, count = 1.0, 1.0, exceptions
    while count > 0 and term > 1e-13 * total:
        term *= float(count) * (clean - covered + count) / ((wider_exceptions - count + 1.0) * (covered - count + 1.0))
        total += term
        count -= 1
    return -(log_first + math.log(total))


@kernel
def surprises(counts: NDArray[np.int64]) -> NDArray[np.float64]:
    """``surprise`` for each column of a four-row array."""
    result = np.empty(counts.shape[1])
    for index in range(counts.shape[1]):
        result[index] = surprise(counts[0, index], counts[1, index], counts[2, index], counts[3, index])
    return result


def weakest_condition(
    problem: SearchProblem, rules: NDArray[np.int32], targets: NDArray[np.int64]
) -> NDArray[np.float64]:
    """For each rule, the least surprise among its conditions. The rule is padded if that is below its cost."""
    owners, positions = np.nonzero(rules >= 0)
    wider = rules[owners]
    wider[np.arange(len(wider)), positions] = -1
    covered, exceptions = problem.measure(np.concatenate([rules, wider]), np.concatenate([targets, targets[owners]]))
    counts = np.stack([covered[owners], exceptions[owners], covered[len(rules) :], exceptions[len(rules) :]])
    least = np.full(len(rules), np.inf)
    np.minimum.at(least, owners, surprises(counts))
    return least
