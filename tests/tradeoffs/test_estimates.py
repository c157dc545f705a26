import numpy as np
import pytest
import statsmodels.api as sm
from scipy.stats import norm
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from proxymine.analyses.tradeoffs.estimates import WeightedSample
from proxymine.analyses.tradeoffs.label_bias import gap_at_equal_scores


def plain(rows):
    return WeightedSample(np.ones(rows), np.arange(rows), 0.05)


def test_a_weighted_mean_has_statsmodels_clustered_interval():
    random = np.random.default_rng(0)
    persons, weights = random.integers(0, 60, 400), random.uniform(0.1, 5, 400)
    values = random.normal(size=60)[persons] + random.normal(size=400)
    sample = WeightedSample(weights, persons, 0.05)
    found = sample.estimate(sample.mean(values))
    fit = sm.WLS(values, np.ones(400), weights).fit(cov_type="cluster", cov_kwds={"groups": persons}, use_t=True)
    assert [found.value, found.low, found.high] == pytest.approx([fit.params[0], *fit.conf_int()[0]])


@pytest.mark.parametrize("hits", [0, 7, 500, 1000])
def test_an_unweighted_share_has_wilsons_interval(hits):
    share = plain(1000).proportion(np.arange(1000) < hits).share
    assert (share.low, share.high) == pytest.approx(proportion_confint(hits, 1000, method="wilson"), abs=1e-4)


def test_weighted_auc_with_ties_is_scikit_learns():
    random = np.random.default_rng(1)
    qualified, weights = random.random(500) < 0.3, random.uniform(0.1, 5, 500)
    scores = (qualified + random.normal(size=500)).round(1)
    found = WeightedSample(weights, np.arange(500), 0.05).auc(scores, qualified)
    assert found.value == pytest.approx(roc_auc_score(qualified, scores, sample_weight=weights))


def test_the_paired_interval_for_auc_covers_the_truth_when_people_repeat():
    random, covered = np.random.default_rng(2), []
    truth = norm.cdf(1 / np.sqrt(2)) - norm.cdf(1 / np.sqrt(2 * 1.25))
    for _ in range(400):
        qualified, persons = random.random(300) < 0.4, np.repeat(np.arange(300), 4)
        sharp = qualified + random.normal(size=300)
        blunt = sharp + 0.5 * random.normal(size=300)
        sample = WeightedSample(random.uniform(0.5, 2, 300)[persons], persons, 0.05)
        change = sample.auc(sharp[persons], qualified[persons]) - sample.auc(blunt[persons], qualified[persons])
        found = sample.estimate(change)
        covered.append(found.low <= truth <= found.high)
    assert 0.92 <= np.mean(covered) <= 0.98


def test_no_changed_decision_in_a_small_sample_is_no_proof_of_no_change():
    sample = plain(100)
    assert sample.estimate(sample.mean(np.zeros(100)), step=1).high == pytest.approx(0.03, abs=0.001)


def test_the_gap_at_equal_scores_is_statsmodels_weighted_regression():
    random = np.random.default_rng(3)
    inside, weights = random.random(2000) < 0.3, random.uniform(0.1, 5, 2000)
    merit = random.normal(size=2000) + inside
    outcome = merit**2 + 0.5 * inside + random.normal(size=2000)
    sample = WeightedSample(weights, np.arange(2000), 0.05)
    hinges = np.maximum(merit[:, None] - sample.quantiles(merit, np.arange(20) / 20), 0)
    fit = sm.WLS(outcome, np.column_stack([inside, np.ones(2000), hinges]), weights).fit(cov_type="HC0")
    found = gap_at_equal_scores(sample, merit, inside, outcome)
    assert found.value == pytest.approx(fit.params[0])
    assert (found.low, found.high) == pytest.approx(fit.conf_int()[0], abs=1e-3)
    assert found.low < 0.5 < found.high


def test_higher_scores_alone_make_no_gap_and_no_overlap_gives_no_answer():
    random = np.random.default_rng(4)
    inside = random.random(5000) < 0.3
    merit = np.exp(random.normal(size=5000) + inside)
    found = gap_at_equal_scores(plain(5000), merit, inside, 3 * merit + random.normal(size=5000))
    assert found.low < 0 < found.high
    assert gap_at_equal_scores(plain(5000), inside * 1.0, inside, merit) is None
    assert gap_at_equal_scores(plain(5000), merit, np.arange(5000) < 3, merit**2).low is None
