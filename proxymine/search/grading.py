"""From the searches to one list of graded proxies, the user's own rules included.

A cost is minus the log of a rule's share of alpha. A ``Capacity`` is a rule with its evidence and its grade. Its link
says whether it covers "only" a group's members or "never" covers them.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from proxymine.capacity.associations import associate
from proxymine.capacity.bounds import divergence
from proxymine.capacity.grading import confirm
from proxymine.capacity.results import GRADES, Association, Capacity, CharacteristicSummary, Proxy
from proxymine.rules.cover import overlap
from proxymine.rules.rule import Rule
from proxymine.search.characteristic import CharacteristicSearch
from proxymine.search.results import SearchSummary
from proxymine.search.table import SearchTable

Searches = Sequence[CharacteristicSearch]
WIDER = 1.5
MAIN_WORD = 0.1
"""A word of a set is also a finding of its own if it covers this share as many people as the set."""


def grade(searched: SearchTable, searches: Searches) -> list[Proxy]:
    """The proxies of all the searches, with their final grades, and with the user's own rules among them."""
    cost, alpha = _holdout_cost(searched, searches), searched.options.alpha
    proxies = [proxy for search in searches for proxy in search.proxies(cost)]
    if cost is not None or searched.options.weights or searched.options.estimated:
        rules = [rule for proxy in proxies for rule in proxy.rules]
        judged = zip(rules, rules if cost is None else confirm(rules, alpha), strict=True)
        proxies = list(_revised(proxies, {rule: new for rule, new in judged if new.grade != "unsupported"}))
    for search in searches:
        for target, rule, own_cost in search.split_sample_sets:
            found = search.describer.describe(target, rule, cost or own_cost, [cost or own_cost], "half")
            proxies = _with_split_sample_set(proxies, found)
    given_cost = math.log(max(len(searched.given_rules), 1) * max(searched.target_count, 1) / alpha)
    for rule in searched.given_rules:
        for search in searches:
            if set(rule.columns).isdisjoint(search.characteristic.columns):
                proxies = _with_given_rule(proxies, _best_link(search, rule, given_cost), searched)
    return proxies


def summarise(
    searched: SearchTable, searches: Searches, proxies: Sequence[Proxy]
) -> tuple[tuple[CharacteristicSummary, ...], SearchSummary]:
    """The record's entry for each characteristic; and its account of the search, and of what the shuffles found."""
    characteristics = tuple(search.summary(proxies, _holdout_cost(searched, searches)) for search in searches)
    return characteristics, SearchSummary(
        columns=tuple(searched.ordinary),
        targets=searched.target_count,
        log10_rules=max((search.correction.log10_rules() for search in searches), default=0.0),
        coverage=tuple(coverage for search in searches for coverage in search.coverage),
        chance=tuple(chance for search in searches if (chance := search.chance())),
    )


def measure_associations(searched: SearchTable) -> tuple[Association, ...]:
    """Each whole column's association with each characteristic, by falling mutual information."""
    store, result = searched.store, []
    usable = [name for name, column in searched.table.features.items() if not column.skipped]
    for characteristic in searched.characteristics:
        protected = searched.handles[characteristic.name], store.column(characteristic.columns[0])
        names = [name for name in usable if name not in (*characteristic.columns, searched.options.id)]
        found = store.gather([store.submit(associate, store.column(name), *protected) for name in names])
        result += sorted(found, key=lambda association: (-association.mutual_information, association.column))
    return tuple(result)


def _holdout_cost(searched: SearchTable, searches: Searches) -> float | None:
    """Under the holdout correction, minus the log of the equal share of alpha that each rule gets."""
    rules = sum(1 + len(family.aliases) for search in searches for family in search.families)
    rules += sum(len(search.split_sample_sets) for search in searches)
    return math.log(max(rules, 1) / searched.options.alpha) if searched.options.correction == "holdout" else None


def _revised(proxies: Sequence[Proxy], kept: Mapping[Capacity, Capacity]) -> Iterator[Proxy]:
    """The proxies with each rule as ``kept`` has it. The aliases of one that is not kept stand on their own."""
    for proxy in proxies:
        aliases = tuple(replace(own, capacity=kept[own.capacity]) for own in proxy.aliases if own.capacity in kept)
        if proxy.capacity in kept:
            yield replace(proxy, capacity=kept[proxy.capacity], aliases=aliases)
        else:
            yield from (Proxy(alias.capacity) for alias in aliases)


def _with_split_sample_set(proxies: list[Proxy], found: Capacity) -> list[Proxy]:
    """Add a set of levels that half of the people chose, unless rules on its column cover nearly as many.

    It takes the place of a set that had too few rows to be confirmed.
    """
    if found.grade not in ("near-deterministic", "statistical"):
        return proxies
    if found.conditions[0].words:
        return _with_word_set(proxies, found)

    def is_rival(rule: Capacity) -> bool:
        alike = (rule.protected, rule.rule.columns) == (found.protected, found.rule.columns)
        return alike and (rule.link == found.link) == (rule.group == found.group)  # "only A" is also "never B"

    rivals = [rule for proxy in proxies for rule in proxy.rules if is_rival(rule) and rule.grade != "too-few-rows"]
    if sum(rule.rows for rule in rivals if GRADES.index(rule.grade) <= GRADES.index(found.grade)) * WIDER > found.rows:
        return proxies
    unconfirmed = [proxy for proxy in proxies if is_rival(proxy.capacity) and proxy.capacity.grade == "too-few-rows"]
    kept = [proxy for proxy in proxies if proxy not in unconfirmed or proxy.capacity.conditions[0].op == "=="]
    return [*kept, Proxy(found)]


def _with_word_set(proxies: list[Proxy], found: Capacity) -> list[Proxy]:
    """Add a set of words, unless an earlier set has them all. It takes the place of the rules on its minor words."""
    (condition,), rank = found.conditions, GRADES.index(found.grade)
    words = set(condition.words)

    def sets_in(rule: Capacity) -> list[set[str]]:
        own = rule.rule.on(condition.column).conditions if rule.protected == found.protected else ()
        return [set(part.words) for part in own if part.words]

    def is_replaced(rule: Capacity) -> bool:
        inside = any(len(held) == 1 and held <= words for held in sets_in(rule))
        main = rule.rows >= MAIN_WORD * found.rows and len(rule.conditions) == 1
        return inside and not main and GRADES.index(rule.grade) >= rank

    earlier = (proxy.capacity for proxy in proxies if GRADES.index(proxy.capacity.grade) <= rank)
    if any(words <= held for rule in earlier for held in sets_in(rule)):
        return proxies
    kept = {rule: rule for proxy in proxies for rule in proxy.rules if not is_replaced(rule)}
    return [*_revised(proxies, kept), Proxy(found)]


def _best_link(search: CharacteristicSearch, rule: Rule, cost: float) -> Capacity:
    """Describe a user's rule, which names no group, for the group and link that give it the best grade."""
    part_costs = [cost + math.log(len(rule.columns))] * len(rule.columns)

    def preference(capacity: Capacity) -> tuple[int, bool, float]:
        sample = capacity.sample
        evidence = sample.covered * divergence(sample.exceptions / max(sample.covered, 1), sample.barred / sample.total)
        return -GRADES.index(capacity.grade), capacity.strength > 0, float(evidence)

    described = (search.describer.describe(target, rule, cost, part_costs, "user") for target in search.targets)
    return max(described, key=preference)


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
