import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import proxymine
from proxymine.analyses.causal.graph import dependence
from proxymine.analyses.causal.notes import gap
from proxymine.errors import InputError

QUICK = {"prediction_rows": 0, "depth": 1, "max_findings": 0, "rules": ["club == 1", "area == 1", "other == 1"]}
GRAPH = "origin -> a, area; a -> club -> pay; a, area -> risk"


@pytest.fixture(scope="module")
def frame():
    random, rows = np.random.default_rng(0), 3000
    origin = random.integers(0, 2, rows)
    a, area, other = (origin ^ (random.random(rows) < 0.1) for _ in range(3))
    club = a ^ (random.random(rows) < 0.15)
    pay, risk = 2 * club + random.normal(size=rows), a + area + random.normal(size=rows)
    return pd.DataFrame(
        {"origin": origin, "a": a, "area": area, "other": other, "club": club, "pay": pay, "risk": risk}
    )


def causes(result):
    return {finding.conditions[0].column: finding.cause for finding in result.findings}


def test_descent_and_the_carried_effect(frame):
    result = proxymine.audit(frame, "a", model=lambda d: d.club + d.pay, favourable="low", graph=GRAPH, **QUICK)
    found = causes(result)
    assert [found[name].descent for name in ("club", "area", "other")] == ["descendant", "associated", "not-in-graph"]
    assert [test.direction for test in found["club"].downstream] == ["taken-out", "put-in"]
    for test in found["club"].downstream:
        assert test.direct.effect.value == pytest.approx(-1)
        assert -3.3 < test.carried.effect.low < -3 < test.carried.effect.high < -2.7
    assert not any(test.rejected for test in result.record.causal.graph.independences)


def test_borrowed_and_own_prediction_need_no_graph(frame):
    found = causes(proxymine.mine(frame, "a", outcome="risk", **QUICK))
    assert (found["club"].outcome.verdict, found["area"].outcome.verdict) == ("vanishes", "still-predicts")
    assert found["club"].descent is None


def test_a_copy_cannot_be_told_from_the_characteristic(frame):
    table = frame.assign(club=frame.a, risk=np.where(frame.risk > 1, "high", "low"))
    assert causes(proxymine.mine(table, "a", outcome="risk", **QUICK))["club"].outcome.verdict == "inseparable"


def test_the_gap_is_that_of_a_regression(frame):
    fit = smf.ols("risk ~ club + C(a)", frame).fit(cov_type="HC1")
    found = gap(frame.club.to_numpy(float), frame.risk.to_numpy(), frame.a.to_numpy(), 0.05)
    assert found.value == pytest.approx(fit.params["club"])
    assert found.high - found.value == pytest.approx(1.96 * fit.bse["club"], rel=0.05)


def test_a_missing_arrow_is_rejected(frame):
    record = proxymine.mine(frame, "a", graph="a -> club; a -> pay; a -> area", **QUICK).record
    assert [(test.first, test.second) for test in record.causal.graph.independences if test.rejected] == [
        ("club", "pay")
    ]
    assert "contradict" in record.warnings[-1]


def test_the_independence_test_keeps_its_level_and_sees_a_curve():
    random, alarms = np.random.default_rng(1), 0
    for _ in range(100):
        z, u, v = random.normal(size=(3, 400))
        drawn = pd.DataFrame({"x": np.sin(2 * z) + u * (1 + z**2) / 3, "y": z**2 + v, "z": z})
        alarms += dependence(drawn, ())[1] < 0.05
    assert alarms <= 10
    assert dependence(pd.DataFrame({"x": u, "y": u**2 + v}), ())[1] < 1e-6


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"graph": "a -> club -> a"}, "cycle"),
        ({"graph": "club -> pay"}, "does not mention"),
        ({"outcome": "a"}, "both"),
    ],
)
def test_mistakes_are_named(frame, settings, words):
    with pytest.raises(InputError, match=words):
        proxymine.mine(frame, "a", **settings)
