"""Simulated worlds whose counterfactuals are known."""

import numpy as np
import pandas as pd

from proxymine.api.analyses import counterfactual

CHAIN = "z -> a; z -> x; a -> x -> w; a -> w"


def linear(rows=2000, seed=0):
    """a adds 2 to x, and 1 + 0.5 * 2 to w. z confounds a and x."""
    random = np.random.default_rng(seed)
    z = random.normal(size=rows)
    a = (z + random.normal(size=rows) > 0).astype(int)
    x = 2 * a + 1.5 * z + random.normal(size=rows)
    return pd.DataFrame(
        {"a": a, "z": z, "x": x, "w": a + 0.5 * x + random.normal(size=rows), "free": random.random(rows)}
    )


def ask(frame, graph, model, protected="a", **settings):
    settings = {"favourable": "high", "correlations": [], **settings}
    return counterfactual(frame, protected, graph=graph, model=model, **settings).record.counterfactual


def first_move(result):
    return result.worlds[0].total.moves[0]
