"""A table of counts gives what the table of its people gives, at the cost of its rows."""

import json

import numpy as np
import pandas as pd
import pytest

import proxymine
from proxymine.record.storage import to_json
from proxymine.verify.differences import Tolerance, differences
from tests.decisions.lending import QUICK, loans

SHAPES = {
    "n": lambda counts: counts,
    "race: Black=black, White=white": lambda counts: spread(counts, "race").rename(columns=str.lower),
    "approved: yes=offers of applicants": lambda counts: (
        spread(counts, "approved")
        .eval("applicants = yes + other")
        .drop(columns="other")
        .rename(columns={"yes": "offers"})
    ),
}


def people(seed=0):
    frame = loans(seed=seed).drop(columns=["rate", "sex"])
    return frame.assign(income=frame.income.round(), approved=np.where(frame.approved, "yes", "other"))


def counted(frame):
    return frame.value_counts().rename("n").reset_index()


def spread(counts, column):
    return counts.set_index(list(counts.columns[:-1])).n.unstack(column, fill_value=0).reset_index()


def model(rows):
    return 0.2 * rows.income - 0.3 * (rows.area == "Eastside")


def differing(plain, other, keys):
    first, second = ({key: json.loads(to_json(one.record))[key] for key in keys} for one in (plain, other))
    return [str(one) for one in differences(first, second, Tolerance(score_size=1))]


@pytest.mark.parametrize(("seed", "shape"), list(enumerate(SHAPES)))
def test_every_shape_gives_the_findings_and_gaps_of_the_expanded_table(seed, shape):
    frame = people(seed)
    given = {"decision": "approved=yes", "outcome": "repaid=1", "controls": ["income", "purpose"], "prediction_rows": 0}
    plain = proxymine.mine(frame, "race", **given)
    short = proxymine.mine(SHAPES[shape](counted(frame)), "race", counts=shape, **given)
    assert plain.findings and plain.disparity[0].adjusted.shown
    assert differing(plain, short, ["rows", "findings", "disparity", "impact_ratios", "error_rates"]) == []


def test_an_audit_of_counts_is_that_of_the_expanded_table():
    counts = counted(people().drop(columns="repaid"))
    frame = counts.loc[counts.index.repeat(counts.n)].drop(columns="n").reset_index(drop=True)
    counts.loc[len(counts)] = ["Black", 99, "buy", "Nowhere", "yes", 0]
    asked = {"model": model, "favourable": "high", "threshold": 0, "decision": "approved=yes", **QUICK}
    plain = proxymine.audit(frame, "race", **asked)
    assert plain.causes[0].flag == "red"
    for given in ({"counts": "n"}, {"weights": "n", "weight_kind": "counts"}):
        short = proxymine.audit(counts, "race", **given, **asked)
        assert differing(plain, short, ["findings", "causes", "disparity"]) == [], given


def test_the_model_scores_rows_and_not_people():
    def rows_scored(scale):
        seen = []
        counts = counted(people()).eval(f"n = n * {scale}")
        asked = {"model": lambda rows: seen.append(len(rows)) or model(rows), "favourable": "high", **QUICK}
        result = proxymine.audit(counts, "race", counts="n", ignore=["approved", "repaid"], **asked)
        assert (result.record.rows, result.causes[0].flag) == (4000 * scale, "red")
        return sum(seen)

    assert rows_scored(12_500) < 2 * rows_scored(10) < 40_000


def test_a_group_and_a_decision_are_enough():
    counts = pd.DataFrame({"sex": ["F", "M"], "offers": ["500", "900"], "applicants": ["2,000", "2,000"]})
    (gap,) = proxymine.mine(counts, "sex", counts="hired: yes=offers of applicants", decision="hired=yes").disparity
    assert (gap.rows, gap.rate, gap.reference_rate, gap.shown) == (2000, 0.25, 0.45, True)


@pytest.mark.parametrize(
    ("cell", "said"),
    [
        (-1, "negative"),
        (1.5, "no whole number"),
        ("<5", "'<5'.*not known"),
        (None, "not 0"),
        (3000, "more than its total"),
    ],
)
def test_a_count_that_cannot_be_one_is_named(cell, said):
    counts = pd.DataFrame({"sex": ["F", "M", "X"], "offers": [cell, 900, 7], "applicants": [2000, 2000, 50]})
    with pytest.raises(proxymine.InputError, match=said):
        proxymine.mine(counts, "sex", counts="hired: yes=offers of applicants", decision="hired=yes")


def test_weights_that_may_be_counts_are_asked_about():
    counts = counted(people()[["race", "purpose", "approved"]])
    with pytest.raises(proxymine.InputError, match="counts"):
        proxymine.mine(counts, "race", weights="n", decision="approved=yes")
    surveyed = proxymine.mine(counts, "race", weights="n", weight_kind="survey", decision="approved=yes")
    assert surveyed.record.rows == len(counts)


def test_a_rule_beside_estimated_groups_is_said_to_be_ungraded_and_changes_no_gap():
    rows = [(0.1, "East", "yes", 60), (0.1, "West", "no", 40), (0.8, "East", "yes", 30), (0.8, "West", "no", 70)]
    counts = pd.DataFrame(rows, columns=["chance", "area", "hired", "n"])
    given = {"estimated": "race: Black=chance", "decision": "hired=yes", "counts": "n"}
    plain, ruled = (proxymine.mine(counts, **given, rules=rules).record for rules in ([], ["area == East"]))
    assert ruled.disparity and ruled.disparity == plain.disparity
    assert any("not graded" in warning for warning in ruled.warnings)
