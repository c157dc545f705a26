"""Is a proxy that has nothing to do with the target told apart from one that has?

A fitted model picks up noise, so it responds a little to any column, and the audit reports on the fitted model. This
measures how often that is flagged, and how often the refits of 'tradeoffs' then call it stable.

    python benchmarks/stability.py forest|boosted [--effect 0] [--fits 60] [--rows 4000] [--material 0.01] [--same-rows]
"""

import argparse
import time

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from statsmodels.stats.proportion import proportion_confint

from proxymine.analyses.tradeoffs.refit import Refitter
from proxymine.analyses.tradeoffs.split import split_people
from proxymine.analyses.tradeoffs.stability import stability
from proxymine.dataset.dataset import open_dataset
from proxymine.pipeline import audit_dataset, search_table
from proxymine.plumbing.progress import SILENT
from proxymine.record.tradeoffs.options import TradeoffOptions
from proxymine.rules.text import parse_rule
from proxymine.settings.given import make_settings

FEATURES = ["a", "b", "c", "d", "e", "member"]
SETTINGS = {"protected": "sex", "outcome": "y", "favourable": 1, "search": "beam", "depth": 1, "prediction_rows": 0}
LEARNERS = {
    "forest": lambda seed: RandomForestClassifier(n_estimators=50, random_state=seed),
    "boosted": lambda seed: HistGradientBoostingClassifier(random_state=seed),
}


def draw(rng, rows, effect):
    """Four in ten men are members, and no woman. Membership adds ``effect`` to the log odds."""
    frame = pd.DataFrame(rng.normal(size=(rows, 5)).round(1), columns=FEATURES[:5])
    frame["sex"] = rng.choice(["F", "M"], rows)
    frame["member"] = ((frame.sex == "M") & (rng.random(rows) < 0.4)).astype(int)
    logit = 1.2 * frame.a - 0.8 * frame.b + 0.6 * frame.c * frame.d + effect * frame.member
    return frame.assign(y=(rng.logistic(size=rows) < logit).astype(int))


def one_fit(arguments, seed):
    """The flag on membership, and whether it is stable. The rest of 'tradeoffs' is left out, for speed."""
    rng = np.random.default_rng(seed)
    training = draw(rng, arguments.rows, arguments.effect)
    model = LEARNERS[arguments.learner](seed).fit(training[FEATURES], training.y)
    frame = training if arguments.same_rows else draw(rng, arguments.rows, arguments.effect)
    material = {"material_decisions": arguments.material, "material_score": 5 * arguments.material}
    with open_dataset(frame, make_settings(SETTINGS | material)) as dataset, dataset.load(model) as scorer:
        record = audit_dataset(dataset, search_table("audit", dataset, scorer, SILENT), scorer, SILENT).record
        split = split_people(dataset, parse_rule("y == 1"), TradeoffOptions().held_out)
        refitter = Refitter(dataset, split, scorer, "y", scorer.score(dataset.table.frame).values)
        found = stability(dataset, record, split, scorer, refitter)
        cause = next((one for one in record.causes if "member" in one.columns), None)
        return cause and cause.flag, any(one.stable for one in found if cause and one.id == cause.id)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("learner", choices=LEARNERS)
    parser.add_argument("--effect", type=float, default=0.0, help="of membership, in log odds")
    parser.add_argument("--fits", type=int, default=60)
    parser.add_argument("--rows", type=int, default=4000, help="for training, and as many again for the audit")
    parser.add_argument("--material", type=float, default=0.01, help="for decisions; five times that for scores")
    parser.add_argument("--same-rows", action="store_true", help="audit the model on its own training rows")
    arguments = parser.parse_args()
    flags, stable = zip(*(one_fit(arguments, seed) for seed in range(arguments.fits)), strict=True)
    low, high = proportion_confint(sum(stable), len(stable), method="beta")
    print(
        f"Of {len(flags)} fits: {flags.count('red')} red, {flags.count('amber')} amber, {sum(stable)} stable "
        f"({low:.1%} to {high:.1%}); {time.process_time():.0f} s of CPU"
    )


if __name__ == "__main__":
    main()
