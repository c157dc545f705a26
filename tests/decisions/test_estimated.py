import numpy as np
import pandas as pd
import pytest

import proxymine
from proxymine.report.formats import render
from tests.decisions.lending import QUICK

ESTIMATED = "race: Black=p_black, White=p_white from zip"


def hidden(rows=20_000):
    """The probabilities are those of each district, and outcomes lean with both the district and the true race."""
    rng = np.random.default_rng(0)
    district = rng.integers(0, 60, rows)
    share = rng.beta(0.6, 1.2, 60)[district].round(3)
    black = rng.random(rows) < share
    income = rng.normal(size=rows) - 0.5 * black - 0.4 * share
    frame = pd.DataFrame({"zip": district, "p_black": share, "p_white": 1 - share, "income": income.round(2)})
    return frame.assign(noise=rng.normal(size=rows).round(1), approved=1 * (income > -0.3)), black


def test_the_two_estimates_bracket_the_gap_of_the_hidden_column():
    frame, black = hidden()
    record = proxymine.mine(frame, estimated=ESTIMATED, decision="approved=1", **QUICK).record
    (gap,) = record.disparity
    rates = [np.average(frame.approved, weights=frame[name]) for name in ("p_black", "p_white")]
    assert (gap.group, gap.reference, gap.gap) == ("Black", "White", pytest.approx(rates[0] - rates[1]))
    assert gap.regression_gap == pytest.approx(np.polyfit(frame.p_black, frame.approved, 1)[0])
    assert gap.gap_range[0] < frame.approved[black].mean() - frame.approved[~black].mean() < gap.gap_range[1]
    text = render(record, "markdown").decode()
    assert "Gaps by estimated race in" in text and f"regression at {-100 * gap.regression_gap:.1f}" in text


def test_a_model_gets_weighted_drivers_and_no_flag_even_if_it_reads_the_estimate():
    frame, _ = hidden(5000)
    result = proxymine.audit(
        frame, estimated=ESTIMATED, model=lambda t: t.income - (t.p_black > 0.8), favourable="high", **QUICK
    )
    (gap,) = result.disparity
    parts = {name: one.part for one in gap.drivers for name in one.columns}
    means = [np.average(frame.income, weights=frame[name]) for name in ("p_black", "p_white")]
    assert parts["income"] == pytest.approx(means[0] - means[1], abs=0.01) and parts["noise"] == 0
    assert not result.findings and not result.causes
    assert "no proxy for" not in render(result.record, "markdown").decode()


def test_a_gap_between_a_few_estimated_people_has_a_wide_interval():
    frame = pd.DataFrame({"p": [0.99, 0.98, 0.01, 0.02], "approved": [0, 0, 1, 1], "age": [1, 2, 1, 2]})
    low, high = proxymine.mine(frame, estimated="race: Black=p", decision="approved=1").disparity[0].gap_interval
    assert low > -1 and high - low > 0.8


def test_the_columns_of_the_estimate_are_not_searched_for_another_characteristic():
    frame, black = hidden(5000)
    frame["origin"] = np.where(black, "abroad", "home")
    result = proxymine.mine(frame, "origin", estimated=ESTIMATED, decision="approved=1", **QUICK)
    assert set(result.record.search.columns) == {"income", "noise"}


@pytest.mark.parametrize(
    ("text", "change", "said"),
    [
        ("race Black", {}, "Write it as"),
        ("race: Black=p_blak", {}, "p_black"),
        (ESTIMATED, {"p_black": 40}, "divide them by 100"),
        (ESTIMATED, {"p_black": 0.9, "p_white": 0.9}, "add up to 1.8"),
    ],
)
def test_probabilities_that_cannot_be_used(text, change, said):
    with pytest.raises(proxymine.InputError, match=said):
        proxymine.mine(hidden(200)[0].assign(**change), estimated=text, decision="approved=1")
