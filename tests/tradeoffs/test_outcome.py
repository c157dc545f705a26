"""Every command reads --outcome in the same way."""

import pandas as pd
import pytest

from proxymine import mine
from proxymine.api.individual import audit_individual
from proxymine.data.load import load_table
from proxymine.errors import InputError
from proxymine.harm.decisions import read_outcome
from proxymine.rules.text import format_rule
from proxymine.settings.declared import Settings
from tests.tradeoffs.lending import applicants, chance, weigh

CELLS = {"paid": [0, 1, 1], "income": ["<=50K", ">50K", ">50K"], "pay>=9": [True, False, True], "cost": [1, 5, 9]}


def rule_of(text, favourable="high"):
    return format_rule(read_outcome(load_table(pd.DataFrame(CELLS), Settings()), text).rule(favourable))


@pytest.mark.parametrize(
    ("text", "favourable", "rule"),
    [
        ("Paid=0", "low", "paid == 0"),
        ("paid=false", "high", "paid == 0"),
        ("paid==0", "high", "paid == 0"),
        ("income", ">50K", 'income == ">50K"'),
        ("income=<=50K", "high", 'income == "<=50K"'),
        ("income=>50K", "low", 'income == ">50K"'),
        ("cost=5,9", "high", "cost in [5, 9]"),
        ("pay>=9=0", "high", "`pay>=9` == False"),
        ("cost>=5", "high", "cost >= 5"),
    ],
)
def test_a_column_a_label_or_a_rule(text, favourable, rule):
    assert rule_of(text, favourable) == rule


@pytest.mark.parametrize(
    ("text", "said"),
    [("piad=1", "Did you mean 'paid'"), ("paid=7", "never holds"), ("income", "income=LABEL"), ("cost", "'cost >= 5'")],
)
def test_mistakes_are_named(text, said):
    with pytest.raises(InputError, match=said):
        rule_of(text)


@pytest.mark.parametrize(
    ("cells", "favourable"),
    [([0, 1], "high"), ([0, 1], "low"), ([0, 1], "1"), (["no", "yes"], "yes"), (["low", "high"], "high")],
)
def test_what_is_wanted_of_a_model_does_not_say_which_outcome_is_good(cells, favourable):
    outcome = read_outcome(load_table(pd.DataFrame({"default": cells})), "default")
    with pytest.raises(InputError, match="never guessed: --outcome default=LABEL"):
        outcome.rule(favourable)


def test_error_rates_wait_until_the_good_outcome_is_named():
    cells = {("F", 0, 700): 60, ("F", 0, 500): 40, ("M", 0, 700): 80, ("M", 0, 500): 20}
    cells |= {("F", 1, 500): 30, ("M", 1, 500): 30, ("F", 9, 700): 50}
    frame = pd.DataFrame([cell for cell, n in cells.items() for _ in range(n)], columns=["sex", "default", "score"])
    given = {"decision": "score", "favourable": "high", "threshold": 600, "prediction_rows": 0}
    record = mine(frame, "sex", outcome="default", missing="default=9", **given).record
    assert not record.error_rates
    assert any("never guessed" in warning for warning in record.warnings)
    with pytest.raises(InputError, match="holds '1', '9'"):
        mine(frame, "sex", outcome="default=0", **given)
    rates = mine(frame, "sex", outcome="default=0", missing="default=9", **given).record.error_rates
    assert {rate.group: (rate.wrongly_refused, rate.wrongly_favoured) for rate in rates} == {
        "F": (pytest.approx(0.4), 0),
        "M": (pytest.approx(0.2), 0),
    }


def test_several_bad_outcomes_are_taken_once_the_user_says_so():
    frame = pd.DataFrame({"loan": ["repaid", "late", "written off"] * 5})
    with pytest.raises(InputError, match="--keep loan"):
        read_outcome(load_table(frame), "loan=repaid").rule(None)
    kept = read_outcome(load_table(frame, Settings(keep=("loan",))), "loan=repaid")
    assert format_rule(kept.rule(None)) == 'loan == "repaid"'


@pytest.mark.parametrize("outcome", ["said=yes", "owed < 1"])
def test_commands_agree_on_who_had_the_favourable_outcome(outcome):
    frame = applicants(200)
    frame = frame.assign(said=frame.repaid.map({0: "no", 1: "yes"}), owed=(1 - frame.repaid) * (1 + frame.weight))
    record = weigh(frame, chance, threshold=0.5, outcome=outcome).record
    assert record.settings.outcome == outcome
    qualified = sum(group.rows * group.qualified.share.value for group in record.tradeoffs.groups)
    assert qualified == pytest.approx(frame.repaid.sum())
    given = {"metric": {"income": 0.2}, "model": chance, "favourable": "high", "threshold": 0.5, "outcome": outcome}
    best = audit_individual(frame, "sex", **given).record.individual.best_classifier
    assert best.outcome_rule == record.tradeoffs.qualified
    assert best.decision_accuracy == pytest.approx(((chance(frame) >= 0.5) == frame.repaid).mean())
