"""Branch and bound against brute force."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import proxymine
from proxymine import synthetic
from proxymine.capacity.problem import OBJECTIVES
from proxymine.search.exhaustive import BEST_PER_TARGET, branch_and_bound
from proxymine.search.grid import grid
from tests.naive import problem_of, rows_meeting


def tangled(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({name: rng.choice(["p", "q", "r"], 6000, p=[0.6, 0.3, 0.1]) for name in "abc"})
    frame["x"], frame["y"] = rng.integers(0, 4, 6000), rng.choice([1, 2, 3, np.nan], 6000)
    frame["group"] = rng.choice(["u", "v", "w"], 6000, p=[0.3, 0.3, 0.4])
    frame.loc[(frame["a"] == "p") & (frame["x"] >= 2) & (frame["b"] == "p"), "group"] = "u"
    frame.loc[(frame["c"] == "q") & frame["y"].isna(), "group"] = "v"
    return frame


def every_unpadded_rule(frame, problem, terms):
    space = problem.space
    masks = {term: rows_meeting(frame, space.decode((term,)).conditions) for term in terms}
    rules = [rule for length in range(4) for rule in itertools.combinations(terms, length)]
    cells = {
        rule: np.bincount(
            problem.targets[0].characteristic.codes[np.all([masks[terms[0]] | True, *map(masks.get, rule)], axis=0)],
            minlength=3,
        )
        for rule in rules
        if len(set(space.features_of(rule))) == len(rule)
    }
    for target, barred in enumerate(problem.barred_classes):
        for rule in list(cells)[1:]:
            n, e, cost = cells[rule].sum(), cells[rule][barred].sum(), problem.correction.cost(rule)
            wider = [cells[tuple(term for term in rule if term != dropped)] for dropped in rule]
            if all(n and e * other.sum() < other[barred].sum() * n for other in wider):
                sizes, exceptions = [other.sum() for other in wider], [other[barred].sum() for other in wider]
                if (
                    stats.hypergeom.logpmf(e, sizes, exceptions, n).max() <= -cost
                    and stats.hypergeom.logcdf(e, sizes, exceptions, n).max() <= -cost
                ):
                    yield target, rule, n, e, cost


@pytest.fixture(scope="module")
def brute():
    frame = tangled(0)
    problem, _ = problem_of(frame, "group")
    return frame, list(every_unpadded_rule(frame, problem, grid(problem, 3).tolist()))


@pytest.mark.parametrize("objective", list(OBJECTIVES))
def test_pruning_loses_no_near_deterministic_rule_and_none_of_the_best(brute, objective):
    frame, rules = brute
    problem, _ = problem_of(frame, "group", objective=objective)
    candidates, coverage = branch_and_bound(problem, grid(problem, 3), 3)
    proposed = {(candidate.target, candidate.rule) for candidate in candidates}
    strong = {
        (target, rule)
        for target, rule, n, e, cost in rules
        if problem.strength(n, e, target) >= 0.95 and problem.bound(n, e, target, cost) >= 0.75
    }
    assert len(strong) >= 4
    assert strong <= proposed
    for wanted in range(len(problem.targets)):
        scored = sorted(
            (float(problem.scores(OBJECTIVES[objective], n, e, target, cost)), rule)
            for target, rule, n, e, cost in rules
            if target == wanted
        )
        bar = max(0, scored[-BEST_PER_TARGET][0]) if len(scored) >= BEST_PER_TARGET else 0
        assert {(wanted, rule) for merit, rule in scored if merit > bar} <= proposed
    assert coverage.exhausted.complete
    assert coverage.rules_evaluated <= coverage.exhausted.rules


def test_the_optimistic_estimate_prunes():
    problem, _ = problem_of(tangled(0).head(250), "group")
    _, coverage = branch_and_bound(problem, grid(problem, 7), 3)
    assert coverage.rules_evaluated < 0.9 * coverage.exhausted.rules


def test_too_large_a_search_is_refused_with_a_remedy():
    with pytest.raises(proxymine.InputError, match=r"too large.*`effort` \d"):
        proxymine.mine(synthetic.five_conditions(0, 500).frame, "sex", search="exhaustive", depth=8)
