"""The refinement kernels against a scan of every range and every set."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from proxymine.capacity.grading import fisher_surprisal
from proxymine.capacity.problem import AUC, INFORMATION, Candidate, score
from proxymine.rules.space import RANGE, Term, stack
from proxymine.search import splits
from proxymine.search.beam import refine
from tests.naive import mixed_frame, problem_of


def log_likelihood_ratio(n, e, total, barred):
    if n in (0, total) or e * total >= barred * n:
        return -np.inf
    table = [[e, n - e], [barred - e, total - n - barred + e]]
    return stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic / 2


def test_gain_and_scores_match_scipy():
    ratio = log_likelihood_ratio(120, 9, 1000, 400)
    assert splits.gain(120.0, 9.0, 1000.0, 400.0, -np.inf) == pytest.approx(ratio)
    assert score(INFORMATION, 120.0, 9.0, 1000.0, 400.0, 0.0) == pytest.approx(ratio / 1000)
    covered, eligible = np.repeat([1, 1, 0, 0], [9, 111, 391, 489]), np.repeat([0, 1, 0, 1], [9, 111, 391, 489])
    area = stats.mannwhitneyu(covered[eligible == 1], covered[eligible == 0]).statistic / (600 * 400)
    assert score(AUC, 120.0, 9.0, 1000.0, 400.0, 0.0) == pytest.approx(area - 0.5)


@pytest.mark.parametrize("seed", range(12))
def test_first_split_is_the_best_there_is(seed):
    rng = np.random.default_rng(seed)
    ordered, size = seed % 2 == 0, 16 if seed % 2 == 0 else 7
    bins = rng.integers(0, size, 3000)
    first, last = sorted(rng.integers(1, size - 1, 2))
    inside = (bins >= first) & (bins <= last) if ordered else np.isin(bins, rng.choice(size, 3, replace=False))
    group = np.where(rng.random(3000) < np.where(inside, 0.85, 0.35), "a", "b")
    problem, _ = problem_of(
        pd.DataFrame({"g": group, "x": bins if ordered else [f"level {item}" for item in bins]}), "g"
    )
    space = problem.space
    if ordered:
        terms = [Term(0, RANGE, span) for span in itertools.combinations_with_replacement(range(size), 2)]
    else:
        terms = [space.levels(0, some) for k in range(1, size) for some in itertools.combinations(range(size), k)]
    numbers = [space.number(term) for term in terms]
    counts = zip(numbers, *problem.measure(stack([(number,) for number in numbers]), 0), strict=True)
    merits = {
        number: log_likelihood_ratio(n, e, problem.total, problem.barred[0]) - problem.correction.term_cost(number)
        for number, n, e in counts
    }
    [batch] = refine(problem, [Candidate(0, ())], np.array([0]))
    assert batch.candidate(0).rule == (max(merits, key=merits.get),)


def test_every_refinement_carries_its_own_counts_and_cost():
    problem, _ = problem_of(mixed_frame(0, 4000), "group", text=["note"])
    parents = [Candidate(target, ()) for target in range(len(problem.targets))]
    for _ in range(2):
        [batch] = refine(problem, parents, problem.free_features)
        parents = [batch.candidate(index) for index in range(len(batch.parent))]
        covered, exceptions = problem.measure(stack([item.rule for item in parents]), batch.target)
        assert np.array_equal([covered, exceptions], batch.counts.T)
        assert batch.cost == pytest.approx([problem.correction.cost(item.rule) for item in parents])
    assert {problem.space.terms[number].form for item in parents for number in item.rule} == set(range(6))


def test_the_quick_test_never_rejects_what_fishers_test_accepts():
    rng = np.random.default_rng(0)
    checked = 0
    for _ in range(20_000):
        wide = int(10 ** rng.uniform(1, 6))
        n, wide_e = (min(wide - 1, int(wide ** rng.random())) for _ in range(2))
        n, wide_e = (wide - count if rng.random() < 0.5 else count for count in (n, wide_e))
        e = int(rng.integers(max(0, n + wide_e - wide), n * wide_e // wide + 1))
        if (found := fisher_surprisal(n, e, wide, wide_e)) >= np.log(2 * 2 / 0.5):  # 2 targets, 2 conditions, alpha 0.5
            checked += 1
            assert splits.may_reach(float(n), float(e), float(wide), float(wide_e), found / 2)
    assert checked > 1000
