"""Controls hold people alike, whatever their shape and however many levels they have."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import sparse
from scipy.special import expit
from statsmodels.discrete.conditional_models import ConditionalLogit

import proxymine
from benchmarks import gaps as study
from proxymine.harm.design import indicators
from proxymine.harm.regression import products_within


@pytest.mark.parametrize("outcome", ["hired", "pay"])
@pytest.mark.parametrize("shape", ["curved", "skewed", "coded"])
def test_a_fair_employer_keeps_no_gap_and_an_unfair_one_does(shape, outcome):
    fair = [study.adjusted(study.employer(shape, seed), outcome) for seed in range(4)]
    assert sum(one.shown for one in fair) <= 1 and any(one.linear.shown for one in fair)
    assert study.adjusted(study.employer(shape, 0, penalty=0.6), outcome).shown


def test_a_percent_is_that_of_a_regression_on_the_logarithm():
    frame = study.employer("coded", 0, study.PENALTY)
    fitted = smf.ols("np.log(pay) ~ C(sex, Treatment('M')) + C(control)", frame).fit(cov_type="HC1")
    found = study.adjusted(frame, "pay")
    assert found.percent == pytest.approx(100 * np.expm1(fitted.params.iloc[1]))
    assert found.percent_interval == pytest.approx(tuple(100 * np.expm1(fitted.conf_int().iloc[1])), rel=1e-3)


@pytest.mark.parametrize("size", [2, 4, 10])
def test_small_levels_do_not_inflate_the_odds_ratio(size):
    rng, unit = np.random.default_rng(size), np.arange(3000) // size
    women = rng.random(3000) < 0.5
    hired = 1 * (rng.random(3000) < expit(rng.normal(size=3000)[unit] - 0.7 * women))
    frame = pd.DataFrame({"sex": np.where(women, "F", "M"), "control": [f"u{one}" for one in unit], "hired": hired})
    with pytest.warns(UserWarning, match="Dropped"):
        conditional = ConditionalLogit(hired, 1.0 * women[:, None], groups=unit).fit(disp=False)
    found = study.adjusted(frame, "hired")
    assert np.log(found.odds_ratio) == pytest.approx(conditional.params[0], abs=0.05)
    assert np.log(found.interval) == pytest.approx(conditional.conf_int()[0], abs=0.07)


def test_people_with_nobody_like_them_are_counted():
    frame = study.employer("coded", 0)
    frame.loc[frame.index[frame.sex == "F"][:120], "control"] = 20
    assert study.adjusted(frame, "pay").unmatched == 120


def test_weighted_intervals_cover_the_truth():
    assert np.mean([study.weighted_intervals(seed) for seed in range(20)], axis=0).min() >= 0.85


def test_a_blank_control_is_refused():
    with pytest.raises(proxymine.InputError, match="'control'"):
        study.adjusted(study.employer("coded", 0).assign(control=np.nan), "hired")


def test_cross_products_are_those_of_the_dense_matrix():
    rng = np.random.default_rng(0)
    dense, weights = rng.normal(size=(50, 9)) * (rng.random((50, 9)) < 0.4), rng.integers(0, 3, 50) / 2
    shuffled = sparse.csr_array(dense[:, ::-1])[:, np.arange(9)[::-1]]  # its indices are not sorted
    levels = rng.integers(0, 20, 50)  # some hold nobody, or nobody of any weight
    dummies = np.eye(20)[levels]
    centred = dense - dummies @ np.linalg.pinv(dummies.T * weights @ dummies) @ (dummies.T * weights) @ dense
    products, squares = products_within(shuffled, indicators(levels).T.tocsr(), weights)
    assert products == pytest.approx(centred.T * weights @ centred)
    assert squares == pytest.approx(weights @ dense**2)
