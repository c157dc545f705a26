"""Gaps and their drivers as query rows: a sample of each group, and the walks between them.

A walk turns a person of the reference into one of the group, a variable at a time. Each stage of it is a query row.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from proxymine.data.changes import Change
from proxymine.dataset.dataset import Dataset
from proxymine.exchange.queries import Places, Queries
from proxymine.harm.disparity import measure_disparity
from proxymine.harm.drivers import Walks, apportion, largest_first, plan_walks, share_pairs
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.population import Contrast, read_groups
from proxymine.harm.results import Disparity
from proxymine.harm.side import Side
from proxymine.models.variables import Columns
from proxymine.rules.rule import Scalar

MOST_PEOPLE, FEWEST_PEOPLE = 1000, 30


@dataclass(frozen=True)
class Sampled:
    places: Places
    weights: tuple[float, ...]
    persons: Places | None = None
    clusters: Places | None = None

    @property
    def side(self) -> Side:
        persons, clusters = (None if labels is None else np.array(labels) for labels in (self.persons, self.clusters))
        return Side(np.array(self.places), np.array(self.weights), persons=persons, clusters=clusters)


@dataclass(frozen=True, kw_only=True)
class PendingGap:
    protected: str
    group: Scalar
    reference: Scalar
    either_way: bool
    """There are two groups and no reference was named, so the better treated becomes it."""
    focus: bool = False
    own: Sampled
    other: Sampled
    variables: tuple[tuple[str, ...], ...] = ()
    pairs: tuple[Places, Places] = ((), ())
    order: tuple[Places, ...] = ()
    stages: tuple[Places, ...] = ()

    def resume(self, outcomes: Outcomes, tolerance: float, alpha: float, comparisons: int) -> Disparity:
        """The gap, from the returned scores, with the part that each variable drives if walks were sent."""
        contrast = Contrast(
            self.protected, self.group, self.reference, self.own.side, self.other.side, focus=self.focus
        )
        oriented = outcomes.oriented()
        turned = self.either_way and contrast.own.mean(oriented) > contrast.other.mean(oriented)
        contrast = contrast.reversed() if turned else contrast
        disparity = measure_disparity(
            contrast, replace(outcomes, sampled=True), alpha, 1 if self.focus else comparisons
        )
        if not self.stages:
            return disparity
        own, other = (np.array(drawn) for drawn in self.pairs[:: -1 if turned else 1])
        walks, stages = Walks(own, other, np.array(self.order)), np.array(self.stages)
        steps = walks.by_variable(oriented[stages]) * (-1 if turned else 1)
        steps[np.abs(walks.by_variable(outcomes.scores.values[stages])) <= tolerance] = 0
        drivers = apportion(contrast, walks, steps, oriented, (), self.variables, alpha)
        return replace(disparity, drivers=largest_first(drivers), pairs=len(steps))


def pend_gaps(dataset: Dataset, queries: Queries, variables: Sequence[Columns], room: int) -> Iterator[PendingGap]:
    """Adds each gap's samples and walks, within ``room`` rows. With no score yet, the reference is the largest."""
    table, settings = queries.table, dataset.settings
    compared = [
        contrast for contrast in dataset.store.gather(dataset.population).contrasts(None) if not contrast.within
    ]
    named = read_groups(dataset.searched.characteristics, settings.references)
    counts = Counter(contrast.protected for contrast in compared)
    sides = len({(contrast.protected, name) for contrast in compared for name in (contrast.group, contrast.reference)})
    most, limit = min(room // (3 * max(sides, 1)), MOST_PEOPLE), len(queries) + room
    if most < FEWEST_PEOPLE:
        return

    def sample(side: Side) -> Side:
        drawn = side.within(table).take(slice(most))
        return replace(drawn, weights=drawn.weights * side.weights.sum() / drawn.weights.sum(), counted=None)

    def sent(side: Side) -> Sampled:
        ties = (None if labels is None else tuple(labels.tolist()) for labels in (side.persons, side.clusters))
        return Sampled(queries.add(Change(side.rows, {})), tuple(side.weights.tolist()), *ties)

    samples = [replace(contrast, own=sample(contrast.own), other=sample(contrast.other)) for contrast in compared]
    real = [(sent(contrast.own), sent(contrast.other)) for contrast in samples]
    variables = [tuple(name for name in columns if name in queries.columns) for columns in variables]
    shares = share_pairs(samples, (limit - len(queries)) // max(len(variables) - 1, 1))
    for contrast, (own, other), pairs in zip(samples, real, shares, strict=True):
        gap = PendingGap(
            protected=contrast.protected,
            group=contrast.group,
            reference=contrast.reference,
            either_way=counts[contrast.protected] == 1 and contrast.protected not in named and not contrast.focus,
            focus=bool(contrast.focus),
            own=own,
            other=other,
        )
        if pairs:
            walks, mixed, stages = plan_walks(table, contrast, variables, pairs, settings.seed, whole=True)
            places = np.array([*other.side.rows[walks.other], *own.side.rows[walks.own], *queries.add(mixed)])
            gap = replace(
                gap,
                variables=tuple(variables),
                pairs=(tuple(walks.own.tolist()), tuple(walks.other.tolist())),
                order=tuple(map(tuple, walks.order.tolist())),
                stages=tuple(map(tuple, places[stages].tolist())),
            )
        yield gap
