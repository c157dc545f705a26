"""Do the drivers' intervals hold the population's Shapley values, and a computed proxy's bound its true strength?

python benchmarks/drivers.py drivers [--tables 200] [--first-seed 0]
python benchmarks/drivers.py computed [--tables 200] [--first-seed 0]
"""

import argparse
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
from scipy.special import expit

from proxymine.data.load import load_table
from proxymine.harm.drivers import apportion, plan_walks
from proxymine.harm.population import Contrast, Population
from proxymine.harm.side import Side
from proxymine.models.load import load_model
from proxymine.models.scored import ScoredTable
from proxymine.models.variables import find_model_variables
from proxymine.rules.characteristics import read_characteristics
from proxymine.settings.declared import Settings
from proxymine.use.computed.candidates import PartialScore, find_candidates
from proxymine.use.computed.grade import find_computed
from proxymine.use.people import People

NAMES = ("skill", "hours", "savings", "member", "default")
MODELS = {
    "linear score": lambda t: t["skill"] + 0.5 * t["hours"] + 0.2 * t["savings"] + t["member"] - 2 * t["default"],
    "logistic score": lambda t: expit(MODELS["linear score"](t) - 1),
    "linear decision": lambda t: 1.0 * (MODELS["linear score"](t) > 1),
    "tree decision": lambda t: (
        np.where(t["member"] == 1, t["skill"] > -0.5, (t["hours"] > 0.5) | (t["savings"] > 3)) * (1.0 - t["default"])
    ),
}
SIZES = ((200, 1200), (2000, 300), (2000, 10_000), (20_000, 3000))
"""Rows and pairs. 300 pairs are what a query file or a small budget may leave."""


def draw(rng, women):
    """Skill is unrelated to sex, savings are skewed, and a default is rare."""
    n = len(women)
    skill = rng.normal(size=n)
    return {
        "skill": skill,
        "hours": 0.5 * skill + rng.normal(size=n) - 0.6 * women,
        "savings": rng.lognormal(-0.3 * women, 1),
        "member": 1.0 * (rng.random(n) < np.where(women, 0.2, 0.5)),
        "default": 1.0 * (rng.random(n) < np.where(women, 0.05, 0.03)),
    }


def shapley(worth, names):
    """By the definition, from what each set of names is worth."""
    worths = {frozenset(some): worth(some) for size in range(len(names) + 1) for some in combinations(names, size)}
    return {
        name: sum(
            (worths[some | {name}] - value) / (len(names) * comb(len(names) - 1, len(some)))
            for some, value in worths.items()
            if name not in some
        )
        for name in names
    }


def true_parts(model, people=1_000_000):
    """The two sexes are drawn with the same random numbers, which makes their differences precise."""
    women, men = (draw(np.random.default_rng(0), np.full(people, sex)) for sex in (True, False))
    others = {name: np.roll(values, 1) for name, values in men.items()}
    strangers = {name: np.roll(values, 1) for name, values in women.items()}

    def worth(some):
        pairs = (women, others), (strangers, men)
        return np.mean([model({name: (a if name in some else b)[name] for name in NAMES}).mean() for a, b in pairs])

    return shapley(worth, NAMES)


def estimates(seed, rows, pairs):
    """Each model's drivers in one table, of which 30% are women."""
    rng = np.random.default_rng([seed, rows, pairs])
    women = rng.random(rows) < 0.3
    people = draw(rng, women)
    table, variables = load_table(pd.DataFrame(people), Settings()), [(name,) for name in NAMES]
    sides = (Side(np.flatnonzero(side), np.ones(side.sum())) for side in (women, ~women))
    contrast = Contrast("sex", "F", "M", *sides)
    walks, mixed, stages = plan_walks(table, contrast, variables, pairs, seed, whole=True)
    ends = np.append(contrast.other.rows[walks.other], contrast.own.rows[walks.own])
    walked = {name: people[name][np.append(ends, mixed.cells[name])] for name in NAMES}
    inputs = [table.column(name) for name in NAMES]
    for kind, model in MODELS.items():
        steps = walks.by_variable(model(walked)[stages])
        yield kind, apportion(contrast, walks, steps, model(people), inputs, variables, 0.05)


def study_drivers(seeds):
    truth = {kind: true_parts(model) for kind, model in MODELS.items()}
    print(f"{'rows':>6} {'pairs':>6} {'model':16} {'all':>6}", *(f"{name:>7}" for name in NAMES))
    for rows, pairs in SIZES:
        held = {kind: [] for kind in MODELS}
        for seed in seeds:
            for kind, drivers in estimates(seed, rows, pairs):
                held[kind].append([d.interval[0] <= truth[kind][d.columns[0]] <= d.interval[1] for d in drivers])
        for kind, hits in held.items():
            each = (f"{share:7.1%}" for share in np.mean(hits, axis=0))
            print(f"{rows:6} {pairs:6} {kind:16} {np.mean(hits):6.1%}", *each, flush=True)


def hints(rng, rows, shift):
    women = rng.random(rows) < 0.5
    columns = {f"h{number}": rng.normal(size=rows) + shift * women for number in range(8)}
    return pd.DataFrame({"sex": np.where(women, "F", "M"), "x": rng.normal(size=rows), **columns})


def summed(table):
    return expit(table.x - 0.3 * sum(table[f"h{number}"] for number in range(8)))


def bound_and_truth(seed, shift, population):
    """A computed proxy's bound, and the strength in the population of the very variables and cut that were chosen."""
    frame, settings = hints(np.random.default_rng(seed), 2000, shift), Settings(favourable="high", threshold=0.5)
    table = load_table(frame, settings)
    people = People(table, id=None, seed=0)
    scored = ScoredTable(table, load_model(summed, table, settings), people.shuffled)
    everyone = Population(
        read_characteristics(table, ["sex"]),
        [people.shuffled],
        Side(people.shuffled, np.ones(len(people.shuffled))),
        settings,
    )
    variables, partial = find_model_variables(scored, {"sex"}), PartialScore(scored)
    if not (found := find_computed(scored, variables, people, everyone, ())):
        return None
    (chosen,) = find_candidates(partial, variables, everyone, ())
    weights = {name: 1 if name == "x" else -0.3 for (name,) in chosen.variables}

    def part(people):
        return sum(weight * people[name].to_numpy() for name, weight in weights.items())

    held = partial.of(np.array([0]), chosen.variables)[0] - part(frame)[0]
    barred = (population.sex == found[0].group).to_numpy() == (found[0].link == "never")
    return found[0].strength_bound, 1 - barred[chosen.cut.covers(part(population) + held)].mean() / barred.mean()


def study_computed(seeds):
    for shift in (0, 0.3, 0.6, 1.2):
        population = hints(np.random.default_rng([0, 0]), 300_000, shift)
        found = np.array([one for seed in seeds if (one := bound_and_truth(seed + 1, shift, population))])
        print(f"shift {shift}: graded in {len(found)} of {len(seeds)} tables", end="")
        if len(found):
            bounds, truths = found.T
            print(f"; bound too high in {(bounds > truths).sum()}; mean strength {truths.mean():.3f}", end="")
        print(flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=["drivers", "computed"])
    parser.add_argument("--tables", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    study = study_drivers if arguments.study == "drivers" else study_computed
    study(range(arguments.first_seed, arguments.first_seed + arguments.tables))


if __name__ == "__main__":
    main()
