"""Is a segment found where the gap is uneven, and only there? And what does the search cost?

python benchmarks/segments.py even [--runs 200]
python benchmarks/segments.py uneven
python benchmarks/segments.py cost adult.csv.gz
"""

import argparse
import time
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pandas as pd
from scipy.special import expit

import proxymine
from proxymine.pipeline import run_audit
from proxymine.plumbing.progress import Progress
from proxymine.settings.declared import Settings

QUICK = {"search": "beam", "depth": 1, "prediction_rows": 0}
"""These shorten the search for proxies, and play no part in that for segments."""
PLACES = {
    "one branch of twelve": (lambda t: t.branch == "B7", 0.9, 'branch == "B7"'),
    "a corner": (lambda t: (t.job == "clerk") & (t.rota == "night"), np.log(3), 'job == "clerk" and rota == "night"'),
}
EVEN = {
    "decisions": ("hired", {}),
    "rare decisions": ("promoted", {}),
    "pay": ("pay", {}),
    "bonuses, many of them 0": ("bonus", {}),
    "decisions, with controls": ("hired", {"controls": ["skill", "job"]}),
    "decisions, with weights": ("hired", {"weights": "weight"}),
}


def staff(seed, rows=24_000, gap=0.5, place=None):
    """Skill, job and branch move the outcomes strongly, and women are more often clerks."""
    rng = np.random.default_rng(seed)
    women = rng.random(rows) < 0.5
    frame = pd.DataFrame(
        {
            "sex": np.where(women, "F", "M"),
            "skill": rng.normal(size=rows).round(2),
            "years": rng.integers(0, 40, rows),
            "branch": np.char.add("B", rng.integers(0, 12, rows).astype(str)),
            "job": np.where(
                rng.random(rows) < np.where(women, 0.4, 0.27), "clerk", rng.choice(["sales", "stock"], rows)
            ),
            "rota": rng.choice(["day", "night"], rows, p=[0.7, 0.3]),
        }
    )
    if place:
        gap = gap + PLACES[place][1] * PLACES[place][0](frame)
    merit = 1.5 * frame.skill - 1.0 * (frame.job == "clerk") + 0.8 * frame.branch.isin(["B1", "B2"]) - gap * women
    pay = 30_000 * np.exp(0.15 * merit + 0.2 * rng.standard_t(5, rows))
    return frame.assign(
        hired=1 * (rng.random(rows) < expit(merit)),
        promoted=1 * (rng.random(rows) < expit(merit - 4)),
        pay=pay.round(),
        bonus=(0.1 * pay * (rng.random(rows) < 0.6)).round(),
        weight=rng.lognormal(0, 0.7, rows),
    )


def mined(frame, outcome="hired", **settings):
    given = {"decision": f"{outcome}=1"} if frame[outcome].max() == 1 else {"decision": outcome, "favourable": "high"}
    others = [name for name in ("hired", "promoted", "pay", "bonus", "weight") if name != outcome and name in frame]
    return proxymine.mine(frame, "sex", ignore=others, **given, **QUICK, **settings)


def found(frame, outcome="hired", **settings):
    return [one.text for one in mined(frame, outcome, **settings).record.segments if one.origin == "found"]


def even(runs, _):
    for name, (outcome, settings) in EVEN.items():
        false = sum(bool(found(staff(seed), outcome, **settings)) for seed in range(runs))
        print(f"{name}: a segment in {false} of {runs}")
    long = sum(bool(found(staff(seed, 400_000, gap=1.0))) for seed in range(runs // 10))
    print(f"decisions, 400,000 people and twice the gap: a segment in {long} of {runs // 10}")


def uneven(runs, _):
    for place, (_, _, text) in PLACES.items():
        for gap, controls in ((0.0, []), (0.5, []), (0.5, ["skill", "job"])):
            texts = [found(staff(seed, gap=gap, place=place), controls=controls) for seed in range(runs)]
            first, extra = sum(one[:1] == [text] for one in texts), sum(len(one) > 1 for one in texts)
            print(f"{place}, {gap} elsewhere, {controls}: found first in {first} of {runs}, with another in {extra}")


class Stopwatch(Progress):
    def __init__(self):
        self.seconds = Counter()

    @contextmanager
    def step(self, label, total=None):
        start = time.perf_counter()
        yield lambda amount: None
        self.seconds[label] += time.perf_counter() - start


def cost(_, path):
    """With default settings, after a run that loads the kernels."""
    tables = {
        "Adult, by sex": (path, Settings(protected=("sex",), decision="income=>50K")),
        "Adult, by sex and race": (path, Settings(protected=("sex", "race"), decision="income=>50K")),
        "1,000,000 made-up people": (
            staff(0, 10**6, place="a corner").iloc[:, :7],
            Settings(protected=("sex",), decision="hired=1"),
        ),
    }
    run_audit("mine", *tables["Adult, by sex"])
    for name, (data, settings) in tables.items():
        start, watch = time.perf_counter(), Stopwatch()
        run_audit("mine", data, settings, progress=watch)
        whole, own = time.perf_counter() - start, watch.seconds["Looking for where each gap is"]
        print(f"{name}: {own:.2f} s on top of {whole - own:.2f} s, or {own / (whole - own):.0%}")


if __name__ == "__main__":
    studies = {study.__name__: study for study in (even, uneven, cost)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=studies)
    parser.add_argument("path", nargs="?")
    parser.add_argument("--runs", type=int, default=200)
    arguments = parser.parse_args()
    studies[arguments.study](arguments.runs, arguments.path)
