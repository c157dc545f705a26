"""What is said of slight use, loose links, variables and counterparts, in each output."""

from dataclasses import replace

import pytest

from proxymine.gate.baseline import Baseline
from proxymine.gate.config import GateOptions
from proxymine.gate.decision import decide
from proxymine.gate.text import render_text
from proxymine.report.wording import headline
from proxymine.rules.rule import Condition
from proxymine.use.results import DirectTest
from tests.report import records
from tests.report.test_claimant import terminal
from tests.report.test_html import in_order, page_one, text_of
from tests.report.test_sections import entries
from tests.report.test_suppression import hiding


def gate(record):
    return render_text(decide(record, GateOptions(), Baseline(), None), None, {})


def past_the_guide(record):
    return text_of(record).split("is harmless")[1]


@pytest.mark.parametrize("limit", [0, 10])
@pytest.mark.parametrize(
    ("inconclusive", "words", "name"),
    [
        (False, "too little to matter", "used, below materiality"),
        (True, "whether by enough", "used, size unsettled"),
    ],
)
def test_use_below_materiality_is_not_called_unsettled(capsys, inconclusive, words, name, limit):
    use = replace(records.UNUSED, responds=True, inconclusive=inconclusive)
    record = hiding(records.record(records.finding(use=use, flag="none")), limit)
    front, body, screen, check = page_one(record), past_the_guide(record), terminal(record, capsys), gate(record)
    assert all(words in text for text in (front, screen)) and (limit or words in body)
    assert name in body.lower()
    assert name in check.lower() or words in check
    for text in (front, body, screen):
        for doubt in ("was inconclusive", "whether the model uses", "Use is not ruled out", "not shown", "No effect"):
            assert doubt not in text


@pytest.mark.parametrize("limit", [0, 10])
@pytest.mark.parametrize("audited", [True, False])
def test_a_loose_link_is_called_a_link(capsys, audited, limit):
    rule = records.statistical(inside=7448, outside=8816, grade="unsupported", origin="user", bound=0.15)
    record = hiding(records.record(rule, audited=audited), limit)
    assert "Linked, below the grades" in past_the_guide(record)
    for text in (page_one(record), *[past_the_guide(record)] * (not limit), terminal(record, capsys)):
        assert "linked, but too loosely" in text
        assert all(rate in text.replace(".0%", "%").replace("about ", "") for rate in ("46% of women", "27% of men"))
        assert not any(words in text.lower() for words in ("unsupported", "not support", "confirmed no", "no link"))


def test_both_rates_are_given_when_no_link_is_confirmed(capsys):
    record = records.record(records.statistical(inside=1619, outside=3265, grade="unsupported", bound=-0.1))
    for text in (page_one(record), terminal(record, capsys)):
        assert in_order(text, "10.0% of women", "10.0% of men", "No link")
        assert "more often" not in text


def test_the_terminal_and_the_gate_name_who_is_harmed(capsys):
    record = records.record(records.finding(use=records.shown("others"), flag="red"))
    assert "disadvantage of women" in terminal(record, capsys)
    assert "disadvantage of women" in gate(record)
    assert "against women" in gate(hiding(record))
    direct = (DirectTest(protected="sex", group="Female", use=records.shown("others")),)
    assert "against men (sex = Male)" in gate(records.changed(record, use=replace(record.use, direct=direct)))


def test_a_rule_on_dummies_is_shown_as_its_variable(capsys):
    variable = (Condition("school", "==", "Abbey"),)
    finding = records.finding(Condition("school_Abbey", "==", 1), variable_conditions=variable, flag="red")
    record = records.record(finding)
    for text, words in ((terminal(record, capsys), "school is “Abbey”"), (gate(record), 'school == "Abbey"')):
        assert words in text and "school_Abbey" not in text
    assert 'Exact rule school == "Abbey"' in text_of(record)
    assert text_of(record).count("school_Abbey == 1") == 1


def test_the_reference_level_is_explained_and_suppression_keeps_the_rule_whole():
    variable = (Condition("school", "in", ("(reference level)", 2)),)
    record = hiding(records.record(records.finding(variable_conditions=variable)))
    assert "reference level (no column on) or 2," in headline(record.findings[0], record)


def test_each_variable_is_listed():
    text = text_of(records.everything())
    assert "school_Abbey and school_Brook found 37" in text
    assert "pay / hours pay and hours declared" in text


@pytest.mark.parametrize("place", ["findings", "schedule"])
def test_counterparts_levels_and_comparisons_are_in_sections_and_in_the_schedule(place):
    finding = records.statistical(use=records.by_level(), flag="amber")
    record = records.record(finding, *records.separate(3 * (place == "schedule")))
    assert record.findings[-1].id in entries(record, place)
    text = past_the_guide(record)
    assert in_order(text, "“single” (70.0%)", "at least 35 and at most 39 (20.0%)", "The rest")
    assert "those whose status is “divorced”" in text
    assert "any other value 640 +0.00200 Not shown" in text
    assert "hourly" in page_one(record) and "--linked" not in page_one(record)
    assert "status_39" not in text


def test_the_headline_and_the_terminal_give_the_level_and_the_broken_relation(capsys):
    record = records.record(records.finding(use=records.by_level(), flag="red"))
    for text in (headline(record.findings[0]), terminal(record, capsys)):
        assert all(words in text for words in ("divorced", "hourly", "--linked"))


def test_the_terminal_does_not_drop_a_caution_for_want_of_room(capsys):
    record = records.record(*records.separate(6), records.finding(use=records.by_level()))
    assert "--linked" in terminal(record, capsys)
