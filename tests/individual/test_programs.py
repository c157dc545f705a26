import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.stats import wasserstein_distance

from proxymine.analyses.individual import programs as module
from tests.individual.people import WEIGHTS, applicants, audit, distances, least_loss, transport


def moved(frame, weights=WEIGHTS, **settings):
    return audit(frame, weights, **settings).comparisons[0].groups[0].earthmover


def costs(frame, weights=WEIGHTS):
    return distances(frame, weights)[np.ix_(frame.sex == "F", frame.sex == "M")]


@pytest.mark.parametrize("weights", [WEIGHTS, {"income": 0.2, "years": 0.5}, {"years": 0.01, "region": 0.3}])
def test_the_earthmover_distance_agrees_with_the_whole_program(weights):
    frame = applicants(160, blanks=True)
    found = moved(frame, weights, earthmover_rows=200)
    assert found.method == "exact"
    assert found.distance == pytest.approx(transport(costs(frame, weights)))
    assert found.parity_bound == pytest.approx(transport(np.minimum(costs(frame, weights), 1)))


@pytest.mark.parametrize("unit", [1e-14, 1, 1e12])
def test_the_cheapest_transport_does_not_depend_on_the_unit_of_cost(unit):
    prices, each = np.random.default_rng(0).random((200, 200)), np.ones(200, dtype=int)
    expected = prices[linear_sum_assignment(prices)].sum()
    assert module._cheapest(prices * unit, each, each) / unit == pytest.approx(expected)


def test_one_column_is_exact_at_any_size():
    frame = applicants(5000)
    found = moved(frame, {"income": 0.01})
    expected = 0.01 * wasserstein_distance(frame.income[frame.sex == "F"], frame.income[frame.sex == "M"])
    assert (found.method, found.distance) == ("exact", pytest.approx(expected))


@pytest.mark.parametrize("seed", range(4))
def test_past_the_limit_a_bracket_holds_the_distance(seed, monkeypatch):
    monkeypatch.setattr(module, "_PIECE", 20)
    frame = applicants(170, seed, blanks=seed % 2)
    found, truth = moved(frame), transport(costs(frame))
    assert found.method == "bracket"
    assert 0 < found.distance_low < truth < found.distance < 2.5 * truth
    assert found.parity_bound >= transport(np.minimum(costs(frame), 1))


def test_a_lipschitz_model_reaches_the_bound_and_only_a_steeper_one_exceeds_it():
    frame = applicants(100).assign(sex=["F", "M"] * 50, income=np.repeat(np.arange(50.0), 2) + np.tile([0, 10], 50))
    within = moved(frame.assign(score=frame.income / 100), {"income": 0.01})
    assert -within.score_gap == pytest.approx(within.distance) and not within.exceeded
    assert moved(frame.assign(score=frame.income / 99), {"income": 0.01}).exceeded


@pytest.mark.parametrize("weights", [WEIGHTS, {"years": 0.01, "region": 0}, {"income": 0.1, "years": 0.1}])
def test_the_best_classifier_agrees_with_the_whole_program(weights):
    frame = applicants(70, blanks=True)
    limits = distances(frame, weights)
    best = audit(frame, weights, outcome="repaid=1", threshold=0.5, program_rows=100).best_classifier
    assert best.accuracy == pytest.approx(1 - least_loss(limits, frame.repaid.to_numpy(float)))
    assert best.model_accuracy == pytest.approx(1 - (frame.score - frame.repaid).abs().mean())
    assert best.accuracy_cost == pytest.approx(best.model_accuracy - best.accuracy)
    assert best.decision_accuracy == ((frame.score >= 0.5) == frame.repaid).mean()
    frame["score"] = 300 + 3 * frame.score
    closest = audit(frame, weights, program_rows=100).best_classifier
    assert (closest.target, closest.sampled) == ("scores", False)
    assert closest.mean_change == pytest.approx(least_loss(limits, frame.score.to_numpy()))


def test_the_outcome_may_be_named_by_label_and_have_blanks():
    frame = applicants(80)
    frame["repaid"] = frame.repaid.where(frame.index >= 10)
    plain = audit(frame, outcome="repaid=1", program_rows=100).best_classifier
    risk = frame.assign(score=1 - frame.score, repaid=frame.repaid.map({1: "yes", 0: "no"}))
    turned = audit(risk, favourable="low", outcome="repaid=yes", program_rows=100).best_classifier
    assert turned.rows == 70
    assert (turned.accuracy, turned.model_accuracy) == pytest.approx((plain.accuracy, plain.model_accuracy))
    assert audit(frame, outcome="repaid", program_rows=100).best_classifier.target == "scores"


def test_a_sample_is_declared_and_repeated_rows_need_none():
    frame = applicants(900)
    best = audit(frame, outcome="repaid=1", program_rows=50).best_classifier
    assert (best.sampled, best.rows, best.rows_eligible) == (True, 50, 900)
    best = audit(frame, {"years": 0.01, "region": 0.1}, outcome="repaid=1", program_rows=50).best_classifier
    assert (best.sampled, best.rows) == (False, 900)
