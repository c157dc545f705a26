import numpy as np
import pytest
import statsmodels.api as sm
from scipy.stats import norm
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from proxymine.analyses.metrics import auc_values, mean_of, proportion, quantiles
from proxymine.analyses.tradeoffs.label_bias import gap_at_equal_scores
from proxymine.harm.side import Side


def plain(rows):
    return Side(np.arange(rows), np.ones(rows))


def test_a_weighted_mean_has_statsmodels_clustered_interval():
    random = np.random.default_rng(0)
    persons, weights = random.integers(0, 60, 400), random.uniform(0.1, 5, 400)
    values = random.normal(size=60)[persons] + random.normal(size=400)
    found = mean_of(Side(np.arange(400), weights, persons=persons), values, 0.05)
    fit = sm.WLS(values, np.ones(400), weights).fit(cov_type="cluster", cov_kwds={"groups": persons}, use_t=True)
    assert found.value == pytest.approx(fit.params[0])
    assert 1 <= (found.high - found.low) / np.ptp(fit.conf_int()[0]) < 1.03  # CR2 is a little wider than CR1


@pytest.mark.parametrize("hits", [0, 7, 500, 1000])
def test_an_unweighted_share_has_wilsons_interval(hits):
    share = proportion(plain(1000), np.arange(1000) < hits, 0.05).share
    assert (share.low, share.high) == pytest.approx(proportion_confint(hits, 1000, method="wilson"), abs=1e-4)


def test_weighted_auc_with_ties_is_scikit_learns():
    random = np.random.default_rng(1)
    qualified, weights = random.random(500) < 0.3, random.uniform(0.1, 5, 500)
    scores = (qualified + random.normal(size=500)).round(1)
    people = Side(np.arange(500), weights)
    assert people.mean(auc_values(people, scores, qualified)) == pytest.approx(
        roc_auc_score(qualified, scores, sample_weight=weights)
    )


def test_the_paired_interval_for_auc_covers_the_truth_when_people_repeat():
    random, covered = np.random.default_rng(2), []
    truth = norm.cdf(1 / np.sqrt(2)) - norm.cdf(1 / np.sqrt(2 * 1.25))
    for _ in range(200):
        qualified, persons = random.random(100) < 0.4, np.repeat(np.arange(100), 4)
        sharp = qualified + random.normal(size=100)
        blunt = sharp + 0.5 * random.normal(size=100)
        people = Side(np.arange(400), random.uniform(0.5, 2, 100)[persons], persons=persons)
        first, second = (auc_values(people, scores[persons], qualified[persons]) for scores in (sharp, blunt))
        found = mean_of(people, first - second, 0.05)
        covered.append(found.low <= truth <= found.high)
    assert 0.92 <= np.mean(covered) <= 0.98


def test_no_changed_decision_in_a_small_sample_is_no_proof_of_no_change():
    assert mean_of(plain(100), np.zeros(100), 0.05, step=1).high == pytest.approx(0.03, abs=0.001)


def test_the_gap_at_equal_scores_is_statsmodels_weighted_regression():
    random = np.random.default_rng(3)
    inside, weights = random.random(2000) < 0.3, random.uniform(0.1, 5, 2000)
    scores = random.normal(size=2000) + inside
    outcome = scores**2 + 0.5 * inside + random.normal(size=2000)
    sample = Side(np.arange(2000), weights)
    hinges = np.maximum(scores[:, None] - quantiles(sample, scores, np.arange(20) / 20), 0)
    fit = sm.WLS(outcome, np.column_stack([inside, np.ones(2000), hinges]), weights).fit(cov_type="HC2")
    found = gap_at_equal_scores(sample, scores, inside, outcome, 0.05)
    assert found.value == pytest.approx(fit.params[0])
    assert (found.low, found.high) == pytest.approx(fit.conf_int()[0], abs=1e-3)
    assert found.low < 0.5 < found.high


def test_higher_scores_alone_make_no_gap_and_no_overlap_gives_no_answer():
    random = np.random.default_rng(4)
    inside = random.random(5000) < 0.3
    scores = np.exp(random.normal(size=5000) + inside)
    found = gap_at_equal_scores(plain(5000), scores, inside, 3 * scores + random.normal(size=5000), 0.05)
    assert found.low < 0 < found.high
    assert gap_at_equal_scores(plain(5000), inside * 1.0, inside, scores, 0.05) is None
    assert gap_at_equal_scores(plain(5000), scores, np.arange(5000) < 1, scores**2, 0.05) is None
