"""What the counterfactual report says. Each statement is chosen here, once, and the templates print it."""

from collections.abc import Iterator

from proxymine.analyses.reporting import stored
from proxymine.record.causal.results import Counterfactual, GroupEffect
from proxymine.record.record import Record
from proxymine.report.disclosure import Disclosure
from proxymine.report.numbers import amount, percent
from proxymine.report.phrases import label, quoted, shown

VERDICTS = {
    "shown": "would have differed",
    "mixed": "would have differed both ways",
    "not-shown": "no difference shown",
}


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
