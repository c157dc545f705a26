"""Do bounds and intervals hold with survey weights, when who is sampled depends on the group and on the rule?

python benchmarks/weights.py [--runs 200]
"""

import argparse

import numpy as np
import pandas as pd

import proxymine

MEMBERS = {"F": 0.3, "M": 0.02}
"""The share of each sex in the club."""
RATES = {"F": 0.3, "M": 0.5}
DESIGNS = {
    "random": lambda people, rng: rng.lognormal(0, 1, len(people)),
    "few men": lambda people, rng: np.where(people.sex == "M", 20.0, 1.0),
    "few in the club": lambda people, rng: np.where(people.club == 1, 8.0, 1.0) * rng.uniform(1, 3, len(people)),
    "few hired": lambda people, rng: np.where(people.hired == 1, 6.0, 1.0),
}


def holds(design, seed, rows=1500):
    """Whether the bound is below the true strength, and whether the interval holds the true gap."""
    rng, size = np.random.default_rng(seed), 30 * rows
    people = pd.DataFrame({"sex": rng.choice(["F", "M"], size)})
    people["club"], people["hired"] = (1 * (rng.random(size) < people.sex.map(one)) for one in (MEMBERS, RATES))
    weights = DESIGNS[design](people, rng)
    weights = np.maximum(weights * (1 / weights).sum() / rows, 1)
    sample = people.assign(weight=weights)[rng.random(size) < 1 / weights]
    given = {"rules": "club == 1", "decision": "hired=1", "references": "sex=M", "prediction_rows": 0, "search": "beam"}
    result = proxymine.mine(sample, "sex", weights="weight", depth=1, **given)
    strength = 1 - MEMBERS["M"] / sum(MEMBERS.values()) / 0.5
    low, high = result.disparity[0].gap_interval
    bound = next(finding.strength_bound for finding in result.findings if finding.origin == "user")
    return bound <= strength, low <= RATES["F"] - RATES["M"] <= high


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    for name in DESIGNS:
        bounds, intervals = np.sum([holds(name, seed) for seed in range(runs)], axis=0)
        print(f"{name}: the bound held in {bounds} of {runs}, and the gap's interval in {intervals}")
