"""Gaps inside the segments that the user names, and the search for where a gap is worst."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.contingency_tables import StratifiedTable

import proxymine
from benchmarks import segments as study
from benchmarks.segments import QUICK, found, mined, staff
from proxymine.report.formats import render

CORNER, BRANCH = (study.PLACES[name][2] for name in ("a corner", "one branch of twelve"))


def said(result, **options):
    return " ".join(render(result.record, "markdown", **options).decode().split())


def named(result):
    return [one for one in result.record.segments if one.origin == "named"]


@pytest.mark.parametrize("kind", study.EVEN)
def test_an_even_gap_has_no_segment(kind):
    outcome, settings = study.EVEN[kind]
    result = mined(staff(0), outcome, **settings)
    assert result.disparity[0].shown and not result.record.segments
    assert "A search found no part of the table" in said(result)


@pytest.mark.parametrize("outcome", ["hired", "pay"])
@pytest.mark.parametrize("place", study.PLACES)
def test_a_planted_segment_is_found_once(place, outcome):
    assert found(staff(1, gap=0, place=place), outcome) == [study.PLACES[place][2]]


def test_page_one_names_the_segment_with_its_own_rates():
    frame = staff(1, gap=-0.1, place="one branch of twelve")
    result, rates = mined(frame), frame[frame.branch == "B7"].groupby("sex").hired.mean()
    (segment,) = result.record.segments
    assert (segment.group, segment.rate, segment.reference_rate) == ("F", *map(pytest.approx, rates))
    assert f"{rates.F:.1%} against {rates.M:.1%}" in said(result).partition("Annex")[0]
    assert f"{rates.F:.1%}" not in said(result, min_cell=10) and "B7" in said(result, min_cell=10)


def test_a_branch_that_hires_no_woman_is_found():
    frame = staff(0, rows=2400, gap=0)
    assert found(frame.assign(hired=frame.hired * ~((frame.branch == "B7") & (frame.sex == "F")))) == [BRANCH]


def test_a_models_segment_is_found():
    frame = staff(0).iloc[:, :6].assign(club=lambda t: (t.sex == "F") & (t.years % 2 == 0))

    def model(rows):
        return rows.skill - 2 * (rows.club & (rows.branch == "B7"))

    result = proxymine.audit(frame, "sex", model=model, favourable="high", threshold=0, **QUICK)
    assert [(one.text, one.source) for one in result.record.segments] == [(BRANCH, "model")]


def test_composition_is_no_segment_once_it_is_controlled():
    frame = staff(0, gap=0)
    frame["job"] = frame.job.mask(frame.branch == "B7", np.where(frame.sex == "F", "clerk", frame.job))
    frame["pay"] = np.exp(10 - 0.4 * (frame.job == "clerk") + 0.1 * frame.skill)
    assert BRANCH in found(frame, "pay") and found(frame, "pay", controls="job") == []


def test_counts_give_the_segments_of_the_expanded_table():
    frame = staff(1, place="a corner")[["sex", "branch", "job", "rota", "hired"]]
    plain, short = mined(frame, by="job"), mined(frame.value_counts().rename("n").reset_index(), by="job", counts="n")
    first, second = ([(one.text, one.rows, round(one.gap, 9)) for one in r.record.segments] for r in (plain, short))
    assert first == second and first[-1][0] == CORNER
    assert short.record.breakdowns[0].p_value == pytest.approx(plain.record.breakdowns[0].p_value)


def test_named_segments_agree_with_statsmodels():
    frame = staff(3, rows=8000)
    result = mined(frame, by="branch", references="sex=M")
    rates = frame.groupby(["branch", "sex"]).hired.mean().unstack()
    assert [one.gap for one in named(result)] == pytest.approx(list(rates.F - rates.M))
    tables = [pd.crosstab(one.sex, one.hired).to_numpy() for _, one in frame.groupby("branch")]
    assert result.record.breakdowns[0].p_value == pytest.approx(
        StratifiedTable(tables).test_equal_odds().pvalue, abs=0.03
    )
    held = named(mined(frame, "pay", by="rota", controls="job", references="sex=M"))[0].adjusted
    fitted = smf.ols("np.log(pay) ~ C(sex, Treatment('M')) + job", frame[frame.rota == "day"]).fit()
    assert held.percent == pytest.approx(100 * np.expm1(fitted.params.iloc[1]))


def test_a_segment_in_which_one_group_gets_nothing_differs_and_is_found():
    rng, rows = np.random.default_rng(0), 3000
    frame = pd.DataFrame({"sex": rng.choice(["F", "M"], rows), "job": rng.choice(list("abcd"), rows)})
    frame["bonus"] = rng.lognormal(7, 0.8, rows).round() * (rng.random(rows) < 0.8)
    assert not mined(frame, "bonus", by="job").record.breakdowns[0].differ
    frame.loc[(frame.sex == "F") & (frame.job == "a"), "bonus"] = 0
    record = mined(frame, "bonus", by="job").record
    assert record.breakdowns[0].differ
    assert [segment.text for segment in record.segments if segment.origin == "found"] == ['job == "a"']


def test_numbers_are_cut_into_bands_and_dates_into_periods():
    frame = staff(0, rows=6000).assign(day=lambda t: pd.Timestamp("2024-01-15") + pd.to_timedelta(t.index % 70, "D"))
    frame.loc[:99, "skill"] = np.nan
    segments = named(mined(frame, by=["skill", "day"]))
    for column, count in (("skill", 6), ("day", 3)):
        own = [one for one in segments if one.rule.columns == (column,)]
        assert len(own) == count and sum(one.rows + one.reference_rows for one in own) == len(frame)
    assert segments[-1].text == 'day >= "2024-03-01" and day < "2024-04-01"'


def test_segments_that_point_the_other_way_are_said_to():
    cells = [("M", "easy", 480, 800), ("F", "easy", 80, 100), ("M", "hard", 20, 200), ("F", "hard", 140, 700)]
    frame = pd.DataFrame(cells, columns=["sex", "job", "offers", "n"])
    result = proxymine.mine(frame, "sex", counts="hired: yes=offers of n", decision="hired=yes", by="job")
    assert [one.group for one in (*result.disparity, *named(result))] == ["F", "M", "M"]
    assert result.record.breakdowns[0].opposite and "opposite way" in said(result).partition("Annex")[0]


def test_pay_gaps_of_five_percent_are_marked_under_eu_law_and_a_few_people_are_not_shown():
    pay = {"a": 95, "b": 95.1, "c": 105.1}
    rows = [
        (job, sex, (women if sex == "F" else 100) + step)
        for job, women in pay.items()
        for sex in "FM"
        for step in (-1, 1) * 5
    ]
    frame = pd.DataFrame([*rows, ("d", "F", 7777), *[("d", "M", 100)] * 9], columns=["job", "sex", "pay"])
    result = mined(frame, "pay", by="job")
    marked = [
        "▲" in line for line in render(result.record, "markdown").decode().splitlines() if line.startswith("| job is")
    ]
    assert marked == [True, False, True] and "▲" not in said(result, jurisdiction="us")
    assert result.record.breakdowns[0].left_out == 10


@pytest.mark.parametrize(("by", "cause"), [("hired", "both by"), ("brunch", "branch"), ("note", "blank")])
def test_a_column_that_gives_no_segments_is_refused(by, cause):
    with pytest.raises(proxymine.InputError, match=cause):
        mined(staff(0, rows=300).assign(note=np.nan), by=by)


def test_a_segment_is_never_milder_than_the_whole():
    cells = [("F", "yes", 900, 2000), ("M", "yes", 9000, 20_000), ("F", "no", 700, 14_000), ("M", "no", 1050, 13_000)]
    frame = pd.DataFrame(cells, columns=["sex", "married", "offers", "n"])
    result = proxymine.mine(frame, "sex", counts="hired: yes=offers of n", decision="hired=yes")
    assert result.disparity[0].ratio < 0.4 and result.disparity[0].searched and not result.record.segments


def test_no_segment_is_picked_by_the_amounts_own_percentile():
    rng = np.random.default_rng(0)
    women = rng.random(6000) < 0.5
    score = np.exp(rng.normal(0, np.where(women, 0.6, 1.2)))
    frame = pd.DataFrame({"sex": np.where(women, "F", "M"), "score": score, "rank": pd.qcut(score, 100, labels=False)})
    result = proxymine.mine(frame, "sex", decision="score", favourable="high", **QUICK)
    assert result.disparity[0].shown and not result.record.segments
