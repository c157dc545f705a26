"""A report that is the same whatever the hidden count was cannot give that count away."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import product

import pytest

from proxymine.capacity.results import GroupSummary, Sensitivity
from proxymine.data.results import ColumnSummary
from proxymine.harm.results import Rate
from proxymine.report.assembly import render_notebook
from proxymine.report.evidence import contingency
from proxymine.report.formats import render
from proxymine.rules.rule import Condition
from proxymine.use.results import Correspondence, GroupOutcome, Observed, SideCounts
from tests.report import records
from tests.report.test_html import bullet, page_one, text_of

TOWN = Condition("town", "==", "Ely")


def hiding(record, limit=10):
    return replace(record, settings=replace(record.settings, min_cell=limit))


def with_small_counts(few):
    """Every small count is ``few``, and what follows from one moves with it, though within its band of rounding."""
    test = replace(records.direction((few - 304.5) / 1000, people=1000, lost=300, gained=few), unseen=few)
    rare = replace(test.replacements[0], text='relationship == "Lodger"', people=few, share=few / 1000)
    test = replace(test, replacements=(*test.replacements, rare))
    slight = replace(records.direction(-few / 200, people=200, lost=few), moved=few)
    rates = {name: Rate(rows=400, favourable=few) for name in Observed.__dataclass_fields__}
    within = Correspondence(
        group=SideCounts(meeting=500, not_meeting=few), others=SideCounts(meeting=few, not_meeting=16_200 - few)
    )
    use = replace(records.shown("group", test, slight), observed=Observed(**rates), correspondence=within)
    use = replace(use, reason=f"It loses for a net {(300 - few) / 10}% of them.")
    level = records.by_level()
    shares = zip(level.comparator.counterparts, (0.704 - few / 1000, few / 20_000), strict=True)
    comparator = replace(level.comparator, counterparts=tuple(replace(one, share=share) for one, share in shares))
    tests = (replace(one, people=n, effect=few / 1000) for one, n in zip(level.comparisons, (200, few), strict=True))
    use = replace(use, comparator=comparator, level=level.level, comparisons=tuple(tests))
    measures = {"bound": 0.9 - few / 200, "mutual_information": few / 1000, "holm_p_value": few * 1e-9}
    finding = records.finding(group="Female", inside=500, outside=few, use=use, flag="red", **measures)
    finding = replace(finding, aliases=(records.alias(group="Female", inside=300, outside=few, overlap=1 - few / 300),))
    table = records.association(("Husband", "Other"), ("Female", "Male"), ((few, 500), (16_200 - few, 32_150)))
    record = records.record(
        finding,
        replace(finding, use=replace(use, harmed="others")),
        *[records.statistical(inside=60, outside=few, use=use)] * 3,
        associations=(replace(table, mutual_information=0.2 + few / 10**5),),
    )
    note = f"{few} cells ({few / 488:.2%}) were blank."
    column = ColumnSummary(name="job", kind="text", distinct=48_849 - few, missing=few, skipped=None, notes=(note,))
    groups = (
        GroupOutcome(protected="sex", group="Other", rows=few, mean_score=1 / few, selection_rate=1 / few),
        GroupOutcome(protected="sex", group="Male", rows=100, mean_score=few / 100, selection_rate=few / 100),
    )
    (sex,) = record.characteristics
    reach = (Sensitivity(link="never", shortest_rule=9000 // few, longest_rule=None),)
    sex = replace(sex, groups=(*sex.groups, GroupSummary(name="Other", rows=few, sensitivity=reach)))
    return replace(
        record,
        characteristics=(sex,),
        data=replace(record.data, columns=(column,), variables=(replace(records.VARIABLES[0], irregular=few),)),
        use=replace(record.use, groups=groups, score_spread=0.4, mean_score=0.2),
    )


@pytest.mark.parametrize("format", ["html", "markdown", "pdf"])
def test_the_report_does_not_depend_on_a_hidden_count(format):
    counts = (1, 8) if format == "pdf" else range(1, 9)
    assert len({render(hiding(with_small_counts(few)), format) for few in counts}) == 1


def test_those_records_differ_when_nothing_is_hidden_and_the_notebook_hides_too():
    assert render(with_small_counts(1), "html") != render(with_small_counts(2), "html")
    assert render_notebook(hiding(with_small_counts(1))) == render_notebook(hiding(with_small_counts(2)))


@pytest.mark.parametrize("limit", [2, 3, 5])
def test_no_sum_of_published_counts_fixes_a_hidden_one(limit):
    """A reader sees the cells of a row and its total."""
    candidates, record = defaultdict(set), records.record()
    for few, rest in product(range(1, max(limit, 3)), range(45)):
        finding = records.finding(inside=few, outside=rest)
        candidates[contingency(finding, hiding(record, limit)).rows[0]].add(few)
    assert all(len(possible) > 1 for possible in candidates.values())


def test_where_the_grade_allows_one_exception_none_and_one_look_alike():
    def report(exceptions):
        finding = records.finding(inside=64, outside=exceptions, grade="too-few-rows", bound=0.4, flag="none")
        return render(hiding(records.record(finding)), "html")

    assert report(0) == report(1)


def test_the_reader_is_told_and_a_safe_zero_is_kept():
    text = text_of(hiding(records.record(records.finding(outside=0), records.finding(TOWN, outside=3))))
    assert "Counts under 10 are hidden" in text
    assert "meet the criterion 19,720 0 19,720" in text
    assert "meet the criterion 19,720 <10 19,720" in text
    assert "are fewer than 10 exceptions" in text_of(
        hiding(records.record(records.finding(outside=3, use=records.shown())))
    )
    assert "19,715" not in text


def test_a_slight_reversal_is_still_reported():
    use = records.shown()
    slight = replace(use.alternatives[1], effect=0.0001, people=200)
    record = hiding(records.record(records.finding(use=replace(use, alternatives=(slight,)), flag="red")))
    assert "relationship" in bullet(record, "reversed")


@pytest.mark.parametrize("limit", [2, 300, 10**6])
def test_any_limit_renders_every_section_and_keeps_the_flags(limit):
    front = page_one(hiding(records.everything(), limit))
    assert front.count("Red flag") + sum(map(int, re.findall(r"(\d) more red flag", front))) == 3
