"""Plans the query files, within their budget.

The first has every test that can be planned before the model has answered anything. The second has what had to wait
for answers: computed proxies, and the verdicts that are still open.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, compress
from typing import Any

import numpy as np

from proxymine.capacity.results import GRADES, Capacity
from proxymine.data.changes import Change
from proxymine.data.export import defuse
from proxymine.dataset.dataset import Dataset, open_dataset
from proxymine.errors import InputError
from proxymine.exchange.answers import Answers
from proxymine.exchange.computed import PendingProxy, Surrogate, plan_proxy, rows_needed
from proxymine.exchange.gaps import pend_gaps
from proxymine.exchange.key import FirstFile, Key
from proxymine.exchange.queries import Queries, QueryFile, Returned, Twins
from proxymine.findings.search_result import SearchResult
from proxymine.models.inputs import withheld_columns
from proxymine.models.scored import ScoredTable, control_rows
from proxymine.models.variables import FEWEST_PEOPLE, Columns, ModelVariables, people_to_probe, probes, whole_variables
from proxymine.pipeline import search_table
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.settings.declared import MOST_TESTED, Settings
from proxymine.use.computed.candidates import PartialScore, find_candidates, linear_score
from proxymine.use.observed import Counts
from proxymine.use.plan import Plan
from proxymine.use.planner import Planner
from proxymine.use.rounds import FEWEST, SOME, has_more, is_fixed, is_worth
from proxymine.use.variations import DESCRIBED

SAMPLE, REPEATS = 500, 100
"""The fewest real rows that stand for the table, and the rows that are sent twice."""
SERIOUS_PEOPLE, LESSER_PEOPLE = 1000, 200
"""Most people changed each way in a test that could end in a red flag, and in any other."""


def prepare_queries(data: Any, settings: Settings, progress: Progress = SILENT) -> Key:
    """The key of the first query file for a table."""
    if not settings.favourable:
        raise InputError.of(
            "Say which outcome is favourable, since it is never guessed: {favourable} high, low, or a label."
        )
    with open_dataset(data, settings, progress) as dataset:
        return _prepare(dataset, progress)


def _prepare(dataset: Dataset, progress: Progress) -> Key:
    """Searches the table, plans the sample, the use tests and the gaps within the budget, and returns their key."""
    settings, (planner, queries) = dataset.settings, _planner_and_queries(dataset)
    limit, shuffled, named = settings.query_budget - REPEATS, planner.people.shuffled, planner.claimant
    sample = shuffled[: max(SAMPLE, settings.query_budget // 10)]
    places = queries.add(Change(sample, {}))
    queries.add(Change(control_rows(queries.table, shuffled), {}))
    controls = len(queries)
    claimant = (named[1], queries.add(Change(np.array([named[0]]), {}))[0]) if named else None
    if len(queries) > limit:
        least = len(queries) + REPEATS
        raise InputError(f"The control rows and repeats alone take {least:,} query rows.", "Raise {query_budget}.")

    search = search_table("audit", dataset, None, progress)
    with progress.step("Choosing comparators"):
        probed = () if settings.model_columns else _probes(planner, queries, limit - len(queries))
        plans, direct = _write_tests(search, planner, queries, limit)
        room = min(limit - len(queries), limit // 2)
        gaps = tuple(pend_gaps(dataset, queries, _variables_sent(planner, queries), room))
    if any(plan.lacking for plan in plans.values()) and not any(plan.trials for plan in plans.values()):
        raise InputError(
            f"No test fits in {settings.query_budget:,} query rows.", "Raise {query_budget}, or lower {max_tested}."
        )

    rows, generator = list(queries.places), np.random.default_rng(settings.seed)
    order = generator.permutation([*range(len(rows)), *generator.permutation(len(rows))[:REPEATS]]).tolist()
    known, favoured = (dataset.recorded.known, dataset.recorded.favourable) if dataset.recorded else (sample, None)
    sample = np.arange(dataset.table.rows)[queries.table.whole_rows][sample]
    return Key(
        groundwork=search,
        plans=tuple(plans.values()),
        counts=_counts_of(dataset, plans),
        direct=direct,
        probes=probed,
        gaps=gaps,
        sample=places,
        groups=tuple(
            (characteristic.name, group.name, tuple(compress(places, np.isin(codes, group.classes))))
            for characteristic in dataset.searched.characteristics
            for codes in [characteristic.codes[sample]]
            for group in characteristic.groups
        ),
        recorded=tuple(bool(favoured[r]) if known[r] else None for r in sample) if favoured is not None else (),
        claimant=claimant,
        controls=controls,
        warnings=tuple(planner.warnings()),
        order=tuple(order),
        sent=QueryFile.of([defuse(name) for name in queries.columns], [rows[place] for place in order]),
    )


def _planner_and_queries(dataset: Dataset) -> tuple[Planner, Queries]:
    """A planner, and an empty set of query rows over the model's named columns, or else all that are not withheld."""
    table, settings = dataset.individuals, dataset.settings
    named = list(table.names(settings.model_columns, "{model_column}"))
    withheld = withheld_columns(table, settings)
    queries = Queries(table, named or [name for name in table.columns if name not in withheld], withheld)
    if not queries.columns:
        raise InputError(
            "Every column identifies people or is ignored.", "Name the model's inputs with {model_column}."
        )
    y_true = dataset.store.gather(dataset.population).y_true if settings.outcome else None
    return Planner(table, dataset.searched.characteristics, settings, named or None, y_true), queries


def _variables_sent(planner: Planner, queries: Queries) -> list[Columns]:
    sent = set(queries.columns)
    return [columns for columns in whole_variables(queries.table, planner.fixed) if sent.intersection(columns)]


def _rules_by_priority(search: SearchResult) -> list[Capacity]:
    """The rules in the order in which they get query rows: by grade, and findings before their aliases."""
    leading = {proxy.capacity for proxy in search.proxies}
    return sorted(search.rules, key=lambda rule: (GRADES.index(rule.grade), rule not in leading, -rule.strength_bound))


def _plan_upfront(rule: Capacity, most: int, planner: Planner) -> Plan[Change]:
    """A rule's use test together with the test of each condition alone, which an audit would run only afterwards."""
    plan = planner.plan(rule, most)
    several = len(plan.subject.criterion) > 1
    return planner.with_conditions(rule, plan, min(most, DESCRIBED)) if several else plan


def _people_per_test(room: int, tests: int, most: int) -> int:
    """How many people each test can change within ``room`` rows. A person takes about two rows in each direction."""
    return min(max(room // (4 * max(tests, 1)), FEWEST), most)


def _counts_of(dataset: Dataset, plans: Mapping[Capacity, Plan[Twins]]) -> tuple[Counts, ...]:
    """The table's counts for each rule, with a grade for every part of its criterion that the model might apply."""

    def count(rule: Capacity, criterion: Sequence[str]) -> Counts:
        parts = (part for size in range(1, len(criterion)) for part in combinations(criterion, size))
        return dataset.count(rule, criterion, parts)

    return tuple(count(rule, plan.subject.criterion) for rule, plan in plans.items())


def _probes(planner: Planner, queries: Queries, room: int) -> tuple[tuple[Columns, Twins], ...]:
    """Rows that show which variables the model reads. They take a tenth of the room, and at most a quarter."""
    variables = _variables_sent(planner, queries)
    people = min(max(room // (10 * len(variables)), FEWEST_PEOPLE), people_to_probe(len(variables)))
    if 4 * people * len(variables) > room:
        return ()
    changes = probes(queries.table, planner.people.shuffled, variables, people)
    return tuple(zip(variables, map(queries.twins, changes), strict=True))


def _write_tests(
    search: SearchResult, planner: Planner, queries: Queries, limit: int
) -> tuple[dict[Capacity, Plan[Twins]], tuple[Plan[Twins], ...]]:
    """Add the rows of every use test, direct use and possible red flags first. Some room is left for the gaps."""
    settings, rules, start = search.settings, _rules_by_priority(search), len(queries)
    chosen = settings.max_tested != MOST_TESTED
    most, few = (settings.max_tested,) * 2 if chosen else (SERIOUS_PEOPLE, LESSER_PEOPLE)

    def write(rule: Capacity, people: int, limit: int) -> Plan[Twins]:
        plan = _plan_upfront(rule, people, planner)
        return queries.write(replace(plan, looks=2 if has_more(plan) and not is_fixed(settings) else 1), limit)

    serious, sent = [rule for rule in rules if rule.grade == "near-deterministic"], set(queries.columns)
    while True:
        own_use = planner.direct(min(few, most, SOME)).values()
        own_use_sent = (
            plan for plan in own_use if sent.intersection(queries.table.columns_of([plan.subject.protected]))
        )
        direct = tuple(queries.write(plan, limit) for plan in own_use_sent)
        plans, last = {}, most <= LESSER_PEOPLE
        for rule in serious:
            plans[rule] = write(rule, most, limit)
            if plans[rule].lacking and not last:
                break
        if last or not any(plan.lacking for plan in (*direct, *plans.values())):
            break
        most = max(most // 2, LESSER_PEOPLE)  # better to test them all on fewer people than to leave one out
        queries.truncate(start)
    lesser, limit = rules[len(serious) :], limit - (limit - len(queries)) // 3
    people = _people_per_test(limit - len(queries), len(lesser), few)
    plans |= {rule: write(rule, people, limit) for rule in lesser}
    return {rule: plans[rule] for rule in search.rules}, direct


def prepare_second(
    data: Any, key: Key, returned: Returned, answers: Answers, unsettled: Collection[Capacity], progress: Progress
) -> Key:
    """The key with tests for computed proxies and open verdicts. It is a second file's if they need any new row."""
    settings = replace(key.groundwork.settings, scheduler=None)  # a key from someone else must not name where data goes
    with open_dataset(data, settings, progress) as dataset, progress.step("Planning a second query file"):
        if dataset.table.sha256 != key.groundwork.data.sha256:
            raise InputError(
                f"{dataset.table.name} is not the table that the queries were written from, or has changed since. "
                "Give that table, or none: only a second query file needs it."
            )
        if (second := _plan_second(dataset, key, answers, unsettled)).sent is key.sent:
            return second
    favourable, cut = answers.scale.settings.favourable, answers.scale.settings.threshold
    first = FirstFile(order=key.order, sha256=key.sent.sha256, returned=returned, favourable=favourable, threshold=cut)
    return replace(second, first=first)


def _plan_second(dataset: Dataset, key: Key, answers: Answers, unsettled: Collection[Capacity]) -> Key:
    """The first file's key, with new plans and the rows that they need, within the budget."""
    settings, (planner, queries) = answers.scale.settings, _planner_and_queries(dataset)
    names = {defuse(name): name for name in queries.table.columns}
    queries.columns = [names[title] for title in key.sent.header[1:-1]]
    queries.places = {row[1:-1]: place for place, row in sorted(zip(key.order, key.sent.rows, strict=True))}
    answered = len(queries)
    # Rows that come again show whether the same model answers, and give it every level that it saw before.
    again = {*key.sample[:REPEATS], *queries.add(Change(control_rows(queries.table, planner.people.shuffled), {}))}
    limit = answered + settings.query_budget - len(again)

    plans = dict(zip(key.groundwork.rules, key.plans, strict=True))
    waiting = [rule for rule in _rules_by_priority(key.groundwork) if rule in unsettled]
    waiting = [rule for rule in waiting if plans[rule].lacking or not is_fixed(settings)]
    room = (limit - answered) * (2 / 3 if waiting else 1)
    computed = tuple(_plan_computed_proxies(dataset, key, answers, planner, queries, room))
    most = _people_per_test(limit - len(queries), len(waiting), settings.max_tested if is_fixed(settings) else SOME)
    for rule in waiting:
        old = plans[rule]
        before = max((len(test.rows.real) for test in old.tests if test.design), default=0)
        if old.lacking or is_worth(most, before):
            larger = replace(_plan_upfront(rule, max(most, before), planner), looks=1 + bool(old.trials))
            plans[rule] = old if (new := queries.write(larger, limit)).lacking else new
    key = replace(key, plans=tuple(plans.values()), counts=_counts_of(dataset, plans), computed=computed)
    if len(queries) == answered:
        return key

    rows = list(queries.places)
    order = np.random.default_rng(settings.seed).permutation(sorted({*again, *range(answered, len(rows))})).tolist()
    return replace(key, order=tuple(order), sent=QueryFile.of(key.sent.header[1:-1], [rows[place] for place in order]))


def _plan_computed_proxies(
    dataset: Dataset, key: Key, answers: Answers, planner: Planner, queries: Queries, room: float
) -> Iterator[PendingProxy]:
    """Finds candidates with a linear model of the first answers, and adds about ``room`` rows to test them."""
    scale, population = answers.scale, dataset.store.gather(dataset.population)
    moved = [answer.moved(scale.tolerance) for answer in answers.to([twins for _, twins in key.probes])]
    every = [columns for columns, _ in key.probes] or _variables_sent(planner, queries)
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
