"""Who is harmed, and whom the legal readings are about."""

from dataclasses import replace

import pytest

from proxymine.capacity.results import GroupSummary
from proxymine.report.assembly import assemble
from proxymine.report.document import plain
from proxymine.report.phrases import side
from tests.report import records
from tests.report.test_suppression import hiding


def readings(record):
    """What is said under each legal reading of the one finding, be it in its own section or in the schedule."""
    (entry,) = (one for part in assemble(record).sections for one in part if one.get("id") == "F1")
    facts = zip(entry.findall("dl/dt"), entry.findall("dl/dd"), strict=True)
    found = [plain(text) for name, text in facts if plain(name).startswith(("UK", "EU"))]
    assert found
    return found


def grouped(name, groups, rows=None):
    """A record whose first finding is about the first group. The characteristic is no column of its table."""
    record = records.record(records.finding(protected=name, group=next(iter(groups))))
    summaries = tuple(GroupSummary(name=level, rows=size, sensitivity=()) for level, size in groups.items())
    entry = replace(record.characteristics[0], name=name, groups=summaries, rows=rows or sum(groups.values()))
    return replace(record, characteristics=(entry,))


@pytest.mark.parametrize(
    ("name", "groups", "rows", "far"),
    [
        ("sex", {"M": 504, "F": 404}, None, "women (sex = F)"),
        ("ApplicantGender", {"F": 504, "M": 404}, None, "men (ApplicantGender = M)"),
        ("q7", {"Female": 504, "MALE": 404}, None, "men (q7 = MALE)"),
        ("essex", {"F": 504, "M": 404}, None, "people whose essex is “M”"),
        ("sex", {"H": 504, "M": 404}, None, "people whose sex is “M”"),
        ("sex", {"M": 504, "F": 404, "X": 3}, None, "people whose sex is “F” or “X”"),
        ("race", {"Black": 504, "Asian": 404, "White": 304}, None, "people whose race is “Asian” or “White”"),
        ("race", dict.fromkeys("ABCDE", 104), None, "people whose race is not “A”"),
        ("race", {"Black": 504, "White": 404}, 800, "people whose race is not “Black”"),
        ("race", {"Black": 504, "White": 404}, 1000, "people whose race is not “Black”"),
        ("age", {"age < 40": 504, "age < 60": 800, "age >= 40": 404}, 908, "people whose age is at least 40"),
    ],
)
def test_the_far_side_is_named_from_the_groups_with_or_without_rounding(name, groups, rows, far):
    exact = grouped(name, groups, rows)
    for record in (exact, hiding(exact)):
        assert side(record.findings[0], record, inside=False, recorded=True) == far


@pytest.mark.parametrize("use", [records.UNTESTED, records.UNUSED, replace(records.UNUSED, verdict="mixed")])
def test_no_reading_is_applied_until_a_side_is_disadvantaged(use):
    record = records.record(records.finding(outside=0, use=use))
    (text,) = readings(record)
    assert "only once" in text
    assert "fit" not in text


@pytest.mark.parametrize("make", [records.finding, records.statistical])
@pytest.mark.parametrize(("harmed", "people"), [("group", "men"), ("others", "women")])
def test_each_reading_names_the_disadvantaged_side(make, harmed, people):
    record = records.record(make(group="Male", use=records.shown(harmed), flag="amber"))
    assert all(text.startswith(f"For {people},") for text in readings(record))
