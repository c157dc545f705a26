"""Known proxies come out with default settings. benchmarks/recovery.py repeats this over twenty seeds."""

import numba
import numpy as np
import pandas as pd
import pytest

import proxymine
from proxymine import synthetic
from proxymine.plumbing import compiled
from proxymine.rules.text import parse_rule
from tests.naive import jaccard, rows_meeting


def mine(frame, protected, **settings):
    return proxymine.mine(frame, protected=protected, prediction_rows=0, **settings)


def serious(result):
    return [finding for finding in result.findings[:10] if finding.grade == "near-deterministic"]


@pytest.mark.parametrize(
    ("generator", "settings"),
    [
        (synthetic.boys_only_school, {}),
        (synthetic.pension_age, {}),
        (synthetic.never_married, {}),
        (synthetic.postcodes, {}),
        (synthetic.coordinate_box, {}),
        (synthetic.three_way_parity, {}),
        (synthetic.word_in_text, {}),
        (synthetic.five_conditions, {"depth": 5}),
        (synthetic.five_conditions, {"depth": 5, "search": "evolution"}),
        (synthetic.three_way_parity, {"search": "exhaustive", "effort": 0.01}),
        (synthetic.coordinate_box, {"search": "exhaustive", "depth": 2, "effort": 0.01}),
        (synthetic.boys_only_school, {"search": "beam", "objective": "mutual-information"}),
        (synthetic.pension_age, {"objective": "auc"}),
        (synthetic.pension_age, {"correction": "holdout"}),
    ],
)
def test_recovers_the_true_rows_and_no_noise(generator, settings):
    case = generator(100)
    assert np.array_equal(rows_meeting(case.frame, parse_rule(case.rule).conditions), case.rows)
    result = mine(case.frame, case.protected, **settings)
    assert max(jaccard(rows_meeting(case.frame, item.conditions), case.rows) for item in serious(result)) >= 0.9
    assert [finding.text for finding in result.findings if "noise" in finding.text] == []


def planted_everywhere(seed):
    """Four unrelated proxies of very different sizes, and a second spelling of one."""
    rng = np.random.default_rng([seed, 1])
    frame = synthetic.no_proxy(seed, 30_000).frame
    frame["club"], frame["town"] = rng.choice(list("abcdefgh"), (2, len(frame)))
    frame["x"], frame["y"], frame["z"] = rng.integers(0, 100, (3, len(frame)))
    frame["town_code"] = frame["town"].str.upper() + "1"
    regions = [
        frame["club"].isin(["a", "b"]),
        (frame["town"] == "c") & (frame["z"] >= 70),
        frame["x"].between(10, 29) & frame["y"].between(10, 29),
        frame["x"].between(60, 79) & frame["y"].between(55, 79),
    ]
    frame.loc[np.any(regions, axis=0), "sex"] = "male"
    return frame, [region.to_numpy() for region in regions]


@pytest.mark.parametrize("search", ["auto", "beam", "evolution"])
def test_a_large_proxy_does_not_crowd_out_small_ones(search):
    frame, regions = planted_everywhere(0)
    found = serious(mine(frame, "sex", search=search))
    for region in regions[1:]:
        [match] = [item for item in found if jaccard(rows_meeting(frame, item.conditions), region) >= 0.9]
        if "town" in match.text:
            assert [(alias.relation, alias.rule.columns) for alias in match.aliases] == [("same", ("town_code", "z"))]
    assert {item.text for item in found if "club" in item.text} == {'club == "a"', 'club == "b"'}


def test_a_copy_is_described_as_one_and_hides_nothing():
    case = synthetic.boys_only_school(0)
    result = mine(case.frame.assign(gender=case.frame["sex"].str[0]), "sex")
    assert [(item.text, item.copy) for item in serious(result) if "gender" not in item.text] == [(case.rule, False)]
    assert sorted(item.text for item in result.findings if item.copy) == ['gender == "f"', 'gender == "m"']
    assert result.record.characteristics[0].copies == ("gender",)


def test_findings_ignore_threads_and_the_order_of_rows_and_columns(monkeypatch):
    frame = planted_everywhere(1)[0].head(6000)
    monkeypatch.setattr(compiled, "WORK_PER_LANE", 1)
    results = []
    for threads, table in ((1, frame), (3, frame.sample(frac=1, random_state=0).iloc[:, ::-1])):
        monkeypatch.setattr(numba, "get_num_threads", lambda threads=threads: threads)
        results.append(proxymine.mine(table, protected="sex", correction="holdout", effort=0.2).record)
    assert results[0].findings
    assert results[0].findings == results[1].findings
    assert results[0].search.coverage == results[1].search.coverage


def test_a_weak_wide_rule_does_not_hide_a_strong_one_inside_it():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"score": rng.integers(0, 100, 20_000), "team": rng.choice(list("abcdefghij"), 20_000)})
    weak, strong = frame["score"] >= 50, frame["score"].between(80, 84)
    frame["sex"] = np.where(strong | (rng.random(20_000) < np.where(weak, 0.8, 0.2)), "male", "female")
    result = mine(frame, "sex", search="beam")
    assert [item.text for item in serious(result)] == ["score >= 80 and score <= 84"]
    assert "score >= 50" in [item.text for item in result.findings]
