"""The summary as data, over generated runs: it agrees with itself and with the truth, and tells of nobody."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest

import proxymine
from proxymine.report.assembly import assemble
from proxymine.report.disclosure import Disclosure
from proxymine.report.formats import render
from proxymine.report.gaps import can_be_given, leading_gaps
from proxymine.report.summary import summarise
from tests.report import records
from tests.report.test_html import in_order
from tests.report.test_suppression import hiding

QUICK = {"depth": 1, "prediction_rows": 0}
every_run = pytest.mark.parametrize("seed", range(24))


def table(seed):
    """From 30 to 1,200 people, with a gap of either sign or none, one unit apart, and sometimes a very small group."""
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([30, 60, 200, 1200]))
    sex = rng.choice(["F", "M"], rows, p=rng.dirichlet([6, 6]))
    sex[: rng.choice([0, 0, 1, 3, 7])] = "X"
    unit = np.where(rng.random(rows) < 0.2 + 0.4 * (sex == "F"), "U8", rng.choice(["U28", "U9", "U100"], rows))
    lean = rng.choice([-1, 0, 0, 0.6]) * (sex == "F") + rng.choice([-2, 0, 2]) * (sex == "F") * (unit == "U9")
    level = lean - rng.choice([0, 1.5]) * (unit == "U8") + rng.choice([-1, 0, 1]) + rng.normal(size=rows)
    frame = pd.DataFrame({"sex": sex, "band": rng.choice(["young", "old"], rows), "unit": unit})
    return frame.assign(result=1 * (level > 0) if seed % 2 else (40_000 + 5000 * level).round())


@cache
def run(seed):
    settings = {"decision": "result=1"} if seed % 2 else {"decision": "result", "favourable": "high"}
    settings |= [{}, {"by": "unit"}, {"controls": "unit"}, {"by": "unit", "controls": "band"}][seed // 2 % 4]
    protected = ["sex", "band"] if seed % 3 == 0 and "by" not in settings else "sex"
    return proxymine.mine(table(seed), protected, **settings, **QUICK).record


def answered(summary, question):
    return " ".join(
        str(said) for answer in summary.answers if question in answer.question for said in answer.statements
    )


def number(text):
    return float(re.search(r"−?\d[\d,.]*", text)[0].replace("−", "-").replace(",", ""))


def views(summary):
    return [gap for listing in summary.gaps for gap in listing]


def pairs(record, summary):
    return zip((gap for gap in record.disparity if can_be_given(gap, record)), views(summary), strict=True)


def markdown(frame, protected="sex", **settings):
    record = proxymine.mine(frame, protected, **settings, **QUICK).record
    return re.sub(r"data:image\S+", "", render(record, "markdown").decode())


@every_run
def test_page_one_has_the_annexs_own_figures(seed):
    record, summary = run(seed), summarise(run(seed))
    for lead in leading_gaps(record)[:1]:
        view, text = dict(pairs(record, summary))[lead], answered(summary, "compare")
        assert in_order(text, view.group.stated.text, "against", view.reference.stated.text) and view.relative in text
        assert ("No gap is shown" in text) != lead.shown
        if "confidence" in text:
            assert all(end.lstrip("−") in text for end in view.ends)


@every_run
@pytest.mark.parametrize("limit", [0, 5])
def test_parts_add_up_as_they_are_printed(seed, limit):
    pictures = [said.picture for answer in summarise(hiding(run(seed), limit)).answers for said in answer.statements]
    for picture in filter(None, pictures):
        whole, *parts = picture.bars
        assert all(bar.label for bar in picture.bars)
        assert not picture.are_parts or sum(number(bar.text) for bar in parts) == pytest.approx(number(whole.text))


@every_run
@pytest.mark.parametrize("limit", [0, 5])
def test_page_one_denies_no_segment_that_the_annex_shows(seed, limit):
    record = hiding(run(seed), limit)
    summary = summarise(record)
    where, shown = answered(summary, "Where"), [row for part in summary.segments for row in part.rows if row.finding]
    for lead in leading_gaps(record)[:1]:
        view = dict(pairs(record, summary))[lead]
        own = [row for row in shown if (row.group.name, row.reference.name) == (view.group.name, view.reference.name)]
        if own:
            assert not re.search("confirm none|is not shown", where)
        assert ("where" in where) == bool(shown)
        if worst := next((row for row in own if f"worst where {row.place} (" in where), None):
            sides = [(gap.group.level.value, gap.reference.level.value) for gap in (worst, view)]
            if not limit and None not in sides[0]:
                part, whole = (view.words.stated(own) / view.words.stated(other) for own, other in sides)
                assert (part < whole) == ((view.direction < 0) != view.words.adverse)


@every_run
@pytest.mark.parametrize("limit", [3, 10, 25])
def test_a_public_copy_never_reverses_invents_or_drops_a_gap(seed, limit):
    record = hiding(run(seed), limit)
    summary = summarise(record)
    front = " ".join(str(said) for answer in summary.answers for said in answer.statements)
    for real, view in pairs(record, summary):
        own, other = view.group.level, view.reference.level
        truths = (real.mean_score, real.reference_mean_score) if real.rate is None else (real.rate, real.reference_rate)
        assert all(
            side.low - 1e-6 <= truth <= side.high + 1e-6 for side, truth in zip((own, other), truths, strict=True)
        )
        assert (view.direction, view.shown) == (np.sign(real.gap), real.shown)
        if view.size:
            assert np.sign(number(view.cell)) == view.direction
            assert number(view.cell) == pytest.approx(real.gap * (1 if real.rate is None else 100), 0.05, 0.06)
            assert (own.value - other.value) * real.gap >= 0
        if real.shown and real.gap < 0:
            assert any(name in answered(summary, "compare") for name in (view.group.people, view.group.name))
    assert ("is not given, and it may be wide" in front) == (len(views(summary)) < len(record.disparity))


@every_run
def test_no_figure_concerns_fewer_than_five_people_even_by_subtraction(seed):
    frame, summary = table(seed), summarise(run(seed))
    rows = [row for part in summary.segments for row in part.rows]
    for gap in (*views(summary), *rows):
        assert min(number(gap.group.size), number(gap.reference.size)) >= 5
    for part in (part for part in summary.segments if part.remarks):
        exact = {
            (row.place, side)
            for row in part.rows
            for side in (row.group, row.reference)
            if side.level.low == side.level.high
        }
        for name, people in frame.sex.value_counts().items():
            listed = sum(number(side.size) for _, side in exact if side.name == f"“{name}”")
            assert not listed or not 0 < people - listed < 5
    covered = [
        sum(number(size) for size in (listing[0].reference.size, *(gap.group.size for gap in listing)))
        for listing in summary.gaps
        if listing[0].disclosure.is_exact
    ]
    assert not 0 < max(covered, default=0) - min(covered, default=0) < 5


def test_those_runs_reach_each_kind_of_statement():
    text = " ".join(
        str(said) for seed in range(24) for answer in summarise(run(seed)).answers for said in answer.statements
    )
    for words in ("it is worst", "other way", "May unit be weighed", "it may be wide", "No gap is shown"):
        assert words in text
    assert not all(listing[0].disclosure.is_exact for seed in range(24) for listing in summarise(run(seed)).gaps)


@pytest.mark.parametrize(("people", "rate"), [(100, 0.03), (100, 0.97), (400, 0.0)])
def test_a_share_of_few_is_the_same_bound_however_few_they_are(people, rate):
    side = 1 if rate < 0.5 else -1
    shares = {Disclosure(10).share(rate + side * more / people, people) for more in range(6)}
    assert len(shares) == 1 and shares.pop().value is None


def test_a_group_of_one_is_given_only_if_the_case_is_theirs():
    frame = table(6).iloc[:, [0, 3]].assign(sex=lambda t: t.sex.replace("X", "M"))
    frame.loc[0] = "X", 61_237
    pay = {"decision": "result", "favourable": "high"}
    assert "61,237" not in markdown(frame, **pay) and "61,237" in markdown(frame, focus="sex=X", **pay)


def test_calibration_prints_nobodys_amount():
    frame = table(6).assign(stayed=lambda t: t.index % 2)
    frame.loc[0, "result"] = 9870
    text = markdown(frame, decision="result", favourable="high", outcome="stayed=1")
    assert "Calibration by sex" in text and not re.search(r"9,?870|9\.87e", text)


def test_a_group_that_meets_a_convention_is_named_though_not_shown():
    counts = pd.DataFrame({"race": ["W", "B", "H"], "passed": [42, 11, 6], "sat": [70, 29, 24]})
    record = proxymine.mine(counts, "race", counts="result: yes=passed of sat", decision="result=yes").record
    assert re.search("“B” .* not shown once every comparison is allowed for", answered(summarise(record), "compare"))
    assert "significant gap for" not in answered(summarise(record), "compare")


def test_segments_keep_their_sides_and_come_in_natural_order():
    summary = next(summarise(run(seed)) for seed in range(24) if run(seed).breakdowns and len(table(seed)) == 1200)
    rows = [row for row in summary.segments[0].rows if "“X”" not in (row.group.name, row.reference.name)]
    assert [row.place for row in rows] == [f"unit is “U{unit}”" for unit in (8, 9, 28, 100)]
    assert len({row.group.name for row in rows}) == 1


@pytest.mark.parametrize("make", [records.everything, lambda: run(6), lambda: run(7)])
def test_every_table_has_a_caption_and_no_number_is_raw(make):
    tables = [block for section in assemble(make()).sections for block in section.iter("table")]
    assert tables and all(block.findtext("caption") for block in tables)
    text = re.sub(r"data:image\S+|`[^`]*`", "", render(make(), "markdown", jurisdiction="us").decode())
    assert not re.findall(r"\de[+-]\d\d\b|\b1 people", text)


@pytest.mark.parametrize("seed", range(3))
def test_a_site_that_hires_no_woman_is_on_page_one_whichever_way_the_whole_leans(seed):
    rng, rows = np.random.default_rng(seed), 2000
    frame = pd.DataFrame({"sex": rng.choice(["F", "M"], rows), "site": rng.choice(list("abcd"), rows)})
    frame["hired"] = 1 * (rng.random(rows) < 0.5 + (seed - 1) * 0.03 * (frame.sex == "F"))
    frame.loc[:69, "site"] = "depot"
    frame.loc[(frame.site == "depot") & (frame.sex == "F"), "hired"] = 0
    summary = summarise(proxymine.mine(frame, "sex", decision="hired=1", by="site", **QUICK).record)
    assert re.search(r"where site is “depot” \(70 people\)[^.]*\. There, women", answered(summary, "Where"))


@pytest.mark.parametrize("protected", [["sex", "band"], ["band", "sex"], ["sex", "band", "sex+band"]])
def test_one_breakdown_taken_from_another_does_not_give_a_persons_pay(protected):
    def summary_with(pay):
        rng, rows = np.random.default_rng(0), 400
        frame = pd.DataFrame({"sex": rng.choice(["F", "M"], rows), "band": rng.choice(["young", "old"], rows)})
        frame["pay"] = (rng.normal(40_000, 5000, rows) - 4000 * (frame.sex == "F")).round()
        frame.loc[0, ["sex", "pay"]] = "X", pay
        record = proxymine.mine(frame, protected, decision="pay", favourable="high", **QUICK).record
        return [(gap.group.level, gap.reference.level) for gap in views(summarise(record))]

    assert summary_with(40_000) == summary_with(41_000)
    assert any(own.low == own.high for own, _ in summary_with(40_000))


def exact_segments(frame, protected, by):
    """The places that have exact means, for each table of segments."""
    record = proxymine.mine(frame, protected, decision="pay", favourable="high", by=by, **QUICK).record
    tables = [part.rows for part in summarise(record).segments]
    assert all(row.ends for rows in tables for row in rows)
    return [[row.place for row in rows if row.group.level.low == row.group.level.high] for rows in tables]


def offices():
    rng, rows = np.random.default_rng(0), 400
    frame = pd.DataFrame({"sex": rng.choice(["F", "M"], rows), "band": rng.choice(["young", "old"], rows)})
    return frame.assign(unit=np.repeat(["a", "b"], rows // 2), pay=rng.normal(40_000, 5000, rows).round())


def test_two_columns_that_differ_by_one_person_are_not_both_exact():
    frame = offices().assign(site=lambda t: np.where(t.index <= 200, "north", "south"))
    assert exact_segments(frame, "sex", ["unit", "site"]) == [["unit is “a”", "unit is “b”"], []]


def test_two_characteristics_are_not_both_exact_where_one_leaves_out_a_person():
    frame = offices()
    frame.loc[[0, *range(300, 310)], "sex"] = None
    assert sorted(exact_segments(frame, ["sex", "band"], "unit")) == [[], ["unit is “a”", "unit is “b”"]]


def test_the_need_for_a_practice_is_asked_only_of_a_model():
    assert not answered(summarise(run(1)), "practice") and answered(summarise(records.everything()), "practice")


def test_two_columns_that_cut_across_each_other_are_both_exact():
    random = np.random.default_rng(0)
    columns = {"sex": "FM", "site": "abcdef", "shift": "xyz", "hired": [0, 1]}
    frame = pd.DataFrame({name: random.choice(list(levels), 300) for name, levels in columns.items()})
    record = proxymine.mine(frame, "sex", decision="hired=1", by=["site", "shift"], **QUICK).record
    assert [row.disclosure.is_exact for table in summarise(record).segments for row in table.rows] == [True] * 9
