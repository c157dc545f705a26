"""A causal graph drawn in layers, with causes above their effects."""

import math
from collections.abc import Collection, Sequence
from itertools import pairwise

from markupsafe import Markup

from proxymine.analyses.causal.results import CheckedGraph
from proxymine.report import drawing as draw
from proxymine.report.charts import FONT_SIZE, INK, TINT, WIDTH
from proxymine.report.document import Figure
from proxymine.report.markup import element
from proxymine.report.phrases import clipped, ems, shown

Place = str | tuple[str, str, int]
"""A node, or the point where an arrow crosses a layer."""
XY = tuple[float, float]
_HEIGHT, _MOST_ABREAST, _TALLEST = 24, 6, 640


def graph_figure(graph: CheckedGraph, protected: Collection[str], caption: str) -> Figure:
    arrows = "; ".join(f"{shown(cause)} → {shown(effect)}" for cause, effect in graph.arrows) or "none"
    key = "Each arrow runs from a cause to its effect. Protected columns are dark, and what they can change is shaded."
    key += " A dashed box is a cause that was not measured." if graph.latent else ""
    return Figure(f"{caption} {key}", _picture(graph, protected), f"The graph’s arrows: {arrows}.")


def _picture(graph: CheckedGraph, protected: Collection[str]) -> str:
    import networkx as nx

    drawn = nx.DiGraph()
    drawn.add_nodes_from(graph.nodes)
    drawn.add_edges_from(graph.arrows)
    depth = _depths(graph)
    routes: list[list[Place]] = [
        [cause, *((cause, effect, layer) for layer in range(depth[cause] + 1, depth[effect])), effect]
        for cause, effect in graph.arrows
    ]
    layers = _layers(depth, routes)
    step = max(min(72, _TALLEST / len(layers)), _HEIGHT + 12)
    spots, room = {}, {}
    for number, layer in enumerate(layers):
        weights = [1 if isinstance(place, str) else 0.2 for place in layer]
        unit = min(WIDTH / (sum(weights) or 1), 220)
        left = (WIDTH - unit * sum(weights)) / 2
        for place, weight in zip(layer, weights, strict=True):
            spots[place], room[place] = (left + unit * weight / 2, 2 + _HEIGHT / 2 + step * number), unit - 10
            left += unit * weight
    reached = {name for source in protected if source in drawn for name in nx.descendants(drawn, source)}
    parts = [part for route in routes for part in _arrow(_points(route, routes, spots))]
    for name in depth:
        fill = INK if name in protected else TINT if name in reached else "#fff"
        parts += _node(name, spots[name], room[name], fill, name in graph.latent)
    return draw.svg(round(step * (len(layers) - 1) + _HEIGHT + 4), parts)


def _depths(graph: CheckedGraph) -> dict[str, int]:
    """Each node's layer: the first below all its causes that has room."""
    depth: dict[str, int] = {}
    for name in dict.fromkeys((*graph.nodes, *(end for arrow in graph.arrows for end in arrow))):
        layer = max((depth.get(cause, 0) + 1 for cause, effect in graph.arrows if effect == name), default=0)
        while list(depth.values()).count(layer) >= _MOST_ABREAST:
            layer += 1
        depth[name] = layer
    return depth


def _layers(depth: dict[str, int], routes: Sequence[list[Place]]) -> list[list[Place]]:
    """Each is sorted by where its neighbours stand, which removes most crossings."""
    layers: list[list[Place]] = [[] for _ in range(max(depth.values(), default=0) + 1)]
    places: list[Place] = [*depth, *(place for route in routes for place in route[1:-1])]
    for place in places:
        layers[depth[place] if isinstance(place, str) else place[2]].append(place)
    links = [pair for route in routes for pair in pairwise(route)]
    for sweep in range(5):
        neighbours: dict[Place, list[Place]] = {place: [] for place in places}
        for upper, lower in links:
            neighbours[upper if sweep % 2 else lower].append(lower if sweep % 2 else upper)
        for layer in layers[:: -1 if sweep % 2 else 1]:
            at = {place: (index + 0.5) / len(row) for row in layers for index, place in enumerate(row)}
            near = {place: [at[other] for other in neighbours[place] or [place]] for place in layer}
            layer.sort(key=lambda place: sum(near[place]) / len(near[place]))
    return layers


def _points(route: list[Place], routes: Sequence[list[Place]], spots: dict[Place, XY]) -> list[XY]:
    """Arrows into one node end a little apart, so that their heads can be told from each other."""
    (x1, y1), *bends, (x2, y2) = (spots[place] for place in route)
    entering = sorted((other for other in routes if other[-1] == route[-1]), key=lambda other: spots[other[-2]])
    shift = (entering.index(route) - (len(entering) - 1) / 2) * min(14, 44 / len(entering))
    middle = [(x, y + side * _HEIGHT / 2) for x, y in bends for side in (-1, 1)]
    return [(x1, y1 + _HEIGHT / 2), *middle, (x2 + shift, y2 - _HEIGHT / 2 - 1)]


def _arrow(points: Sequence[XY]) -> list[Markup]:
    (x1, y1), (x2, y2) = points[-2:]
    angle = math.atan2(y2 - y1, x2 - x1)
    barbs = [(x2 - 9 * math.cos(angle + side), y2 - 9 * math.sin(angle + side)) for side in (-0.38, 0.38)]
    return [draw.path(points, fill="none", stroke=INK, stroke_width=1.1), draw.path([(x2, y2), *barbs], fill=INK)]


def _node(name: str, spot: XY, room: float, fill: str, latent: bool) -> list[Markup]:
    text, (x, y) = clipped(shown(name), max((room - 20) / FONT_SIZE, 2)), spot
    width = min(max(ems(text) * FONT_SIZE + 22, 56), max(room, 20))
    frame = {"x": round(x - width / 2, 1), "y": round(y - _HEIGHT / 2, 1), "width": round(width, 1), "height": _HEIGHT}
    ink = "#fff" if fill == INK else None
    return [
        element("rect", **frame, rx=5, fill=fill, stroke=INK, stroke_dasharray="4 3" if latent else None),
        element("text", text, x=round(x, 1), y=round(y + 4, 1), text_anchor="middle", fill=ink),
    ]
