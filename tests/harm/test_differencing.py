from itertools import product

import numpy as np

from proxymine.harm.differencing import can_be_differenced
from proxymine.harm.side import Side


def by_trying_every_union(first, second):
    unions = [
        [np.isin(places, np.flatnonzero(chosen)) for chosen in product([0, 1], repeat=3)] for places in (first, second)
    ]
    return any(0 < (one != other).sum() < 5 for one, other in product(*unions))


def test_a_small_cut_is_found_exactly_when_two_unions_differ_by_a_few():
    random, found = np.random.default_rng(0), []
    for _ in range(60):
        first = np.repeat(np.arange(3), 20)
        second = np.where(random.random(60) < random.choice([0, 0.05, 0.3]), random.integers(0, 3, 60), first)
        found.append(can_be_differenced(Side(np.arange(60), np.ones(60)), first, second))
        assert found[-1] == by_trying_every_union(first, second)
    assert 10 < sum(found) < 50


def test_the_rows_of_one_person_count_once():
    first, second = np.repeat([0, 1], [30, 30]), np.repeat([0, 1], [36, 24])
    persons = np.where((first == 1) & (second == 0), 7, -1 - np.arange(60))
    assert not can_be_differenced(Side(np.arange(60), np.ones(60)), first, second)
    assert can_be_differenced(Side(np.arange(60), np.ones(60), persons=persons), first, second)
