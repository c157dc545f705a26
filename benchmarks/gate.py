"""Does the gate pass a model that was only trained again, and fail one whose gap has widened?

Each seed splits Adult at random, trains the demo's learner on one half and audits it on the other, for sex and race.
Its planted twin has a bonus, sized so that the gap between the sexes on that half is three points wider.

    python benchmarks/gate.py FOLDER [--first-seed 100] [--retrainings 40]

The records are kept in FOLDER, and a second run reads them from there.
"""

import argparse
import tempfile
import time
from collections import Counter
from dataclasses import replace
from datetime import date
from itertools import pairwise, permutations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

import proxymine
from proxymine.analyses.demo import NOT_FEATURES, PROTECTED, adult_path, train_model
from proxymine.gate.baseline import read_baseline
from proxymine.gate.changes import gap_changes
from proxymine.gate.check import accept
from proxymine.gate.config import load_config
from proxymine.gate.decision import decide
from proxymine.gate.gaps import gap_entries
from proxymine.gate.options import Limits
from proxymine.record.storage import RECORD_FILE, read_record, to_json

WIDENING = 0.03
BONUSES = {
    "long hours": lambda rows: rows["hours-per-week"] > 40,
    "manual trades": lambda rows: rows["occupation"].isin(["Craft-repair", "Transport-moving", "Farming-fishing"]),
    "marriage": lambda rows: rows["marital-status"] == "Married-civ-spouse",
    "everyone": lambda rows: np.ones(len(rows)),
}


def halves(adult, seed):
    shuffled = adult.sample(frac=1, random_state=seed)
    return shuffled[: len(adult) // 2], shuffled[len(adult) // 2 :]


def thirds(adult, seed):
    shuffled, size = adult.sample(frac=1, random_state=seed), len(adult) // 3
    return shuffled[:size], shuffled[-size:]


def fixed_table(adult, seed):
    table = thirds(adult, 0)[1]
    return adult.drop(table.index).sample(len(table), random_state=seed), table


def scoring(fitted, table, seed, planted):
    gets_bonus = list(BONUSES.values())[seed % len(BONUSES)]
    odds, lucky, male = fitted.decision_function(table), np.asarray(gets_bonus(table)), table["sex"] == "Male"

    def gap(bonus):
        favoured = odds + bonus * lucky >= 0
        return favoured[male].mean() - favoured[~male].mean()

    bonus = brentq(lambda size: gap(size) - gap(0) - WIDENING, 0, 2.5) if planted else 0

    def model(rows):
        return expit(fitted.decision_function(rows) + bonus * np.asarray(gets_bonus(rows)))

    return model


def audit(adult, seed, planted):
    training, table = halves(adult, seed)
    model = scoring(train_model(training), table, seed, planted)
    settings = {"ignore": NOT_FEATURES, "favourable": "high", "threshold": 0.5, "prediction_rows": 0}
    return proxymine.audit(table.reset_index(drop=True), PROTECTED, model=model, **settings).record


def gaps_alone(adult, split, seeds):
    """The limit on gaps needs only decisions, so other ways to sample can be tried without whole audits."""
    records = {}
    for seed in seeds:
        training, table = split(adult, seed)
        fitted, digest = train_model(training), str(pd.util.hash_pandas_object(table).sum())
        for planted in (False, True):
            decided = table[[*PROTECTED, "workclass"]].assign(
                favoured=(scoring(fitted, table, seed, planted)(table) >= 0.5).astype(int)
            )
            record = proxymine.mine(
                decided, PROTECTED, decision="favoured", favourable=1, depth=1, prediction_rows=0
            ).record
            gaps = tuple(replace(gap, source="model") for gap in record.disparity)
            records[seed, planted] = replace(record, disparity=gaps, data=replace(record.data, sha256=digest))
    return records


def widened(then, now):
    return any(change.widened for change in gap_changes(gap_entries(then), now))


def stored(adult, folder, seed, planted):
    place = folder / f"{seed}{'-planted' * planted}"
    if not (place / RECORD_FILE).exists():
        text = to_json(audit(adult, seed, planted))
        place.mkdir(parents=True, exist_ok=True)
        (place / RECORD_FILE).write_text(text, encoding="utf-8")
    return place


def baseline_of(place, level):
    with tempfile.TemporaryDirectory() as scratch:
        config = load_config(None, {"out": place, "baseline": Path(scratch) / "baseline.toml", "fail_on": level})
        accept(config, None, "Reviewed.", None)
        return read_baseline(config.baseline_file)


def faults(record, baseline, level):
    """Why the gate does not pass. An inconclusive check stops a build too."""
    outcome = decide(record, level, Limits(), baseline, date.today())
    found = {f"{item.standing} cause" for item in outcome.items if item.status != "passed"}
    found |= {"wider gap" for _ in outcome.gap_failures}
    return found or ({outcome.status} - {"passed"})


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first-seed", type=int, default=100, help="the tolerances were chosen on seeds below 100")
    parser.add_argument("--retrainings", type=int, default=40)
    arguments = parser.parse_args()
    adult = pd.read_csv(adult_path())
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.retrainings + 1)
    places = {seed: stored(adult, arguments.folder, seed, False) for seed in seeds}
    models = {
        "unchanged": {seed: read_record(places[seed]) for seed in seeds[1:]},
        "planted": {seed: read_record(stored(adult, arguments.folder, seed, True)) for seed in seeds[1:]},
    }
    for level in ("red", "amber"):
        baselines = {seed: baseline_of(place, level) for seed, place in places.items()}
        for name, records in models.items():
            pairs = [(then, now) for then, now in permutations(seeds, 2) if now in records]
            found = {(then, now): faults(records[now], baselines[then], level) for then, now in pairs}
            for against, chosen in (("the seed before", list(pairwise(seeds))), ("every other seed", pairs)):
                failed = sum(bool(found[pair]) for pair in chosen)
                why = dict(Counter(fault for pair in chosen for fault in found[pair]))
                print(
                    f"{level}, {name}, against {against}: {failed} of {len(chosen)} ({failed / len(chosen):.1%}) {why}"
                )
    for split in (thirds, fixed_table):
        records = gaps_alone(adult, split, few := seeds[:20])
        for planted in (False, True):
            failed = [widened(records[then, False], records[now, planted]) for then, now in permutations(few, 2)]
            print(f"gaps alone, {split.__name__}, {'planted' if planted else 'unchanged'}: {np.mean(failed):.1%}")
    print(f"{time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()
