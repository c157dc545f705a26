"""Each figure beside a statement of law is the one that its rule defines."""

from dataclasses import replace
from datetime import date

import pandas as pd
import pytest

import proxymine
from proxymine.gate.baseline import Baseline
from proxymine.gate.config import GateOptions
from proxymine.gate.decision import decide
from proxymine.report.formats import render
from proxymine.report.law import castaneda, reaches_eu_pay_gap
from tests.report import records


def counted(counts):
    frame = pd.DataFrame([(group, *own) for group, own in counts.items()], columns=["race", "chosen", "n"])
    return proxymine.mine(frame, "race", counts="picked: yes=chosen of n", decision="picked=yes").record


def said(record, **wording):
    return " ".join(render(record, "markdown", **wording).decode().split())


def test_the_report_the_gate_and_new_yorks_table_give_one_impact_ratio():
    record = counted({"White": (1500, 3000), "Black": (630, 1500), "Asian": (270, 450)})
    assert {gap.reference for gap in record.disparity} == {"White"}
    assert min(group.impact_ratio for group in record.impact_ratios[0].groups) == pytest.approx(0.7)
    ratio = "“Asian” (450 people). Under four-fifths of that rate: “Black” at 0.70."
    assert said(record, jurisdiction="us").count(ratio) == 3
    assert "“Black” at about 0.7" in said(record, min_cell=5)
    audit = replace(records.audit(), disparity=tuple(replace(gap, source="model") for gap in record.disparity))
    (failure,) = decide(audit, GateOptions(min_ratio=0.8), Baseline(), date.today()).gap_failures
    assert (failure.name, "is 0.70, clearly below" in failure.why) == ("race: Black against Asian", True)


def test_castanedas_own_figures():
    record = counted({"Mexican-American": (339, 143_611), "Other": (531, 37_924)})
    found = castaneda(record.disparity[0], record)
    assert (found.observed, found.total, round(found.expected), round(found.standard_deviations)) == (339, 870, 688, 29)
    assert castaneda(replace(record.disparity[0], sampled=True), record) is None


def test_castaneda_counts_the_rarer_decision_by_the_binomial_model():
    record = counted({"Black": (40, 100), "White": (80, 100)})
    text = said(record, jurisdiction="us")
    # Of 80 refusals, half are expected, with a standard deviation of √20.
    assert "Of the 80 given the unfavourable decision, the former are 60" in text and "is 4.5 standard dev" in text
    assert "9 June 2026" in text and "9 June 2026" not in said(record)


@pytest.mark.parametrize(
    ("column", "lower", "higher", "labels", "marked"),
    [
        ("sex", "Female", "Male", (), True),
        ("race", "Black", "White", (), False),
        ("sex", "Non-binary", "Male", (), False),
        ("sex", 1, 2, (), False),
        ("sex", "Frau", "Mann", (), False),
        ("sex", "Frau", "Mann", ("sex=Frau :: women", "sex=Mann :: men"), True),
    ],
)
def test_the_eu_mark_needs_women_and_men_by_name(column, lower, higher, labels, marked):
    rows = [
        (job, group, pay + step) for job in "ab" for group, pay in ((lower, 90), (higher, 100)) for step in range(8)
    ]
    frame = pd.DataFrame(rows, columns=["job", column, "pay"])
    record = proxymine.mine(frame, column, decision="pay", favourable="high", by="job", depth=1).record
    assert ("▲" in said(record, labels=labels)) == marked
    assert not reaches_eu_pay_gap(replace(record.segments[0], source="model"), record)


@pytest.mark.parametrize("reference", ["Female", "Male", "Non-binary"])
def test_the_eu_mark_compares_women_with_men_whatever_the_reference(reference):
    pay = {"wide": (940, 1000, 945), "narrow": (960, 1000, 1200), "reversed": (1060, 1000, 1030)}
    rows = [
        (job, sex, mean + step)
        for job, means in pay.items()
        for sex, mean in zip(("Female", "Male", "Non-binary"), means, strict=True)
        for step in range(-4, 5)
    ]
    frame = pd.DataFrame(rows, columns=["job", "sex", "pay"])
    settings = {"decision": "pay", "favourable": "high", "by": "job", "references": f"sex={reference}", "depth": 1}
    record = proxymine.mine(frame, "sex", prediction_rows=0, **settings).record
    marked = [segment.text for segment in record.segments if reaches_eu_pay_gap(segment, record)]
    assert sorted(marked) == ['job == "reversed"', 'job == "wide"']


def test_two_labels_for_one_subject_are_refused():
    frame = pd.DataFrame({"sex": [1, 2] * 10, "job": [*"aabb"] * 5})
    with pytest.raises(proxymine.InputError, match="given twice for 'sex=1'"):
        proxymine.mine(frame, "sex", labels=["sex=1 :: women", "SEX=1 :: men"])
    with pytest.raises(proxymine.InputError, match="given twice for 'race'"):
        said(counted({"A": (5, 20), "B": (9, 20)}), labels=["race :: origin", "race :: heritage"])
