"""Without controls, the record names the column that accounts for most of a gap, and only such a column."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import proxymine


def staff(seed, rows=1500):
    rng = np.random.default_rng(seed)
    women = rng.random(rows) < 0.5
    return pd.DataFrame(
        {
            "sex": np.where(women, "F", "M"),
            "unit": np.where(rng.random(rows) < np.where(women, 0.8, 0.3), "arts", rng.choice(["law", "mining"], rows)),
            "years": (rng.gamma(3, 3, rows) + 4 * ~women).round(1),
            "title": np.where(women ^ (rng.random(rows) < 0.004), "Ms", "Mr"),
            "luck": rng.random(rows),
        }
    )


def gap_of(frame, decision, **settings):
    given = {"decision": decision, "depth": 1, "prediction_rows": 0, **settings}
    return proxymine.mine(frame.drop(columns="luck"), "sex", **given).disparity[0]


def test_a_category_that_accounts_for_the_gap_is_named_with_the_gap_of_least_squares():
    frame = staff(0).assign(hired=lambda t: 1 * (t.luck < np.where(t.unit == "arts", 0.2, 0.7)))
    found = gap_of(frame, "hired=1").confounder
    expected = -smf.ols("hired ~ sex + unit", frame).fit().params["sex[T.M]"]
    assert (found.column, found.remaining, found.shown) == ("unit", pytest.approx(expected), False)
    assert gap_of(frame, "hired=1", controls="years").confounder is None


def test_so_is_a_number_whichever_end_of_the_amount_is_favourable():
    frame = staff(1, 12_000).assign(wait=lambda t: 90 / (1 + t.years) + 40 * t.luck)
    gap = gap_of(frame, "wait", favourable="low")
    assert gap.confounder.column == "years" and abs(gap.confounder.remaining) < abs(gap.gap) / 5


@pytest.mark.parametrize("spread", [3000, 30_000])
def test_so_is_a_job_that_sets_most_of_the_pay(spread):
    frame = staff(2).assign(pay=lambda t: spread * t.luck + 25_000 * (t.unit != "arts"))
    frame["unit"] = frame.unit.replace("law", "mining")
    assert gap_of(frame, "pay", favourable="high").confounder.column == "unit"


@pytest.mark.parametrize("seed", range(4))
def test_nothing_is_offered_for_a_gap_that_the_group_itself_makes(seed):
    gap = gap_of(staff(seed).assign(hired=lambda t: 1 * (t.luck < np.where(t.sex == "F", 0.3, 0.5))), "hired=1")
    assert gap.shown and gap.confounder is None


def test_a_score_that_the_decision_is_cut_from_is_no_explanation():
    frame = staff(0).assign(score=lambda t: (10 * t.luck + 2 * (t.sex == "M")).round())
    gap = gap_of(frame.assign(hired=1 * (frame.score > 6)), "hired=1")
    assert gap.shown and gap.confounder is None


@pytest.mark.parametrize("decision", ["total", "total >= 18"])
def test_nor_is_a_mark_that_the_outcome_is_worked_out_from(decision):
    gap = gap_of(
        staff(1).assign(total=lambda t: t.years + 10 * t.luck),
        decision,
        **{"favourable": "high"} if decision == "total" else {},
    )
    assert gap.shown and gap.confounder is None


def test_nor_is_a_band_of_the_amount():
    frame = staff(0).assign(pay=lambda t: 30_000 * t.luck + 5000 * (t.sex == "M"))
    gap = gap_of(frame.assign(band=pd.cut(frame.pay, 6, labels=list("abcdef"))), "pay", favourable="high")
    assert gap.shown and gap.confounder is None


def test_nor_is_a_column_whose_range_still_has_most_of_the_gap():
    frame = staff(5, 200).assign(hired=lambda t: 1 * (t.luck < np.where(t.unit == "arts", 0.2, 0.7)))
    gap, fitted = gap_of(frame, "hired=1"), smf.ols("hired ~ sex + unit", frame).fit(cov_type="HC2")
    assert fitted.params["sex[T.M]"] < -gap.gap / 2 < fitted.conf_int().loc["sex[T.M]", 1] < -gap.gap
    assert gap.shown and gap.confounder is None


def test_a_score_is_also_compared_among_people_with_the_same_true_outcome():
    frame = staff(0).assign(illness=lambda t: np.random.default_rng(1).integers(0, 3, len(t)) + 2 * (t.sex == "F"))
    frame["risk"] = 2 * frame.illness - (frame.sex == "F") + frame.luck
    gap = gap_of(frame, "risk", favourable="high", outcome="illness")
    expected = smf.ols("risk ~ sex + C(illness)", frame).fit().params["sex[T.M]"]
    assert gap.group == "M" and gap.gap < 0 < expected
    assert (gap.at_equal_outcome.remaining, gap.at_equal_outcome.shown) == (pytest.approx(expected), True)
    unknown = frame.assign(illness=frame.illness.mask(frame.luck < 0.5))
    assert gap_of(unknown, "risk", favourable="high", outcome="illness").at_equal_outcome is None


def test_a_multiple_of_the_survey_weight_is_neither_a_proxy_nor_an_explanation():
    frame = staff(0).assign(weight=lambda t: 1.5 + t.years // 4 + 10 * (t.sex == "M"))
    frame = frame.assign(doubled=2 * frame.weight, hired=1 * (frame.luck < np.where(frame.sex == "F", 0.3, 0.5)))
    table = frame[["sex", "title", "weight", "doubled", "hired"]]
    result = proxymine.mine(table, "sex", decision="hired=1", weights="weight", depth=1, prediction_rows=0)
    assert result.findings and not any("doubled" in finding.text for finding in result.findings)
