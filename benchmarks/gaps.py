"""Are gaps shown only where they are, among people alike and among many groups? And what do many levels cost?

python benchmarks/gaps.py controls [--runs 400]
python benchmarks/gaps.py groups
python benchmarks/gaps.py strata
python benchmarks/gaps.py levels
"""

import argparse
import resource
import time

import numpy as np
import pandas as pd
from scipy.special import expit

import proxymine

PENALTY = 0.3
"""In log odds, and in tenths of the logarithm of pay."""


def curved(rng, women):
    """The best age is 45, and women's ages vary more."""
    age = rng.normal(45, np.where(women, 12, 6)).round(1)
    return age, 1 - ((age - 45) / 10) ** 2


def stepped(rng, women):
    """A pass mark, which fewer women reach."""
    mark = rng.normal(50 - 6 * women, 10).round(1)
    return mark, np.where(mark >= 52, 1.0, -1.0)


def skewed(rng, women):
    income = rng.lognormal(10 - 0.7 * women, 1.2).round()
    return income, np.log(income) - 9.6


def coded(rng, women):
    """Units 0 to 19. Women are more often in the odd ones, which take fewer people."""
    unit = 2 * rng.integers(0, 10, len(women)) + (rng.random(len(women)) < np.where(women, 0.8, 0.2))
    return unit, 1.0 - 2 * (unit % 2)


CONTROLS = {shape.__name__: shape for shape in (curved, stepped, skewed, coded)}


def employer(shape, seed, penalty=0.0, rows=4000):
    rng = np.random.default_rng(seed)
    women = rng.random(rows) < 0.5
    control, merit = CONTROLS[shape](rng, women)
    merit = merit - penalty * women
    hired, pay = rng.random(rows) < expit(merit), 40_000 * np.exp(0.1 * (merit + rng.normal(size=rows)))
    return pd.DataFrame({"sex": np.where(women, "F", "M"), "control": control, "hired": 1 * hired, "pay": pay})


def adjusted(frame, outcome, controls=("control",), **settings):
    """Nothing is searched: that would only take time."""
    given = {"decision": "hired=1"} if outcome == "hired" else {"decision": "pay", "favourable": "high"}
    ignored = [name for name in frame if name not in ("sex", outcome)]
    result = proxymine.mine(frame, "sex", controls=controls, references="sex=M", ignore=ignored, **given, **settings)
    return result.disparity[0].adjusted


def covers(found):
    if found.odds_ratio:
        return found.interval[0] <= np.exp(-PENALTY) <= found.interval[1]
    return found.percent_interval[0] <= 100 * np.expm1(-PENALTY / 10) <= found.percent_interval[1]


def controls(runs):
    for shape in CONTROLS:
        for outcome in ("hired", "pay"):
            fair = [adjusted(employer(shape, seed), outcome) for seed in range(runs)]
            held = np.mean([covers(adjusted(employer(shape, runs + seed, PENALTY), outcome)) for seed in range(runs)])
            shown, straight = (np.mean([one.shown for one in fits]) for fits in (fair, [one.linear for one in fair]))
            print(f"{shape}, {outcome}: shown {shown:.1%} (straight line {straight:.1%}), true gap covered {held:.1%}")


def any_gap(groups, seed, rows=6000):
    """Groups of unequal size, all hired at the same rate."""
    rng = np.random.default_rng(seed)
    group = rng.choice(groups, rows, p=rng.dirichlet(np.full(groups, 5)))
    frame = pd.DataFrame({"race": [f"group {one}" for one in group], "hired": 1 * (rng.random(rows) < 0.3)})
    return any(gap.shown for gap in proxymine.mine(frame, "race", decision="hired=1").disparity)


def groups(runs):
    for count in (3, 8, 30):
        print(f"{count} equal groups: a gap shown in {np.mean([any_gap(count, seed) for seed in range(runs)]):.1%}")


def weighted_intervals(seed):
    """Those hired are drawn six times less often, and women in some units three times less."""
    frame, rng = employer("coded", seed, PENALTY, rows=12_000), np.random.default_rng([seed, 1])
    weight = np.where(frame.hired, 6.0, 1) * np.where((frame.sex == "F") & (frame.control < 8), 3, 1)
    sample = frame.assign(weight=1.5 * weight)[rng.random(len(frame)) < 1 / (1.5 * weight)]
    found = adjusted(sample, "hired", weights="weight")
    return covers(found), covers(found.stratified)


def strata(runs):
    regression, within = np.mean([weighted_intervals(seed) for seed in range(runs)], axis=0)
    print(f"weighted intervals cover: regression {regression:.1%}, Mantel-Haenszel {within:.1%}")


def levels(_, rows=1_000_000, count=5000):
    """With default settings, the search included."""
    rng = np.random.default_rng(0)
    unit, years = rng.integers(0, count, rows), rng.gamma(3, 4, rows).round(1)
    women = rng.random(rows) < rng.uniform(0.2, 0.8, count)[unit]
    merit = rng.normal(size=count)[unit] + np.sqrt(years) / 3 - 1 - PENALTY * women
    frame = pd.DataFrame({"sex": np.where(women, "F", "M"), "unit": np.char.add("u", unit.astype(str)), "years": years})
    outcomes = {
        "hired=1": 1 * (rng.random(rows) < expit(merit)),
        "pay": np.exp(10 + (merit + rng.normal(size=rows)) / 10),
    }
    for decision, outcome in outcomes.items():
        start, table = time.perf_counter(), frame.assign(**{decision.split("=")[0]: outcome})
        given = {"decision": decision, "favourable": "high" if decision == "pay" else None}
        found = proxymine.mine(table, "sex", controls=["unit", "years"], **given).disparity[0].adjusted
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{decision}: {time.perf_counter() - start:.0f} s, peak {peak:.1f} GB, truth covered: {covers(found)}")


if __name__ == "__main__":
    studies = {study.__name__: study for study in (controls, groups, strata, levels)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=studies)
    parser.add_argument("--runs", type=int, default=400)
    arguments = parser.parse_args()
    studies[arguments.study](arguments.runs)
