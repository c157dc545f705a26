"""What a report says under controls: each part is the control's own, and none tells of a few people."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import proxymine
from proxymine.report.formats import render
from proxymine.report.numbers import significant
from proxymine.report.summary import summarise
from tests.report.test_summary import QUICK, answered, number

STAFF = [("F", "staff", 30, 40_000), ("M", "staff", 30, 44_000)]


def paid(cells, years=1, **settings):
    """From each cell's sex, job, number of people and mean pay."""
    rows = [(sex, job, mean) for sex, job, people, mean in cells for _ in range(people)]
    frame = pd.concat([pd.DataFrame(rows, columns=["sex", "job", "pay"]).reset_index(names="person")] * years)
    frame["pay"] += np.random.default_rng(0).integers(-3000, 3000, len(frame))
    frame = frame if years > 1 else frame.drop(columns="person")
    settings |= {"decision": "pay", "favourable": "high", "controls": "job", "references": "sex=M"}
    return proxymine.mine(frame.reset_index(drop=True), "sex", **settings, **QUICK).record


def hired(cells, controls="job", **settings):
    """From each cell's sex, job, number hired and number of people."""
    rows = [(sex, job, int(at < yes)) for sex, job, yes, people in cells for at in range(people)]
    frame = pd.DataFrame(rows, columns=["sex", "job", "hired"])
    return proxymine.mine(frame, "sex", decision="hired=1", controls=controls, **settings, **QUICK).record


def rounded(record):
    """What the report must round. The annex then goes without what is expected, and the exact parts."""
    model, text = record.disparity[0].adjusted, render(record, "markdown").decode()
    assert model.shown is not None and ("Peters" in text) == (model.tells_of_few is None)
    hidden = model.tells_of_few == "estimate"
    assert ("rounded for privacy" in text, significant(model.coefficient) in text) == (hidden, not hidden)
    return model.tells_of_few


@pytest.mark.parametrize(
    ("women", "men", "figures"),
    [
        *((women, men, "estimate") for women, men in [(0, 1), (4, 0), (1, 2)]),
        *((women, men, "parts") for women, men in [(1, 12), (12, 2), (3, 3)]),
        *((women, men, None) for women, men in [(0, 5), (5, 0), (5, 12)]),
    ],
)
def test_only_what_a_job_of_a_few_people_could_give_away_is_rounded(women, men, figures):
    assert rounded(paid([*STAFF, ("F", "head", women, 90_000), ("M", "head", men, 95_000)])) == figures


def test_the_unmatched_are_counted_on_each_side_and_as_people():
    assert rounded(paid([*STAFF, ("F", "nurse", 9, 30_000), ("M", "head", 1, 95_000)])) == "estimate"
    assert rounded(paid([*STAFF, ("F", "head", 1, 90_000), ("M", "head", 9, 95_000)], years=6, id="person")) == "parts"
    assert rounded(hired([("F", "staff", 10, 40), ("M", "staff", 25, 40), ("M", "head", 2, 3)])) == "estimate"


@pytest.mark.parametrize(("women", "figures"), [((5, 6, 7, 8, 9, 10), None), ((5, 5, 5, 5, 5, 10), "parts")])
def test_small_jobs_hide_one_another_only_if_they_weigh_differently(women, figures):
    sides = [(sex, job, size) for job, many in enumerate(women) for sex, size in (("F", many), ("M", 1))]
    jobs = ((sex, f"job {job}", size, 50_000 + 4000 * job) for sex, job, size in sides)
    assert rounded(paid([*STAFF, *jobs])) == figures


def among_alike(record):
    return answered(summarise(record), "who are alike") + answered(summarise(record), "carries")


def test_tables_with_the_same_means_and_another_pay_for_the_head_read_alike():
    texts = [
        among_alike(paid([STAFF[0], ("M", "staff", 30, 44_000 - more), ("M", "head", 1, 120_000 + 30 * more)]))
        for more in range(0, 400, 50)
    ]
    assert len(set(texts)) <= 3 and all(re.search(r"women get \d+ to \d+% less", text) for text in texts)


def test_nor_do_odds_tell_how_many_of_three_heads_were_hired():
    cells = [[("F", "staff", 40, 160), ("M", "staff", 100 - yes, 160), ("M", "head", yes, 3)] for yes in range(4)]
    assert len({among_alike(hired(table)) for table in cells}) <= 2


def test_a_column_that_was_not_named_as_a_control_is_rounded_too():
    cells = [("F", "a", 90, 300), ("M", "a", 15, 50), ("F", "b", 40, 50), ("M", "b", 240, 300), ("M", "head", 1, 1)]
    said = [among_alike(hired(table, controls=())) for table in (cells, cells[:-1])]
    assert ["rounded for privacy" in text for text in said] == [True, False] and all("May job" in text for text in said)


def test_page_one_gives_what_the_controls_leave_on_one_basis():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"sex": rng.choice(["F", "M"], 200)})
    frame["years"] = rng.integers(0, 10, 200) + 3 * (frame.sex == "M")
    frame["pay"] = (30_000 * np.exp(0.05 * frame.years - 0.1 * (frame.sex == "F") + rng.normal(0, 0.1, 200))).round()
    record = proxymine.mine(frame, "sex", decision="pay", favourable="high", controls="years", **QUICK).record
    said = among_alike(record)
    assert number(re.search(r"get (\S+)% less", said)[1]) == pytest.approx(
        -record.disparity[0].adjusted.percent, abs=0.06
    )
    assert "is left" not in said and "what is left" in render(record, "markdown").decode().partition("## Contents")[2]


def test_a_job_that_both_sexes_hold_in_the_same_mix_carries_nothing():
    jobs = [(sex, *job) for sex in "FM" for job in (("clerk", 300, 30_000), ("lead", 100, 60_000))]
    record = paid([*jobs, ("F", "head", 50, 120_000), ("M", "head", 50, 200_000)])
    assert "carries" not in answered(summarise(record), "carries")
    annex = r"\| job \| 0 \|\s+\| what is left \| ([\d,]+) \|\s+\| \*\*The whole gap\*\* \| \*\*\1\*"
    assert re.search(annex, render(record, "markdown").decode())


@pytest.mark.parametrize("rates", [(18, 6), (9, 3), (14, 2)])
def test_a_public_copy_gives_equal_odds_no_direction(rates):
    cells = [("F", "a", rates[0], 20), ("M", "a", 10 * rates[0], 200), ("F", "b", 10 * rates[1], 200)]
    record = hired([*cells, ("M", "b", rates[1], 20)])
    said = answered(summarise(replace(record, settings=replace(record.settings, min_cell=10))), "alike")
    assert "no gap is shown" in said and not re.search(r"better|worse|0\.000", said)


def test_jobs_that_are_all_too_small_to_test_clear_nobody():
    def where(women, pay):
        cells = [
            (sex, f"job {job}", *cell) for job in range(4) for sex, *cell in (("F", women, pay), ("M", 20, 54_000))
        ]
        return answered(summarise(paid(cells, by="job")), "Where")

    assert "too few to say" in where(4, 40_000) and "not shown" not in where(4, 40_000)
    assert "this gap is not shown" in where(20, 54_000)
