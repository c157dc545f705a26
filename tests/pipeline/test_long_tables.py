"""A long table is tested through a sample. Here a short one counts as long."""

import numpy as np
import pandas as pd
import pytest

import proxymine
from proxymine.use import sample

QUICK = {"search": "beam", "depth": 1, "prediction_rows": 0, "favourable": "high", "threshold": 0.5}
ROWS = 60_000


@pytest.fixture(params=["sampled"])
def length(request, monkeypatch):
    if request.param == "sampled":
        monkeypatch.setattr(sample, "WHOLE", 3000)
        monkeypatch.setattr(sample, "DRAWN", 3000)


@pytest.fixture(scope="module")
def people():
    """One in 200 has a title that goes with their sex. A third of the men are in a club."""
    rng = np.random.default_rng(0)
    sex = rng.choice(["F", "M"], ROWS)
    title = np.where(rng.random(ROWS) < 0.005, np.where(sex == "F", "abbess", "prior"), rng.choice([*"abcd"], ROWS))
    club = np.where((sex == "M") & (rng.random(ROWS) < 0.33), "yes", "no")
    x, y = rng.normal(size=(2, ROWS)).round(3)
    return pd.DataFrame({"person": np.arange(ROWS) + 500, "sex": sex, "title": title, "club": club, "x": x, "y": y})


def club_model(rows):
    return 0.5 + 0.1 * rows["x"] + 0.1 * (rows["club"] == "yes") + 0.3 * (rows["title"] == "prior") * (rows["x"] > 0)


def flag_on(result, column):
    return next((cause.flag for cause in result.record.causes if cause.columns == (column,)), "none")


@pytest.mark.parametrize("length", ["sampled", "whole"], indirect=True)
@pytest.mark.parametrize(("paid", "flag"), [(["abbess", "prior"], "none"), (["prior"], "red")])
def test_a_rare_criterion_is_compared_with_its_rare_mirror(people, length, paid, flag):
    result = proxymine.audit(people, "sex", model=lambda r: 0.5 + r["x"] / 10 + r["title"].isin(paid) / 5, **QUICK)
    prior = next(finding for finding in result.findings if "prior" in finding.text)
    assert [one.text for one in prior.use.comparator.counterparts] == ['title == "abbess"']
    assert prior.use.taken_out.people == prior.rows
    assert flag_on(result, "title") == flag


def test_gaps_count_everyone_and_each_row_is_scored_once(people, length):
    seen = []

    def model(rows):
        seen.append(len(rows))
        return club_model(rows)

    record = proxymine.audit(people, "sex", model=model, **QUICK).record
    scores, (gap,) = club_model(people), record.disparity
    rates = (scores >= 0.5).groupby(people["sex"]).mean()
    assert (gap.rate, gap.reference_rate) == pytest.approx((rates["F"], rates["M"]))
    assert (record.use.mean_score, record.use.score_spread) == pytest.approx((scores.mean(), scores.std(ddof=0)))
    assert sum(driver.part for driver in gap.drivers) == pytest.approx(gap.gap)
    assert gap.drivers[0].columns == ("club",)
    assert record.use.sample_rows < ROWS / 5
    assert sum(seen) == record.use.rows_scored < ROWS + 300_000


def test_people_who_were_likelier_to_be_drawn_do_not_sway_an_effect(people, length, monkeypatch):
    """Every prior is in the sample, but only one club member in ten. The model counts the club for priors alone."""
    monkeypatch.setattr(sample, "CLOSE", 1000)
    monkeypatch.setattr(sample, "LEVEL", 200)
    model = lambda rows: rows["x"] / 10 + (rows["club"] == "yes") * (rows["title"] == "prior")  # noqa: E731
    club = next(one for one in proxymine.audit(people, "sex", model=model, **QUICK).findings if "club" in one.text)
    members = people[people["club"] == "yes"]
    assert club.use.taken_out.effect.value == pytest.approx((members["title"] == "prior").mean(), abs=0.004)
    assert club.use.taken_out.available == pytest.approx(len(members), rel=0.1)


@pytest.mark.parametrize("by_id", [False, True])
def test_the_claimant_and_the_affected_are_rows_of_the_whole_table(people, length, tmp_path, by_id):
    row = int(np.flatnonzero((people["club"] == "yes") & people["x"].between(-0.9, -0.1))[-1])
    named = {"id": "person", "claimant": str(row + 500)} if by_id else {"claimant_row": row + 1}
    result = proxymine.audit(people, "sex", model=club_model, affected_rows=True, max_tested=200, **named, **QUICK)
    assert result.record.use.claimant.actual.score == pytest.approx(club_model(people)[row])
    assert next(one for one in result.findings if "club" in one.text).use.claimant.but_for.favourable is False
    result.save(tmp_path)
    affected = pd.read_csv(tmp_path / "affected.csv")
    assert affected["score"].to_numpy() == pytest.approx(club_model(people).to_numpy()[affected["row"] - 1])


def test_neither_row_order_nor_format_changes_the_findings(people, length, tmp_path):
    people.sample(frac=1, random_state=1).to_parquet(tmp_path / "people.parquet", index=False)
    given, mixed = (
        proxymine.audit(data, "sex", model=club_model, **QUICK).record for data in (people, tmp_path / "people.parquet")
    )
    assert (given.findings, given.disparity, given.use) == (mixed.findings, mixed.disparity, mixed.use)
