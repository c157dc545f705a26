import re
from dataclasses import replace

import pytest

from proxymine.capacity.results import Sensitivity
from proxymine.report.phrases import clipped, criterion, membership, replacement, shown
from proxymine.report.wording import headline, verdict
from proxymine.rules.rule import Condition, Rule
from tests.report import records
from tests.report.test_html import in_order


@pytest.mark.parametrize(
    ("conditions", "words"),
    [
        ([("job", "!=", "Cook")], "job is other than “Cook”"),
        ([("job", "in", ("a", "b", "c"))], "job is “a”, “b” or “c”"),
        ([("job", "not in", ("a", "b"))], "job is other than “a” or “b”"),
        (
            [("age", "<", 65), ("age", ">=", 60), ("paid", "==", True)],
            "age is at least 60 and under 65, and paid is True",
        ),
        ([("x", ">", 0.123456789), ("y", "<=", 1999)], "x is over 0.123456789 and y is at most 1999"),
        ([("left", "<", "1999-09-01")], "left is before 1999-09-01"),
        ([("tax", "missing"), ("pay", "not missing")], "tax is blank and pay is not blank"),
        ([("cv", "contains", "women's")], "cv contains the word “women's”"),
    ],
)
def test_each_kind_of_condition_in_words(conditions, words):
    assert criterion(Rule(tuple(Condition(*condition) for condition in conditions))) == words


def test_a_line_is_cut_between_words_where_it_has_any():
    assert (
        clipped("job = “Machine operator” with employer = “Private”", 24) == "job = “Machine operator” with employer…"
    )
    assert clipped("a " + "x" * 40, 5.3) == "a xxxxxxxx…"


def test_a_long_list_is_shortened_only_on_request():
    rule = Rule((Condition("postcode", "in", tuple(f"N{number}" for number in range(40))),))
    assert criterion(rule, brief=True).startswith("postcode is one of 40 values (such as “")
    assert criterion(rule).count("“") == 40


@pytest.mark.parametrize(
    ("group", "inside", "words"),
    [
        ("age (y) >= 60", True, "age (y) is at least 60"),
        ("40 <= age (y) < 60.5", True, "age (y) is at least 40 and under 60.5"),
        ("age (y) < 40", False, "age (y) is outside the band “under 40”"),
        ("age (y) < 1960-01-01", True, "age (y) is before 1960-01-01"),
        ("< 40", True, "age (y) is “< 40”"),
    ],
)
def test_bands_in_words(group, inside, words):
    assert membership(records.finding(protected="age (y)", group=group), inside=inside) == words


def test_replacements_read_as_values_or_stay_as_they_came():
    assert replacement("`tax code` is missing and age == 30") == "tax code left blank with age 30"
    assert replacement('cv without the word "chess"') == 'cv without the word "chess"'


def test_cell_text_cannot_drive_a_terminal_or_reorder_a_sentence():
    assert shown("a\x1b[2J\n\u202eb\ud800") == r"a\x1b[2J\n\u202eb\ud800"
    assert shown("زوج") == "\u2068زوج\u2069"
    assert shown("夫") == "夫"


def test_headline_gives_the_counts_the_harmed_and_the_size():
    text = headline(records.finding(use=records.shown(), flag="red"))
    assert in_order(text, "19,716 records", "“Husband”", "all but 1 ", "men", "66.8%", "disadvantage of men")
    assert in_order(text, "disadvantage of men", "5,000 people", "mostly", "“Wife”", "0.0360 worse")
    assert in_order(text, "310 lost", "12 gained")


@pytest.mark.parametrize(
    ("link", "harmed", "effect", "who", "tested"),
    [
        ("only", "group", -0.2, "men", "100"),
        ("only", "others", 0.2, "people whose sex is not “Male”", "200"),
        ("never", "others", -0.2, "people whose sex is not “Male”", "100"),
        ("never", "group", 0.2, "men", "200"),
    ],
)
def test_the_size_of_the_harm_comes_from_the_test_on_the_harmed(link, harmed, effect, who, tested):
    use = records.shown(harmed, *(records.direction(effect, people=n, decided=False) for n in (100, 200)))
    text = headline(records.finding(link=link, use=use))
    assert f"disadvantage of {who}" in text and f"among {tested} people" in text
    assert ("almost never meet it" in text) == (effect > 0)
    assert text.endswith("0.200 worse." if effect < 0 else "0.200 better.")


def test_the_other_test_is_quoted_when_only_it_shows_the_harm():
    use = records.shown("group", records.direction(0.001, people=100), records.direction(-0.2, people=200, lost=50))
    assert "among 200 people" in headline(records.finding(use=use))


@pytest.mark.parametrize(
    ("finding", "words"),
    [
        (records.finding(link="never", inside=0, outside=900), "none belongs to men"),
        (records.finding(link="never", inside=2, outside=900), "only 2 belong to"),
        (records.finding(inside=23, outside=0, grade="too-few-rows"), "too few records to confirm"),
        (records.statistical(), "for 7.6% of women, against 0.9%"),
        (records.finding(inside=0, outside=0, grade="unsupported"), "There is no record where"),
        (records.finding(copy=True), "a copy of sex"),
        (records.finding(use=replace(records.UNUSED, inconclusive=True)), "could not settle"),
        (records.finding(use=replace(records.UNUSED, verdict="mixed")), "some people gain"),
    ],
)
def test_headlines_accuse_nobody_unless_use_is_shown(finding, words):
    assert words in headline(finding)
    assert "disadvantage" not in headline(finding)


@pytest.mark.parametrize(
    ("record", "found", "reservation"),
    [
        (records.audit(), "1 red flag", "did not find"),
        (records.record(records.finding()), "raised 1 amber flag", "did not find"),
        (records.record(records.statistical()), "No proxy is flagged", "does not clear"),
        (records.record(), "found no proxy for sex", "does not clear"),
        (records.record(records.statistical(grade="unsupported", bound=0)), "found no proxy", "does not clear"),
        (records.record(audited=False), "found no proxy", "may have missed"),
        (records.record(records.finding(), audited=False), "linked to sex", "No model was supplied"),
        (records.record(records.finding(), use=None, model_error="It raised."), "linked to sex", "The model failed"),
    ],
)
def test_no_verdict_is_an_all_clear(record, found, reservation):
    first, second = re.split(r"(?<=\.) ", verdict(record))
    assert found in first
    assert reservation in second


def test_verdict_says_when_nothing_could_have_been_found():
    (sex,) = records.record().characteristics
    blind = (Sensitivity(link="only", shortest_rule=None, longest_rule=None),)
    sex = replace(sex, groups=tuple(replace(group, sensitivity=blind) for group in sex.groups))
    assert "too small" in verdict(records.record(characteristics=(sex,)))
    assert "too small" not in verdict(records.record())
