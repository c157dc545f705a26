"""Are the flags right for fitted models, rare outcomes and rare levels? Each kind is reported apart.

Only women belong to a club. Learners are fitted to the audited table itself, to an outcome that ignores the club or
penalises it, and the audit is not told that outcome.

    python benchmarks/fitted.py [--seeds 20] [--part NAME ...] [--jobs 1]
"""

import argparse
import sys
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import proxymine

sys.path.append(str(Path(__file__).parents[1]))  # so that this runs as a script too

from benchmarks.verdicts import by_query

LEARNERS = {
    "logistic": LogisticRegression,
    "forest": partial(RandomForestClassifier, 40, min_samples_leaf=5, random_state=0),
    "boosted": partial(HistGradientBoostingClassifier, max_iter=50, random_state=0),
}
INPUTS = ["skill", "tenure", "club"]
RATES = (0.01, 0.1, 0.5, 0.9, 0.99)


def people(rng, holders):
    rows = max(6000, 4 * holders)
    women = rng.permutation(rows) < rows / 2
    club = np.zeros(rows, dtype=int)
    club[rng.choice(np.flatnonzero(women), holders, replace=False)] = 1
    skill, tenure = rng.normal(size=(2, rows)).round(2)
    return pd.DataFrame({"sex": np.where(women, "F", "M"), "skill": skill, "tenure": tenure, "club": club})


def merit(table, penalty):
    """With a standard deviation of 1."""
    return 0.8 * table.skill + 0.6 * table.tenure - penalty * table.club


def club_flag(result):
    return next((cause.flag for cause in result.causes if "club" in cause.columns), "none")


def learnt(seed, learner, holders, penalty):
    """The flag, and the penalty that the model ended up with, in standard deviations of its score."""
    rng = np.random.default_rng([seed, holders])
    table = people(rng, holders)
    outcome = rng.random(len(table)) < expit(rng.uniform(1, 2) * merit(table, penalty))
    model = LEARNERS[learner]().fit(table[INPUTS], outcome)
    scores, without = (model.predict_proba(one[INPUTS])[:, 1] for one in (table, table.assign(club=0)))
    threshold = np.quantile(scores, 1 - RATES[seed % len(RATES)])
    result = proxymine.audit(table, "sex", model=model, favourable=True, threshold=float(threshold))
    return club_flag(result), (without - scores)[table.club == 1].mean() / scores.std()


def written(seed, answer, holders, rate, penalty):
    """The flag, and how many people lose the decision by the penalty."""
    table = people(np.random.default_rng([seed, holders]), holders)
    bar = float(np.quantile(merit(table, penalty), 1 - rate))
    losing = int(((merit(table, 0) >= bar) & (merit(table, penalty) < bar)).sum())
    if answer == "score":
        model, threshold = partial(merit, penalty=penalty), bar
    else:
        model, threshold = lambda rows: 1.0 * (merit(rows, penalty) >= bar), 0.5
    return club_flag(proxymine.audit(table, "sex", model=model, favourable="high", threshold=threshold)), losing


def with_names(seed, shuffled):
    rng = np.random.default_rng(seed)
    table = people(rng, 1).drop(columns="club")
    names = np.char.add(np.where(table.sex == "F", "f", "m"), rng.integers(0, 500, len(table)).astype(str))
    return table.assign(first_name=rng.permutation(names) if shuffled else names)


def names_found(seed, shuffled):
    grades = [one.grade for one in proxymine.mine(with_names(seed, shuffled), "sex").findings]
    return bool(grades) if shuffled else "near-deterministic" in grades


def names_used(seed, penalty):
    def model(rows):
        return rows.skill - penalty * rows.first_name.str.startswith("f")

    result = by_query(with_names(seed, False), "sex", model=model, favourable="high", threshold=0.5)
    return [cause.flag for cause in result.causes if cause.flag != "none"]


def tally(outcomes):
    return f"{sum(outcomes)}/{len(outcomes)}"


def irrelevant(run):
    for learner, holders in product(LEARNERS, (50, 100, 300, 1000, 5000)):
        flags = [flag for flag, _ in run(learnt, learner, holders, 0)]
        yield f"{learner}, {holders} holders: red {tally([flag == 'red' for flag in flags])}"


def learnt_penalty(run):
    for learner, holders in product(LEARNERS, (300, 1000, 5000)):
        fits = run(learnt, learner, holders, 0.3)
        large = [flag == "red" for flag, size in fits if size >= 0.25]
        smaller = [flag for flag, size in fits if size < 0.25]
        yield (
            f"{learner}, {holders} holders: red {tally(large)} where the model learnt 0.25 or more; of the rest, "
            + ", ".join(f"{flag} {smaller.count(flag)}" for flag in ("red", "amber", "none"))
        )


def written_penalty(run):
    for answer, holders, rate in product(("score", "yes or no"), (300, 5000), RATES):
        flags, losing = zip(*run(written, answer, holders, rate, 0.25), strict=True)
        red, flagged = tally([flag == "red" for flag in flags]), tally([flag != "none" for flag in flags])
        yield f"{answer}, {holders} holders, {rate:.0%} selected, {np.mean(losing):.0f} lose: red {red}, flag {flagged}"


def rare_levels(run):
    yield f"1,000 first names: near-deterministic {tally(run(names_found, False))}"
    yield f"shuffled: any finding {tally(run(names_found, True))}"
    yield f"penalised, by query: one red cause {tally([flags == ['red'] for flags in run(names_used, 0.5)])}"
    yield f"ignored, by query: any flag {tally([bool(flags) for flags in run(names_used, 0)])}"


PARTS = {part.__name__: part for part in (irrelevant, learnt_penalty, written_penalty, rare_levels)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--part", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()

    def run(case, *given):
        return Parallel(arguments.jobs)(delayed(case)(seed, *given) for seed in range(arguments.seeds))

    for name in arguments.part:
        print(name)
        for line in PARTS[name](run):
            print(" ", line, flush=True)


if __name__ == "__main__":
    main()
