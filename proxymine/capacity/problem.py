"""Everything that searching one protected characteristic needs, with the rows hidden behind their counts.

A target is a group with a link, such as "only women", and is known by its number. It bars some protected classes. A
rule's exceptions are the barred people that it covers. Its cost is minus the log of its share of alpha.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from proxymine.capacity.bounds import Correction, Floats, strength, strength_bound
from proxymine.data.table import Ints, Mask
from proxymine.plumbing.compiled import inner, kernel
from proxymine.rules.counter import Counter
from proxymine.rules.groups import Target
from proxymine.rules.rule import Rule
from proxymine.rules.space import Coded, Numbers, Space, stack
from proxymine.settings.declared import Settings

STRENGTH, INFORMATION, AUC, EVIDENCE = range(4)
OBJECTIVES = {"strength": STRENGTH, "mutual-information": INFORMATION, "auc": AUC}


class Candidate(NamedTuple):
    """A rule that a search proposes for a target."""

    target: int
    rule: Coded
    stands_out: bool = True
    """False if it names one level that does not differ from a wider, weaker set of levels."""


def distinct(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Each pair of target and rule once, in order, and taken to stand out."""
    return list(dict.fromkeys(Candidate(candidate.target, candidate.rule) for candidate in candidates))


@dataclass(frozen=True, eq=False)
class SearchProblem:
    space: Space
    targets: Sequence[Target]
    counter: Counter
    correction: Correction
    options: Settings
    context_features: frozenset[int] = frozenset()
    """Other protected columns: a rule cannot be made of these alone."""
    copy_features: frozenset[int] = frozenset()
    """Copies of the protected column: they would explain every longer rule, so they stand alone."""
    can_write: Callable[[Rule], bool] = lambda rule: True
    """Whether a rule can be stated in the table's own columns."""

    @property
    def protected(self) -> str:
        return self.targets[0].characteristic.name

    @cached_property
    def barred_classes(self) -> Mask:
        """Whether each target bars each class."""
        return np.array([target.barred_classes for target in self.targets])

    @cached_property
    def total(self) -> int:
        return int(self.counter.totals.sum())

    @cached_property
    def barred(self) -> Ints:
        """How many people each target bars."""
        return self.barred_classes @ self.counter.totals

    @cached_property
    def live_targets(self) -> Ints:
        """The targets for which even a perfect rule could earn a bound above 0. The others are not worth a search."""
        best = strength_bound(self.total - self.barred, 0, self.total, self.barred, -self.correction.cost_range()[0])
        return np.flatnonzero(best > 0)

    @cached_property
    def free_features(self) -> Ints:
        """The features that may be combined."""
        return np.delete(np.arange(len(self.space.features)), list(self.copy_features))

    def split(self, counts: Ints, targets: Any) -> tuple[Ints, Ints]:
        """From counts by class to covered people and exceptions."""
        return counts.sum(axis=-1), (counts * self.barred_classes[targets]).sum(axis=-1)

    def measure(self, rules: Numbers, targets: Any) -> tuple[Ints, Ints]:
        """Each rule's covered people and exceptions."""
        return self.split(self.counter.count(rules), targets)

    def weigh(self, candidates: Sequence[Candidate]) -> tuple[Ints, Ints, Ints, Floats]:
        """Each candidate's covered people, exceptions, target and cost: what a bound or a score is made from."""
        rules = [candidate.rule for candidate in candidates]
        targets = np.array([candidate.target for candidate in candidates], dtype=np.int64)
        covered, exceptions = self.measure(stack(rules), targets)
        return covered, exceptions, targets, np.array([self.correction.cost(rule) for rule in rules])

    def strength(self, covered: Any, exceptions: Any, targets: Any) -> Floats:
        """1 for a rule with no exception, and 0 for one with as many as chance gives."""
        return strength(covered, exceptions, self.total, self.barred[targets])

    def is_strong(self, covered: Any, exceptions: Any, targets: Any) -> Mask:
        """Whether a rule has the observed strength of a near-deterministic one."""
        return self.strength(covered, exceptions, targets) >= self.options.deterministic_strength

    def bound(self, covered: Any, exceptions: Any, targets: Any, cost: Any) -> Floats:
        """The lower confidence bound on strength, at the share of alpha that the cost stands for."""
        return strength_bound(covered, exceptions, self.total, self.barred[targets], -cost)

    def scores(self, objective: int, covered: Any, exceptions: Any, targets: Any, cost: Any) -> Floats:
        """The ``score`` of many rules. It only orders them, and is never reported. The arguments are broadcast."""
        rules = np.empty((5, *np.broadcast(covered, exceptions, targets, cost).shape))
        rules[0], rules[1], rules[2], rules[3] = covered, exceptions, self.barred[targets], cost
        _score_all(objective, float(self.total), rules.reshape(5, -1))
        return rules[4, ...]

    @property
    def quality_measures(self) -> tuple[int, ...]:
        """The objectives that steer a search. A bound says little of half a rule, so evidence steers beside it."""
        objective = OBJECTIVES[self.options.objective]
        return (STRENGTH, EVIDENCE) if objective == STRENGTH else (objective,)


@inner
def _kl_divergence(share: float, base: float) -> float:
    low = share * math.log(share / base) if share > 0 else 0.0
    return low + ((1 - share) * math.log((1 - share) / (1 - base)) if share < 1 else 0.0)


@kernel
def score(objective: int, covered: float, exceptions: float, total: float, barred: float, cost: float) -> float:
    """A rule's quality by one objective, where higher is better.

    It never rises with exceptions, nor falls with other covered people, so a search can bound it.
    """
    if exceptions * total >= barred * covered:
        return -cost if objective == EVIDENCE else -1.0 if objective == STRENGTH else 0.0
    share, base = exceptions / covered, barred / total
    if objective == STRENGTH:  # close to the corrected bound
        slack = -math.expm1(-cost / covered)
        ceiling = share + (1 - share) * slack + math.sqrt(2 * share * slack) * (1 - share) * (1 - slack)
        return max(1 - ceiling / base, -1.0)
    if objective == AUC:
        return ((covered - exceptions) / (total - barred) - exceptions / barred) / 2
    inside = covered * _kl_divergence(share, base)
    if objective == EVIDENCE:  # the log likelihood ratio, less the correction
        return inside - cost
    return (inside + (total - covered) * _kl_divergence((barred - exceptions) / (total - covered), base)) / total


@kernel
def _score_all(objective: int, total: float, rules: Floats) -> None:
    """Fill row 4 of ``rules`` with the scores, from its rows of covered, exceptions, barred and cost."""
    for index in range(rules.shape[1]):
        rules[4, index] = score(objective, rules[0, index], rules[1, index], total, rules[2, index], rules[3, index])


def ranks_within(groups: Ints, quality: Any) -> Ints:
    """Each item's rank within its group, from 0 for the highest quality. Earlier items win ties."""
    order = np.lexsort((-quality, groups))
    ranked = groups[order]
    result = np.empty(len(order), dtype=np.int64)
    result[order] = np.arange(len(order)) - np.searchsorted(ranked, ranked)
    return result
