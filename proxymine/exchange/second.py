"""A second query file, for what had to wait for answers: computed proxies, and the verdicts that are still open."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from proxymine.capacity.results import Capacity
from proxymine.data.changes import Change
from proxymine.data.export import defuse
from proxymine.dataset.dataset import Dataset, open_dataset
from proxymine.errors import InputError
from proxymine.exchange.answers import Answers
from proxymine.exchange.computed import PendingProxy, Surrogate, plan_proxy, rows_needed
from proxymine.exchange.first import (
    REPEATS,
    counts_of,
    people_per_test,
    plan_upfront,
    planner_and_queries,
    rules_by_priority,
    variables_sent,
)
from proxymine.exchange.key import FirstFile, Key
from proxymine.exchange.queries import Queries, Twins
from proxymine.exchange.query_file import QueryFile, Returned
from proxymine.models.scored import ScoredTable, control_rows
from proxymine.models.variables import ModelVariables
from proxymine.plumbing.progress import Progress
from proxymine.record.record import FollowUp
from proxymine.use.computed.candidates import find_candidates
from proxymine.use.computed.choose import PartialScore, linear_score
from proxymine.use.plan import Plan
from proxymine.use.planner import Planner
from proxymine.use.rounds import SOME, is_fixed, is_worth


def follow_up(
    key: Key, returned: Returned, answers: Answers, unsettled: Collection[Capacity], data: Any, progress: Progress
) -> tuple[FollowUp, Key | None]:
    """Whether a second query file could add to the first one's answers, and its key if so."""
    if key.first or answers.diagnostics.fault:
        return "none", None
    if data is None:
        return "no-table", None
    settings = replace(key.groundwork.settings, scheduler=None)  # a key from someone else must not name where data goes
    with open_dataset(data, settings, progress) as dataset, progress.step("Planning a second query file"):
        if dataset.table.sha256 != key.groundwork.data.sha256:
            raise InputError(
                f"{dataset.table.name} is not the table that the queries were written from, or has changed since. "
                "Give that table, or none: only a second query file needs it."
            )
        second = _plan_second(dataset, key, returned, answers, unsettled)
    return "offered" if second else "none", second


def _plan_second(
    dataset: Dataset, key: Key, returned: Returned, answers: Answers, unsettled: Collection[Capacity]
) -> Key | None:
    """The key of a second file, with rows for computed proxies and open verdicts. None if no row would be new."""
    settings, (planner, queries) = answers.scale.settings, planner_and_queries(dataset)
    names = {defuse(name): name for name in queries.table.columns}
    queries.columns = [names[title] for title in key.sent.header[1:-1]]
    queries.places = {row[1:-1]: place for place, row in sorted(zip(key.order, key.sent.rows, strict=True))}
    answered = len(queries)
    # Rows that come again show whether the same model answers, and give it every level that it saw before.
    again = {*key.sample[:REPEATS], *queries.add(Change(control_rows(queries.table, planner.people.shuffled), {}))}
    limit = answered + settings.query_budget - len(again)

    plans = dict(zip(key.groundwork.rules, key.plans, strict=True))
    waiting = [rule for rule in rules_by_priority(key.groundwork) if rule in unsettled]
    waiting = [rule for rule in waiting if plans[rule].lacking or not is_fixed(settings)]
    room = (limit - answered) * (2 / 3 if waiting else 1)
    computed = tuple(_plan_computed_proxies(dataset, key, answers, planner, queries, room))
    most = people_per_test(limit - len(queries), len(waiting), settings.max_tested if is_fixed(settings) else SOME)
    for rule in waiting:
        plans[rule] = _retest(rule, plans[rule], most, planner, queries, limit)
    if len(queries) == answered:
        return None

    rows = list(queries.places)
    order = np.random.default_rng(settings.seed).permutation(sorted({*again, *range(answered, len(rows))})).tolist()
    first = FirstFile(
        order=key.order,
        sha256=key.sent.sha256,
        returned=returned,
        favourable=settings.favourable,
        threshold=settings.threshold,
    )
    return replace(
        key,
        plans=tuple(plans.values()),
        counts=counts_of(dataset, plans),
        computed=computed,
        order=tuple(order),
        sent=QueryFile.of(key.sent.header[1:-1], [rows[place] for place in order]),
        first=first,
    )


def _retest(rule: Capacity, old: Plan[Twins], most: int, planner: Planner, queries: Queries, limit: int) -> Plan[Twins]:
    """A new plan for the rule if the old one was incomplete or can be usefully enlarged, and the new one fits."""
    before = max((len(test.rows.real) for test in old.tests if test.design), default=0)
    if not (old.lacking or is_worth(most, before)):
        return old
    new = queries.write(replace(plan_upfront(rule, max(most, before), planner), looks=1 + bool(old.trials)), limit)
    return old if new.lacking else new


def _plan_computed_proxies(
    dataset: Dataset, key: Key, answers: Answers, planner: Planner, queries: Queries, room: float
) -> Iterator[PendingProxy]:
    """Finds candidates with a linear model of the first answers, and adds about ``room`` rows to test them."""
    scale, population = answers.scale, dataset.store.gather(dataset.population)
    moved = [answer.moved(scale.tolerance) for answer in answers.to([twins for _, twins in key.probes])]
    every = [columns for columns, _ in key.probes] or variables_sent(planner, queries)
    variables = ModelVariables.of(every, queries.columns if dataset.settings.model_columns else None, moved)
    read = {name for columns in variables.read for name in columns}
    cells = zip(queries.columns, zip(*list(queries.places)[: len(answers.scores.values)], strict=True), strict=True)
    if not (sent := {name: texts for name, texts in cells if name in read}):
        return
    returned = linear_score(answers.scores.values, scale.scores.scores.values, scale.higher_is_favourable)
    surrogate = PartialScore(
        ScoredTable(queries.table, Surrogate(queries.table, sent, returned), planner.people.shuffled)
    )
    candidates = find_candidates(surrogate, variables, population, key.groundwork.rules) or []
    share = room / max(sum(map(rows_needed, candidates)), 1)
    for candidate in candidates:
        if pending := plan_proxy(candidate, share, surrogate, variables, planner.people, population, queries):
            yield pending
