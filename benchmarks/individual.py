"""CPU time of the audit of similar people, and how tight the earthmover bracket is.

Run: NUMBA_NUM_THREADS=1 python benchmarks/individual.py
"""

import time
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from proxymine.analyses.demo import adult_path
from proxymine.analyses.individual.metric import bind_metric, make_geometry, read_metric
from proxymine.analyses.individual.pairs import find_violations
from proxymine.analyses.individual.programs import closest_lipschitz, earthmover
from proxymine.data.load import load_table
from proxymine.plumbing.progress import SILENT

ADULT = {"age": 0.005, "education-num": 0.04, "hours-per-week": 0.005, "capital-gain": 0.00002, "occupation": 0.1}


def timed(work):
    start = time.process_time()
    result = work()
    return result, f"{time.process_time() - start:.1f} s"


def geometry_of(frame, weights):
    table = load_table(frame)
    return make_geometry(bind_metric(read_metric(weights), table), table)


def normal_table(rows, weight):
    """Six normal columns. The score follows their sum, with noise, and the group shifts the first."""
    rng = np.random.default_rng(0)
    group, values = rng.integers(2, size=rows), rng.normal(size=(rows, 6))
    values[:, 0] += 0.5 * group
    frame = pd.DataFrame(values, columns=list("abcdef"))
    return (
        geometry_of(frame, dict.fromkeys(frame, weight)),
        expit(values.sum(axis=1) / 2 + rng.normal(size=rows)),
        group,
    )


def counting():
    for rows, weight in ((1000, 0.1), (100_000, 0.2), (100_000, 0.02), (200_000, 0.2), (1_000_000, 0.2)):
        geometry, scores, group = normal_table(rows, weight)
        rng = np.random.default_rng(0)
        violations, took = timed(partial(find_violations, geometry, scores, [group], 200_000, rng, SILENT))
        share = violations.counts[:, 0].sum() / (violations.sampled or rows * (rows - 1) / 2)
        print(f"count, {rows:,} rows: {share:.2%} violate, {'estimated' if violations.sampled else 'exact'}, {took}")


def programs():
    for rows in (1000, 2000):
        geometry, scores, group = normal_table(rows, 0.05)
        sides = np.flatnonzero(group), np.flatnonzero(1 - group)
        exact, took = timed(partial(earthmover, geometry, *sides, rows))
        print(f"earthmover, {rows:,} rows: {exact[1]:.4f}, {took}; {earthmover(geometry, *sides, 0)}")
    geometry, scores, _ = normal_table(1000, 0.05)
    for name, targets in (("scores", scores), ("outcome", (scores > 0.5).astype(float))):
        print(f"{name}, 1,000 rows: {timed(partial(closest_lipschitz, geometry, np.arange(1000), targets))[1]}")


def adult():
    frame = pd.read_csv(adult_path())
    for rows, most in ((2000, 2000), (2000, 0), (len(frame), 0)):
        women = (frame.sex[:rows] == "Female").to_numpy()
        sides = np.flatnonzero(women), np.flatnonzero(~women)
        print(f"Adult, {rows:,} rows:", *timed(partial(earthmover, geometry_of(frame[:rows], ADULT), *sides, most)))


if __name__ == "__main__":
    counting()
    programs()
    adult()
