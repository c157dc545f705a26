"""Slow, obvious twins of the product's counting, written against pandas alone."""

import operator
import re

import numpy as np
import pandas as pd

from proxymine.data.load import load_table
from proxymine.data.store import Store
from proxymine.search.table import SearchTable
from proxymine.settings.given import make_settings

COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda cells, levels: cells.isin(levels),
    "not in": lambda cells, levels: ~cells.isin(levels),
    "contains": lambda cells, word: cells.map(lambda text: f" {word} " in re.sub(r"[^\w']+", " ", f" {text} ".lower())),
}


def rows_meeting(frame, conditions):
    met = np.ones(len(frame), dtype=bool)
    for condition in conditions:
        cells = frame[condition.column]
        if condition.op in ("missing", "not missing"):
            met &= cells.isna().to_numpy() == (condition.op == "missing")
        else:
            met &= (COMPARISONS[condition.op](cells, condition.value) & cells.notna()).to_numpy(dtype=bool)
    return met


def jaccard(first, second):
    return (first & second).sum() / (first | second).sum()


def problem_of(frame, protected, **given):
    """The search's view of a frame, and the settings that made it."""
    settings = make_settings({"protected": protected, **given})
    scope = SearchTable(Store(load_table(frame, settings)), settings)
    return scope.problem(scope.characteristics[0]), settings


def mixed_frame(seed, rows=700):
    """Every kind of column, with missing cells, and a protected column that leans on two of them."""
    rng = np.random.default_rng(seed)
    words = np.array(["red", "green", "blue", "women's", "chess", "club", "rowing", "team", "of", "the"])
    frame = pd.DataFrame(
        {
            "amount": rng.normal(size=rows).round(2),
            "count": rng.integers(0, 6, rows),
            "town": rng.choice(list("abcdefg"), rows),
            "member": rng.random(rows) < 0.4,
            "note": [" ".join(rng.choice(words, 6)) for _ in range(rows)],
        }
    )
    lean = 0.25 + 0.4 * (frame["amount"] > 0) + 0.3 * frame["town"].isin(["a", "b"])
    frame["group"] = np.where(rng.random(rows) < lean, "x", rng.choice(["y", "z"], rows))
    for name in ("amount", "town", "note", "group"):
        frame[name] = frame[name].mask(rng.random(rows) < 0.08)
    return frame
