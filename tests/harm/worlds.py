"""Small tables whose story is known, and a quick audit."""

import numpy as np
import pandas as pd

import proxymine

QUICK = {"search": "beam", "prediction_rows": 0, "depth": 1}


def audit(table, model, protected="sex", **settings):
    return proxymine.audit(table, protected, model=model, **{"favourable": "high", **QUICK, **settings})


def flagged(result):
    return [cause for cause in result.causes if cause.flag != "none"]


def people(rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    return rng, pd.DataFrame({"sex": rng.choice(["F", "M"], rows), "x": rng.normal(size=rows)})


def hints(rows=1500, seed=0, count=40, shift=0.7):
    rng, table = people(rows, seed)
    return table.join(pd.DataFrame({f"h{i}": rng.normal(size=rows) + shift * (table.sex == "F") for i in range(count)}))


def total(table):
    return table.filter(regex="^h").sum(axis=1)


def retirement(rows=1500, seed=0):
    rng, table = people(rows, seed)
    born = rng.integers(1900, 2000, rows)
    return table.assign(born=born, retires=born + np.where(table.sex == "F", 61, 66))


def clubs(rows=1500, share=0.4):
    """A school and a club that only men attend, each without regard to the other."""
    rng, table = people(rows)
    for name, level in (("school", "Abbey"), ("club", "lodge")):
        table[name] = np.where((table.sex == "M") & (rng.random(rows) < share), level, rng.choice(list("pqr"), rows))
    return table


def applicants(rows=600, seed=0):
    rng, table = people(rows, seed)
    women = table.sex == "F"
    return table.assign(
        hours=rng.normal(40, 6, rows) - 4 * women,
        tenure=rng.exponential(5, rows) + 1.5 * women,
        region=np.where(women & (rng.random(rows) < 0.2), "north", rng.choice(["north", "south", "west"], rows)),
        shoe=rng.normal(42, 3, rows) - 2 * women,
    )


def linear(table):
    return table.x + 0.1 * (table.hours - 38) + 0.05 * table.tenure - 0.7 * (table.region == "north")
