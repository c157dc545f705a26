"""From the search for each characteristic to one list of graded proxies, the user's own rules included.

A ``Capacity`` is a rule with its evidence and its grade. A target is a group with a link, such as "only women". A cost
is minus the log of a rule's share of alpha. Under the holdout correction every rule has the same ``holdout_cost``;
otherwise that is None, and each has its own.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from proxymine.capacity.aliases import group_aliases
from proxymine.capacity.associations import associate, related_columns
from proxymine.capacity.bounds import divergence, smallest_pure_rule
from proxymine.capacity.grading import GradedRule, confirm
from proxymine.capacity.problem import SearchProblem
from proxymine.capacity.results import (
    GRADES,
    Association,
    Capacity,
    Chance,
    CharacteristicSummary,
    GroupSummary,
    Proxy,
    SearchSummary,
    Sensitivity,
)
from proxymine.errors import InputError
from proxymine.plumbing.progress import Progress
from proxymine.rules.cover import overlap
from proxymine.rules.groups import Characteristic, Group, Target
from proxymine.rules.rule import Rule
from proxymine.search.describe import EVERYONE, PEOPLE, Describer
from proxymine.search.run import find_rules, search_shuffled
from proxymine.search.split_sample import choose_sets
from proxymine.search.table import SearchTable

Searches = Sequence["CharacteristicSearch"]
WIDER = 1.5
MAIN_WORD = 0.1
"""A word of a set is also a finding of its own if it covers this share as many people as the set."""


class CharacteristicSearch:
    """Searches for rules and groups their aliases; then repeats the search on shuffled groups, if that was asked."""

    def __init__(self, searched: SearchTable, characteristic: Characteristic, progress: Progress) -> None:
        self.searched, self.characteristic = searched, characteristic
        name, options = characteristic.name, searched.options
        self._rows = searched.handles[name], searched.people[name]
        self.describer = Describer(searched.store, *self._rows, options, searched.copies[name])
        if not self._size(self.describer.tested):
            raise InputError(f"Too few people have a value of {name!r}.", "Check {id}, or add rows.")
        with progress.step(f"Searching for proxies of {name}"):
            problem = searched.problem(characteristic)
            graded, self.coverage, _ = find_rules(problem) if searched.ordinary else ([], [], [])
            self.families, self.unlisted = group_aliases(problem, graded)
            self.split_sample_sets = list(self._split_sample_sets(problem))
        self.targets, self.correction, self._shuffles = problem.targets, problem.correction, []
        del problem  # its counter is as large as the table, and each shuffle makes another
        if options.permutations and searched.ordinary:
            with progress.step(f"Searching again with {name} shuffled", options.permutations) as advance:
                for shuffle in range(1, options.permutations + 1):
                    self._shuffles.append(search_shuffled(searched.problem(characteristic, shuffle)))
                    advance(1)

    def proxies(self, holdout_cost: float | None) -> Iterator[Proxy]:
        """The record's entry for each finding, with its aliases."""
        for family in self.families:
            aliases = (
                Proxy(self._capacity(graded, holdout_cost), relation=relation, overlap=overlap)
                for graded, relation, overlap in family.aliases
            )
            yield Proxy(self._capacity(family.head, holdout_cost), tuple(aliases), family.unlisted)

    def summary(self, proxies: Sequence[Proxy], holdout_cost: float | None) -> CharacteristicSummary:
        """The record's entry for the characteristic, its groups, and its proxies' columns that follow each other."""
        characteristic, sizes = self.characteristic, self.characteristic.sizes
        own = [proxy for proxy in proxies if proxy.capacity.protected == characteristic.name]

        def summarised(group: Group) -> GroupSummary:
            targets = (target for target in self.targets if target.group == group and self.correction.depth)
            sensitivity = tuple(self._sensitivity(target, holdout_cost) for target in targets)
            return GroupSummary(name=group.name, rows=int(sizes[list(group.classes)].sum()), sensitivity=sensitivity)

        return CharacteristicSummary(
            name=characteristic.name,
            rows=int(sizes.sum()),
            rows_left_out=self.searched.table.people - int(sizes.sum()),
            people=self._size(PEOPLE),
            groups=tuple(map(summarised, characteristic.groups)),
            copies=tuple(self.describer.copies),
            unlisted=self.unlisted,
            related=related_columns(self.searched.store, own, *self._rows),
            estimated=characteristic.estimated,
        )

    def chance(self) -> Chance | None:
        """The record's account of all the shuffles, if there were any."""
        if not self._shuffles:
            return None
        _, best = max(self._shuffles, key=lambda shuffle: shuffle[0])
        with_findings = sum(chance.runs_with_findings for _, chance in self._shuffles)
        return replace(best, permutations=len(self._shuffles), runs_with_findings=with_findings)

    def _size(self, among: int) -> int:
        return int(self.describer.sums(EVERYONE)[0][0, among].sum())

    def _capacity(self, graded: GradedRule, holdout_cost: float | None) -> Capacity:
        """The record's entry for one graded rule."""
        rules = graded.rule, *((number,) for number in graded.rule)
        cost, *part_costs = (holdout_cost or self.correction.cost(rule) for rule in rules)
        rule = self.correction.space.decode(graded.rule)
        capacity = self.describer.describe(self.targets[graded.target], rule, cost, part_costs, "search")
        # The max-statistic p-value: how often a whole search on noise did at least as well as this one rule.
        as_good = [evidence >= graded.evidence - 1e-9 for evidence, _ in self._shuffles]
        return replace(capacity, permutation_p_value=(1 + sum(as_good)) / (1 + len(as_good))) if as_good else capacity

    def _sensitivity(self, target: Target, holdout_cost: float | None) -> Sensitivity:
        """The fewest people that a rule with no exception must cover to be graded near-deterministic."""
        _, _, total, barred = self.describer.counts(target, EVERYONE, self.describer.tested)
        bar = self.searched.options.deterministic_bound

        def smallest(cost: float) -> int | None:
            if holdout_cost is None:
                return smallest_pure_rule(total, barred, -cost, bar)
            # It must be found in one half, by a bound above 0, before it can be confirmed in the other.
            found = smallest_pure_rule(total, barred, -cost, 1e-9)
            confirmed = smallest_pure_rule(total, barred, -holdout_cost, bar)
            return None if found is None or confirmed is None else 2 * max(found, confirmed)

        shortest, longest = map(smallest, self.correction.cost_range())
        return Sensitivity(link=target.link, shortest_rule=shortest, longest_rule=longest)

    def _split_sample_sets(self, problem: SearchProblem) -> Iterator[tuple[Target, Rule, float]]:
        """The sets that half of the people choose from each column of many levels or of text, with their costs."""
        store, barred = self.searched.store, list(problem.barred_classes)
        columns = set(self.searched.ordinary).difference(store.table.merged)
        for place, feature in enumerate(problem.space.features):
            if (feature.many_levels or len(feature.words) > 1) and feature.name in columns:
                cost, column = problem.correction.split_sample_cost(place), store.column(feature.name)
                sets = store.compute(choose_sets, column, *self._rows, barred=barred, cost=cost)
                yield from ((problem.targets[target], rule, own_cost) for target, rule, own_cost in sets)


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
    """Add a set of words, unless an earlier one that bars the same people has them all.

    It takes the place of the rules on its minor words.
    """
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
    if any(words <= held for rule in earlier if _barred(rule) == _barred(found) for held in sets_in(rule)):
        return proxies
    kept = {rule: rule for proxy in proxies for rule in proxy.rules if not is_replaced(rule)}
    return [*_revised(proxies, kept), Proxy(found)]


def _barred(rule: Capacity) -> int:
    """How many people the rule's link bars. With two groups, "only A" bars the same ones as "never B"."""
    cells, only = rule.contingency, rule.link == "only"
    return cells.covered_others + cells.uncovered_others if only else cells.covered_group + cells.uncovered_group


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
