import io

import pandas as pd
import pytest

import proxymine
from proxymine.report.formats import render
from tests.decisions.lending import QUICK, loans


def test_error_rates_and_calibration_need_no_model():
    frame = loans().assign(band=lambda t: pd.qcut(t.rate, 10, labels=False) + 1)
    given = {"decision": "band", "favourable": "low", "threshold": 5, "outcome": "repaid=1"}
    record = proxymine.mine(frame, "race", ignore=["rate", "approved"], **given, **QUICK).record
    for one in record.error_rates:
        own = frame[frame.race == one.group]
        assert one.wrongly_refused == pytest.approx((own[own.repaid == 1].band >= 5).mean())
        assert one.wrongly_favoured == pytest.approx((own[own.repaid == 0].band < 5).mean())
        assert [band.base_rate for band in one.calibration] == pytest.approx(own.groupby("band").repaid.mean().tolist())
    assert len(record.error_rates) == 2 and "Wrongly refused" in render(record, "markdown").decode()


@pytest.mark.parametrize("decision", ["approved", "rate"])
def test_impact_ratios_follow_the_city_rule(decision):
    frame = loans()
    frame.loc[:29, "race"], frame.loc[30:49, "race"] = "=Other", "Unknown"
    favourable = "high" if decision == "approved" else "low"
    record = proxymine.mine(frame, ["sex", "race"], decision=decision, favourable=favourable, **QUICK).record
    sheet = pd.read_csv(io.BytesIO(render(record, "csv"))).set_index(["characteristic", "category"])
    selected = frame.approved if decision == "approved" else frame.rate < frame.rate.median()
    rates = selected.groupby(frame.race).mean()
    best = rates.drop("Unknown").max()
    assert sheet.impact_ratio["race", "Black"] == pytest.approx(rates.Black / best, rel=1e-5)
    assert sheet.impact_ratio["race", "'=Other"] == pytest.approx(rates["=Other"] / best, rel=1e-5)
    black = next(one for one in record.impact_ratios[1].groups if one.group == "Black")
    assert black.without_small == pytest.approx(rates.Black / rates.White)
    assert sheet.people["sex+race", "F + Black"] == ((frame.sex == "F") & (frame.race == "Black")).sum()
    assert [table.unknown for table in record.impact_ratios] == [0, 20, 20]


@pytest.mark.parametrize("wrong", [0, 400])
def test_the_record_says_how_many_scores_the_model_reproduces(wrong):
    frame = loans(1000).assign(score=lambda t: (600 + 33.3 * t.income).round() + (t.index < wrong))
    given = {"model": lambda t: 600 + 33.3 * t.income, "favourable": "high", "decision": "score"}
    record = proxymine.audit(frame, "race", **given, **QUICK).record
    assert record.use.agreement.same_scores == pytest.approx(1000 - wrong, abs=5)
    assert any("reproduces" in warning for warning in record.warnings) == bool(wrong)


def test_the_law_is_that_of_the_jurisdiction():
    record = proxymine.mine(loans(), "race", decision="approved=1", **QUICK).record
    usual, us, uk = (render(record, "markdown", jurisdiction=one).decode() for one in (None, "us", "uk"))
    assert "Seymour-Smith" in usual and "Dekker" in usual and "Griggs" not in usual
    assert "Griggs" in us and "four-fifths" in us and "Eastleigh" not in us and "UK and EU readings" not in us
    assert "Equality Act" in uk and "WABE" not in uk
