"""Repeated people, clusters, weights and the focus group, from the settings to the record."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.stats import fisher_exact
from statsmodels.stats.multitest import multipletests

import proxymine
from benchmarks import gaps as study
from proxymine.report.formats import render
from tests.decisions.lending import QUICK


def test_every_row_of_a_person_counts():
    frame, settings = study.repeated(np.random.default_rng(0), 0.8)
    (gap,) = study.mined(frame, "hired", **settings).disparity
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": frame.unit}}
    fitted = smf.ols("hired ~ C(sex, Treatment('M'))", frame).fit(**clustered)
    assert (gap.rows, gap.reference_rows, gap.records) == (40, 60, (frame.sex == "F").sum())
    assert gap.gap == pytest.approx(fitted.params.iloc[1])
    assert gap.gap_interval == pytest.approx(tuple(fitted.conf_int().iloc[1]), abs=0.01)


def test_a_person_is_in_each_segment_in_which_they_have_a_row():
    person, kind = np.divmod(np.arange(600), 3)
    frame = pd.DataFrame({"unit": person, "kind": kind, "sex": np.where(person < 80, "F", "M"), "hired": person % 2})
    segments = study.mined(frame, "hired", id="unit", by="kind").record.segments
    assert [(segment.rows, segment.reference_rows) for segment in segments] == [(80, 120)] * 3


@pytest.mark.parametrize("outcome", ["hired", "pay"])
def test_teams_that_differ_by_chance_accuse_nobody_once_they_are_named(outcome):
    def shown(frame, **settings):
        return study.mined(frame, outcome, **settings).disparity[0].shown

    tables = [study.teams(np.random.default_rng(seed), 0)[0] for seed in range(24)]
    assert sum(shown(frame, cluster="unit") for frame in tables) <= 3 < sum(map(shown, tables))
    assert shown(study.teams(np.random.default_rng(0), 1.5)[0], cluster="unit")


def test_a_sample_drawn_on_the_decision_keeps_its_evidence():
    cells = [("F", 1, 200, 1.0), ("M", 1, 500, 1.0), ("F", 0, 500, 1000.5), ("M", 0, 500, 1000.5)]
    rows = [(sex, hired, weight) for sex, hired, people, weight in cells for _ in range(people)]
    (gap,) = study.mined(pd.DataFrame(rows, columns=["sex", "hired", "weight"]), "hired", weights="weight").disparity
    woolf = np.log(500 / 200) / np.sqrt(1 / 200 + 3 / 500)
    assert gap.shown and gap.standard_deviations == pytest.approx(woolf, rel=0.1)


def test_a_row_of_counts_with_a_mean_is_one_observation():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"sex": ["F", "M"] * 8, "grade": np.arange(16) // 2, "n": rng.integers(20, 90, 16)})
    frame["pay"] = rng.normal(30_000, 900, 16).round()
    (gap,) = proxymine.mine(frame, "sex", decision="pay", favourable="high", counts="n", **QUICK).disparity
    fitted = smf.wls("pay ~ sex", frame, weights=frame.n).fit(cov_type="HC2")
    assert gap.median is None and gap.standard_deviations == pytest.approx(abs(fitted.tvalues.iloc[1]))


def test_fair_means_of_cells_are_seldom_shown_to_differ():
    def shown(seed):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame({"sex": ["F", "M"] * 12, "unit": np.arange(24) // 2, "n": rng.integers(5, 30, 24)})
        frame["pay"] = 30_000 + rng.normal(0, 4000, 12)[frame.unit] + rng.normal(0, 6000 / np.sqrt(frame.n))
        return study.mined(frame, "pay", counts="n", controls="unit", categorical="unit").disparity[0].adjusted.shown

    assert sum(map(shown, range(30))) <= 3


def candidates(**hired):
    sizes = {"White": 70, "Black": 30, "Asian": 25, "Other": 20}
    return pd.DataFrame(
        [(race, 1 * (at < hired[race])) for race, size in sizes.items() for at in range(size)],
        columns=["race", "hired"],
    )


def focused(frame, **settings):
    return proxymine.mine(frame, "race", decision="hired=1", **QUICK, **settings).record


def test_the_focus_group_leads_and_pays_for_no_other_comparison():
    frame = candidates(White=42, Black=10, Asian=3, Other=10)
    plain, record = focused(frame), focused(frame, focus="race=black")
    before, after = (next(gap for gap in run.disparity if gap.group == "Black") for run in (plain, record))
    assert after.p_value == pytest.approx(fisher_exact([[10, 20], [42, 28]]).pvalue)
    assert (before.shown, after.shown, after.focus, after.comparisons) == (False, True, True, 1)
    assert "Black" in render(record, "markdown").decode().split("**")[1]


@pytest.mark.parametrize("passed", [(41, 9, 6), (41, 9, 12), (41, 10, 6), (41, 4, 7)])
def test_gaps_are_shown_as_holms_method_shows_them_among_all_pairs(passed):
    counts = pd.DataFrame({"race": ["W", "B", "H"], "passed": passed, "sat": [68, 27, 23]})
    gaps = proxymine.mine(counts, "race", counts="result: yes=passed of sat", decision="result=yes").disparity
    rejected = multipletests([*(gap.p_value for gap in gaps), 1], method="holm")[0]  # B against H is never tested
    assert [gap.shown for gap in gaps] == list(rejected[:2])


def test_the_focus_group_is_never_the_reference_and_pays_for_picking_one():
    record = focused(candidates(White=30, Black=28, Asian=20, Other=10), focus="race=Black")
    (gap,) = (gap for gap in record.disparity if gap.focus)
    assert (gap.group, gap.reference, gap.comparisons) == ("Black", "Asian", 3)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"focus": "race=Blak"}, "Black"),
        ({"focus": "race=Black", "references": "race=Black"}, "same group"),
        ({"cluster": "team"}, "'team'"),
    ],
)
def test_a_setting_that_cannot_be_met_is_refused(settings, said):
    with pytest.raises(proxymine.InputError, match=said):
        focused(candidates(White=42, Black=10, Asian=3, Other=10), **settings)
