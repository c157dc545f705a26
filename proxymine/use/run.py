"""The use test from end to end: change people, ask the model, and judge each rule."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from proxymine.capacity.proxy import Proxy
from proxymine.capacity.results import Capacity
from proxymine.data.table import Table
from proxymine.errors import ModelError
from proxymine.models.scorer import Scorer
from proxymine.progress import SILENT, Progress
from proxymine.rules.groups import Characteristic
from proxymine.use.answers import Answer, ScoredTable, control_rows
from proxymine.use.changes import Change
from proxymine.use.check import check_use_options
from proxymine.use.curves import IceCurves
from proxymine.use.effects import outcome
from proxymine.use.flags import flag_of_use
from proxymine.use.judge import Judge, ScoreScale, UseResult
from proxymine.use.options import UseOptions
from proxymine.use.outcomes import group_outcomes
from proxymine.use.plan import Plan
from proxymine.use.planner import Planner, untested
from proxymine.use.results import FLAGS, Claimant, Use
from proxymine.use.rounds import Schedule, run_rounds

MOST_DESCRIBED, DESCRIBING_ROWS = 8, 5000
"""So many findings are also tried with other comparators and along curves, for about so many rows each."""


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
    planner = Planner(table, [one.at(table.whole_rows) for one in characteristics], options, inputs, scored.people)
    answered: dict[Change, Answer] = {}

    def ask(plans: Iterable[Plan]) -> Judge:
        new = (change for plan in plans for change in plan.changes if change not in answered)
        answers = scored.answers(list(dict.fromkeys(new)), progress)
        answered.update(answers.changes)
        return Judge(replace(answers, changes=answered), ScoreScale.of(scorer), options)

    schedule = Schedule(proxies, options, scored.rows_left)
    direct = list(planner.direct(schedule.direct_people))
    ask(one.plan for one in direct)
    plans, uses = run_rounds(planner, schedule, ask, progress)
    with progress.step("Describing the most serious findings"):
        for rule in uses:
            if len(rule.parts) > 1 and uses[rule].verdict in ("shown", "mixed") and scored.rows_left > DESCRIBING_ROWS:
                plans[rule] = planner.with_conditions(rule, plans[rule])
                ask([plans[rule]] if scored.rows_left < np.inf else [])
        affordable = int(min(MOST_DESCRIBED, scored.rows_left / 4 / DESCRIBING_ROWS))
        for rule in _worth_describing(proxies, uses)[:affordable]:
            plan = plans[rule] if plans[rule].single_conditions else planner.with_conditions(rule, plans[rule])
            plans[rule] = planner.described(rule, plan, trace=curves)
    answers = ask(plans.values()).answers
    ice = IceCurves(table, scorer, answers, control_rows(table, order) if inputs is None else order[:0])
    plans, notes = (plans, []) if answers.noise else _with_curves(plans, ice, progress)
    scored.rows_scored += ice.rows_scored
    judge = Judge(replace(answers, rows_scored=scored.rows_scored), ScoreScale.of(scorer), options)
    named = planner.claimant
    return judge.judge(
        plans,
        judge.direct(direct, declared=inputs is not None),
        list(group_outcomes([one.at(scored.covers) for one in characteristics], scored.whole.scores)),
        Claimant(text=named[1], actual=outcome(answers.table, named[0])) if named else None,
        [*planner.warnings(), *schedule.warnings(), *notes],
    )


def _worth_describing(proxies: Sequence[Proxy], uses: Mapping[Capacity, Use]) -> list[Capacity]:
    """The user's own rules and the red flags, then the plainest rule on each set of columns, most serious first."""

    def seriousness(rule: Capacity) -> tuple[float, ...]:
        flag, close = FLAGS.index(flag_of_use(rule.grade, uses[rule])), rule.grade == "near-deterministic"
        return rule.origin != "user", flag, not close, len(rule.parts), -round(rule.mutual_information, 12)

    ranked = sorted((proxy.capacity for proxy in proxies if proxy.capacity in uses), key=seriousness)
    first = {(rule.protected, rule.rule.columns): rule for rule in reversed(ranked)}.values()
    return sorted(ranked, key=lambda rule: rule not in first and rule not in ranked[: MOST_DESCRIBED // 2])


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
