import numpy as np
import pandas as pd
import pytest

import proxymine
from benchmarks import weights as study
from tests.decisions.lending import QUICK, loans


def model(rows):
    return 0.2 * rows.income - 0.3 * (rows.area == "Eastside")


def test_survey_weights_enter_rates_strengths_and_drivers():
    frame = loans().assign(weight=lambda t: np.where(t.income > 0, 3.5, 1) * np.where(t.race == "White", 2, 1))
    frame.loc[frame.index[frame.race == "White"][:12], "area"] = "Eastside"
    record = proxymine.audit(frame, "race", model=model, favourable="high", weights="weight", **QUICK).record

    def mean(values, rows):
        return np.average(values[rows], weights=frame.weight[rows])

    black, east, (gap,) = frame.race == "Black", frame.area == "Eastside", record.disparity
    finding = next(one for one in record.findings if one.text == 'area == "Eastside"')
    assert finding.strength == pytest.approx(1 - mean(~black, east) / mean(~black, black | ~black))
    assert finding.rows == east.sum() and not any("weight" in one.text for one in record.findings)
    assert gap.gap == pytest.approx(mean(model(frame), black) - mean(model(frame), ~black))
    income = next(one.part for one in gap.drivers if one.columns == ("income",))
    assert income == pytest.approx(0.2 * (mean(frame.income, black) - mean(frame.income, ~black)))


@pytest.mark.parametrize("design", study.DESIGNS)
def test_bounds_and_intervals_hold_under_an_informative_design(design):
    assert all(study.bound(design, seed) <= study.STRENGTH for seed in range(4))
    assert 0.91 <= np.mean([study.interval_holds(design, seed, rows=300) for seed in range(300)]) < 0.99


def test_survey_weights_enter_the_strength_of_a_computed_proxy():
    rng = np.random.default_rng(0)
    woman, born, unusual = rng.random(3000) < 0.5, rng.normal(0, 30, 3000), np.arange(3000) % 50 == 0
    frame = pd.DataFrame({"sex": np.where(woman, "F", "M"), "born": born, "weight": np.where(unusual, 4.0, 1)})
    frame["retired"] = born + 5 * (woman == unusual) + rng.normal(0, 0.3, 3000)
    given = {"model": lambda t: t.retired - t.born, "favourable": "high", "ignore": "weight", **QUICK}
    plain, weighted = (
        proxymine.audit(frame, "sex", weights=one, **given).causes[0].computed for one in (None, "weight")
    )
    for found, weight in ((plain, 1), (weighted, 4)):  # every exception is one of the unusual
        share = weight * found.exceptions / (found.rows + (weight - 1) * found.exceptions)
        assert found.exceptions and found.strength == pytest.approx(1 - share / 0.49, abs=0.01)
    assert weighted.strength_bound < plain.strength_bound - 0.1


@pytest.mark.parametrize(
    ("cell", "kind", "said"), [(np.nan, "survey", "row 3"), (-1, "survey", "negative"), (1.5, "counts", "no whole")]
)
def test_weights_that_cannot_be_used(cell, kind, said):
    frame = loans(100).assign(weight=1.0)
    frame.loc[2, "weight"] = cell
    with pytest.raises(proxymine.InputError, match=said):
        proxymine.mine(frame, "race", weights="weight", weight_kind=kind)
