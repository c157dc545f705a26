"""Do bounds and intervals hold with survey weights, when who is sampled depends on the group and on the rule?

python benchmarks/weights.py [--runs 200]
"""

import argparse

import numpy as np
import pandas as pd

import proxymine
from proxymine.harm.disparity import measure_disparity
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.population import Contrast
from proxymine.harm.side import Side
from proxymine.models.scorer import Scores

MEMBERS = {"F": 0.3, "M": 0.02}
"""The share of each sex in the club."""
STRENGTH = 1 - MEMBERS["M"] / sum(MEMBERS.values()) / 0.5
RATES = {"F": 0.3, "M": 0.5}
DESIGNS = {
    "random": lambda people, rng: rng.lognormal(0, 1, len(people)),
    "few men": lambda people, rng: np.where(people.sex == "M", 20.0, 1.0),
    "few in the club": lambda people, rng: np.where(people.club == 1, 8.0, 1.0) * rng.uniform(1, 3, len(people)),
    "few hired": lambda people, rng: np.where(people.hired == 1, 6.0, 1.0),
}


def survey(design, seed, rows):
    rng, size = np.random.default_rng(seed), 30 * rows
    women = rng.random(size) < 0.5
    club, hired = (1 * (rng.random(size) < np.where(women, one["F"], one["M"])) for one in (MEMBERS, RATES))
    people = pd.DataFrame({"sex": pd.Categorical.from_codes(1 * women, ["M", "F"]), "club": club, "hired": hired})
    weights = DESIGNS[design](people, rng)
    weights = np.maximum(weights * (1 / weights).sum() / rows, 1)
    return people.assign(weight=weights)[rng.random(size) < 1 / weights]


def bound(design, seed, rows=1500):
    given = {"rules": "club == 1", "ignore": "hired", "prediction_rows": 0, "search": "beam", "depth": 1}
    result = proxymine.mine(survey(design, seed, rows), "sex", weights="weight", **given)
    return next(finding.strength_bound for finding in result.findings if finding.origin == "user")


def interval_holds(design, seed, rows=1500):
    """Without the search, since telling 92% from 95% takes thousands of runs."""
    sample = survey(design, seed, rows)
    women, hired, weights = (one.to_numpy() for one in (sample.sex == "F", sample.hired == 1, sample.weight))
    sides = (Side(np.flatnonzero(side), weights[side]) for side in (women, ~women))
    gap = measure_disparity(Contrast("sex", "F", "M", *sides), Outcomes("decisions", Scores(1.0 * hired, hired)), 0.05)
    return gap.gap_interval[0] <= RATES["F"] - RATES["M"] <= gap.gap_interval[1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    for name in DESIGNS:
        bounds = np.array([bound(name, seed) for seed in range(runs)])
        intervals = np.mean([interval_holds(name, seed) for seed in range(10 * runs)])
        held = f"held in {(bounds <= STRENGTH).sum()} of {runs} (median {np.median(bounds):.2f}, truth {STRENGTH})"
        print(f"{name}: the bound {held}, and the gap's interval in {intervals:.1%} of {10 * runs}")
