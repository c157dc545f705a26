import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from proxymine.analyses.individual import metric as measuring
from proxymine.analyses.individual import pairs, programs
from proxymine.errors import InputError
from proxymine.plumbing import compiled
from tests.individual.people import WEIGHTS, applicants, audit, distances, excesses


@pytest.mark.parametrize(
    ("rows", "scale", "blanks", "favourable"),
    [
        (6, 0.1, False, "high"),
        (513, 1, True, "low"),
        (2100, 1, True, "high"),
        (2100, 5, False, "high"),
        (1100, 0, True, "low"),
    ],
)
def test_counts_and_worst_pairs_agree_with_brute_force(rows, scale, blanks, favourable):
    frame, weights = applicants(rows, 1, blanks=blanks), {name: scale * w for name, w in WEIGHTS.items()}
    excess = excesses(frame, weights) if favourable == "high" else excesses(frame, weights).T
    found = audit(frame, weights, favourable=favourable)
    assert found.exact and found.interval is None
    assert (found.pairs, found.violating_pairs) == (math.comb(rows, 2), (excess > 0).sum())
    assert found.rows_worse_off == (excess > 0).any(axis=1).sum()
    codes, groups = pd.factorize(frame.sex)[0], found.comparisons[0]
    known = (codes[:, None] >= 0) & (codes >= 0)
    same, other = known & (codes[:, None] == codes), known & (codes[:, None] != codes)
    for part, mask in ((groups.within, same), (groups.across, other), (groups.unknown, ~known)):
        assert (part.pairs, part.violating_pairs) == (np.triu(mask, 1).sum(), (excess[mask] > 0).sum())
    for worst, mask in ((groups.within.worst, same), (groups.across.worst, other), (found.worst, known | ~known)):
        expected = np.sort(np.where(mask, excess, 0).max(axis=1))[::-1][:5]
        assert [pair.excess for pair in worst] == pytest.approx(list(expected[expected > 0]))
        for pair in worst:
            assert mask[pair.worse_row - 1, pair.better_row - 1]
            assert pair.excess == pytest.approx(excess[pair.worse_row - 1, pair.better_row - 1])
            assert sum(part.value for part in pair.parts) == pytest.approx(pair.distance)
    for group in groups.groups:
        assert group.rows_worse_off_across == ((excess > 0) & other)[frame.sex == group.name].any(axis=1).sum()


def test_the_count_is_exact_at_100_000_rows():
    rng = np.random.default_rng(0)
    merit, approved = rng.integers(0, 2000, 100_000), rng.random(100_000) < 0.5
    frame = pd.DataFrame({"sex": rng.integers(2, size=100_000), "merit": merit, "score": approved.astype(float)})
    near = np.abs(np.subtract.outer(np.arange(2000), np.arange(2000))) < 10
    expected = np.bincount(merit[approved]) @ near @ np.bincount(merit[~approved])
    found = audit(frame, {"merit": 0.1})
    assert (found.exact, found.violating_pairs) == (True, expected)


def lender(rows=600):
    """Approves the better half of the men, and a random half of the women."""
    rng = np.random.default_rng(0)
    merit = np.linspace(0, 100, rows // 2)
    approved = merit > 50
    return pd.DataFrame(
        {
            "sex": np.repeat(["M", "F"], rows // 2),
            "merit": np.tile(merit, 2),
            "score": np.concatenate([approved, rng.permutation(approved)]).astype(float),
        }
    )


def test_the_lender_who_meets_demographic_parity_fails():
    frame = lender()
    found = audit(frame, {"merit": 0.01})
    women, men = found.comparisons[0].groups
    assert women.selection_rate == men.selection_rate == 0.5
    assert found.violating_pairs == (excesses(frame, {"merit": 0.01}) > 1e-9).sum() > 0
    worst = found.comparisons[0].across.worst[0]
    assert (worst.distance, worst.excess) == (0, 1)


def test_the_lender_fails_by_his_odds_too_and_one_who_goes_by_merit_passes():
    frame = lender()
    by_merit = frame.assign(score=frame.merit / 100)
    assert audit(by_merit, {"merit": 0.01}).violating_pairs == 0
    found = audit(by_merit.assign(score=by_merit.score.where(frame.sex == "M", 0.5)), {"merit": 0.01})
    groups = found.comparisons[0]
    assert groups.groups[0].earthmover.score_gap == pytest.approx(0)
    assert groups.within.violating_pairs == 0 < groups.across.violating_pairs


def test_a_tie_is_no_violation_and_a_hair_more_is():
    frame = pd.DataFrame({"sex": ["F", "M"] * 5, "x": range(10), "score": np.arange(10) / 10})
    assert audit(frame, {"x": 0.1}).violating_pairs == 0
    assert audit(frame, {"x": 0.1 - 1e-10}).violating_pairs == 45


def test_distances_are_neither_scaled_nor_capped():
    frame = pd.DataFrame({"sex": ["F", "M", "F"], "x": [0, 10, 1000], "score": [300.0, 350, 800]})
    found = audit(frame, {"x": 4})
    assert [(pair.worse_row, pair.better_row, pair.distance) for pair in found.worst] == [(1, 2, 40)]


@pytest.mark.parametrize(
    ("cells", "distance"),
    [
        (pd.to_datetime(["2020-01-01 00:00", "2020-01-03 12:00", "2021-01-01 00:00"]), 2.5),
        ([2**62, 2**62 + 3, 2**62 + 90], 3),
        ([-5, 2, 40], 7),
        ([np.nan, np.nan, 4], 0),
        ([np.nan, 1, 4], 3),
        ([np.inf, 1, 4], 3),
        ([np.nan, 7, 7], 1),
        ([np.nan] * 3, 0),
        ([None, "a", "b"], 1),
        ([True, False, True], 1),
    ],
)
def test_how_cells_are_measured(cells, distance):
    frame = pd.DataFrame({"sex": ["F", "M", None], "x": cells, "score": [0.0, 100, 50]})
    assert audit(frame, {"x": 1}).comparisons[0].across.worst[0].distance == distance


def test_row_order_column_order_and_threads_change_only_row_numbers(monkeypatch):
    def renumbered(found):
        return [replace(pair, worse_row=0, better_row=0) for pair in found.worst]

    frame = applicants(1500, blanks=True).round(1).assign(who=[f"p{n}" for n in range(1500)])
    first = audit(frame, id="who", program_rows=60)
    monkeypatch.setattr(compiled, "WORK_PER_LANE", 10**18)
    second = audit(frame.sample(frac=1, random_state=0).iloc[:, ::-1], id="who", program_rows=60)
    assert renumbered(first) == renumbered(second)
    assert (first.violating_pairs, first.best_classifier) == (second.violating_pairs, second.best_classifier)
    assert first.comparisons[0].groups == second.comparisons[0].groups


def test_past_the_limit_the_interval_covers_the_count(monkeypatch):
    monkeypatch.setattr(pairs, "SAMPLED_PAIRS", 200_000)
    frame = applicants(4000, blanks=True)
    truth, found = audit(frame), audit(frame, exact_rows=100, alpha=0.001)
    assert not found.exact and found.pairs_sampled == 200_000 and found.rows_worse_off is None
    sides = [
        (getattr(truth.comparisons[0], n), getattr(found.comparisons[0], n)) for n in ("within", "across", "unknown")
    ]
    for exact, estimate in [(truth, found), *sides]:
        assert 0.5 * exact.violating_pairs < estimate.interval[0] < exact.violating_pairs
        assert exact.violating_pairs < estimate.interval[1] < 2 * exact.violating_pairs


def test_an_estimate_does_not_miss_one_pair_of_twins(monkeypatch):
    monkeypatch.setattr(pairs, "SAMPLED_PAIRS", 200_000)
    frame = pd.DataFrame({"sex": ["F", "M"] * 5000, "x": [*range(9999), 40], "score": [0.0] * 9999 + [0.5]})
    found = audit(frame, {"x": 1}, exact_rows=100)
    assert found.interval[0] == 1
    assert (found.worst[0].worse_row, found.worst[0].better_row) == (41, 10_000)


def by_hand(one, other):
    return (
        0.004 * abs(one.income - other.income)
        + 0.02 * abs(one["years"] - other["years"])
        + 0.1 * (one.region != other.region)
    )


def test_a_function_gives_what_its_weights_give():
    frame = applicants(90)
    weighted, called = (audit(frame, metric, program_rows=100, earthmover_rows=100) for metric in (WEIGHTS, by_hand))
    assert called.metric.function == "by_hand" and called.exact
    assert called.violating_pairs == weighted.violating_pairs > 0
    assert [(p.worse_row, p.better_row) for p in called.worst] == [(p.worse_row, p.better_row) for p in weighted.worst]
    assert called.best_classifier.mean_change == pytest.approx(weighted.best_classifier.mean_change)
    distance = [found.comparisons[0].groups[0].earthmover.distance for found in (called, weighted)]
    assert distance[0] == pytest.approx(distance[1])


def test_a_function_has_a_limit_of_its_own(monkeypatch):
    for module in (pairs, measuring, programs):
        monkeypatch.setattr(module, "FUNCTION_ROWS", 50)
    frame = applicants(200)
    found = audit(frame, lambda one, other: 0.25, alpha=0.001, earthmover_rows=2000)
    assert not found.exact
    assert found.interval[0] <= (excesses(frame, {}) > 0.25).sum() <= found.interval[1]
    assert "No earthmover distance" in found.notes[0]


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (lambda one, other: one.income, "symmetric"),
        (lambda one, other: -1, "from 0 up"),
        (lambda one, other: np.nan, "from 0 up"),
        (lambda one, other: one["nothing"], "failed on rows"),
        (None, "never guessed"),
        ({}, "no weights"),
        ({"incom": 1}, "Did you mean 'income'"),
        ({"income": 1, "Income": 2}, "two weights"),
        ({"income": -1}, "negative"),
        ({"income": "1"}, "weights.income: .* valid number"),
        ({"income": math.inf}, "finite number"),
        ({"weights": {"income": 1}, "discounts": []}, "wrong at discounts"),
        ({"weights": {"income": 1}, "discount": [{"direction": {"years": 1}}]}, "has no weight"),
        ({"weights": {"region": 1}, "discount": [{"direction": {"region": 1}}]}, "for each level"),
        ("no-such-metric.toml", "Cannot read"),
    ],
)
def test_a_bad_metric_is_refused(metric, message):
    with pytest.raises(InputError, match=message):
        audit(applicants(30), metric)


def test_the_claimant_is_compared_with_every_row():
    frame = applicants(300)
    row = int((excesses(frame) > 0).sum(axis=1).argmax())
    found = audit(frame, claimant_row=row + 1).claimant_pairs
    assert found.rows_better_off == (excesses(frame)[row] > 0).sum()
    assert found.worst[0].distance == pytest.approx(distances(frame)[row, excesses(frame)[row].argmax()])
