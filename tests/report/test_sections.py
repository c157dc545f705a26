from dataclasses import replace

import pytest

from proxymine.report.wording import verdict
from proxymine.rules.rule import Condition
from proxymine.use.results import Correspondence, Role, SideCounts
from tests.report import records
from tests.report.test_html import bullet, in_order, page_one, section, text_of


def entries(record, anchor):
    return [entry.get("label") for entry in section(record, anchor).findall("section")]


def test_a_red_cause_has_its_simplest_rule_in_full_and_other_flagged_findings_go_to_the_schedule():
    ambers = [records.statistical(use=records.shown(), flag="amber", origin="user")] * 20
    record = records.record(*records.many(8, flag="red", use=records.shown()), *ambers)
    assert entries(record, "findings") == ["F1"]
    assert entries(record, "schedule") == [f"F{n}" for n in range(2, 29)]
    entry = text_of(record).split("Evidence that cuts the other way")[1].split(" F28 marital-status")[-1]
    assert "meet the criterion 1,233 285 1,518" in entry
    assert "merely statistical" in entry
    assert in_order(entry, "Taken out 5,000 women", "were given", "“Wife”", "effect −0.0360")
    assert in_order(entry, "Against relationship “Own-child”", "+0.0730")


def test_page_one_counts_the_red_flags_that_it_has_no_room_to_name():
    front = page_one(records.crowded())
    named = sum(f"“town {number}.”" in front for number in range(30))
    assert 0 < named < 30
    reds = sum(cause.flag == "red" for cause in records.crowded().causes)
    assert f"{reds - front.count('Red flag')} more red flags" in front
    assert "Caution 8." in text_of(records.crowded())


def test_inconclusive_is_never_an_all_clear():
    record = records.record(records.finding(use=replace(records.UNUSED, inconclusive=True), flag="none"))
    assert "inconclusive for 1 finding" in verdict(record)
    assert "1 test" in bullet(record, "may not be complete")
    assert "not shown to use" not in text_of(record)
    assert "Not shown" not in text_of(record)


def test_page_one_gives_all_unproven_use_one_short_bullet():
    text = bullet(records.crowded(), "may not be complete")
    assert "2 tests" in text
    assert len(text) < 120


def test_finding_nothing_says_how_rare_a_proxy_could_escape():
    assert "fewer than 160 people" in page_one(records.record())


def test_direct_use_is_said_first():
    record = records.everything()
    assert verdict(record).startswith("The model uses sex itself")
    front = page_one(record)
    assert front.index("to the disadvantage of women") < front.index("Husband")


def test_scores_on_either_side_of_the_line_never_print_alike():
    record = records.everything()
    finding = replace(record.findings[0], use=replace(records.shown(), claimant=records.but_for(0.49996, 0.50002)))
    assert in_order(page_one(records.changed(record, findings=(finding,))), "0.49996", "unfavourable", "0.50002")


@pytest.mark.parametrize(("left_out", "words"), [(0, "so the counts fit it"), (40, "include 40 records")])
def test_exact_correspondence_is_read_within_the_context(left_out, words):
    counts = Correspondence(
        group=SideCounts(meeting=700, not_meeting=left_out), others=SideCounts(meeting=0, not_meeting=650)
    )
    use = replace(records.shown("others"), correspondence=counts, roles=(Role(column="age", role="context", why="x"),))
    rule = (Condition("age", "<", 65), Condition("pensioner", "==", "yes"))
    text = text_of(records.record(records.finding(*rule, inside=700, outside=0, use=use, flag="red")))
    assert words in text
    assert "meet the condition on age" in text


@pytest.mark.parametrize(
    "words",
    [
        "Taken out: lose 888 Taken out: gain 77",
        "born is varied",
        "changes by +0.0600",
        "observation only",
        "compiled copy",
        "For 35, a limited search",
        "separator: semicolon",
        "never ran the model",
        "None is near-deterministic",
        "shuffled at random",
    ],
)
def test_each_part_of_the_record_is_rendered(words):
    assert words in text_of(records.everything())


def test_a_long_list_of_aliases_is_cut_and_those_in_use_come_first():
    idle = [records.alias(Condition("town", "==", f"town{n}")) for n in range(59)]
    used = records.alias(Condition("town", "==", "last"), use=records.shown())
    text = text_of(records.record(records.finding(flag="red", use=records.shown(), aliases=(*idle, used))))
    assert "“last”" in text and "town4" in text and "town5" not in text
    assert in_order(text, "54 more aliases", "shown for none")


def test_a_placebo_is_not_counted_as_a_comparator():
    use = records.shown()
    checks = tuple(replace(use.alternatives[0], placebo=kind, effect=0.5) for kind in ("replaced", "added"))
    text = text_of(records.record(records.finding(flag="red", use=replace(use, alternatives=checks))))
    assert "against a meaningless" in text and "against none" in text
    assert "no test or other comparator" in text and "Reversed in" not in text
