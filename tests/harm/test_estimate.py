"""The estimate of a gap, against statsmodels, scipy and the textbook formulas written out in full."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import linalg, optimize, stats
from scipy.special import expit
from statsmodels.stats.oneway import anova_generic

from proxymine.data.table import Column
from proxymine.harm.conditional import saddlepoint
from proxymine.harm.design import Controls
from proxymine.harm.estimate import Comparison, Estimate, estimate_gap
from proxymine.harm.regression import Projection, TooFew
from proxymine.harm.results import Basis
from proxymine.harm.segments import heterogeneity
from proxymine.harm.side import Side

TERMS = [(Basis("site", "levels"),), (Basis("job", "levels"),), (Basis("years", "line"),)]


def staff(rows=90, women=30, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "woman": 1.0 * (np.arange(rows) < women),
            "site": rng.integers(0, 6, rows),
            "job": rng.integers(0, 3, rows),
            "years": rng.gamma(3, 3, rows),
            "team": rng.integers(0, 12, rows),
            "weight": rng.uniform(0.5, 3, rows),
        }
    )
    index = 0.08 * frame.years - 0.5 * frame.woman + 0.2 * frame.job - 0.6
    return frame.assign(pay=np.exp(index + rng.normal(0, 0.3, rows)), hired=1.0 * (rng.random(rows) < expit(index)))


def dense(frame):
    dummies = pd.get_dummies(frame[["site", "job"]].astype(str), drop_first=True)
    return np.column_stack([frame.woman, np.ones(len(frame)), dummies, frame.years]).astype(float)


def controls_of(frame, people):
    def column(name):
        codes, values = pd.factorize(frame[name].to_numpy(), sort=True)
        return Column(name, "number", codes, values)

    return Controls(map(column, ("site", "job", "years")), people)


def estimated(frame, outcome, scale, terms=TERMS, **side):
    people = replace(Side(np.arange(len(frame)), np.ones(len(frame))), **side)
    comparison = Comparison(people, frame.woman.to_numpy(), frame[outcome].to_numpy())
    return estimate_gap(comparison, scale, controls_of(frame, people).design(terms))


def cr2(matrix, outcome, clusters):
    """Bell and McCaffrey's error and degrees of freedom for the first coefficient, with every matrix written out."""
    influence = np.linalg.pinv(matrix)
    annihilator, parts = np.eye(len(matrix)) - matrix @ influence, []
    for cluster in np.unique(clusters):
        rows = clusters == cluster
        values, vectors = linalg.eigh(annihilator[rows][:, rows])
        root = vectors * np.where(values > 1e-9, values.clip(1e-9) ** -0.5, 0) @ vectors.T
        parts.append(annihilator[:, rows] @ root @ influence[0, rows])
    spectrum = linalg.eigvalsh(np.array(parts) @ np.array(parts).T)
    return np.linalg.norm(np.array(parts) @ outcome), spectrum.sum() ** 2 / (spectrum**2).sum()


@pytest.mark.parametrize("women", [3, 30])
@pytest.mark.parametrize("weighted", [False, True])
def test_least_squares_has_the_hc2_error_of_statsmodels(women, weighted):
    frame = staff(women=women)
    weights = frame.weight.to_numpy() if weighted else np.ones(len(frame))
    fitted = sm.WLS(np.log(frame.pay.to_numpy()), dense(frame), weights).fit(cov_type="HC2")
    found = estimated(frame, "pay", "logarithm", weights=weights)
    assert (found.value, found.error) == pytest.approx((fitted.params[0], fitted.bse[0]))


@pytest.mark.parametrize("unit", ["person", "team", "site"])
def test_the_error_and_the_degrees_of_freedom_are_those_of_the_full_formula(unit):
    frame = staff(women=12).assign(person=np.arange(90))
    found = estimated(frame, "pay", "units", clusters=frame[unit].to_numpy())
    assert (found.error, found.freedom) == pytest.approx(
        cr2(dense(frame), frame.pay.to_numpy(), frame[unit].to_numpy())
    )


def test_two_groups_alone_have_the_degrees_of_freedom_of_imbens_and_kolesar():
    few, many = 3, 27
    freedom = (few + many) ** 2 * (few - 1) * (many - 1) / (few**2 * (few - 1) + many**2 * (many - 1))
    assert estimated(staff(few + many, few), "pay", "units", ()).freedom == pytest.approx(freedom)


def test_very_many_clusters_have_nearly_the_exact_error():
    frame = staff(1300, 500)
    clusters = np.arange(1300) // 2
    found = estimated(frame, "pay", "units", clusters=clusters)
    assert (found.error, found.freedom) == pytest.approx(cr2(dense(frame), frame.pay.to_numpy(), clusters), rel=0.01)


def test_crossed_clusters_take_the_wider_error():
    frame = staff()
    persons, teams = np.arange(90) // 3, frame.team.to_numpy()
    apart = [estimated(frame, "pay", "units", clusters=units).error for units in (persons, teams)]
    assert estimated(frame, "pay", "units", persons=persons, clusters=teams).error == max(apart)


def test_a_logistic_fit_is_that_of_statsmodels():
    frame = staff(400, 150)
    fitted, found = sm.Logit(frame.hired, dense(frame)).fit(disp=False), estimated(frame, "hired", "log odds")
    assert (found.value, found.error) == pytest.approx((fitted.params.iloc[0], fitted.bse.iloc[0]), rel=1e-4)
    assert found.p_value == pytest.approx(fitted.pvalues.iloc[0], rel=0.3)


def test_a_poisson_fit_is_that_of_statsmodels():
    frame = staff(400, 150).assign(pay=lambda table: 1000 * table.pay * table.hired)
    fitted = sm.GLM(frame.pay.to_numpy(), dense(frame), sm.families.Poisson()).fit()
    root = np.sqrt(fitted.mu)
    error, _ = cr2(dense(frame) * root[:, None], fitted.resid_working * root, np.arange(400))
    found = estimated(frame, "pay", "log mean")
    assert (found.value, found.error) == pytest.approx((fitted.params[0], error), rel=1e-3)


def test_under_separation_the_estimate_has_the_greatest_penalised_likelihood():
    frame = staff(120, 15).assign(hired=lambda table: table.hired * (1 - table.woman))
    matrix, hired = dense(frame), frame.hired.to_numpy()

    def loss(coefficients):
        chances = expit(matrix @ coefficients)
        information = matrix.T * (chances * (1 - chances)) @ matrix
        return -stats.bernoulli.logpmf(hired, chances).sum() - np.linalg.slogdet(information)[1] / 2

    found = estimated(frame, "hired", "log odds")
    assert found.method == "Firth" and found.is_shown(0.05) and found.interval(0.05)[1] < 0
    assert found.value == pytest.approx(optimize.minimize(loss, np.zeros(matrix.shape[1])).x[0], abs=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_the_score_test_is_near_the_exact_mid_p_within_strata(seed):
    frame, chances = staff(70, 8, seed), np.ones(1)
    for _, stratum in frame.groupby("job"):
        size, women, hired = len(stratum), int(stratum.woman.sum()), int(stratum.hired.sum())
        chances = np.convolve(chances, stats.hypergeom.pmf(np.arange(women + 1), size, hired, women))
    seen = int(frame.woman @ frame.hired)
    tail = min(chances[:seen].sum(), chances[seen + 1 :].sum()) + chances[seen] / 2
    found = estimated(frame, "hired", "log odds", TERMS[1:2]).p_value
    assert 0.8 * 2 * tail < found < 1.2 * 2 * (tail + chances[seen] / 2)


@pytest.mark.parametrize("shift", [0.5, 0.8, 1.6, 2.5])
def test_the_test_for_a_small_group_is_near_the_exact_permutation_test(shift):
    frame = staff(24, 4).assign(pay=lambda table: table.pay * np.where(table.woman, 1.6 * shift, 1))
    sides = frame.pay[frame.woman == 1], frame.pay[frame.woman == 0]
    exact = stats.permutation_test(sides, lambda own, _, axis: own.sum(axis), n_resamples=np.inf).pvalue
    found = estimated(frame, "pay", "units", ())
    assert found.conditional_decides and exact / 1.5 < found.p_value < max(1.5 * exact, 0.005)
    assert (np.prod(found.interval(0.05)) > 0) == (found.p_value <= 0.05)


def test_the_saddlepoint_follows_a_long_tail():
    values, chances, counts = np.array([1.0, 0]), np.full(2, 0.002), np.array([100.0, 9900])
    law = stats.hypergeom(10_000, 20, 100)
    found = saddlepoint((3 - law.mean()) / law.std(), values, chances, counts, span=1)
    assert found == pytest.approx(2 * law.sf(3) + law.pmf(3), rel=0.1)


def test_counts_give_what_their_rows_give():
    frame, counts = staff(40, 6), np.random.default_rng(1).integers(1, 4, 40)
    for outcome, scale in (("pay", "logarithm"), ("hired", "log odds")):
        counted = estimated(frame, outcome, scale, weights=1.0 * counts, counted=1.0 * counts)
        written = estimated(frame.loc[frame.index.repeat(counts)], outcome, scale)
        figures = [(found.value, found.error, found.freedom, found.p_value) for found in (counted, written)]
        assert figures[0] == pytest.approx(figures[1], rel=1e-4)


@pytest.mark.parametrize(
    ("change", "side", "said"),
    [
        ({"woman": 1.0 * (np.arange(90) == 0)}, {}, "single person"),
        ({}, {"clusters": np.arange(90) // 30}, "single person or cluster"),
        ({"site": np.arange(90) // 15}, {}, "determine the group"),
        ({"pay": 1.0}, {}, "same outcome"),
    ],
)
def test_what_cannot_be_estimated_is_refused_with_the_reason(change, side, said):
    with pytest.raises(TooFew, match=said):
        estimated(staff().assign(**change), "pay", "units", **side)


def test_the_projection_and_its_leverage_are_those_of_the_dense_matrix():
    frame = staff()
    weights, people = frame.weight.to_numpy() * (frame.team > 0).to_numpy(), Side(np.arange(90), np.ones(90))
    curve = Basis("years", "spline", (6.0, 11.0))
    design = controls_of(frame, people).design([*TERMS[:2], (curve,), (TERMS[1][0], TERMS[2][0])])
    bends = [frame.years**2, *((frame.years - knot).clip(0) ** 2 for knot in curve.knots)]
    matrix = np.column_stack([dense(frame)[:, 1:], *bends, *(frame.years * (frame.job == job) for job in (1, 2))])
    hat = matrix @ np.linalg.solve(matrix.T * weights @ matrix, matrix.T * weights)
    projection = Projection(design, weights)
    assert projection.rank == matrix.shape[1]
    assert projection.fitted(frame.pay.to_numpy()) == pytest.approx(hat @ frame.pay.to_numpy())
    assert projection.leverage == pytest.approx(hat.diagonal())


def test_the_test_that_segments_differ_is_welchs():
    means, variances, sizes = np.array([1.0, 2.5, 0.2, 1.4]), np.array([2.0, 5, 1, 3]), np.array([8, 12, 30, 9])
    estimates = list(map(Estimate, means, np.sqrt(variances / sizes), sizes - 1))
    assert heterogeneity(estimates)[1] == pytest.approx(anova_generic(means, variances, sizes).pvalue)
