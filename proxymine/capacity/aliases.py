"""Decides which graded rules are findings, and which only restate one.

Rules are taken by grade, then shortest first, then "only" before "never", then by evidence. Each either starts a family
or joins one.

A family is a finding, its head, with its aliases. A target is a group with a link, such as "only women". A rule's
exceptions are the people that it covers although its target bars them; the others are its supporters.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from proxymine.capacity.bounds import Floats, divergence, strength
from proxymine.capacity.grading import DETERMINISTIC, STATISTICAL, GradedRule
from proxymine.capacity.problem import SearchProblem
from proxymine.data.table import Ints, Mask
from proxymine.rules.groups import Target
from proxymine.rules.space import NONE_OF, ONE_OF, WORD, Term, stack

Inputs = frozenset[int | tuple[int, str]]
SAME_ROWS = 0.9  # Jaccard overlap
INSIDE = 0.8  # of the way from the overlap that chance gives to complete containment
INSIDE_SAME_COLUMNS = 0.6  # the same, for findings that share a column with the rule
BORROWED = 0.25  # this far inside stronger findings, a longer rule must hold up without their rows
CHANCE_ROWS = 10  # containment means nothing unless chance would have left this many rows outside
NAMED_LEVELS = 3  # a set's strongest levels are findings in their own right
MOST_ALIASES = {"same": 20, "part": 3}
MOST_LEVELS = 60  # of a near-deterministic set, each tested for use on its own
MOST_LONGER = 30  # near-deterministic findings of each length above one: a long table can hold thousands
SHORT_SET = 3


class Alias(NamedTuple):
    graded: GradedRule
    relation: Literal["same", "part"]
    overlap: float


@dataclass
class Family:
    head: GradedRule
    aliases: list[Alias] = field(default_factory=list)
    unlisted: int = 0


def group_aliases(problem: SearchProblem, graded: Sequence[GradedRule]) -> tuple[list[Family], int]:
    """The families to list, and how many more were left off by the limits on the list."""
    if graded and problem.targets[0].group.shape != "level":
        graded = _best_bands(problem, graded)
    if not (graded := _without_short_sets(problem, graded)):
        return [], 0
    families, passed_over = _AliasGrouper(problem, graded).run()
    listed = _within_limits(families, problem.options.max_findings)
    for family in listed:
        _keep_informative_aliases(problem, family)
    return listed, len(families) - len(listed) + passed_over


def most_longer(problem: SearchProblem) -> int:
    """How many near-deterministic findings may be listed for each length above one condition."""
    return max(MOST_LONGER, problem.options.max_findings)


class _AliasGrouper:
    """Puts graded rules into families. Rules are known by their place in order, and are ``open`` until placed."""

    def __init__(self, problem: SearchProblem, graded: Sequence[GradedRule]) -> None:
        terms = problem.space.terms
        self.problem = problem

        def precedence(item: GradedRule) -> tuple[Any, ...]:
            plainness = item.grade, len(item.rule), problem.targets[item.target].link != "only"
            return *plainness, -round(item.evidence, 6), item.target, [terms[number] for number in item.rule]

        self.items = sorted(graded, key=precedence)
        self.rules = stack([item.rule for item in self.items])
        self.features = [_inputs(problem, item) for item in self.items]
        self.target, self.grade, self.covered, self.exceptions, self.strength = (
            np.array([getattr(item, name) for item in self.items])
            for name in ("target", "grade", "covered", "exceptions", "strength")
        )
        self.length = np.count_nonzero(self.rules >= 0, axis=1)
        self.one_level = np.array([_is_one_level(problem, item) for item in self.items])
        self.subsumes = subsumes(problem)
        self.open = np.ones(len(self.items), dtype=np.bool_)
        self.families: dict[int, Family] = {}
        self.columns: dict[int, Inputs] = {}  # of each head, and of its aliases for the same rows

    def run(self) -> tuple[list[Family], int]:
        """The families, and how many rules were passed over because enough of their grade and length were found."""
        passed_over = 0
        for index in range(len(self.items)):
            while self.open[index]:
                if self._has_no_room(index):
                    self.open[index], passed_over = False, passed_over + 1
                elif self._mirrors_a_finding(index) or self._joins_several(index):
                    self.open[index] = False
                else:
                    self._start_family(index)
        return list(self.families.values()), passed_over

    def _has_no_room(self, index: int) -> bool:
        """Whether a longer near-deterministic rule comes after the limit for its length is reached."""
        if self.grade[index] != DETERMINISTIC or self.length[index] == 1:
            return False
        heads = list(self.families)
        alike = (self.grade[heads] == DETERMINISTIC) & (self.length[heads] == self.length[index])
        return int(alike.sum()) >= most_longer(self.problem)

    def _start_family(self, head: int) -> None:
        """Make a rule a finding, with the open rules that select the same rows, or some of them, as its aliases."""
        problem = self.problem
        banded = problem.targets[self.target[head]].group.shape != "level"
        related = self.subsumes[self.target[head], self.target]
        others = np.flatnonzero(self.open & (related | (banded & (self.grade == STATISTICAL))))
        counts = problem.counter.overlaps(self.rules[others], self.rules[[head]])[:, 0]
        shared = counts.sum(axis=1)
        same = shared >= SAME_ROWS * (self.covered[head] + self.covered[others] - shared)
        same &= self.length[others] >= self.length[head]
        twin = same & (self.target[others] == self.target[head]) & (self.grade[others] == self.grade[head])
        simpler = others[twin & self.one_level[others]]
        if len(simpler) and not self.one_level[head]:
            return self._start_family(int(simpler[0]))

        family = self.families[head] = Family(self.items[head])
        part = related[others] & self._is_part(head, others, counts, same)
        part[self._named_levels(head, others, part & ~same)] = False
        self.columns[head] = frozenset().union(*(self.features[other] for other in others[same].tolist()))
        for place in np.flatnonzero(same | part).tolist():
            other = int(others[place])
            self.open[other] = False
            if other != head:
                overlap = float(shared[place] / self.covered[other])
                family.aliases.append(Alias(self.items[other], "same" if same[place] else "part", overlap))
        return None

    def _named_levels(self, head: int, others: Ints, part: Mask) -> Ints:
        """The places of the levels that stay findings in their own right although the head's set holds them."""
        term = self.problem.space.terms[self.items[head].rule[0]]
        own = part & self.one_level[others] & (self.target[others] == self.target[head])
        if self.problem.targets[self.target[head]].link == "never":  # most levels of such a set are merely the rest
            own &= 2 * self.covered[others] >= self.covered[head]
        levels = np.flatnonzero(own & (term.form in (ONE_OF, NONE_OF)))
        strongest = levels[np.argsort(-self.strength[others[levels]], kind="stable")[:NAMED_LEVELS]]
        # A level with much of the set's evidence is worth naming for the people that it covers.
        broad = [self.items[other].evidence >= self.items[head].evidence / 4 for other in others[levels]]
        return np.union1d(strongest, levels[np.array(broad, bool) & (self.grade[head] == STATISTICAL)])

    def _is_part(self, head: int, others: Ints, counts: Ints, same: Mask) -> Mask:
        """Which of the others select some of the head's rows and little else. ``counts`` is what they share."""
        shared, shared_exceptions = self.problem.split(counts, self.target[others])
        same_inputs = {self.features[other] for other in others[same].tolist()}
        narrower = np.array([any(inputs <= self.features[other] for inputs in same_inputs) for other in others])
        inside = self._containment(others, shared - shared_exceptions, counts[others == head][0]) >= INSIDE
        inside |= narrower & (shared >= SAME_ROWS * self.covered[others])
        # A rule of one condition is plain enough to list, unless it only narrows the same column.
        longer, statistical = self.length[others] > 1, self.grade[others] == STATISTICAL
        part = inside & (longer | narrower) & self._not_much_stronger(others, head)
        if self.grade[head] == STATISTICAL:  # other cuts of the same columns tell the same story
            recut = narrower & (self.length[others] == self.length[head]) & longer
            part |= recut & (2 * shared >= np.minimum(self.covered[others], self.covered[head]))
        elif self.grade[head] != DETERMINISTIC:  # what is unconfirmed cannot speak for what is confirmed
            part &= ~statistical | (self.target[others] == self.target[head])
        return part & (self.length[others] >= self.length[head])

    def _containment(self, items: Ints, supporters_inside: Ints, region: Ints) -> Floats:
        """How far the people who bear out each rule lie in a region, given by class: 0 as by chance, 1 wholly."""
        problem, targets = self.problem, self.target[items]
        size, barred_inside = problem.split(region, targets)
        supporters = self.covered[items] - self.exceptions[items]
        by_chance = supporters * (1 - (size - barred_inside) / (problem.total - problem.barred[targets]))
        return (by_chance >= CHANCE_ROWS) * (1 - (supporters - supporters_inside) / np.maximum(by_chance, 1))

    def _not_much_stronger(self, items: Ints | int, heads: Ints | int) -> Mask:
        """False for a statistical rule with under half a finding's rate of exceptions: it is news even inside it."""
        return (self.grade[items] != STATISTICAL) | (1 - self.strength[items] >= (1 - self.strength[heads]) / 2)

    def _explained_by(self, index: int, heads: Ints) -> Ints:
        """Those of these findings that between them leave little of a rule; none if it stands alone."""
        near = heads[[not self.columns[head].isdisjoint(self.features[index]) for head in heads]]  # by their columns
        if self.length[index] == 1:
            near = near[self._not_much_stronger(index, near) & (self.grade[near] == self.grade[index])]
            if self.one_level[index] or not len(near):
                return heads[:0]
            shared = self.problem.counter.within(self.rules[[index]], self.rules[near]).sum()
            return near if shared >= SAME_ROWS * self.covered[index] else heads[:0]
        heads = heads[[self.problem.copy_features.isdisjoint(self.features[head]) for head in heads]]
        strong = heads[self.grade[heads] == DETERMINISTIC]
        borrowed, strength_outside = self._outside(index, strong)
        if borrowed >= BORROWED and strength_outside < self.problem.options.deterministic_strength:
            return strong
        for group, enough in ((near, INSIDE_SAME_COLUMNS), (heads, INSIDE)):
            group = group[self._not_much_stronger(index, group)]
            if self._outside(index, group)[0] >= enough:
                return group
        return heads[:0]

    def _joins_several(self, index: int) -> bool:
        """Put a rule under the finding that it overlaps most, if it adds little to the findings together."""
        heads = np.fromiter(self.families, np.int64)
        rivals = self.subsumes[self.target[heads], self.target[index]] & (self.length[heads] <= self.length[index])
        if not len(heads := self._explained_by(index, heads[rivals])):
            return False
        overlaps = self.problem.counter.overlaps(self.rules[heads], self.rules[[index]]).sum(axis=(1, 2))
        alias = Alias(self.items[index], "part", float(overlaps.max() / self.covered[index]))
        self.families[int(heads[overlaps.argmax()])].aliases.append(alias)
        return True

    def _outside(self, index: int, heads: Ints) -> tuple[float, float]:
        """A rule's containment in these findings, and its strength on the rows that they leave."""
        if not len(heads):
            return 0.0, float(self.strength[index])
        problem, target = self.problem, self.target[index]
        inside, region = problem.counter.within(stack([self.items[index].rule, ()]), self.rules[heads])
        shared, shared_exceptions = problem.split(inside, target)
        rest = problem.strength(self.covered[index] - shared, self.exceptions[index] - shared_exceptions, target)
        return float(self._containment(np.array([index]), shared - shared_exceptions, region)[0]), float(rest)

    def _mirrors_a_finding(self, index: int) -> bool:
        """Whether a statistical rule says nothing of its group once stronger findings on its columns are set aside.

        "Not a husband" leans female only because husbands are male.
        """
        strong = (head for head in self.families if self.grade[head] == DETERMINISTIC)
        heads = [head for head in strong if self.features[head] <= self.features[index]]
        if self.grade[index] != STATISTICAL or not heads:
            return False
        problem, both = self.problem, stack([self.items[index].rule, ()])
        rest = problem.counter.count(both) - problem.counter.within(both, self.rules[heads])
        (covered, total), (exceptions, barred) = problem.split(rest, self.target[index])
        return bool(strength(covered, exceptions, total, barred) < problem.options.statistical_bound)


def _within_limits(families: list[Family], limit: int) -> list[Family]:
    """The families to list: the near-deterministic, and ``limit`` of each lesser grade, a third kept for longer rules.

    The broadest and the strongest take turns, so that slivers cannot crowd out a rule that covers many.
    """
    lesser = [family for family in families if family.head.grade != DETERMINISTIC]
    broadest = sorted(lesser, key=lambda family: -round(family.head.evidence, 6))
    strongest = sorted(lesser, key=lambda family: -round(family.head.bound, 9))
    lesser = list({id(family): family for pair in zip(broadest, strongest, strict=True) for family in pair}.values())
    longer = Counter(family.head.grade for family in lesser if len(family.head.rule) > 1)
    taken: Counter[int] = Counter()
    listed = [family for family in families if family.head.grade == DETERMINISTIC]
    for family in sorted(lesser, key=lambda family: len(family.head.rule) > 1):
        grade = family.head.grade
        reserved = min(longer[grade], limit // 3) if len(family.head.rule) == 1 else 0
        if taken[grade] < limit - reserved:
            taken[grade] += 1
            listed.append(family)
    return listed


def _inputs(problem: SearchProblem, item: GradedRule) -> Inputs:
    """What a model must see to apply a rule: its columns, except that in a text each word is a feature of its own."""
    inputs: set[int | tuple[int, str]] = set()
    for term in (problem.space.terms[number] for number in item.rule):
        phrase = problem.space.features[term.feature].words[term.bins[0]] if term.form == WORD else ""
        inputs.update([(term.feature, word) for word in phrase.split()] or [term.feature])
    return frozenset(inputs)


def _keep_informative_aliases(problem: SearchProblem, family: Family) -> None:
    """Keep those that could expose a model which the finding's own test would miss.

    Such a model sees other features, or singles out one level of a set, whose effect the other levels would dilute.
    """
    seen = [_inputs(problem, family.head)]
    levels: list[Alias] = []
    kept: list[Alias] = []
    for alias in sorted(family.aliases, key=lambda alias: alias.relation != "same"):
        graded, inputs = alias.graded, _inputs(problem, alias.graded)
        if _is_one_level(problem, graded) and graded.target == family.head.target and alias.relation == "part":
            if family.head.grade == DETERMINISTIC and graded.grade != STATISTICAL:
                levels.append(alias)
            continue
        room = sum(other.relation == alias.relation for other in kept) < MOST_ALIASES[alias.relation]
        plain = alias.relation == "same" and len(graded.rule) <= len(family.head.rule)
        if room and (plain or graded.grade == DETERMINISTIC) and not any(earlier <= inputs for earlier in seen):
            kept.append(alias)
            seen.append(inputs)
    kept += levels[:MOST_LEVELS]
    family.aliases, family.unlisted = kept, len(family.aliases) - len(kept)


def _is_one_level(problem: SearchProblem, item: GradedRule) -> bool:
    """Whether the rule is a single condition that names a single level."""
    term = problem.space.terms[item.rule[0]]
    return len(item.rule) == 1 and term.form == ONE_OF and len(term.bins) == 1


def subsumes(problem: SearchProblem) -> Mask:
    """A matrix whose ``[a, b]`` says that a finding for target a makes one on the same rows needless for target b.

    "Only Asian" implies "never Black"; and of bands that lie in one direction, only the best is kept.
    """
    barred = problem.barred_classes
    implies = ~(barred[None, :, :] & ~barred[:, None, :]).any(axis=2)
    directions = np.array([_direction(target) for target in problem.targets])
    return implies | (directions[:, None] == directions)


def _direction(target: Target) -> str:
    """A key that bands share if they lie toward the same end, or the middle. Each level has its own."""
    barred = target.barred_classes
    return f"{target.group.classes} {target.link}" if target.group.shape == "level" else f"{barred[0]} {barred[-1]}"


def _best_bands(problem: SearchProblem, graded: Sequence[GradedRule]) -> list[GradedRule]:
    """One band for each rule and direction. A middle band must also fit the rule better than any threshold."""
    counts = problem.counter.count(stack([item.rule for item in graded]))
    covered, exceptions = problem.split(counts[:, None, :], np.arange(len(problem.targets)))
    share, base = exceptions / covered, problem.barred / problem.total
    fit = np.where(share < base, divergence(share, base), 0)
    rivals = defaultdict(list)
    for item, own in zip(graded, fit, strict=True):
        target = problem.targets[item.target]
        if target.group.shape != "band" or item.grade == DETERMINISTIC or own[item.target] >= own.max():
            rivals[item.rule, _direction(target)].append(item)
    return [
        max(own, key=lambda item: (item.grade == DETERMINISTIC, item.evidence, item.target)) for own in rivals.values()
    ]


def _without_short_sets(problem: SearchProblem, graded: Sequence[GradedRule]) -> list[GradedRule]:
    """Drop each set of a few levels whose levels all earn as good a grade alone."""
    terms, subsuming = problem.space.terms, subsumes(problem)
    alone = defaultdict(list)
    for item in graded:
        alone[tuple(terms[number] for number in item.rule)].append(item)

    def needless(item: GradedRule) -> bool:
        term = terms[item.rule[0]]
        if len(item.rule) > 1 or term.form not in (ONE_OF, NONE_OF):
            return False
        levels = np.flatnonzero(problem.space.admits(term)).tolist()
        singles = (alone[(Term(term.feature, ONE_OF, (level,)),)] for level in levels)
        return 1 < len(levels) <= SHORT_SET and all(
            any(single.grade <= item.grade and subsuming[single.target, item.target] for single in own)
            for own in singles
        )

    return [item for item in graded if not needless(item)]
