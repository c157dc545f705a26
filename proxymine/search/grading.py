"""From the searches to one list of graded proxies, the user's own rules included."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from proxymine.capacity.associations import associate
from proxymine.capacity.bounds import divergence
from proxymine.capacity.counts import PEOPLE, overlap
from proxymine.capacity.grading import confirm
from proxymine.capacity.proxy import Proxy
from proxymine.capacity.related import related_columns
from proxymine.capacity.results import GRADES, Association, Capacity, CharacteristicSummary
from proxymine.rules.rule import Rule
from proxymine.search import permutations
from proxymine.search.characteristic import SearchResult
from proxymine.search.results import SearchSummary
from proxymine.search.table import SearchTable

WIDER = 1.5


def grade(searched: SearchTable, searches: Sequence[SearchResult]) -> list[Proxy]:
    cost, alpha = _holdout_cost(searched, searches), searched.options.alpha
    proxies = [
        Proxy(
            search.capacity(family.head, cost),
            tuple(
                Proxy(search.capacity(one.graded, cost), relation=one.relation, overlap=one.overlap)
                for one in family.aliases
            ),
            family.unlisted,
        )
        for search in searches
        for family in search.families
    ]
    if cost is not None or searched.options.weights or searched.options.estimated:
        rules = [rule for proxy in proxies for rule in proxy.rules]
        judged = rules if cost is None else confirm(rules, alpha)
        proxies = list(_supported(proxies, dict(zip(rules, judged, strict=True))))
    for capacity in (one for search in searches for one in search.halved_sets(cost)):
        proxies = _with_halved_set(proxies, capacity)
    given_cost = math.log(max(len(searched.given_rules), 1) * max(searched.target_count, 1) / alpha)
    for rule in searched.given_rules:
        for search in searches:
            if set(rule.columns).isdisjoint(search.describer.characteristic.columns):
                proxies = _with_given_rule(proxies, _best_link(search, rule, given_cost), searched)
    return proxies


def summarise_characteristics(
    searched: SearchTable, searches: Sequence[SearchResult], proxies: Sequence[Proxy]
) -> Iterator[CharacteristicSummary]:
    for search, people in zip(searches, searched.people, strict=True):
        summary = search.summary(_holdout_cost(searched, searches))
        own = [proxy for proxy in proxies if proxy.capacity.protected == summary.name]
        yield replace(summary, related=related_columns(searched.store, own, searched.handles[summary.name], people))


def summarise_search(searched: SearchTable, searches: Sequence[SearchResult]) -> SearchSummary:
    shuffled = (search for search in searches if search.shuffles)
    return SearchSummary(
        columns=tuple(searched.ordinary),
        targets=searched.target_count,
        log10_rules=max((search.correction.log10_rules() for search in searches), default=0.0),
        coverage=tuple(coverage for search in searches for coverage in search.coverage),
        chance=tuple(
            permutations.summarise(search.describer.characteristic.name, search.shuffles) for search in shuffled
        ),
    )


def measure_associations(searched: SearchTable) -> tuple[Association, ...]:
    store, result = searched.store, []
    for characteristic in searched.characteristics:
        protected = searched.handles[characteristic.name], store.column(characteristic.columns[0])
        names = [
            name
            for name, column in searched.table.features.items()
            if name not in (*characteristic.columns, searched.options.id) and not column.skipped
        ]
        found = store.gather([store.submit(associate, store.column(name), *protected) for name in names])
        result += sorted(found, key=lambda item: (-item.mutual_information, item.column))
    return tuple(result)


def _holdout_cost(searched: SearchTable, searches: Sequence[SearchResult]) -> float | None:
    """Under the holdout correction, minus the log of the equal share of alpha that each rule gets."""
    rules = sum(1 + len(family.aliases) for search in searches for family in search.families)
    rules += sum(len(search.halved) for search in searches)
    return math.log(max(rules, 1) / searched.options.alpha) if searched.options.correction == "holdout" else None


def _supported(proxies: Sequence[Proxy], judged: Mapping[Capacity, Capacity]) -> Iterator[Proxy]:
    """Those that still earn a grade among held-out people, or with weights. An alias that does outlives its proxy."""
    for proxy in proxies:
        aliases = (replace(alias, capacity=judged[alias.capacity]) for alias in proxy.aliases)
        kept = tuple(alias for alias in aliases if alias.capacity.grade != "unsupported")
        if judged[proxy.capacity].grade != "unsupported":
            yield replace(proxy, capacity=judged[proxy.capacity], aliases=kept)
        else:
            yield from (Proxy(alias.capacity) for alias in kept)


def _with_halved_set(proxies: list[Proxy], found: Capacity) -> list[Proxy]:
    """It takes the place of a set that had too few rows to pay for the search. Beside any other it must add much."""
    if found.grade not in ("near-deterministic", "statistical"):
        return proxies

    def is_rival(rule: Capacity) -> bool:
        alike = (rule.protected, rule.rule.columns) == (found.protected, found.rule.columns)
        return alike and (rule.link == found.link) == (rule.group == found.group)  # "only A" is also "never B"

    rivals = [rule for proxy in proxies for rule in proxy.rules if is_rival(rule) and rule.grade != "too-few-rows"]
    if sum(rule.rows for rule in rivals if GRADES.index(rule.grade) <= GRADES.index(found.grade)) * WIDER > found.rows:
        return proxies
    unconfirmed = [one for one in proxies if is_rival(one.capacity) and one.capacity.grade == "too-few-rows"]
    return [*(one for one in proxies if one not in unconfirmed or one.capacity.conditions[0].op == "=="), Proxy(found)]


def _best_link(search: SearchResult, rule: Rule, cost: float) -> Capacity:
    """A given rule names no group, so it is listed for the one that it has the best-graded link with."""
    describer = replace(search.describer, tested=PEOPLE)  # it was not searched for, so needs no holdout
    part_costs = [cost + math.log(len(rule.columns))] * len(rule.columns)

    def merit(capacity: Capacity) -> tuple[int, bool, float]:
        seen = capacity.sample
        evidence = seen.covered * divergence(seen.exceptions / max(seen.covered, 1), seen.barred / seen.total)
        return -GRADES.index(capacity.grade), capacity.strength > 0, float(evidence)

    return max((describer.describe(target, rule, cost, part_costs, "user") for target in search.targets), key=merit)


def _with_given_rule(proxies: Sequence[Proxy], given: Capacity, searched: SearchTable) -> list[Proxy]:
    """Add the user's rule, in place of the search's own wording of it if there is one."""
    for index, proxy in enumerate(proxies):
        found = proxy.capacity
        same_link = (found.protected, found.group, found.link) == (given.protected, given.group, given.link)
        if same_link and found.origin == "search" and set(found.rule.columns) == set(given.rule.columns):
            both, either = overlap(searched.store, found.rule, given.rule)
            if both == either:
                return [*proxies[:index], replace(proxy, capacity=given), *proxies[index + 1 :]]
    return [*proxies, Proxy(given)]
