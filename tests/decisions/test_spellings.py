"""Unknown values and other spellings, in the columns that a result rests on."""

import numpy as np
import pandas as pd
import pytest

import proxymine
from proxymine.report.formats import render

ROWS = 2000
EVERY_FIFTH = np.arange(ROWS) % 5 == 0


def clean():
    rng = np.random.default_rng(0)
    sex = rng.choice(["Female", "Male"], ROWS)
    hired, repaid = (np.where(rng.random(ROWS) < 0.4 + 0.1 * (sex == "Male"), "yes", "no") for _ in range(2))
    return pd.DataFrame({"sex": sex, "x": rng.normal(size=ROWS).round(1), "hired": hired, "repaid": repaid})


def spoilt(column, value, where=None):
    frame = clean()
    return frame.assign(
        **{column: frame[column].mask(EVERY_FIFTH & (frame[column] == where if where else True), value)}
    )


def mine(frame, protected="sex", **settings):
    settings = {"decision": "hired=yes", "outcome": "repaid=yes", "depth": 1, "prediction_rows": 0, **settings}
    return proxymine.mine(frame, protected, **settings).record


def figures(record):
    return [(gap.rows, gap.rate, gap.reference_rate) for gap in record.disparity], [
        (one.rows, one.deserving) for one in record.error_rates
    ]


def page(record):
    return " ".join(render(record, "markdown").decode().split("What this does not show")[0].split())


@pytest.mark.parametrize("mark", ["N/A", "NA", "n.a.", "?", "-", "–", "NULL", "#N/A", "None", "Unknown"])
@pytest.mark.parametrize(
    ("column", "said"), [("sex", "value for sex"), ("hired", "decision on record"), ("repaid", "true outcome")]
)
def test_a_mark_is_left_out_and_counted_like_a_blank(column, said, mark):
    record = mine(spoilt(column, mark))
    assert figures(record) == figures(mine(spoilt(column, None)))
    assert mark != "?" or f"400 records with no {said}" in page(record)


def test_a_mark_is_a_value_where_it_can_be_one():
    frame = clean().assign(
        religion=np.resize(["None", "Muslim", "Jewish"], ROWS), race=np.resize(["NA", "B", "W"], ROWS)
    )
    assert len(mine(frame, "religion").characteristics[0].groups) == 3
    assert len(mine(frame, "race", keep="race").characteristics[0].groups) == 3
    assert figures(mine(clean().replace({"hired": {"no": "-"}}))) == figures(mine(clean()))
    assert mine(spoilt("hired", "-"), decision="hired=-").decisions.favourable == 400


@pytest.mark.parametrize(
    ("column", "usual", "other"),
    [
        *(("sex", "Female", other) for other in ("F", "Female.", "Woman", "fem", "Femle", "Femael")),
        *(("hired", "yes", other) for other in ("Y", "yes.", "TRUE", "1")),
        ("repaid", "yes", "y"),
    ],
)
def test_another_spelling_stops_the_run_and_the_remedy_gives_the_clean_result(column, usual, other):
    frame = spoilt(column, other, where=usual)
    with pytest.raises(proxymine.InputError, match=f"{column}={usual},{other}"):
        mine(frame)
    assert figures(mine(frame, join=f"{column}={usual},{other}")) == figures(mine(clean()))
    assert figures(mine(frame, verbatim=column)) != figures(mine(clean()))


@pytest.mark.parametrize(
    "levels",
    [
        ["Ireland", "Iceland", "Niger", "Nigeria", "Austria", "Australia"],
        ["Asian", "Asian Indian", "Asexual", "Sexual"],
        ["A", "AI", "B", "W", "WH"],
        ["<25", "25", ">25", "2-5", "A+", "A-"],
        ["No", "Non-binary", "Yes"],
    ],
)
def test_values_that_only_resemble_each_other_are_groups(levels):
    record = mine(clean().assign(kind=np.resize(levels, ROWS)), "kind")
    assert len(record.characteristics[0].groups) == len(levels)


def test_a_model_receives_joined_cells_as_they_are():
    seen = set()
    frame = spoilt("sex", "F", where="Female")
    proxymine.audit(
        frame, "sex", model=lambda t: seen.update(t.sex) or t.x, favourable="high", join="sex=Female,F", depth=1
    )
    assert seen == {"F", "Female", "Male"}


def test_further_decisions_are_listed_as_unfavourable_unless_adverse_names_those():
    frame = spoilt("hired", "withdrew")
    assert "count as unfavourable: “no” and “withdrew”" in page(mine(frame))
    assert "count as unfavourable" not in page(mine(clean()))
    assert figures(mine(frame, adverse="hired=no")) == figures(mine(spoilt("hired", None)))


@pytest.mark.parametrize(
    "settings",
    [
        {"decision": "HIRED = 1", "adverse": "hired in [3, 4]"},
        {"decision": "hired in [1]"},
        {"decision": "hired < 3"},
        {"decision": None, "adverse": "hired >= 3"},
    ],
)
def test_either_side_may_be_a_rule(settings):
    frame = clean()
    frame["hired"] = np.where(frame.hired == "yes", 1, np.where(EVERY_FIFTH, 3, 4))
    assert figures(mine(frame, **settings)) == figures(mine(clean()))


def test_headers_in_another_case_keep_their_labels():
    assert figures(mine(clean().rename(columns=str.upper))) == figures(mine(clean()))


def test_one_value_and_blanks_is_no_comparison_until_the_blank_is_named():
    frame = clean().replace({"hired": {"no": None}})
    with pytest.raises(proxymine.InputError, match="'hired is missing'"):
        mine(frame)
    assert figures(mine(frame, adverse="hired is missing")) == figures(mine(clean()))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"adverse": "hired=yes"}, "both take in"),
        ({"adverse": "repaid=no"}, "Name one column"),
        ({"adverse": "hired"}, "which recorded decision is adverse"),
        ({"decision": "hierd=yes"}, "Did you mean 'hired'"),
        ({"join": "sex=F"}, "two or more values"),
        ({"join": "sex=a,b"}, "holds none of"),
    ],
)
def test_a_contradiction_or_a_slip_is_refused(settings, message):
    with pytest.raises(proxymine.InputError, match=message):
        mine(clean(), **settings)


def test_a_threshold_applies_to_a_score_with_two_values():
    frame = clean().assign(score=lambda t: np.where(t.hired == "yes", 700, 600))
    record = mine(frame, decision="score", favourable="high", threshold=650)
    assert (record.decisions.decision_rule, record.decisions.favourable) == ("score >= 650", sum(frame.score == 700))
    with pytest.raises(proxymine.InputError, match="runs from 600 to 700, so everybody"):
        mine(frame, decision="score", favourable="high", threshold=550)
