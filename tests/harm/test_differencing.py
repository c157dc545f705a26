"""No combination of the figures that may be exact concerns fewer than five people."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import proxymine
from proxymine.harm.differencing import ExactFigures
from proxymine.harm.side import Side


def admitted(breakdowns, persons=None):
    """Whether each breakdown in turn may be exact."""
    rows = len(breakdowns[0])
    figures = ExactFigures(Side(np.arange(rows), np.ones(rows), persons=persons), breakdowns)
    return [figures.admit(codes[figures.rows] == code for code in np.unique(codes)) for codes in breakdowns]


def tells_of_few(breakdowns):
    """By trying every few people: if the totals lose rank without them, some combination concerns them alone."""
    sets = np.array([codes == code for codes in breakdowns for code in np.unique(codes) if (codes == code).sum() >= 5])
    cells, sizes = np.unique(sets, axis=1, return_counts=True)
    small = np.flatnonzero(sizes < 5)
    few = (list(some) for n in range(1, 5) for some in combinations(small, n) if sizes[list(some)].sum() < 5)
    return any(np.linalg.matrix_rank(1 * np.delete(cells, some, 1)) < np.linalg.matrix_rank(1 * cells) for some in few)


def test_what_is_admitted_tells_of_nobody_and_little_else_is_refused():
    random, needless, refused = np.random.default_rng(0), 0, 0
    for _ in range(60):
        first = np.repeat(np.arange(3), 20)
        strays = (random.random(60) < random.choice([0, 0.05, 0.8]) for _ in range(2))
        breakdowns = [first, *(np.where(stray, random.integers(0, 3, 60), first) for stray in strays)]
        exact = [codes for codes, kept in zip(breakdowns, admitted(breakdowns), strict=True) if kept]
        assert not tells_of_few(exact)
        refused += len(exact) < 3
        needless += len(exact) < 3 and not tells_of_few(breakdowns)
    assert 10 < refused < 50 and needless <= refused / 4


def test_the_rows_of_one_person_count_once():
    breakdowns = np.repeat([0, 1], [30, 30]), np.repeat([0, 1], [36, 24])
    persons = np.where((breakdowns[0] == 1) & (breakdowns[1] == 0), 7, -1 - np.arange(60))
    assert (admitted(breakdowns), admitted(breakdowns, persons)) == ([True, True], [True, False])


@pytest.mark.parametrize(("strays", "rounded"), [(0, 0), (1, 1), (4, 1), (30, 0)])
def test_three_characteristics_that_are_safe_in_pairs_may_not_be_together(strays, rounded):
    frame = pd.DataFrame({"a": np.repeat([1, 0, 0], 60), "b": np.repeat([0, 1, 0], 60), "pay": 100.0 + np.arange(180)})
    frame["either"] = 1 * (frame.index < 120 + strays)
    result = proxymine.mine(frame, ["a", "b", "either"], decision="pay", favourable="high", depth=1, prediction_rows=0)
    assert sum(gap.tells_of_few for gap in result.disparity) == rounded
