"""From one column's histogram inside a rule to the conditions on that column that are worth adding.

A range or a set of levels is the most likely split of a wider one, after paying for its form, and is narrowed further
only while each step is significant at the rule's own share of alpha. So noise cannot pick the cut.

Throughout, ``n`` counts people and ``e`` the exceptions among them: those whom the rule ought not to cover. ``wide_n``
and ``wide_e`` count the wider rows that are being split. A cost is minus the log of a share of alpha, and ``fixed`` is
the rule's cost before the condition. Each kernel appends rows to ``out`` from ``at`` on, and returns the new end.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxymine.capacity.bounds import ALL_BUT, INTERVAL, PRESENCE, SET, SINGLE, THRESHOLD, Floats, log_choose
from proxymine.capacity.grading import fisher_surprisal
from proxymine.data.table import Ints
from proxymine.plumbing.compiled import inner, kernel
from proxymine.rules.bins import LEVELS, ORDERED
from proxymine.rules.space import ABSENT, NONE_OF, ONE_OF, PRESENT, RANGE, WORD

Tiers = NDArray[np.int8]
Counts = tuple[float, float]
"""People, and the exceptions among them."""
Work = tuple[Floats, Ints]
"""Scratch space: rows of numbers, and rows of whole numbers."""

# The fields of a row of ``out``. For a set, FIRST is -1 and LAST is its tier: it has that tier and those above.
FEATURE, FORM, FIRST, LAST, COVERED, EXCEPTIONS, COST, SIGNIFICANT, STANDS_OUT = range(9)
MOST_RANGES, MOST_SETS, MOST_SINGLES = 8, 4, 64


@inner
def _entropy(n: float, e: float) -> float:
    return -(e * math.log(e / n) + (n - e) * math.log1p(-e / n)) if 0 < e < n else 0.0


@kernel
def may_reach(n: float, e: float, wide_n: float, wide_e: float, floor: float) -> bool:
    """Whether a part's log likelihood ratio may reach ``floor``, by Pearson's statistic, which is never below it.

    With half of a cost as the floor, it passes every part that Fisher's test would find significant at that cost.
    """
    shortfall = wide_e * n - e * wide_n
    return shortfall > 0 and shortfall * shortfall * wide_n >= floor * n * (wide_n - n) * wide_e * (wide_n - wide_e)


@kernel
def gain(n: float, e: float, wide_n: float, wide_e: float, floor: float) -> float:
    """The log likelihood ratio for a part having fewer exceptions than the rest; or -inf if surely under ``floor``."""
    if not may_reach(n, e, wide_n, wide_e, floor):
        return -np.inf
    return _entropy(wide_n, wide_e) - _entropy(n, e) - _entropy(wide_n - n, wide_e - e)


@inner
def _surprisal(n: float, e: float, wide_n: float, wide_e: float) -> float:
    return fisher_surprisal(int(n), int(e), int(wide_n), int(wide_e))


@inner
def _break_even(n: float, e: float, wide_n: float, wide_e: float) -> float:
    """The rate of exceptions at which a bin is as likely to belong to this part as to the rest."""
    inside, outside = (e + 0.5) / (n + 1), (wide_e - e + 0.5) / (wide_n - n + 1)
    if inside >= outside:
        return wide_e / wide_n
    clean = math.log((1 - inside) / (1 - outside))
    return clean / (clean + math.log(outside / inside))


@inner
def _first_guess(attempt: int, rate: float) -> float:
    """Break-even rates to climb from: one finds a broad slight effect, another a small pure one."""
    return rate - 0.15 * min(rate, 1 - rate) if attempt == 0 else rate * (0.6 if attempt == 1 else 0.25)


@inner
def _put(row: Floats, form: int, first: int, last: int, n: float, e: float, cost: float, significant: bool) -> None:
    """Write one condition into a row of ``out``."""
    row[FORM], row[FIRST], row[LAST], row[COVERED], row[EXCEPTIONS] = form, first, last, n, e
    row[COST], row[SIGNIFICANT], row[STANDS_OUT] = cost, significant, 1.0


@inner
def _best_range(sum_n: Floats, sum_e: Floats, low: int, high: int, wide: Counts, costs: Floats) -> tuple[int, int]:
    """The bins ``start:stop`` within ``low:high`` that best split the wider rows; empty if none does better."""
    best, best_start, best_stop = -np.inf, low, low
    (wide_n, wide_e), end = wide, len(sum_n) - 1
    for cut in range(low + 1, high):
        for start, stop in ((low, cut), (cut, high)):
            cost = costs[INTERVAL] if start > 0 and stop < end else costs[THRESHOLD]
            score = gain(sum_n[stop] - sum_n[start], sum_e[stop] - sum_e[start], wide_n, wide_e, best + cost) - cost
            if score > best:
                best, best_start, best_stop = score, start, stop
    for attempt in range(3 if high - low > 2 else 0):
        rate, previous = _first_guess(attempt, wide_e / wide_n), -1.0
        for _ in range(4):
            # The best interval for a given break-even rate is a maximum subarray.
            top, start, stop, valley, valley_at = 0.0, low, low, np.inf, low
            for cut in range(low, high + 1):
                height = rate * sum_n[cut] - sum_e[cut]
                if height < valley:
                    valley, valley_at = height, cut
                elif height - valley > top:
                    top, start, stop = height - valley, valley_at, cut
            n, e = sum_n[stop] - sum_n[start], sum_e[stop] - sum_e[start]
            if n == 0 or n == previous:
                break
            cost = costs[INTERVAL] if start > 0 and stop < end else costs[THRESHOLD]
            score = gain(n, e, wide_n, wide_e, best + cost) - cost
            if score > best:
                best, best_start, best_stop = score, start, stop
            rate, previous = _break_even(n, e, wide_n, wide_e), n
    return best_start, best_stop


@inner
def _needed_ends(
    sum_n: Floats, sum_e: Floats, low: int, high: int, start: int, stop: int, needed: float
) -> tuple[int, int]:
    """Push an interval's weaker end out to ``low`` or ``high`` unless what it cuts off differs from the inside."""
    if start == low or stop == high:
        return start, stop
    n, e = sum_n[stop] - sum_n[start], sum_e[stop] - sum_e[start]
    left = _surprisal(n, e, sum_n[stop] - sum_n[low], sum_e[stop] - sum_e[low])
    right = _surprisal(n, e, sum_n[high] - sum_n[start], sum_e[high] - sum_e[start])
    if min(left, right) >= needed:
        return start, stop
    return (low, stop) if left < right else (start, high)


@inner
def _ranges(n: Floats, e: Floats, costs: Floats, fixed: float, out: Floats, at: int, work: Work) -> int:
    """Append the ranges of an ordered column's bins, by binary segmentation."""
    size, end, bins, tasks, sum_n, sum_e = len(n), 0, work[1][0], work[1][1:], work[0][0], work[0][1]
    sum_n[0] = sum_e[0] = 0.0
    for index in range(size):
        if n[index] > 0:
            bins[end], sum_n[end + 1], sum_e[end + 1] = index, sum_n[end] + n[index], sum_e[end] + e[index]
            end += 1
    sum_n, sum_e = sum_n[: end + 1], sum_e[: end + 1]
    # Each task looks within low:high, and compares with the wider range wide_low:wide_high.
    done, made, limit, tasks[:, 0] = 0, 1, at + MOST_RANGES, (0, end, 0, end)
    while done < made and at < limit:
        low, high, wide_low, wide_high = tasks[:, done]
        done += 1
        wide_n, wide_e = sum_n[wide_high] - sum_n[wide_low], sum_e[wide_high] - sum_e[wide_low]
        if high - low < 2 or not 0 < wide_e < wide_n:
            continue
        best_start, best_stop = _best_range(sum_n, sum_e, low, high, (wide_n, wide_e), costs)
        if best_start == best_stop or best_start == low > wide_low or best_stop == high < wide_high:
            continue  # nothing, or only the slope beside a range already taken
        start, stop = _needed_ends(sum_n, sum_e, low, high, best_start, best_stop, fixed + costs[INTERVAL])
        cost = costs[INTERVAL] if start > 0 and stop < end else costs[THRESHOLD]
        significant = _surprisal(sum_n[stop] - sum_n[start], sum_e[stop] - sum_e[start], wide_n, wide_e) >= fixed + cost
        if not significant:
            if done > 1:
                continue
            start, stop = best_start, best_stop  # a stepping stone: it may matter once another condition is added
            cost = costs[INTERVAL] if start > 0 and stop < end else costs[THRESHOLD]
        first, last = bins[start] if start > 0 else 0, bins[stop - 1] if stop < end else size - 1
        _put(out[at], RANGE, first, last, sum_n[stop] - sum_n[start], sum_e[stop] - sum_e[start], cost, significant)
        at += 1
        if significant:
            tasks[:, made], tasks[:, made + 1] = (start, stop, start, stop), (low, start, wide_low, wide_high)
            tasks[:, made + 2], made = (stop, high, wide_low, wide_high), made + 3
    return at


@inner
def _sort_descending(items: Ints, keys: Floats) -> None:
    """Sort the items in place by their keys. It is Shell's sort, as numba takes seconds to compile numpy's."""
    gap = 1
    while gap < len(items) // 3:
        gap = 3 * gap + 1
    while gap > 0:
        for index in range(gap, len(items)):
            item, place = items[index], index
            while place >= gap and keys[items[place - gap]] < keys[item]:
                items[place] = items[place - gap]
                place -= gap
            items[place] = item
        gap //= 3


@inner
def _choice_cost(chosen: int, present: int, size: int, costs: Floats) -> float:
    """The cost of choosing some of the ``present`` levels of a column that has ``size`` in all."""
    listed = min(chosen, present - chosen)
    if listed == 1:
        return costs[SINGLE] if chosen == 1 else costs[ALL_BUT]
    return costs[SET] + log_choose(float(size), float(listed))


@inner
def _best_set(n: Floats, e: Floats, levels: Ints, present: int, wide: Counts, costs: Floats, work: Work) -> int:
    """Move the levels that best split the wider set to the front of ``levels``, and return how many they are."""
    (wide_n, wide_e), keys, order = wide, work[0][0], work[1][1][: len(levels)]
    best, best_count = -np.inf, 0
    for index in range(len(order)):
        order[index] = levels[index]
    for attempt in range(3):
        rate = _first_guess(attempt, wide_e / wide_n)
        for _ in range(2):
            for level in order:
                keys[level] = rate * n[level] - e[level]
            _sort_descending(order, keys)
            top, top_count, top_n, top_e, sum_n, sum_e = -np.inf, 0, 0.0, 0.0, 0.0, 0.0
            for count in range(1, len(order)):
                sum_n, sum_e = sum_n + n[order[count - 1]], sum_e + e[order[count - 1]]
                score = gain(sum_n, sum_e, wide_n, wide_e, top)
                if score > top:
                    score -= _choice_cost(count, present, len(n), costs)
                    if score > top:
                        top, top_count, top_n, top_e = score, count, sum_n, sum_e
            if top > best:
                best, best_count = top, top_count
                for index in range(len(order)):
                    levels[index] = order[index]
            if top_count == 0:
                break
            rate = _break_even(top_n, top_e, wide_n, wide_e)
    return best_count


@inner
def _sets(n: Floats, e: Floats, costs: Floats, fixed: float, tiers: Tiers, out: Floats, at: int, work: Work) -> int:
    """Append ever narrower sets of a category's levels.

    Sets nest, so ``tiers`` records them all: 0 for a level with nobody in it, 1 for one in no set, and up.
    """
    levels, present, wide_n, wide_e = work[1][0], 0, 0.0, 0.0
    for level in range(len(n)):
        if n[level] > 0:
            levels[present], tiers[level] = level, 1
            present, wide_n, wide_e = present + 1, wide_n + n[level], wide_e + e[level]
    count = present
    for tier in range(2, MOST_SETS + 2):
        if count < 3 or not 0 < wide_e < wide_n:
            break
        count = _best_set(n, e, levels[:count], present, (wide_n, wide_e), costs, work)
        if count < 2:
            break
        sum_n, sum_e = 0.0, 0.0
        for level in levels[:count]:
            sum_n, sum_e = sum_n + n[level], sum_e + e[level]
        cost = _choice_cost(count, present, len(n), costs)
        significant = _surprisal(sum_n, sum_e, wide_n, wide_e) >= fixed + cost
        if significant or tier == 2:
            for level in levels[:count]:
                tiers[level] = tier
            _put(out[at], ONE_OF if 2 * count <= present else NONE_OF, -1, tier, sum_n, sum_e, cost, significant)
            at += 1
        if not significant:
            break
        wide_n, wide_e = sum_n, sum_e
    return at


@inner
def _singles(
    n: Floats, e: Floats, form: int, wide: Counts, cost: float, fixed: float, out: Floats, at: int, work: Work
) -> int:
    """Append the best level or word whatever its significance, and the next best while they are significant."""
    (wide_n, wide_e), gains, order = wide, work[0][0], work[1][0]
    count, best, worth_testing = 0, -np.inf, (fixed + cost) / 2
    for level in range(len(n)):
        gains[level] = gain(n[level], e[level], wide_n, wide_e, min(best, worth_testing))
        if gains[level] > min(best, worth_testing):
            order[count], best = level, max(best, gains[level])
            count += 1
    _sort_descending(order[:count], gains)
    for place in range(min(count, MOST_SINGLES)):
        level = order[place]
        significant = _surprisal(n[level], e[level], wide_n, wide_e) >= fixed + cost
        if significant or place == 0:
            _put(out[at], form, level, level, n[level], e[level], cost, significant)
            at += 1
    return at


@inner
def _mark_lucky_levels(sets: Floats, singles: Floats, tiers: Tiers, pure: float, alpha: float) -> None:
    """Mark the single levels that do not differ from the weaker set around them, and so may look pure by luck."""
    for wider in sets:
        if wider[SIGNIFICANT] and wider[EXCEPTIONS] > pure * wider[COVERED]:
            members = 0
            for tier in tiers:
                members += tier >= wider[LAST]
            for single in singles:
                if tiers[int(single[FIRST])] == wider[LAST]:
                    found = _surprisal(single[COVERED], single[EXCEPTIONS], wider[COVERED], wider[EXCEPTIONS])
                    single[STANDS_OUT] = found >= math.log(members / alpha)


@inner
def _presence(n: float, e: float, wide_n: float, wide_e: float, cost: float, fixed: float, out: Floats, at: int) -> int:
    """Append "missing" or "not missing", whichever has fewer exceptions. ``n`` and ``e`` count the missing cells."""
    if not 0 < n < wide_n:
        return at
    absent = e * wide_n <= wide_e * n
    n, e = (n, e) if absent else (wide_n - n, wide_e - e)
    _put(out[at], ABSENT if absent else PRESENT, 0, 0, n, e, cost, _surprisal(n, e, wide_n, wide_e) >= fixed + cost)
    return at + 1


@kernel
def split_parents(lane: int, lanes: int, inputs: Any, outputs: Any, reals: Floats, wholes: Ints) -> None:
    """Find the conditions worth adding to each parent rule, on every feature that it does not use yet.

    Job ``j`` reads ``histograms[sources[j]]``, and adds rows to ``results[j]``, counting them in ``found[j]``.

    A job is (people, exceptions, fixed cost, the highest near-deterministic rate, alpha). ``layout`` has a row
    (feature, kind, first bin, missing bin) for each feature, and ``taken[j]`` marks those that the parent uses.
    ``reals`` and ``wholes`` are scratch space.
    """
    (histograms, sources, barred, jobs, layout, costs, taken), (tiers, results, found) = inputs, outputs
    all_n, all_e = reals[2][: histograms.shape[2]], reals[3][: histograms.shape[2]]
    for job in range(lane, len(jobs), lanes):
        wide_n, wide_e, fixed, pure, alpha = jobs[job, 0], jobs[job, 1], jobs[job, 2], jobs[job, 3], jobs[job, 4]
        all_n[:], all_e[:] = 0.0, 0.0
        for group in range(barred.shape[1]):
            people, is_barred = histograms[sources[job], group], barred[job, group]
            for index in range(len(all_n)):
                all_n[index], all_e[index] = all_n[index] + people[index], all_e[index] + is_barred * people[index]
        out, work = results[job], (reals, wholes)
        for place in range(len(layout)):
            if taken[job, place] or not 0 < wide_e < wide_n:
                continue
            feature, kind, low, high = layout[place, 0], layout[place, 1], layout[place, 2], layout[place, 3]
            n, e, own_tiers = all_n[low:high], all_e[low:high], tiers[job, low:high]
            cost, at = costs[feature], found[job]
            if kind == ORDERED:
                at = _ranges(n, e, cost, fixed, out, at, work)
            elif cost[SINGLE] < np.inf:
                middle = _sets(n, e, cost, fixed, own_tiers, out, at, work) if kind == LEVELS else at
                form = ONE_OF if kind == LEVELS else WORD
                at = _singles(n, e, form, (wide_n, wide_e), cost[SINGLE], fixed, out, middle, work)
                _mark_lucky_levels(out[found[job] : middle], out[middle:at], own_tiers, pure, alpha)
            at = _presence(all_n[high], all_e[high], wide_n, wide_e, cost[PRESENCE], fixed, out, at)
            out[found[job] : at, FEATURE], found[job] = feature, at
