"""Every counting kernel against pandas."""

import numpy as np
import pytest

from proxymine.plumbing import compiled
from proxymine.rules import counter as counter_module
from proxymine.rules.bins import LEVELS, ORDERED
from proxymine.rules.space import ABSENT, PRESENT, RANGE, WORD, Term, stack
from tests.naive import mixed_frame, problem_of, rows_meeting


def random_term(space, feature, rng):
    size, kind = space.features[feature].size, space.features[feature].kind
    if rng.random() < 0.15:
        return Term(feature, int(rng.choice([ABSENT, PRESENT])))
    if kind == ORDERED:
        first, last = sorted(rng.integers(0, size, 2).tolist())
        return Term(feature, RANGE, (first, last - (first == 0 and last == size - 1)))
    if kind == LEVELS:
        return space.levels(feature, sorted(rng.choice(size, rng.integers(1, size), replace=False).tolist()))
    return Term(feature, WORD, (int(rng.integers(size)),))


def random_rules(space, rng, count):
    chosen = (sorted(rng.choice(len(space.features), rng.integers(0, 4), replace=False).tolist()) for _ in range(count))
    return [tuple(space.number(random_term(space, feature, rng)) for feature in features) for features in chosen]


@pytest.fixture(params=["roomy", "cramped and threaded"])
def case(request, monkeypatch):
    if request.param != "roomy":
        monkeypatch.setattr(counter_module, "CACHE_BYTES", 2000)
        monkeypatch.setattr(counter_module, "BATCH_BYTES", 500)
        monkeypatch.setattr(counter_module, "MOST_RUNS", 1)
        monkeypatch.setattr(compiled, "WORK_PER_LANE", 1)
    frame = mixed_frame(1)
    problem, _ = problem_of(frame, "group", max_cuts=20, text=["note"])

    def rows(rule):
        return rows_meeting(frame, problem.space.decode(rule).conditions)

    def by_class(mask):
        return [int((mask & (frame["group"] == name)).sum()) for name in "xyz"]

    return problem, random_rules(problem.space, np.random.default_rng(2), 40), rows, by_class


def test_count(case):
    problem, rules, rows, by_class = case
    assert problem.counter.count(stack(rules)).tolist() == [by_class(rows(rule)) for rule in rules]


def test_overlaps_and_unions(case):
    problem, rules, rows, by_class = case
    left, right = rules[:12], [rule for rule in rules if len(rule) > 1][:8]
    expected = [[by_class(rows(one) & rows(other)) for other in right] for one in left]
    assert problem.counter.overlaps(stack(left), stack(right)).tolist() == expected
    union = np.any([rows(rule) for rule in right], axis=0)
    assert problem.counter.within(stack(left), stack(right)).tolist() == [by_class(rows(one) & union) for one in left]


def test_overlaps_with_one_rule(case):
    """When cramped, the rare rules are counted on their own rows."""
    problem, rules, rows, by_class = case
    for rule in rules[:15]:
        expected = [[by_class(rows(other) & rows(rule))] for other in rules]
        assert problem.counter.overlaps(stack(rules), stack([rule])).tolist() == expected


def test_a_rare_rule_needs_no_full_bitsets_of_the_rules_that_it_is_compared_with(monkeypatch):
    monkeypatch.setattr(counter_module, "CACHE_BYTES", 2000)
    problem, _ = problem_of(mixed_frame(1), "group", max_cuts=20, text=["note"])
    counter, rules = problem.counter, random_rules(problem.space, np.random.default_rng(2), 60)
    sizes = counter.count(stack(rules)).sum(axis=1)
    rare = rules[np.where(sizes > 0, sizes, sizes.max()).argmin()]
    packed, pack = [], counter._pack
    monkeypatch.setattr(counter, "_pack", lambda terms: packed.extend(terms) or pack(terms))
    assert counter.overlaps(stack(rules), stack([rare])).any()
    assert set(packed) <= set(rare)


def test_extend(case):
    problem, rules, rows, by_class = case
    terms, starts = np.arange(9, dtype=np.int32), np.array([0, 9, 4, 8])
    expected = [by_class(rows(rules[at]) & rows((term,))) for at in range(4) for term in range(starts[at], 9)]
    assert problem.counter.extend(stack(rules[:4]), terms, starts).tolist() == expected


def test_histograms(case):
    problem, rules, rows, by_class = case
    space = problem.space

    def bin_term(feature, index):
        if index == space.features[feature].size:
            return Term(feature, ABSENT)
        if space.features[feature].kind == LEVELS:
            return space.levels(feature, [index])
        return (
            Term(feature, RANGE, (index, index))
            if space.features[feature].kind == ORDERED
            else Term(feature, WORD, (index,))
        )

    features = np.arange(len(space.features))
    bins = [
        rows((space.number(bin_term(feature, index)),))
        for feature in features.tolist()
        for index in range(space.widths[feature])
    ]
    found = problem.counter.histograms(stack(rules[:6]), features)
    for rule, histogram in zip(rules[:6], found, strict=True):
        assert histogram.T.tolist() == [by_class(rows(rule) & mask) for mask in bins]
