"""A quick cut of benchmarks/error_rates.py, which has the full-size study."""

from benchmarks import error_rates


def test_noise_gives_no_findings():
    assert sum(error_rates.has_finding_in_noise(seed, effort=0.1) for seed in range(40)) <= 2


def test_bounds_lie_below_the_true_strength():
    outcomes = [error_rates.bounds_hold(seed, search="beam") for seed in range(20)]
    assert sum(held for held, _ in outcomes) >= 19
    assert min(checked for _, checked in outcomes) >= 2


def test_noise_does_not_narrow_a_statistical_rule_or_set():
    for shape in error_rates.SHAPES:
        outcomes = [error_rates.narrowed(seed, shape, effort=0.1) for seed in range(8)]
        assert outcomes == ["statistical"] * 8
