"""Page one of a counterfactual report, which also gives the terminal its summary."""

from collections.abc import Iterator

from proxymine.analyses.causal.results import Counterfactual, CounterfactualClaimant, Effects
from proxymine.errors import InputError
from proxymine.record.record import Record
from proxymine.report.blurred import Withheld
from proxymine.report.document import Block, Bullets, Callout, Facts, Heading, Paragraph, Strong
from proxymine.report.numbers import amount, count, percent
from proxymine.report.phrases import message, quoted, shown
from proxymine.report.sections.assumptions import CONTESTED
from proxymine.report.sections.estimates import on_own_scale
from proxymine.report.suppression import limit_of

VERDICTS = {
    "shown": "would have differed",
    "mixed": "would have differed both ways",
    "not-shown": "no difference shown",
}


def result_of(record: Record) -> Counterfactual:
    if record.counterfactual is None or not record.counterfactual.worlds:
        raise InputError("The record holds no counterfactual results. Restore it from a copy, or run again.")
    return on_own_scale(record.counterfactual) if limit_of(record) else record.counterfactual


def verdict(record: Record) -> str:
    result = result_of(record)
    name = shown(result.protected, brief=True)
    return {
        "shown": f"If the causal graph is right, the model’s answers would have differed had {name} been different.",
        "mixed": f"If the causal graph is right, a different {name} would have helped some people and harmed others.",
        "not-shown": f"Under this causal graph, a different {name} was not shown to change the model’s answers "
        "materially. That is not a certificate of fairness.",
    }[result.worlds[0].total.verdict]


def highlights(record: Record) -> tuple[str, ...]:
    return (*_found(record), *_hinges(record))


def brief(record: Record) -> tuple[Block, ...]:
    cautions = (f"Warning: {message(one)}" for one in record.warnings)
    return Paragraph(Strong(verdict(record)), "lead"), Bullets((*highlights(record), *cautions))


def front(record: Record) -> tuple[Block, ...]:
    result, model = result_of(record), record.model
    name, decisions = shown(result.protected), result.decision_rule
    left_out = f"; {count(result.rows_left_out, 'row')} with no {name} left out" if result.rows_left_out else ""
    direction = f"{'Higher' if result.higher_is_favourable else 'Lower'} is better for the person."
    examined = (
        ("Table", f"{shown(record.data.name, brief=True)}: {count(result.people, 'row')}{left_out}"),
        ("Model", f"{shown(model.description)}. Its score is {shown(model.score)}." if model else "not recorded"),
        ("Favourable", direction + (f" The favourable decision is {shown(decisions)}." if decisions else "")),
        (
            "Question",
            f"Each person was given each other value of {name}. The columns that it affects, "
            "according to the user’s graph, were changed to match. Then the model was asked again.",
        ),
    )
    limits = (
        "It does not show that the graph is right. Data can contradict a graph, but never prove one.",
        "No search for proxies was made, and nothing here says whether a difference is lawful.",
        CONTESTED,
    )
    return (
        Paragraph(Strong(verdict(record)), "lead"),
        *(Callout(message(warning), "amber") for warning in record.warnings),
        *(Heading("What was examined"), Facts(examined)),
        *(Heading("What was found"), Bullets(tuple(_found(record)))),
        *(Heading("How much hangs on the assumptions"), Bullets(tuple(_hinges(record)))),
        *(Heading("What this does not show"), Bullets(limits)),
    )


def _found(record: Record) -> Iterator[str]:
    result = result_of(record)
    world = result.worlds[0]
    if not isinstance(size := world.total.overall.absolute_change.value, Withheld):
        changed = world.sweep[0].changed_share if world.sweep else None
        yield (
            f"A person’s score would have moved by {amount(size)} on average, up or down. For scale, the scores’ "
            f"standard deviation is {amount(result.score_spread)}."
            + ("" if changed is None else f" The decision would have changed in {percent(changed)} of cases.")
        )
    yield _largest(result, world.total)
    if result.paths:
        rest = result.paths.remaining
        yield (
            f"Leaving aside the paths named as acceptable, the average move is "
            f"{amount(rest.overall.absolute_change.value)} ({VERDICTS[rest.verdict]})."
        )
    if result.claimant and result.claimant.others:
        yield _claimant(result.claimant, result)


def _largest(result: Counterfactual, effects: Effects) -> str:
    """The move whose benefit is best supported, so that a handful of people cannot make the headline."""
    sign = 1 if result.higher_is_favourable else -1
    bounded = [move for move in effects.moves if move.change.low is not None and move.change.high is not None]
    best = max(
        bounded, key=lambda move: min(sign * (move.change.low or 0), sign * (move.change.high or 0)), default=None
    )
    if best is None or min(sign * (best.change.low or 0), sign * (best.change.high or 0)) <= 0:
        return "No group was shown to do better on average with another value."
    return (
        f"The clearest disadvantage: people recorded as {quoted(best.group or '', brief=True)} would on average have "
        f"scored {amount(abs(best.change.value))} {'higher' if sign > 0 else 'lower'} as "
        f"{quoted(best.to or '', brief=True)}."
    )


def _claimant(claimant: CounterfactualClaimant, result: Counterfactual) -> str:
    best = (max if result.higher_is_favourable else min)(claimant.others, key=lambda other: other.score.value)
    which = ", the other value that would have served them best" if len(claimant.others) > 1 else ""
    return (
        f"The claimant ({shown(claimant.text, brief=True)}), recorded as {quoted(claimant.group, brief=True)}, scored "
        f"{amount(claimant.actual.score)}. The estimate is {amount(best.score.value)} as "
        f"{quoted(best.to, brief=True)}{which}."
    )


def _hinges(record: Record) -> Iterator[str]:
    worlds = result_of(record).worlds
    sizes = [point.mean_absolute_change for point in worlds[0].sweep]
    kept = (
        "These figures assume that everything else about a person would have stayed exactly the same, "
        "which no data can test."
    )
    if len(sizes) > 1 and not isinstance(sizes[0], Withheld):
        kept += f" If it would not, the average move lies between {amount(min(sizes))} and {amount(max(sizes))}."
    yield kept
    if len(worlds) == 1:
        yield "Only one graph was tried. Another may give another answer."
        return
    totals = [world.total.overall.absolute_change.value for world in worlds]
    agreed = "is the same under all" if len({world.total.verdict for world in worlds}) == 1 else "depends on the graph"
    spread = (
        ""
        if isinstance(totals[0], Withheld)
        else f" The average move runs from {amount(min(totals))} to {amount(max(totals))}."
    )
    yield f"{len(worlds)} graphs were compared, and the conclusion {agreed}.{spread}"
