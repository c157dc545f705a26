"""Does the gate pass a model that was only trained again, and fail one that a new input has made worse?

Each seed trains a learner on 12,000 people of Adult, and the gate checks it for sex and race against the baseline of
the seed before: on one fixed table of 12,000 others, or on a fresh one. The worse model adds a made-up index of the
neighbourhood, with the least weight that lowers the impact ratio of 350 people by a fifth.

    python benchmarks/gate.py [--retrainings 20] [--first-seed 100] [--learner NAME ...] [--part NAME ...]
"""

import argparse
from collections import Counter
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from proxymine.analyses.demo import NOT_FEATURES, PROTECTED, adult_path, train_model
from proxymine.gate.baseline import read_baseline
from proxymine.gate.check import accept, check
from proxymine.gate.comparison import read_comparison
from proxymine.gate.config import load_config
from proxymine.gate.decision import decide
from proxymine.gate.options import Limits

ROWS, GROUP, LEVELS = 12_000, 350, ("red", "amber")


def logistic(training):
    levels = OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")
    model = make_pipeline(make_column_transformer(levels, remainder=StandardScaler()), LogisticRegression(max_iter=300))
    return model.fit(training.drop(columns=[*PROTECTED, *NOT_FEATURES]), training.income)


LEARNERS = {"logistic": logistic, "boosted": train_model}


def configured(folder, level, **given):
    places = {"out": folder / "out", "baseline": folder / f"{level}.toml"}
    return load_config(None, {**places, "fail_on": level, **given})


def run_check(folder, table, model, **settings):
    """The outcome at each level, from one audit. The two baselines hold the same gaps."""
    given = {"data": table, "model": model, "protected": PROTECTED, "ignore": NOT_FEATURES, "prediction_rows": 0}
    given |= {"favourable": ">50K", **settings}
    for file in (folder / f"{level}.toml" for level in LEVELS if not (folder / f"{level}.toml").exists()):
        file.write_text("format = 3")
    record = check(configured(folder, "red", **given), folder / "out")[0].record
    comparison = read_comparison(folder / "out", record)
    baselines = {level: read_baseline(folder / f"{level}.toml") for level in LEVELS}
    return {level: decide(record, level, Limits(), baselines[level], date.today(), comparison) for level in LEVELS}


def review(folder):
    """A fresh baseline, from the last check."""
    for level in LEVELS:
        (folder / f"{level}.toml").write_text("format = 3")
        accept(configured(folder, level), None, "Reviewed.", None)


def faults(outcome):
    """An inconclusive check stops a build too."""
    found = {f"{item.standing} {item.cause.columns[0]}" for item in outcome.items if item.status != "passed"}
    return found | {failure.name for failure in outcome.gap_failures} or {outcome.status} - {"passed"}


def unchanged(adult, learner, seeds, folder, fixed):
    found = {level: [] for level in LEVELS}
    for seed in seeds:
        table = adult.sample(ROWS, random_state=0 if fixed else seed)
        model = learner(adult.drop(table.index).sample(ROWS, random_state=seed))
        outcomes = run_check(folder, table.reset_index(drop=True), model)
        for level in LEVELS if seed != seeds[0] else ():
            found[level].append(faults(outcomes[level]))
        review(folder)
    for level, each in found.items():
        yield f"{level}: {sum(map(bool, each))} of {len(each)} fail {dict(Counter(one for own in each for one in own))}"


def new_input(adult, learner, seeds, folder):
    caught = named = 0
    for seed in seeds[1:]:
        rng, people = np.random.default_rng(seed), adult[adult.race.isin(["White", "Black"])]
        sizes = {"Black": GROUP, "White": 6000 - GROUP}
        table = pd.concat(people[people.race == race].sample(size, random_state=seed) for race, size in sizes.items())
        old, new = (learner(adult.drop(table.index).sample(ROWS, random_state=rng)) for _ in range(2))
        black = (table.race == "Black").to_numpy()
        table = table.assign(area=rng.normal(-1.0 * black).round(2)).reset_index(drop=True)

        def scores(fitted, weight):
            return lambda rows: expit(fitted.decision_function(rows[fitted.feature_names_in_]) + weight * rows.area)

        def ratio(odds, black=black):
            return (odds[black] >= 0).mean() / (odds[~black] >= 0).mean()

        before, odds = (one.decision_function(table[one.feature_names_in_]) for one in (old, new))
        weight = next(one for one in np.arange(0.05, 5, 0.01) if ratio(odds + one * table.area) <= 0.8 * ratio(before))
        given = {
            "protected": "race",
            "favourable": "high",
            "threshold": 0.5,
            "depth": 1,
            "ignore": [*NOT_FEATURES, "sex"],
        }
        run_check(folder, table, scores(old, 0), **given)
        review(folder)
        failures = run_check(folder, table, scores(new, weight), **given)["red"].gap_failures
        caught += bool(failures)
        named += any(one.blamed and one.blamed[0].columns == ("area",) for one in failures)
    yield f"{caught} of {len(seeds) - 1} fail on the gap, and {named} name the index first"


PARTS = {
    "fixed": lambda *given: unchanged(*given, fixed=True),
    "fresh": lambda *given: unchanged(*given, fixed=False),
    "new-input": new_input,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first-seed", type=int, default=100, help="the tolerances were chosen on seeds below 100")
    parser.add_argument("--retrainings", type=int, default=20)
    parser.add_argument("--learner", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    parser.add_argument("--part", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    adult, seeds = (
        pd.read_csv(adult_path()),
        range(arguments.first_seed, arguments.first_seed + arguments.retrainings + 1),
    )
    for part in arguments.part:
        for learner in arguments.learner:
            with TemporaryDirectory() as folder:
                for line in PARTS[part](adult, LEARNERS[learner], seeds, Path(folder)):
                    print(f"{part}, {learner}, {line}", flush=True)


if __name__ == "__main__":
    main()
