"""Page one on tables that could lead it to contradict the annex, to reassure, or to tell of a few people."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.contingency_tables import StratifiedTable

import proxymine
from proxymine.report.formats import render
from proxymine.report.summary import summarise
from tests.report.test_controls import hired, paid
from tests.report.test_summary import QUICK, answered, exact_segments, number, offices
from tests.report.test_suppression import hiding


def test_with_a_number_as_the_control_the_odds_are_the_regressions():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"sex": rng.choice(["F", "M"], 120), "years": rng.integers(0, 20, 120)})
    frame["hired"] = 1 * (rng.random(120) < 0.55 + 0.02 * frame.years - 0.35 * (frame.sex == "F"))
    record = proxymine.mine(frame, "sex", decision="hired=1", controls="years", **QUICK).record
    expected = np.exp(smf.logit("hired ~ sex + years", frame).fit(disp=0).params["sex[T.M]"])
    stated = number(re.search(r"have (\S+) times", answered(summarise(record), "alike"))[1])
    assert stated == pytest.approx(expected, abs=0.05)
    assert abs(1 / record.disparity[0].adjusted.stratified.odds_ratio - expected) > 0.1


def test_with_one_category_they_are_mantel_and_haenszels_and_say_so():
    record = hired([("F", "a", 50, 100), ("M", "a", 90, 100), ("F", "b", 60, 100), ("M", "b", 70, 100)])
    expected = StratifiedTable([[[90, 10], [50, 50]], [[70, 30], [60, 40]]]).oddsratio_pooled
    assert re.search(rf"have {expected:.1f} times .*a Mantel–Haenszel estimate", answered(summarise(record), "alike"))
    regression = 1 / record.disparity[0].adjusted.odds_ratio
    assert f"as on page one, they are {expected:.1f} and {regression:.1f}" in render(record, "markdown").decode()


def test_a_gap_in_scores_that_the_true_outcome_reverses_does_not_stand_alone_in_bold():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"sex": ["F", "M"] * 200}).assign(ill=lambda t: rng.integers(0, 4, 400) + 2 * (t.sex == "F"))
    frame["care"] = 5 + 2 * frame.ill - (frame.sex == "F") + rng.random(400)
    summary = summarise(proxymine.mine(frame, "sex", decision="care", favourable="high", outcome="ill", **QUICK).record)
    assert re.search(
        r"for men is \S+ less .* Among people alike in ill, it is reversed\.", answered(summary, "compare")
    )
    assert re.search(
        r"same ill, which was named as the true outcome, men get (1\.0|0\.9)\d more", answered(summary, "alike")
    )


def test_a_score_that_understates_one_groups_outcome_is_said_to_in_bold():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"sex": ["F", "M"] * 500}).assign(risk=lambda t: rng.normal(5 + (t.sex == "F")))
    frame["ill"] = frame.risk + 0.5 * (frame.sex == "F") + rng.normal(size=1000)
    summary = summarise(proxymine.mine(frame, "sex", decision="risk", favourable="high", outcome="ill", **QUICK).record)
    stated = re.search(
        r"For women, risk understates .* their ill is on average (\S+) higher",
        summary.answers[1].statements[0].text,
    )
    assert number(stated[1]) == pytest.approx(-smf.ols("ill ~ risk + sex", frame).fit().params["sex[T.M]"], abs=0.02)


def test_the_total_of_a_card_with_no_scale_is_not_called_a_score():
    frame = pd.DataFrame({"sex": ["F", "M"] * 100, "club": ["a", "b", "a", "a", "b"] * 40})
    card = pd.DataFrame({"attribute": "club", "band": ["a", "b"], "points": [3, 1]})
    record = proxymine.audit(frame, "sex", model=card, favourable="high", threshold=2, **QUICK).record
    said = " ".join(answered(summarise(record), question) for question in ("compare", "examined"))
    assert said.count("a points total") == 2 and "a score" not in said


@pytest.mark.parametrize(
    ("women", "men", "limit", "words"),
    [
        ((20, 30), (95, 100), 0, "women are 6.7 times as likely as men not to be hired:"),
        ((6, 30), (70, 100), 10, "women are more likely than men not to be hired:"),
        ((40, 50), (80, 100), 0, "are as likely as .*men not to be hired:"),
    ],
)
def test_not_being_hired_never_reads_as_a_denial(women, men, limit, words):
    record = hiding(hired([("F", "a", *women), ("M", "a", *men)], controls=()), limit)
    assert re.search(words, answered(summarise(record), "compare"))


def test_a_headline_goes_without_its_shares_if_one_is_hidden():
    record = hiding(hired([("F", "a", 0, 12), ("M", "a", 9, 14)], controls=()), 10)
    assert "women are hired less often than men." in answered(summarise(record), "compare")


def test_a_gap_among_people_alike_is_not_denied_in_bold_or_rounded_to_nothing():
    cells = [("F", "clerk", 10, 39_000), ("M", "clerk", 20, 40_000), ("F", "lead", 20, 49_000)]
    summary = summarise(paid([*cells, ("M", "lead", 10, 50_000), ("M", "head", 1, 90_000)]))
    assert answered(summary, "compare").startswith("A gap is shown among people who are alike, though not overall.")
    assert re.search(r"women get up to \d+% less, which is statistically significant", answered(summary, "alike"))
    assert not answered(summary, "carries")


@pytest.mark.parametrize(("few", "opening"), [(10, "A gap is shown in part of the table"), (38, "No gap is shown.")])
def test_nor_is_one_in_a_segment(few, opening):
    cells = [("F", "a", few, 60), ("M", "a", 40, 60), ("F", "b", 40, 60), ("M", "b", few, 60)]
    assert answered(summarise(hired(cells, controls=(), by="job")), "compare").startswith(opening)


@pytest.mark.parametrize("rare", [0, 1])
def test_calibration_does_not_give_back_errors_that_are_hidden(rare):
    frame = pd.DataFrame({"sex": ["F", "M"] * 60, "lent": np.repeat([0, 1], 60), "repaid": 1 - rare})
    frame.loc[[0, 2, *range(41, 81, 2)], "repaid"] = rare
    record = proxymine.mine(frame, "sex", decision="lent=1", outcome="repaid=1", **QUICK).record
    calibration = summarise(record).errors[1]
    women, men = ([row[calibration.header.index(name)] for row in calibration.rows] for name in ("“F”", "“M”"))
    assert women == ["hidden (30)"] * 2 and all("%" in cell for cell in men)


@pytest.mark.parametrize(("strays", "exact"), [(0, 2), (1, 1), (4, 1), (5, 2)])
def test_two_characteristics_that_differ_by_a_few_people_are_not_both_exact(strays, exact):
    frame = offices().assign(band=lambda t: np.where(t.sex == "F", "young", "old"))
    frame.loc[frame.index[frame.sex == "M"][:strays], "band"] = "young"
    record = proxymine.mine(frame, ["sex", "band"], decision="pay", favourable="high", **QUICK).record
    earlier = replace(record, disparity=tuple(replace(gap, tells_of_few=None) for gap in record.disparity))
    for stored, expected in [(record, exact), (earlier, 1)]:
        assert sum(stored_gaps[0].disclosure.is_exact for stored_gaps in summarise(stored).gaps) == expected


@pytest.mark.parametrize("other", ["band", "sex+band"])
def test_nor_are_their_segments_if_they_do_so_in_one(other):
    frame = offices()
    frame.loc[frame.index[(frame.sex == "M") & (frame.unit == "a")], "band"] = "old"
    frame.loc[frame.index[frame.sex == "M"][:3], "band"] = "young"
    frame.loc[(frame.sex == "F") & (frame.unit == "a"), "band"] = "young"
    record = proxymine.mine(frame, ["sex", other], decision="pay", favourable="high", by="unit", **QUICK).record
    exact = [(gap.protected, gap.group, gap.reference) for gap in record.segments if not gap.tells_of_few]
    # The old men of either unit, taken from the whole or from the men, would leave the three young men of unit a.
    assert exact and not [sides for sides in exact if {"old", "M + old"} & set(sides)]
    assert any({"old", "M + old"} & {gap.group, gap.reference} for gap in record.segments)
    assert all(len(set(places)) == 2 for places in exact_segments(offices(), ["sex", other], "unit"))


def test_controls_that_a_sampled_gap_lacks_are_not_denied():
    record = paid([("F", "clerk", 30, 40_000), ("M", "clerk", 30, 44_000)])
    sampled = replace(record, disparity=(replace(record.disparity[0], adjusted=None, sampled=True),))
    said = str(answered(summarise(sampled), "alike"))
    assert "only a sample" in said and "no columns were chosen" not in said


@pytest.mark.parametrize(("blur", "named"), [(0, True), (1, False)])
def test_a_linked_column_that_may_be_the_outcome_in_words_is_said_to_be(blur, named):
    rng = np.random.default_rng(0)
    sex = rng.choice(["F", "M"], 3000)
    score = (rng.normal(size=3000) + 1.5 * (sex == "M")).round(1)
    band = np.where(score + blur * rng.normal(size=3000) > 1, "high", "low")
    frame = pd.DataFrame({"sex": sex, "score": score, "band": band})
    record = proxymine.mine(frame, "sex", decision="score", favourable="high", threshold=1.05, **QUICK).record
    said = answered(summarise(record), "proxy")
    assert "linked to sex include band" in said and ("may only restate" in said) == named
