"""The counterfactual report, and the sections that a graph or a true outcome adds to an audit's.

Each statement is chosen here, once, and the templates print it.
"""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

from proxymine.analyses import reporting
from proxymine.analyses.reporting import stored
from proxymine.errors import InputError
from proxymine.record.causal import SHARED, CheckedGraph, Counterfactual, GraphResult, GroupEffect
from proxymine.record.record import Record
from proxymine.report import charts
from proxymine.report.audit import methods_annex, outline_with
from proxymine.report.charts import FONT_SIZE, INK, TINT, WIDTH, Bar, Point, Series, chart
from proxymine.report.disclosure import FEWEST_PEOPLE, Disclosure
from proxymine.report.numbers import amount, change, percent
from proxymine.report.outline import Outline
from proxymine.report.phrases import clipped, ems, label, quoted, shown
from proxymine.report.templating import Templates
from proxymine.report.wording import warnings

VERDICTS = {
    "shown": "would have differed",
    "mixed": "would have differed both ways",
    "not-shown": "no difference shown",
}
_TEMPLATES = Templates(__package__, sys.modules[__name__], charts, reporting, warnings, VERDICTS=VERDICTS)
AUDIT_SECTIONS = (_TEMPLATES.sections("audit.html"),)


def statements(record: Record) -> Iterator[str]:
    """The verdict, and then the points of page one."""
    result = stored(record.counterfactual)
    name = label(result.protected)
    yield {
        "shown": f"If the causal graph is right, the model’s answers would have differed had {name} been different.",
        "mixed": f"If the causal graph is right, a different {name} would have helped some people and harmed others.",
        "not-shown": f"Under this causal graph, a different {name} was not shown to change the model’s answers "
        "materially. That is not a certificate of fairness.",
    }[result.worlds[0].total.verdict]
    yield from findings(record)
    yield from assumptions(record)


def findings(record: Record) -> Iterator[str]:
    """Sentences on what would have differed. A public copy gets only the direction, as a mean can count people."""
    result, disclosure = stored(record.counterfactual), Disclosure.of(record)
    world, higher = result.worlds[0], result.higher_is_favourable
    if disclosure.is_public:
        yield _clearest_disadvantage(result, disclosure)
        return
    changed = world.sweep[0].changed_share
    yield (
        f"A person’s score would have moved by {amount(result.mean_absolute_change)} on average, up or down. For "
        f"scale, the scores’ standard deviation is {amount(result.score_spread)}."
    ) + ("" if changed is None else f" The decision would have changed in {percent(changed)} of cases.")
    yield _clearest_disadvantage(result, disclosure)
    if result.paths:
        rest = result.paths.remaining
        size = amount(rest.overall.absolute_change.value)
        yield f"Leaving aside the paths named as acceptable, the average move is {size} ({VERDICTS[rest.verdict]})."
    if (person := result.claimant) and person.others:
        best = (max if higher else min)(person.others, key=lambda other: other.score.value)
        which = ", the other value that would have served them best" * (len(person.others) > 1)
        yield (
            f"The claimant ({shown(person.text, brief=True)}), recorded as {quoted(person.group, brief=True)}, scored "
            f"{amount(person.actual.score)}. The estimate is {amount(best.score.value)} as "
            f"{quoted(best.to, brief=True)}{which}."
        )


def assumptions(record: Record) -> Iterator[str]:
    """How far the answer depends on the noise that is kept, and on the graph."""
    worlds, exact = stored(record.counterfactual).worlds, not Disclosure.of(record).is_public

    def spread(opening: str, moves: list[float]) -> str:
        return f" {opening} lies between {amount(min(moves))} and {amount(max(moves))}." if exact and moves[1:] else ""

    yield (
        "This assumes that everything else about a person would have stayed exactly the same, which no data can test."
    ) + spread("If it would not, the average move", [point.mean_absolute_change for point in worlds[0].sweep])
    if len(worlds) == 1:
        yield "Only one graph was tried. Another may give another answer."
        return
    conclusion = (
        "depends on the graph" if len({world.total.verdict for world in worlds}) > 1 else "is the same under all"
    )
    moves = spread("The average move", [world.total.overall.absolute_change.value for world in worlds])
    yield f"{len(worlds)} graphs were compared, and the conclusion {conclusion}.{moves}"


def _clearest_disadvantage(result: Counterfactual, disclosure: Disclosure) -> str:
    """Names the group that would most surely have scored better as another, going by its interval's nearer end."""
    sign = 1 if result.higher_is_favourable else -1

    def least_gain(move: GroupEffect) -> float:
        return min(sign * (move.change.low or 0), sign * (move.change.high or 0))

    gains = [move for move in result.worlds[0].total.moves if least_gain(move) > 0 and move.people >= disclosure.fewest]
    if not gains:
        return "No group was shown to do better on average with another value."
    move = max(gains, key=least_gain)
    group, instead = (quoted(name or "", brief=True) for name in (move.group, move.to))
    better = (
        "better" if disclosure.is_public else f"{amount(abs(move.change.value))} {'higher' if sign > 0 else 'lower'}"
    )
    return f"The clearest disadvantage: people recorded as {group} would on average have scored {better} as {instead}."


def change_bars(groups: Sequence[GroupEffect]) -> list[Bar]:
    return [
        Bar(shown(group.group or ""), found.value, change(found.value), (found.low, found.high), solid=False)
        for group in groups
        if (found := group.change).low is not None and found.high is not None and group.people >= FEWEST_PEOPLE
    ]


def sweep_series(worlds: Sequence[GraphResult]) -> list[Series]:
    return [
        Series(f"Graph {number}", [Point(point.correlation, point.mean_absolute_change) for point in world.sweep])
        for number, world in enumerate(worlds, start=1)
    ]


def graph_chart(graph: CheckedGraph, characteristics: Sequence[str]) -> str:
    """An arc diagram of the graph, with causes above effects, protected columns dark and their descendants shaded."""
    import networkx as nx

    dag = nx.DiGraph(graph.arrows)
    dag.add_nodes_from(graph.nodes)
    if not dag or set(dag) != set(graph.nodes) or not nx.is_directed_acyclic_graph(dag):
        raise InputError("The record's graph is empty or has a cycle, so it has been altered. Restore it from a copy.")
    given = {part.strip().casefold() for name in characteristics for part in (name, *name.split("+"))}
    protected = [name for name in dag if name.casefold() in given]
    fills = {name: TINT for source in protected for name in nx.descendants(dag, source)} | dict.fromkeys(protected, INK)
    places = {name: place for place, name in enumerate(graph.nodes)}
    labels = {name: clipped(shown(name), 18) for name in places}
    half = max(map(ems, labels.values())) * FONT_SIZE / 2 + 12  # of a box's width, in points
    step = min(max(600 // len(places), 24), 40)  # from one box to the next

    def draw(axes: Any) -> None:
        axes.set(xlim=(-WIDTH / 2, WIDTH / 2), ylim=(len(places) - 0.5, -0.5))
        axes.set_axis_off()
        for name, place in places.items():
            fill, line = fills.get(name, "white"), "--" if name in graph.latent else "-"
            axes.barh(place, 2 * half, height=0.6, left=-half, color=fill, edgecolor=INK, linestyle=line)
            axes.text(0, place, labels[name], color="white" if fill == INK else "black", ha="center", va="center")
        for cause, effect in dag.edges:
            start, end, side = places[cause], places[effect], (-1) ** places[cause]  # causes take the sides in turn
            bend = side * min(0.6, (WIDTH - 2 * half - 20) / ((end - start) * step))
            arrow = {"arrowstyle": "-|>", "color": INK, "connectionstyle": f"arc3, rad={-bend}", "shrinkA": 0}
            axes.annotate("", (side * half, end - 0.1), (side * half, start + 0.1), arrowprops=arrow)

    return chart(draw, height=step * len(places), left=0, right=0, top=0, bottom=0)


def audit_outline(record: Record) -> Outline:
    return outline_with(record, AUDIT_SECTIONS, methods_annex())


def outline(record: Record) -> Outline:
    options = reporting.stored(record.counterfactual).settings
    return reporting.analysis_outline(
        "Counterfactual report",
        "But for",
        statements,
        _TEMPLATES,
        body=map(_TEMPLATES.sections, ("effects.html", "sensitivity.html")),
        annexes=(_TEMPLATES.sections("equations.html"), methods_annex(SHARED, lambda _: options)),
    )
