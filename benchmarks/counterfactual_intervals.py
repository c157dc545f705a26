"""How often a counterfactual's intervals hold the truth, and how often a fair model is accused.

Usage: python benchmarks/counterfactual_intervals.py [--trials 100]
"""

import argparse

import numpy as np
import pandas as pd

from proxymine.api.analyses import counterfactual

GRAPH = "z -> a, x; a -> x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    trials, covered, accused = parser.parse_args().trials, 0, 0
    for seed in range(trials):
        z, pull, noise = np.random.default_rng(seed).normal(size=(3, 500))
        a = (z + pull > 0).astype(int)
        frame = pd.DataFrame({"a": a, "z": z, "x": 2 * a + z + noise})
        unfair, fair = (
            counterfactual(frame, "a", graph=GRAPH, model=model, favourable="high", correlations=[]).record
            for model in (lambda rows: rows.x, lambda rows: rows.x - 2 * rows.a)
        )
        assert unfair.counterfactual and fair.counterfactual
        changes = [move.change for move in unfair.counterfactual.worlds[0].total.moves]
        covered += all((one.low or 0) <= truth <= (one.high or 0) for one, truth in zip(changes, (2, -2), strict=True))
        accused += fair.counterfactual.worlds[0].total.verdict != "not-shown"
    print(
        f"Of {trials} trials, both intervals held the truth in {covered}, and the fair model was accused in {accused}."
    )


if __name__ == "__main__":
    main()
