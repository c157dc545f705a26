"""The exhaustive search's verdict on each counted rule: keep it, extend it, both or neither."""

import math

import numpy as np
from numpy.typing import NDArray

from proxymine.capacity.correction import log_choose
from proxymine.capacity.grading import surprise
from proxymine.plumbing.compiled import inner, kernel
from proxymine.search.ranking import score
from proxymine.search.splits import Floats, Ints, may_reach

KEEP, EXTEND = 1, 2


@inner
def _could_reach(clean: float, base: float, cost: float, bound: float) -> bool:
    """Whether ``clean`` people and no exception would reach a bound. Fewer people, or more cost, never do better."""
    return clean > 0 and -math.expm1(-cost / clean) <= (1 - bound) * base


@inner
def _worth_extending(n: int, e: int, total: float, barred: float, cost: float, bar: float, limits: Floats) -> bool:
    """The optimistic estimate: at best, a longer rule sheds every exception and keeps everyone else."""
    objective, bound = int(limits[0]), limits[2]
    fewest = min(e, n // 2)
    if fewest < cost and log_choose(float(n), float(fewest)) < cost:
        return False  # too few exceptions for any further condition to be significant
    if _could_reach(float(n - e), barred / total, cost, bound):
        return True
    return score(objective, float(n - e), 0.0, total, barred, cost) > bar


@kernel
def sift(
    lane: int,
    lanes: int,
    counts: Ints,
    parent_counts: Ints,
    starts: Ints,
    parent_costs: Floats,
    term_costs: Floats,
    spans: Ints,
    runs: Ints,
    bars: Floats,
    limits: Floats,
    verdicts: NDArray[np.uint8],
    running: Ints,
) -> None:
    """``counts`` is laid out as ``Counter.extend`` gives it.

    Target ``t`` is ``spans[t]``: (first of its ``runs`` of barred classes, run after the last, barred people).
    A rule is kept if it may be near-deterministic or scores above ``bars[t]``, and its last condition is significant.
    ``limits`` is (objective, strength needed, bound needed, people, least added cost of one more condition).
    """
    objective, strength, bound, total, step = int(limits[0]), limits[1], limits[2], limits[3], limits[4]
    classes, offset = counts.shape[1], 0
    wider, own = running[0], running[1]
    for parent in range(len(starts)):
        row, offset = offset - starts[parent], offset + len(term_costs) - starts[parent]
        if parent % lanes != lane:
            continue
        for group in range(classes):
            wider[group + 1] = wider[group] + parent_counts[parent, group]
        for term in range(starts[parent], len(term_costs)):
            for group in range(classes):
                own[group + 1] = own[group] + counts[row + term, group]
            n, cost, verdict = int(own[classes]), parent_costs[parent] + term_costs[term], 0
            # A condition that removes nobody is padding, here and in every longer rule.
            for target in range(len(spans) if 0 < n < wider[classes] else 0):
                e, wide_e, barred = 0, 0, float(spans[target, 2])
                for run in range(spans[target, 0], spans[target, 1]):
                    e += own[runs[run, 1]] - own[runs[run, 0]]
                    wide_e += wider[runs[run, 1]] - wider[runs[run, 0]]
                if not verdict & KEEP and may_reach(float(n), float(e), float(wider[classes]), float(wide_e), cost / 2):
                    strong = n * barred - e * total > (strength - 1e-9) * n * barred
                    wanted = strong and _could_reach(float(n - e), barred / total, cost, bound)
                    wanted = wanted or score(objective, float(n), float(e), total, barred, cost) > bars[target]
                    if wanted and surprise(n, e, int(wider[classes]), wide_e) >= cost:
                        verdict |= KEEP
                if step < np.inf and not verdict & EXTEND:
                    verdict |= EXTEND * _worth_extending(n, e, total, barred, cost + step, bars[target], limits)
            verdicts[row + term] = verdict
