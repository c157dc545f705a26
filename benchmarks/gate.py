"""Does the gate pass a model that was only trained again, and fail one that was made worse?

Each seed trains a learner on 12,000 people of Adult, and the gate checks it for sex and race against the baseline of
the seed before: on one fixed table of 12,000 others, or on a fresh one. The worse model adds a made-up index of the
neighbourhood, with the least weight that lowers the impact ratio of 350 people by a fifth. The part "changes" makes
written changes to made-up models of 4,000 people, and trains two such models again.

    python benchmarks/gate.py [--retrainings 20] [--first-seed 100] [--learner NAME ...] [--part NAME ...]
"""

import argparse
from collections import Counter
from datetime import date
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from proxymine.analyses.demo import NOT_FEATURES, PROTECTED, adult_path, train_model
from proxymine.gate.baseline import read_baseline
from proxymine.gate.check import accept, check
from proxymine.gate.comparison import read_comparison
from proxymine.gate.config import GateOptions, load_config
from proxymine.gate.decision import decide
from proxymine.gate.gaps import why_worse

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
        file.write_text("format = 4")
    record = check(configured(folder, "red", **given), folder / "out")[0].record
    comparison = read_comparison(folder / "out", record)
    baselines = {level: read_baseline(folder / f"{level}.toml") for level in LEVELS}
    return {
        level: decide(record, GateOptions(fail_on=level), baselines[level], date.today(), comparison)
        for level in LEVELS
    }


def review(folder):
    """A fresh baseline, from the last check."""
    for level in LEVELS:
        (folder / f"{level}.toml").write_text("format = 4")
        accept(configured(folder, level), None, "Reviewed.", None)


def faults(outcome):
    """An inconclusive check stops a build too."""
    found = {f"{item.standing} {item.cause.columns[0]}" for item in outcome.items if item.status != "passed"}
    return found | {failure.name for failure in outcome.gap_failures} or {outcome.status} - {"passed"}


def unchanged(adult, learner, seeds, folder, fixed, scores=False):
    found = {level: [] for level in LEVELS}
    for seed in seeds:
        table = adult.sample(ROWS, random_state=0 if fixed else seed)
        model = learner(adult.drop(table.index).sample(ROWS, random_state=seed))
        given = {"model": model}
        if scores:
            given = {"model": lambda rows, fit=model: fit.predict_proba(rows)[:, 1], "favourable": "high"}
        outcomes = run_check(folder, table.reset_index(drop=True), **given)
        for level in LEVELS if seed != seeds[0] else ():
            found[level].append(faults(outcomes[level]))
        review(folder)
    for level, each in found.items():
        yield f"{level}: {sum(map(bool, each))} of {len(each)} fail {dict(Counter(chain(*each)))}"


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

        before, odds = (fit.decision_function(table[fit.feature_names_in_]) for fit in (old, new))
        weight = next(
            size for size in np.arange(0.05, 5, 0.01) if ratio(odds + size * table.area) <= 0.8 * ratio(before)
        )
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
        named += any(failure.blamed and failure.blamed[0].columns == ("area",) for failure in failures)
    yield f"{caught} of {len(seeds) - 1} fail on the gap, and {named} name the index first"


def customers(seed, rows=4000):
    """Only women are on leave (100), carers (40) or at home (600). Most of a minority live by the docks."""
    rng = np.random.default_rng(seed)
    woman, minority = rng.random(rows) < 0.5, rng.random(rows) < 0.08
    status = rng.choice(["employed", "retired", "studying"], rows).astype(object)
    status[rng.permutation(np.flatnonzero(woman))[:740]] = ["leave"] * 100 + ["carer"] * 40 + ["home"] * 600
    return pd.DataFrame(
        {
            "sex": np.where(woman, "F", "M"),
            "race": np.where(minority, "B", "W"),
            "status": status,
            "docks": (rng.random(rows) < np.where(minority, 0.8, 0.1)).astype(int),
            "skill": rng.normal(size=rows).round(2),
            "tenure": rng.normal(~woman * 1.0).round(2),
        }
    )


def price(rows):
    return 400 * np.exp(0.6 * rows.skill)


def merit(rows):
    return rows.skill + 0.4 * rows.tenure


def penalised(size):
    return lambda rows: merit(rows) - size * (rows.status == "leave")


def loaded(share):
    return lambda rows: price(rows) * (1 + share * (rows.status == "home"))


def refitted(seed, truth):
    """A linear model of noisy labels, which is given two proxies that have no bearing on them."""
    training, noise = customers(seed), np.random.default_rng([seed, 1]).normal(size=4000)

    def inputs(rows):
        return np.column_stack([rows.skill, rows.tenure, rows.docks, rows.status == "home"])

    fit = LinearRegression().fit(inputs(training), truth(training) + noise)
    return lambda rows: fit.predict(inputs(rows))


def written_changes(seed):
    """Each one's name, the model in service and its own settings, its successor, and the settings of both."""
    offers, prices = (
        {"protected": "sex", "favourable": "high", "threshold": 0.8},
        {"protected": "sex", "favourable": "low"},
    )
    first, second = refitted(seed + 10_000, merit), refitted(seed + 20_000, merit)

    def hires(rows):
        return (merit(rows) > 1.25).astype(int)

    yield "a penalty", merit, {}, penalised(0.35), offers
    yield "a heavier penalty", penalised(0.35), {}, penalised(0.5), offers
    yield "a heavier penalty, rescaled", penalised(0.35), {}, lambda rows: 1.001 * penalised(0.5)(rows), offers
    yield (
        "a penalty beside a heavier one",
        penalised(0.5),
        {},
        lambda rows: 1.001 * penalised(0.5)(rows) - 0.35 * (rows.status == "carer"),
        offers,
    )
    yield "a veto", hires, {}, lambda rows: hires(rows) * (rows.status != "carer"), offers | {"threshold": 0.5}
    yield "a loading of 3%", price, {}, loaded(0.03), prices
    yield (
        "10% by the docks",
        price,
        {},
        lambda rows: price(rows) * (1 + rows.docks / 10),
        prices | {"protected": "race"},
    )
    yield "a higher cut", merit, {"threshold": -1.3}, merit, offers | {"threshold": 0.2}
    yield "retrained, with decisions", first, {}, second, offers | {"protected": ["sex", "race"]}
    yield "retrained, with scores", first, {}, second, {"protected": ["sex", "race"], "favourable": "high"}


def changes(seeds, folder):
    """Each change is checked against a baseline, and then with the model in service too."""
    failed = Counter()
    for seed in seeds[1:]:
        for name, old, own, new, settings in written_changes(seed):
            given = settings | {"data": customers(seed), "depth": 1, "prediction_rows": 0}
            (folder / "red.toml").write_text("format = 4")
            check(configured(folder, "red", **given | own, model=old), folder / "out")
            accept(configured(folder, "red"), None, "Reviewed.", None)
            against = {"against": old, "against_threshold": own.get("threshold")}
            outcome = check(configured(folder, "red", **given, **against, model=new), None)[0]
            by_baseline = outcome.having("failed") or any(why_worse(gap, GateOptions()) for gap in outcome.gaps)
            by_against = outcome.having("failed") or any(why_worse(gap, GateOptions()) for gap in outcome.against)
            failed.update({(name, "baseline"): int(bool(by_baseline)), (name, "against"): int(bool(by_against))})
            failed[name, "inconclusive"] += outcome.status == "inconclusive"
    for name in dict.fromkeys(name for name, _ in failed):
        counts = ", ".join(f"{way} {failed[name, way]}" for way in ("baseline", "against", "inconclusive"))
        yield f"{name}, of {len(seeds) - 1}: {counts}"


PARTS = {
    "fixed": lambda *given: unchanged(*given, fixed=True),
    "fixed-scores": lambda *given: unchanged(*given, fixed=True, scores=True),
    "fresh": lambda *given: unchanged(*given, fixed=False),
    "new-input": new_input,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first-seed", type=int, default=2000, help="the tolerances were chosen on seeds below 2000")
    parser.add_argument("--retrainings", type=int, default=20)
    parser.add_argument("--learner", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    parser.add_argument("--part", nargs="+", choices=[*PARTS, "changes"], default=[*PARTS, "changes"])
    arguments = parser.parse_args()
    adult, seeds = (
        pd.read_csv(adult_path()),
        range(arguments.first_seed, arguments.first_seed + arguments.retrainings + 1),
    )
    for part in arguments.part:
        for learner in ["made-up"] if part == "changes" else arguments.learner:
            with TemporaryDirectory() as name:
                given = seeds, Path(name)
                for line in changes(*given) if part == "changes" else PARTS[part](adult, LEARNERS[learner], *given):
                    print(f"{part}, {learner}, {line}", flush=True)


if __name__ == "__main__":
    main()
