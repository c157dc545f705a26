"""The search for one protected characteristic, from its people to its rules and their aliases.

A target is a group with a link, such as "only women". A cost is minus the log of a rule's share of alpha. Under the
holdout correction every rule has the same ``holdout_cost``; otherwise that is None, and each has its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from proxymine.capacity.aliases import group_aliases
from proxymine.capacity.bounds import smallest_pure_rule
from proxymine.capacity.describe import EVERYONE, PEOPLE, Describer
from proxymine.capacity.grading import GradedRule
from proxymine.capacity.problem import SearchProblem
from proxymine.capacity.related import related_columns
from proxymine.capacity.results import Capacity, CharacteristicSummary, GroupSummary, Proxy, Sensitivity
from proxymine.errors import InputError
from proxymine.plumbing.progress import Progress
from proxymine.rules.groups import Characteristic, Group, Target
from proxymine.rules.rule import Rule
from proxymine.search.results import Chance
from proxymine.search.run import search, search_shuffled
from proxymine.search.split_sample import choose_sets
from proxymine.search.table import SearchTable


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
            graded, self.coverage, _ = search(problem) if searched.ordinary else ([], [], [])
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
