"""What a group would have had if treated as the reference is (Peters and Belson), above all under separation."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

from proxymine.data.table import Column
from proxymine.harm import regression
from proxymine.harm.adjusted import AdjustedGap
from proxymine.harm.disparity import measure_disparity
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.population import Contrast
from proxymine.harm.regression import fit
from proxymine.harm.results import Basis, Form
from proxymine.harm.side import Side
from proxymine.models.scorer import Scores

X, Z = Basis("x", "line"), Basis("z", "line")
LINES, INTERACTING = ((X,), (Z,)), ((X,), (Z,), (X, Z))


def applicants(seed, reference=60, noise=0.0):
    """Without noise, a line in x and z separates the reference's decisions."""
    rng, rows = np.random.default_rng(seed), reference + 300
    frame = pd.DataFrame({"member": np.arange(rows) >= reference, "x": rng.normal(size=rows)})
    frame["z"] = rng.normal(size=rows)
    return frame.assign(hired=1 * (frame.x + frame.z - 0.5 * frame.member + noise * rng.logistic(size=rows) > 0))


def measured(frame, terms):
    columns = []
    for name in ("x", "z"):
        values, codes = np.unique(frame[name], return_inverse=True)
        columns.append(Column(name, "number", codes.astype(np.int32), values))
    hired = frame.hired.to_numpy(float)
    outcomes = Outcomes("decisions", Scores(hired, hired == 1))
    sides = (Side(np.flatnonzero(side), np.ones(side.sum())) for side in (frame.member, ~frame.member))
    contrast = Contrast("sex", "F", "M", *sides)
    gap = measure_disparity(contrast, outcomes, 0.05)
    return AdjustedGap(gap, contrast, outcomes, columns, 0.05).in_form(Form("log odds", terms))


def test_a_regular_fit_gives_the_number_of_statsmodels():
    frame = applicants(0, reference=200, noise=1)
    reference = smf.logit("hired ~ x * z", frame[~frame.member]).fit(disp=False)
    assert measured(frame, INTERACTING).expected == pytest.approx(reference.predict(frame[frame.member]).sum())


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("seed", range(4))
def test_neither_the_order_of_rows_nor_the_start_of_the_fit_changes_the_number(seed, noise, monkeypatch):
    frame, rng = applicants(seed, noise=noise), np.random.default_rng(seed)
    first = measured(frame, INTERACTING)

    def fit_from_elsewhere(design, weights, outcome, scale):
        return fit(design, weights, outcome, scale, design.matrix @ rng.normal(0, 3, design.width))

    shuffled = measured(frame.sample(frac=1, random_state=seed), INTERACTING)
    monkeypatch.setattr(regression, "fit", fit_from_elsewhere)
    for found in (shuffled, measured(frame, INTERACTING)):
        assert found.expected == pytest.approx(first.expected, abs=1e-3)
        assert [entry.part for entry in found.explained] == pytest.approx(
            [entry.part for entry in first.explained], abs=1e-5
        )


def test_a_higher_pass_mark_costs_the_group_those_between_the_two_marks():
    frame = applicants(0, reference=1000)
    between = frame.member & (frame.x + frame.z).between(0, 0.5)
    assert measured(frame, LINES).shortfall == pytest.approx(between.sum(), abs=2)


def test_a_few_separated_people_do_not_invent_a_shortfall():
    frame, rng = applicants(0, reference=400), np.random.default_rng(1)
    frame["z"] = np.where(frame.member, frame.index % 2, frame.index < 3) * rng.uniform(1, 2, len(frame))
    frame["hired"] = 1 * ((frame.z == 0) & (rng.random(len(frame)) < expit(frame.x)))
    eligible = frame[frame.z == 0]
    reference = smf.logit("hired ~ x", eligible[~eligible.member]).fit(disp=False)
    right = reference.predict(eligible[eligible.member]).sum()
    assert measured(frame, LINES).expected == pytest.approx(right, abs=0.5)


def test_there_is_no_number_if_a_separated_fit_has_more_parameters_than_rare_decisions():
    frame = applicants(0)
    frame["hired"] = 1 * (frame.x >= frame.x[~frame.member].nlargest(3).min())
    found = measured(frame, INTERACTING)
    assert (found.expected, found.explained) == (None, ()) and "too few of one decision" in found.notes[-1]


def test_a_level_that_the_reference_holds_only_where_all_are_refused_predicts_nobody():
    reference = [(0, 0, 1), (0, 0, 0), (0, 0, 0), (1, 0, 0), (1, 1, 0)]
    group = [(0, 0, 1), (0, 0, 0), (0, 1, 1), (1, 1, 0)]
    frame = pd.DataFrame(10 * reference + 10 * group, columns=["x", "z", "hired"]).assign(member=np.arange(90) >= 50)
    found = measured(frame, ((Basis("x", "levels"),), (Basis("z", "levels"),)))
    assert (found.people, found.observed, found.expected) == pytest.approx((30, 10, 20 / 3), abs=1e-4)
