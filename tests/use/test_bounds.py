import numpy as np
import pytest
from scipy import stats

from proxymine.use.effects import bound_decisions, bound_mean


@pytest.mark.parametrize(("gained", "lost", "people"), [(0, 0, 10), (10, 0, 10), (62, 181, 5000)])
def test_shares_have_scipys_exact_bounds(gained, lost, people):
    decisions = bound_decisions(gained, lost, people, 0.001)
    for count, share in ((gained, decisions.gained_share), (lost, decisions.lost_share)):
        assert (share.low, share.high) == pytest.approx(tuple(stats.binomtest(count, people).proportion_ci(0.998)))


def test_the_net_share_is_covered():
    samples = np.random.default_rng(0).multinomial(200, [0.1, 0.04, 0.86], 1000)
    nets = [bound_decisions(gained, lost, 200, 0.025).net_share for gained, lost, _ in samples.tolist()]
    assert np.mean([net.low <= 0.06 <= net.high for net in nets]) >= 0.95


@pytest.mark.parametrize("people", [20, 200, 20_000])
def test_the_mean_has_students_interval_or_a_wider_one(people):
    effects = np.random.default_rng(0).normal(size=people)
    ours, students = bound_mean(effects, 0.001), stats.ttest_1samp(effects, 0).confidence_interval(0.998)
    assert ours.low <= students.low < students.high <= ours.high
    assert ours.high - ours.low <= (students.high - students.low) * (1 + 5 / people)


@pytest.mark.parametrize("people", [12, 50, 500])
def test_skewed_effects_rarely_give_a_bound_that_overstates_them(people):
    random = np.random.default_rng(0)
    effects = random.exponential(size=(4000, people)) * (random.random((4000, people)) < 0.2)
    assert np.mean([bound_mean(sample, 0.004).low > 0.2 for sample in effects]) <= 0.004


def test_a_handful_of_equal_effects_proves_nothing():
    assert bound_mean(np.ones(6), 0.004).low is None
