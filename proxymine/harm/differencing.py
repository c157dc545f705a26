"""Whether two breakdowns of the same people, one taken from the other, could give the outcome of only a few."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from proxymine.data.table import FEWEST_HOLDERS, Ints
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.population import Population
from proxymine.harm.results import SafePair
from proxymine.harm.side import Side
from proxymine.harm.tables import crossings
from proxymine.rules.groups import Characteristic

MOST_CHECKED = 200
"""Two breakdowns with more segments than this between them are taken to be at risk."""


def safe_pairs(population: Population, outcomes: Outcomes, by: str = "") -> Iterator[SafePair]:
    """The pairs of characteristics that cannot be differenced among these people, who may be a segment of ``by``.

    The whole table also has the crossings of the impact ratios. An estimated group is no set of people, so it is safe.
    """
    recorded, everyone = population.recorded, population.side(outcomes.known)
    people = everyone.merged(known.codes[everyone.rows] for known in recorded)[0] if recorded[1:] else everyone
    breakdowns = [[known] for known in recorded] if by else crossings(recorded)
    parts = {"+".join(part.name for part in crossed): crossed for crossed in breakdowns}
    for names in combinations([*parts, *(groups.name for groups in population.estimated)], 2):
        if names[1] not in parts or not can_be_differenced(people, *(_cells(parts[name], people) for name in names)):
            yield SafePair(source=outcomes.source, by=by, protected=names)


def _cells(parts: Sequence[Characteristic], people: Side) -> Ints:
    """A number for each of these people's combination of classes, or -1 if any is unknown."""
    codes, sizes = np.array([part.codes[people.rows] for part in parts]), [len(part.classes) for part in parts]
    return np.where(codes.min(axis=0) < 0, -1, np.ravel_multi_index(tuple(codes), sizes, mode="clip"))


def can_be_differenced(side: Side, first: Ints, second: Ints) -> bool:
    """Whether some segments of one breakdown hold the same people as some of the other, but for one to four.

    ``first`` and ``second`` give the segment of each of the side's rows. Join the segments by the people whom they
    share, and that is a small cut of the graph (Stoer and Wagner). Segments too small to list are known only together.
    """
    import networkx

    cells = pd.DataFrame({"first": first, "second": second, "weight": side.counts})
    if side.persons is not None:
        cells["weight"] = 1 / cells.groupby(side.persons)["weight"].transform("size")
    for name in ("first", "second"):
        listed = cells.groupby(name)["weight"].transform("sum") >= FEWEST_HOLDERS - 1e-9
        cells[name] = cells[name].where(listed, -1)
    shared = cells.groupby(["first", "second"])["weight"].sum()
    graph = networkx.Graph()
    graph.add_weighted_edges_from((("first", a), ("second", b), people) for (a, b), people in shared.items())
    if len(graph) > MOST_CHECKED:
        return True
    unlisted = {("first", -1), ("second", -1)}
    parts = (graph.subgraph(nodes) for nodes in networkx.connected_components(graph) if nodes != unlisted)
    return any(networkx.stoer_wagner(part)[0] < FEWEST_HOLDERS - 1e-9 for part in parts)
