"""Whether recorded outcomes differ across a criterion among people who are otherwise alike. It is only observation."""

from collections.abc import Collection, Sequence

import numpy as np

from proxymine.capacity.results import Capacity
from proxymine.data.table import Ints, Table
from proxymine.harm.adjusted import fit
from proxymine.harm.decisions import Recorded
from proxymine.harm.design import design_of, independent
from proxymine.harm.disparity import Outcomes
from proxymine.harm.population import Population
from proxymine.harm.results import AmongSimilar
from proxymine.rules.cover import covered

MOST_PEOPLE, MOST_COLUMNS, MOST_LEVELS, FEWEST = 20_000, 25, 12, 10


def recorded_sample(recorded: Recorded, population: Population) -> Ints:
    return population.side(population.everyone, recorded.known).rows[:MOST_PEOPLE]


def among_similar(
    sample: Table,
    rows: Ints,
    recorded: Recorded,
    population: Population,
    *,
    rule: Capacity,
    criterion: Sequence[str],
    alike: Collection[str],
) -> AmongSimilar:
    """By least squares within the rule's context. ``sample`` holds the table's ``rows``."""
    people = np.flatnonzero(covered(rule.rule.without(*criterion), sample))
    meets, names = covered(rule.rule.on(*criterion), sample)[people], tuple(alike)[:MOST_COLUMNS]
    found = AmongSimilar(people=len(people), alike_in=names)
    if min(meets.sum(), (~meets).sum()) < FEWEST:
        return found
    terms = np.column_stack([design_of([*map(sample.column, names)], people, MOST_LEVELS).terms, meets])
    kept = independent(terms)
    if kept[-1] != terms.shape[1] - 1 or len(people) < 3 * len(kept):
        return found
    side = population.side(rows[people])
    result = fit(terms[:, kept], Outcomes.on_record(recorded).merit()[side.rows], side.weights, binary=False)
    low, high = result.conf_int(population.options.alpha)[-1].tolist()
    return AmongSimilar(people=len(people), alike_in=names, difference=float(result.params[-1]), interval=(low, high))
