"""What is left of a column in a partition or on the driver, and counts that are taken piece by piece."""

import pickle

import numpy as np
import pandas as pd
import pytest

from proxymine.data.load import load_table
from proxymine.rules import counter
from proxymine.rules.bins import bin_column
from proxymine.rules.space import RANGE, Space, Term, stack
from tests.naive import mixed_frame, problem_of


@pytest.mark.parametrize(
    "cells",
    [
        np.arange(500),
        np.where(np.arange(500) == 203, 202.5, np.arange(500)),
        np.append(np.arange(499), np.inf),
        np.append(np.arange(200), [100] * 300),
        pd.date_range("2020-01-01", periods=500),
    ],
    ids=["whole", "one fraction", "infinite", "one common value", "dates"],
)
def test_an_outline_prints_the_same_rules(cells):
    feature = bin_column(load_table(pd.DataFrame({"x": cells})).columns["x"], 8, 1)
    whole, outline = Space([feature]), Space([feature.outline()])
    for first in range(feature.size):
        for last in range(first, feature.size):
            term = Term(0, RANGE, (first, last))
            assert outline.decode((outline.number(term),)) == whole.decode((whole.number(term),))


def test_an_outline_does_not_grow_with_the_rows():
    def size(rows):
        column = load_table(pd.DataFrame({"x": np.random.default_rng(0).normal(size=rows)})).columns["x"]
        return len(pickle.dumps(bin_column(column, 50, 1).outline()))

    assert size(50_000) < 1.1 * size(500)


def test_extending_by_more_terms_than_the_cache_holds(monkeypatch):
    monkeypatch.setattr(counter, "CACHE_BYTES", 1000)
    problem, _ = problem_of(mixed_frame(1), "group", max_cuts=40)
    terms = np.array([problem.space.number(Term(0, RANGE, (at, at + 9))) for at in range(30)], dtype=np.int32)
    starts = np.array([0, 30, 4, 17, 29, 5])
    pairs = [(parent, term) for parent, start in enumerate(starts) for term in range(start, 30)]
    found = problem.counter.extend(stack([(parent,) for parent in range(6)]), terms, starts)
    assert problem.counter._bits.nbytes <= 1000
    assert found.tolist() == problem.counter.count(stack(pairs)).tolist()
