"""The use test from end to end: plan every change, score them all, then judge each rule."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from proxymine.capacity.proxy import Proxy
from proxymine.capacity.results import Capacity
from proxymine.data.table import Table
from proxymine.errors import ModelError
from proxymine.models.scorer import Scorer
from proxymine.progress import SILENT, Progress
from proxymine.rules.groups import Characteristic
from proxymine.use.answers import ScoredTable, control_rows
from proxymine.use.check import check_use_options
from proxymine.use.curves import IceCurves
from proxymine.use.effects import outcome
from proxymine.use.judge import Judge, ScoreScale, UseResult
from proxymine.use.options import UseOptions
from proxymine.use.outcomes import group_outcomes
from proxymine.use.plan import Plan
from proxymine.use.planner import Planner, untested
from proxymine.use.results import Claimant

DIRECT_PEOPLE = 2000
"""Most people changed each way in a direct test."""


def leave_untested(proxies: Sequence[Proxy], options: UseOptions, protected: Collection[str], why: str) -> UseResult:
    return UseResult({rule: untested(rule, options, protected, why) for proxy in proxies for rule in proxy.rules})


def measure_use(
    table: Table,
    scorer: Scorer,
    characteristics: Sequence[Characteristic],
    *,
    proxies: Sequence[Proxy],
    options: UseOptions,
    curves: bool = True,
) -> UseResult:
    """Test each proxy and alias. A model that misbehaves raises ``ModelError``."""
    check_use_options(table, options)
    return scorer.run(
        lambda: judge_rules(ScoredTable(table, scorer, options), characteristics, proxies, options, curves=curves)
    )


def judge_rules(
    scored: ScoredTable,
    characteristics: Sequence[Characteristic],
    proxies: Sequence[Proxy],
    options: UseOptions,
    *,
    curves: bool = True,
    progress: Progress = SILENT,
) -> UseResult:
    table, scorer, order = scored.table, scored.scorer, scored.people.shuffled
    inputs = scorer.summary.columns
    planner, plans = Planner(table, characteristics, options, inputs, scored.people), {}
    with progress.step("Choosing comparators", sum(1 + len(proxy.aliases) for proxy in proxies) + 1) as advance:
        for proxy in proxies:
            for rule in proxy.rules:
                plans[rule] = planner.plan(rule, options.max_tested, trace=curves and rule is proxy.capacity)
                advance(1)
        direct = list(planner.direct(min(options.max_tested, DIRECT_PEOPLE)))
    changes = [change for plan in (*plans.values(), *(one.plan for one in direct)) for change in plan.changes]
    answers = scored.answers(changes, progress)
    ice = IceCurves(table, scorer, answers, control_rows(table, order) if inputs is None else order[:0])
    plans, notes = (plans, []) if answers.noise else _with_curves(plans, ice, progress)
    scored.rows_scored += ice.rows_scored
    judge = Judge(replace(answers, rows_scored=scored.rows_scored), ScoreScale.of(scorer), options)
    named = planner.claimant
    return judge.judge(
        plans,
        judge.direct(direct, declared=inputs is not None),
        list(group_outcomes(characteristics, answers.table, order)),
        Claimant(text=named[1], actual=outcome(answers.table, named[0])) if named else None,
        [*planner.warnings(), *notes],
    )


def _with_curves(
    plans: dict[Capacity, Plan], ice: IceCurves, progress: Progress
) -> tuple[dict[Capacity, Plan], list[str]]:
    """Curves only describe, so a model that gives out here, as at the end of a query budget, costs no verdict."""
    traced = dict(plans)
    with progress.step("Tracing curves", len(plans)) as advance:
        for rule, plan in plans.items():
            try:
                curves = tuple(filter(None, map(ice.trace, plan.curves)))
            except ModelError as error:
                return traced, [f"Some curves are left out, which changes no verdict. {error}"]
            traced[rule] = replace(plan, use=replace(plan.use, curves=curves))
            advance(1)
    return traced, []
