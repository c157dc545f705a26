"""Whether two breakdowns of the same people, one taken from the other, could give the outcome of only a few."""

import pandas as pd

from proxymine.data.table import FEWEST_HOLDERS, Ints
from proxymine.harm.side import Side

MOST_CHECKED = 200
"""Two breakdowns with more segments than this between them are taken to be at risk."""


def can_be_differenced(side: Side, first: Ints, second: Ints) -> bool:
    """Whether some segments of one breakdown hold the same people as some of the other, but for one to four.

    ``first`` and ``second`` give each row's segment. Join the segments by the people whom they share, and that is a
    small cut of the graph (Stoer and Wagner). Segments too small to list are known only together.
    """
    import networkx

    cells = pd.DataFrame({"first": first[side.rows], "second": second[side.rows], "weight": side.counts})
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
    parts = (graph.subgraph(nodes) for nodes in networkx.connected_components(graph))
    return any(networkx.stoer_wagner(part)[0] < FEWEST_HOLDERS - 1e-9 for part in parts)
