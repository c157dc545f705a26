"""Whether recorded outcomes differ across a criterion among people who are otherwise alike. It is only observation."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from proxymine.capacity.results import Capacity
from proxymine.data.table import Ints, Table
from proxymine.harm.contrasts import Side
from proxymine.harm.decisions import Recorded
from proxymine.harm.design import design_of, pieces_for
from proxymine.harm.disparity import Outcomes
from proxymine.harm.population import Population
from proxymine.harm.regression import MOST_TERMS, least_squares
from proxymine.harm.results import AmongSimilar
from proxymine.rules.cover import covered

MOST_PEOPLE, MOST_COLUMNS, MOST_LEVELS, FEWEST = 20_000, 25, 50, 10
MOST_PIECES_IN_ALL = 150


def recorded_sample(recorded: Recorded, population: Population) -> Ints:
    rows = population.everyone[recorded.known[population.everyone]]
    return (rows if population.weights is None else rows[population.weights[rows] > 0])[:MOST_PEOPLE]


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
    side, controls = Side(people, np.ones(len(people))), [*map(sample.column, names)]
    side = side if population.weights is None else Side(people, population.weights[rows[people]])
    # Columns that were not chosen as controls are many, so their rarer levels are pooled.
    levels = None if population.controls else MOST_LEVELS
    design = design_of(controls, side, min(pieces_for(len(people), controls), MOST_PIECES_IN_ALL // len(names)), levels)
    if len(design.owners) > min(len(people) / 3, MOST_TERMS):
        return found
    fit = least_squares(design, side, Outcomes.on_record(recorded).merit()[rows[people]], meets)
    if fit.slope is None or not np.isfinite(fit.error):
        return found
    return replace(found, difference=fit.slope, interval=fit.interval(population.options.alpha))
