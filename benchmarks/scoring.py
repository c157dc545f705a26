"""Compiled scoring against HistGradientBoosting's own prediction, in CPU time on one thread.

Run: python benchmarks/scoring.py. It exits with 1 if a speed-up misses its target.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from proxymine.analyses.demo import adult_path, train_model
from proxymine.data.load import load_table
from proxymine.models.load import load_model
from proxymine.models.scorer import Scorer
from proxymine.settings.declared import Settings

REPEATS = 3


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    outcome = work()
    return time.process_time() - start, outcome


def own(pipeline: Any, frame: pd.DataFrame, replacements: pd.DataFrame) -> tuple[float, Any]:
    """Only the final estimator is timed, on column-major features, which it reads fastest."""
    seconds, scores = 0.0, []
    for values in replacements.to_dict("records"):
        features = np.asfortranarray(pipeline[:-1].transform(frame.assign(**values)))
        taken, probabilities = timed(partial(pipeline[-1].predict_proba, features))
        seconds += taken
        scores.append(probabilities[:, 1])
    return seconds, np.column_stack(scores)


def compiled(scorer: Scorer, frame: pd.DataFrame, replacements: pd.DataFrame) -> tuple[float, Any]:
    """Everything is timed: encoding, the kernel, the decisions and the check against the model."""
    return timed(lambda: scorer.run(lambda: scorer.score_replacements(frame, replacements).values))


def main() -> int:
    adult = pd.read_csv(adult_path())
    pipeline = train_model(adult)
    scorer = load_model(pipeline, load_table(adult), Settings(favourable=">50K"))
    first, _ = timed(lambda: scorer.run(lambda: scorer.score(adult)))
    print(f"{len(adult):,} rows, {pipeline[-1].n_iter_} trees. The first call, with any compilation: {first:.2f} s")
    cases = [
        ("50 ages", pd.DataFrame({"age": np.linspace(17, 90, 50).round().astype(int)}), 25),
        ("6 relationships", adult[["relationship"]].drop_duplicates(), 4),
    ]
    met = True
    for name, replacements, target in cases:
        runs = [(own(pipeline, adult, replacements), compiled(scorer, adult, replacements)) for _ in range(REPEATS)]
        slow, fast = (float(np.median([run[side][0] for run in runs])) for side in (0, 1))
        difference = np.abs(runs[0][0][1] - runs[0][1][1]).max()
        print(
            f"{name}: own {slow:.2f} s, compiled {fast:.3f} s, {slow / fast:.1f} times faster (target {target}), "
            f"largest difference {difference:.0e}"
        )
        met &= slow / fast >= target and difference < 1e-13
    print(scorer.summary.scoring_reason)
    return 0 if met and scorer.summary.scoring == "compiled" else 1


if __name__ == "__main__":
    numba.set_num_threads(1)
    with threadpool_limits(1):
        sys.exit(main())
