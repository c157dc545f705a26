"""pysubgroup as a search strategy, as a format for rules, and as an oracle. ``make test-pysubgroup`` runs these."""

import numpy as np
import pandas as pd
import pytest

import proxymine
from proxymine import synthetic
from proxymine.capacity.problem import AUC
from proxymine.rules.text import format_rule, parse_rule
from proxymine.search.exhaustive import branch_and_bound
from proxymine.search.grid import grid
from tests.naive import jaccard, mixed_frame, problem_of, rows_meeting

ps = pytest.importorskip("pysubgroup", reason="the extra needs numpy 1.26, so it has an environment of its own")

from proxymine.interop import from_pysubgroup, to_pysubgroup  # noqa: E402


@pytest.mark.parametrize("algorithm", ["beam", "dfs", "simple-dfs", "best-first", "apriori"])
def test_each_algorithm_finds_the_proxy_with_our_correction(algorithm, capsys):
    case = synthetic.pension_age(0, 6000)
    frame, settings = case.frame.iloc[:, :6], {"depth": 2, "prediction_rows": 0}
    theirs = proxymine.mine(frame, "sex", search="pysubgroup", pysubgroup_algorithm=algorithm, effort=0.02, **settings)
    assert max(jaccard(rows_meeting(frame, item.conditions), case.rows) for item in theirs.findings) == 1
    assert theirs.findings == proxymine.mine(frame, "sex", search="beam", **settings).findings
    assert algorithm in theirs.record.search.coverage[0].description
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    "text",
    [
        'town == "a" and count <= 3',
        'town != "a" and amount > 0.25',
        'town not in ["a", "b"] and amount >= -1 and amount < 0.5',
        'town in ["a", "c"] and member == true',
        'note contains "women\'s" and amount is missing',
        "town is not missing",
    ],
)
def test_rules_round_trip_and_cover_the_same_rows(text):
    frame, rule = mixed_frame(0), parse_rule(text)
    assert np.array_equal(to_pysubgroup(text).covers(frame), rows_meeting(frame, rule.conditions))
    assert from_pysubgroup(to_pysubgroup(text)) == format_rule(rule)


def test_its_own_selectors_convert(adult):
    for selector in ps.create_selectors(adult[["age", "relationship", "capital-gain"]]):
        rule = parse_rule(from_pysubgroup(selector))
        assert np.array_equal(selector.covers(adult), rows_meeting(adult, rule.conditions))


def test_what_a_rule_cannot_say_is_refused_or_warned_of():
    level = ps.EqualitySelector("town", "a")
    with pytest.raises(proxymine.InputError, match="not a conjunction"):
        from_pysubgroup(ps.Disjunction([level, ps.EqualitySelector("town", "b")]))
    with pytest.warns(UserWarning, match="missing cells"):
        assert from_pysubgroup(ps.NegatedSelector(level)) == 'town != "a"'


@pytest.mark.parametrize("seed", range(3))
def test_exhaustive_search_reaches_the_optimum_of_its_dfs(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({name: rng.choice(["p", "q", "r"], 9000, p=[0.7, 0.2, 0.1]) for name in "abcd"})
    frame["x"] = rng.normal(size=9000).round(1)
    inside = (frame["a"] == "p") & (frame["c"] == "p") & (frame["x"] > -0.6)
    frame["sex"] = np.where(rng.random(9000) < np.where(inside, 0.9, 0.2), "f", "m")
    problem, _ = problem_of(frame, "sex", objective="auc")
    terms = grid(problem, 3)
    selectors = [to_pysubgroup(format_rule(problem.space.decode((term,)))).selectors[0] for term in terms.tolist()]
    task = ps.SubgroupDiscoveryTask(frame, ps.BinaryTarget("sex", "f"), selectors, ps.WRAccQF(), 1, depth=3)
    [(wracc, _, _)] = ps.DFS().execute(task).results

    ours = [rule for target, rule, _ in branch_and_bound(problem, terms, 3)[0] if target == 0]
    best = max(problem.scores(AUC, *problem.measure(np.array([rule], np.int32), 0), 0, 0) for rule in ours)
    share = (frame["sex"] == "f").mean()
    assert best[0] * 2 * share * (1 - share) == pytest.approx(wracc)  # WRAcc is the AUC above chance, rescaled
