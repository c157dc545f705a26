from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.stats import fisher_exact
from statsmodels.stats.contingency_tables import StratifiedTable

import proxymine
from proxymine.harm.disparity import measure_disparity
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.population import Contrast
from proxymine.harm.side import Side
from proxymine.models.scorer import Scores
from proxymine.report.formats import render
from tests.decisions.lending import QUICK, loans

CONTROLS = ["income", "purpose"]


def mined(frame, controls=CONTROLS, **settings):
    settings = {"decision": "approved=1", "ignore": list({"rate", "repaid"} & set(frame)), **settings}
    return proxymine.mine(frame, "race", controls=controls, references="race=White", **QUICK, **settings)


def test_the_odds_ratio_and_the_expected_number_are_those_of_statsmodels():
    frame = loans().assign(black=lambda t: 1 * (t.race == "Black"))
    (gap,) = mined(frame.drop(columns="black")).disparity
    both = smf.logit("approved ~ black + income + purpose", frame).fit(disp=False)
    white = smf.logit("approved ~ income + purpose", frame[frame.black == 0]).fit(disp=False)
    adjusted, black = gap.adjusted.linear, frame[frame.black == 1]
    assert adjusted.odds_ratio == pytest.approx(np.exp(both.params["black"]))
    assert adjusted.interval == pytest.approx(tuple(np.exp(both.conf_int().loc["black"])), rel=1e-5)
    assert adjusted.expected == pytest.approx(white.predict(black).sum())
    assert adjusted.shortfall == pytest.approx(adjusted.expected - black.approved.sum())
    parts = {one.control: one.part for one in adjusted.explained}
    assert sum(parts.values()) + adjusted.unexplained == pytest.approx(gap.gap)
    assert parts["income"] < -0.08 and abs(parts["purpose"]) < 0.01
    tables = [pd.crosstab(-one.black, -one.approved).to_numpy() for _, one in frame.groupby("purpose")]
    assert gap.adjusted.stratified.odds_ratio == pytest.approx(StratifiedTable(tables).oddsratio_pooled)


def test_a_price_gets_a_difference_with_the_favourable_end_up():
    frame = loans()
    (gap,) = mined(frame, decision="rate", favourable="low", ignore=["approved"]).disparity
    fitted = smf.ols("rate ~ C(race, Treatment('White')) + income + purpose", frame).fit()
    assert (gap.rate, gap.adjusted.odds_ratio) == (None, None)
    assert gap.adjusted.linear.difference == pytest.approx(-fitted.params.iloc[1])
    line = gap.adjusted.linear
    assert sum(one.part for one in line.explained) + line.unexplained == pytest.approx(gap.gap)


def test_a_gap_that_the_controls_explain_is_not_called_unexplained():
    (gap,) = mined(loans(bias=0)).disparity
    assert gap.gap_interval[1] < 0 and gap.adjusted.interval[0] < 1 < gap.adjusted.interval[1]


def test_pooling_that_reverses_the_result_draws_a_warning():
    cells = [("White", "easy", 800, 0.6), ("Black", "easy", 100, 0.8), ("White", "hard", 200, 0.1)]
    cells.append(("Black", "hard", 700, 0.2))
    rows = [(race, job, int(at < share * size)) for race, job, size, share in cells for at in range(size)]
    record = mined(pd.DataFrame(rows, columns=["race", "job", "approved"]), ["job"]).record
    (gap,) = record.disparity
    assert gap.gap < 0 < gap.adjusted.stratified.odds_ratio - 1 and gap.adjusted.reverses
    assert any("reverses" in warning for warning in record.warnings)


def test_a_control_that_is_a_proxy_draws_a_warning():
    warnings = mined(loans(), ["income", "area"]).record.warnings
    assert ["'area'" in warning for warning in warnings if "itself a proxy" in warning] == [True]


@pytest.mark.parametrize(
    ("change", "controls", "said"),
    [
        (lambda t: t.assign(approved=1 * (t.income > 0)), CONTROLS, "predict every outcome"),
        (lambda t: t.assign(twin=t.race.str[0]), ["twin"], "determine the group"),
    ],
)
def test_what_cannot_be_estimated_is_said_in_words(change, controls, said):
    result = mined(change(loans(1500)), controls)
    adjusted = result.disparity[0].adjusted
    assert adjusted.odds_ratio is None and any(said in note for note in adjusted.notes)
    assert said in render(result.record, "markdown").decode()


def test_a_group_that_gets_nothing_has_an_odds_ratio_all_the_same():
    adjusted = mined(loans(1500).assign(approved=lambda t: t.approved * (t.race == "White"))).disparity[0].adjusted
    assert (adjusted.method, adjusted.shown) == ("Firth", True) and 0 < adjusted.odds_ratio < adjusted.interval[1] < 0.1


def test_a_cutoff_on_a_control_leaves_no_gap():
    text = render(mined(loans(1500).assign(approved=lambda t: 1 * (t.income > 0))).record, "markdown").decode()
    assert "0.0 points remain of the gap of 19.7" in text and "times the odds" not in text


def test_a_control_that_repeats_another_changes_nothing():
    frame = loans(1500).assign(monthly=lambda t: 12 * t.income)
    plain, doubled = (mined(frame, names).disparity[0].adjusted for names in (["income"], ["income", "monthly"]))
    assert doubled.odds_ratio == pytest.approx(plain.odds_ratio)


def test_small_counts_get_an_exact_test():
    frame = pd.DataFrame({"race": ["Black"] * 9 + ["White"] * 11, "approved": [1] + [0] * 8 + [1] * 7 + [0] * 4})
    (gap,) = mined(frame.assign(age=np.arange(20) % 5), ()).disparity
    assert gap.p_value == pytest.approx(fisher_exact([[1, 8], [7, 4]]).pvalue)


def test_a_gap_that_fails_the_exact_test_is_not_called_established():
    frame = pd.DataFrame({"race": ["Black"] * 5 + ["White"] * 6, "approved": [0] * 5 + [1] * 4 + [0] * 2})
    record = mined(frame.assign(age=np.arange(11) % 5), ()).record
    text = render(record, "markdown").decode()
    assert record.disparity[0].gap_interval[1] < 0 and "Chance could explain" in text and "0.061" in text


def test_the_ratio_and_the_gap_agree_on_whether_there_is_one():
    for own, other in product(range(10), range(1, 12)):
        favoured = np.concatenate([np.arange(9) < own, np.arange(11) < other])
        sides = (Side(rows, np.ones(len(rows))) for rows in np.split(np.arange(20), [9]))
        outcomes = Outcomes("decisions", Scores(1.0 * favoured, favoured))
        gap = measure_disparity(Contrast("race", "Black", "White", *sides), outcomes, 0.05)
        assert 0 <= gap.ratio_interval[0] <= gap.ratio <= gap.ratio_interval[1] < 100
        assert (np.sign(np.subtract(gap.ratio_interval, 1)) == np.sign(gap.gap_interval)).all()


@pytest.mark.parametrize("penalty", [0, 0.3])
def test_a_difference_across_a_proxy_is_observed_and_never_red(penalty):
    frame, rng = loans(8000), np.random.default_rng(1)
    frame["approved"] = 1 * (rng.random(8000) < 0.65 + 0.08 * frame.income - penalty * (frame.area == "Eastside"))
    finding = mined(frame).findings[0]
    low, high = finding.use.among_similar.interval
    assert (finding.text, finding.flag) == ('area == "Eastside"', "amber") and low < -penalty < high < low + 0.1
