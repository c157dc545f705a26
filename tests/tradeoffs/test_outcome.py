"""Every command reads --outcome in the same way."""

import pandas as pd
import pytest

from proxymine.api.individual import audit_individual
from proxymine.data.load import load_table
from proxymine.errors import InputError
from proxymine.harm.named_values import read_outcome
from proxymine.rules.text import format_rule
from proxymine.settings.declared import Settings
from tests.tradeoffs.lending import applicants, chance, weigh

CELLS = {"paid": [0, 1, 1], "income": ["<=50K", ">50K", ">50K"], "pay>=9": [True, False, True], "cost": [1, 5, 9]}


def rule_of(text, favourable="high"):
    return format_rule(read_outcome(load_table(pd.DataFrame(CELLS), Settings()), text).rule(favourable))


@pytest.mark.parametrize(
    ("text", "favourable", "rule"),
    [
        ("Paid", "low", "paid == 0"),
        ("paid=false", "high", "paid == 0"),
        ("paid==0", "high", "paid == 0"),
        ("income", ">50K", 'income == ">50K"'),
        ("income=<=50K", "high", 'income == "<=50K"'),
        ("income=>50K", "low", 'income == ">50K"'),
        ("pay>=9", "high", "`pay>=9` == True"),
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
