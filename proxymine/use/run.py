"""The use test from end to end: plan every change, score them all, then judge each claim."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from proxymine.data.table import Table
from proxymine.errors import ModelError
from proxymine.models.scorer import Scorer
from proxymine.progress import SILENT, Progress
from proxymine.rules.groups import Characteristic
from proxymine.use.answers import Answers, collect_answers
from proxymine.use.check import check_use_options
from proxymine.use.claim import Claim
from proxymine.use.controls import control_rows
from proxymine.use.curves import Tracer
from proxymine.use.effects import outcome
from proxymine.use.judge import Judge, Judgement, Scale
from proxymine.use.observed import split_decision
from proxymine.use.outcomes import group_outcomes, input_warnings
from proxymine.use.plan import Plan
from proxymine.use.planner import Planner, untested
from proxymine.use.results import Claimant
from proxymine.use.settings import UseSettings

DIRECT_PEOPLE = 2000
"""Most people changed each way in a direct test."""


def leave_untested(claims: Sequence[Claim], settings: UseSettings, protected: Collection[str], why: str) -> Judgement:
    return Judgement([untested(claim, settings, protected, why) for claim in claims], None, [[] for _ in claims])


def planning_warnings(
    planner: Planner, table: Table, settings: UseSettings, inputs: Collection[str] | None, protected: Collection[str]
) -> list[str]:
    decision = [split_decision(table, settings.decision)[0].name] if settings.decision else []
    left_out = table.whole_features([*settings.ignore, *decision, *filter(None, [settings.id])])
    return [
        *input_warnings(inputs, table, left_out, protected),
        *(
            f"The comparator {text!r} was not used: it takes nobody out of a listed criterion."
            for text in sorted(planner.unused_comparators)
        ),
    ]


def measure_use(
    table: Table,
    claims: Sequence[Claim],
    scorer: Scorer | None,
    settings: UseSettings,
    *,
    characteristics: Sequence[Characteristic] = (),
    aliases: Collection[Claim] = (),
    progress: Progress = SILENT,
) -> Judgement:
    """One ``Use`` for each claim, and the facts that they share. A model that misbehaves raises ``ModelError``.

    The claims that are also in ``aliases`` get no curves.
    """
    check_use_options(table, settings)
    every = [*{one.name: one for one in (*characteristics, *(c.target.characteristic for c in claims))}.values()]
    protected = {*map(table.feature_of, settings.protected), *(name for one in every for name in one.columns)}
    if scorer is None:
        return leave_untested(claims, settings, protected, "No model was tested.")

    inputs = scorer.summary.columns
    planner, plans = Planner(table, settings, protected, inputs), []
    with progress.step("Choosing comparators", len(claims) + 1) as advance:
        for claim in claims:
            plans.append(planner.plan(claim, settings.max_tested, trace=claim not in aliases))
            advance(1)
        direct = list(planner.direct(min(settings.max_tested, DIRECT_PEOPLE)))
    order = planner.people.shuffled
    changes = [change for plan in (*plans, *(one.plan for one in direct)) for change in plan.changes]

    def ask() -> tuple[Answers, list[Plan], list[str]]:
        answers = collect_answers(table, changes, scorer, order, progress)
        tracer = Tracer(table, scorer, answers, control_rows(table, order) if inputs is None else order[:0])
        traced, notes = (plans, []) if answers.noise else _with_curves(plans, tracer, progress)
        return replace(answers, rows_scored=answers.rows_scored + tracer.rows_scored), traced, notes

    answers, plans, notes = scorer.run(ask)
    judge = Judge(answers, Scale(scorer.higher_is_favourable, scorer.threshold, scorer.decision_rule), settings)
    named = planner.claimant
    return judge.judge(
        plans,
        judge.direct(direct, declared=inputs is not None),
        list(group_outcomes(every, answers.table, order)),
        Claimant(text=named[1], actual=outcome(answers.table, named[0])) if named else None,
        [*planning_warnings(planner, table, settings, inputs, protected), *notes],
    )


def _with_curves(plans: list[Plan], tracer: Tracer, progress: Progress) -> tuple[list[Plan], list[str]]:
    """Curves only describe, so a model that gives out here, as at the end of a query budget, costs no verdict."""
    traced = list(plans)
    with progress.step("Tracing curves", len(plans)) as advance:
        for place, plan in enumerate(plans):
            try:
                curves = tuple(filter(None, map(tracer.trace, plan.curves)))
            except ModelError as error:
                return traced, [f"Some curves are left out, which changes no verdict. {error}"]
            traced[place] = replace(plan, use=replace(plan.use, curves=curves))
            advance(1)
    return traced, []
