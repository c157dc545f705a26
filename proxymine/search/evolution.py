"""Evolutionary search, for long rules and wide tables.

A gene is one condition. Each target (a group with a link) has an island for each quality measure. A population is an
array with a row for each rule: places in a list of genes, rising, with ``empty`` (the number of genes) to fill it out.
All islands breed and are counted together.
"""

from collections.abc import Sequence

import numpy as np

from proxymine.capacity.bounds import Floats
from proxymine.capacity.problem import (
    Candidate,
    SearchProblem,
    ranks_within,
)
from proxymine.capacity.results import Coverage
from proxymine.data.table import Ints, Mask
from proxymine.plumbing.compiled import inner, kernel
from proxymine.rules.space import RANGE
from proxymine.search.grid import features_of, grid

WORK = 2e9
"""Allowed at an effort of 1, in the exhaustive search's steps."""
DETAIL = 7
GENERATIONS_PER_CONDITION = 8
SURVIVORS = 40  # on each island, of each length: a long rule needs time before it can beat a short one
NICHE_SIZE = 5
BREEDING_STEPS = 1500  # the work of breeding and ranking one rule, beside counting it
ADD, DROP, NUDGE, REDRAW, REPLACE, CROSS = range(6)
CHANCES = (0.4, 0.04, 0.14, 0.1, 0.12, 0.2)


def evolutionary_search(
    problem: SearchProblem, seeds: Sequence[Candidate] = (), allowed: float = WORK
) -> tuple[list[Candidate], Coverage]:
    """Breed rules for about ``allowed`` steps of work, starting from single conditions and the seeds."""
    evolution, allowed = _Evolution(problem, seeds), allowed * problem.options.effort
    depth, islands = problem.correction.depth, len(evolution.target)
    generations = GENERATIONS_PER_CONDITION * (depth - 1)
    each = BREEDING_STEPS + depth * problem.total / 64
    offspring = int(np.clip(allowed / each / max(generations * islands, 1), 20, 4 * evolution.empty))
    if islands and evolution.empty:
        evolution.initialise(seeds)
        for _ in range(generations):
            evolution.breed(offspring)
    description = (
        f"{generations} generations of {offspring:,} rules on each of {islands} islands, bred from "
        f"{evolution.empty:,} conditions{' and the rules already found' if seeds else ''}."
    )
    return evolution.fittest(), Coverage(problem.protected, "evolution", depth, evolution.counted, description)


class _Evolution:
    def __init__(self, problem: SearchProblem, seeds: Sequence[Candidate]) -> None:
        space, measures = problem.space, problem.quality_measures
        self.problem, self.measures, self.depth = problem, measures, problem.correction.depth
        self.rng = np.random.default_rng(problem.options.seed)
        self.target = np.repeat(problem.live_targets, len(measures))
        numbers = {*grid(problem, DETAIL).tolist(), *(number for seed in seeds for number in seed.rule)}
        genes = sorted(numbers, key=space.terms.__getitem__)  # so that neighbours are alike
        self.empty = len(genes)
        self.numbers = np.array([*genes, -1], dtype=np.int32)
        self.features = np.append(features_of(space, self.numbers[:-1]), len(space.features))
        self.costs = np.array([*map(problem.correction.term_cost, genes), 0.0])
        self.feature_edges = np.searchsorted(self.features, np.arange(len(space.features) + 2))
        # Two genes agree if their spans meet. Only ranges can meet another gene's.
        terms = [space.terms[number] for number in genes]
        spans = [term.bins if term.form == RANGE else (-1 - place,) * 2 for place, term in enumerate(terms)]
        self.regions = np.column_stack([self.features[:-1], np.array(spans, dtype=np.int64).reshape(-1, 2)])
        self.rules, self.island = np.zeros((0, self.depth), dtype=np.int64), np.zeros(0, dtype=np.int64)
        self.fitness: Floats = np.zeros(0)
        self.counted = 0

    def initialise(self, seeds: Sequence[Candidate]) -> None:
        """Start each island with every single gene, and with its target's seeds."""
        singles = np.full((self.empty, self.depth), self.empty)
        singles[:, 0] = np.arange(self.empty)
        place_of = {number: place for place, number in enumerate(self.numbers.tolist())}
        rules, islands = [], []
        for island, target in enumerate(self.target.tolist()):
            own = [seed.rule + (-1,) * (self.depth - len(seed.rule)) for seed in seeds if seed.target == target]
            coded = np.array([[place_of[number] for number in rule] for rule in own], dtype=np.int64)
            rules += [singles, coded.reshape(-1, self.depth)]
            islands.append(np.full(len(singles) + len(own), island))
        self._select(np.concatenate(rules), np.concatenate(islands))

    def breed(self, offspring: int) -> None:
        """Make one generation: so many offspring on each island, by mutation or crossover, and then selection."""
        rng, islands = self.rng, np.repeat(np.unique(self.island), offspring)
        rules, mates = self.rules[self._tournament(islands)], self.rules[self._tournament(islands)]
        every, kind = np.arange(len(rules)), rng.choice(len(CHANCES), len(rules), p=CHANCES)
        length = np.count_nonzero(rules < self.empty, axis=1)
        place = rng.integers(0, length)
        place = np.where((kind == ADD) & (length < self.depth), length, place)
        gene = rules[every, place]
        any_feature = rng.choice(np.unique(self.features[:-1]), len(rules))
        feature = np.where((kind == ADD) | (kind == REPLACE), any_feature, self.features[gene])
        low, high = self.feature_edges[feature], self.feature_edges[feature + 1]
        nudged = np.clip(gene + rng.choice([-2, -1, 1, 2], len(rules)), low, high - 1)
        choices = [kind == DROP, kind == NUDGE, kind == CROSS]
        rules[every, place] = np.select(choices, [self.empty, nudged, gene], rng.integers(low, high))
        mates[(kind != CROSS)[:, None] | (rng.random(mates.shape) < 0.3)] = self.empty
        children = self._repair(np.hstack([rules, mates]))
        alive = children[:, 0] < self.empty
        self._select(children[alive], islands[alive])

    def fittest(self) -> list[Candidate]:
        """The best rules of each island and length."""
        niche = self.island * self.depth + np.count_nonzero(self.rules < self.empty, axis=1)
        best = np.flatnonzero(ranks_within(niche, self.fitness) < SURVIVORS // 2)
        rules = (tuple(number for number in rule if number >= 0) for rule in self.numbers[self.rules[best]].tolist())
        return list(dict.fromkeys(map(Candidate, self.target[self.island[best]].tolist(), rules)))

    def _tournament(self, islands: Ints) -> Ints:
        """The fitter of two members of each island. The population is sorted by island."""
        low, high = np.searchsorted(self.island, islands), np.searchsorted(self.island, islands, side="right")
        first, second = self.rng.integers(low, high), self.rng.integers(low, high)
        return np.where(self.fitness[first] >= self.fitness[second], first, second)

    def _repair(self, rules: Ints) -> Ints:
        """One gene for each feature and no more than the depth allows, the losers drawn by lot."""
        by_feature = np.argsort(self.features[rules] + self.rng.random(rules.shape), axis=1)
        rules = np.take_along_axis(rules, by_feature, axis=1)
        rules[:, 1:][self.features[rules[:, 1:]] == self.features[rules[:, :-1]]] = self.empty
        kept = np.argsort((rules == self.empty) + self.rng.random(rules.shape), axis=1)[:, : self.depth]
        return np.sort(np.take_along_axis(rules, kept, axis=1), axis=1)

    def _select(self, children: Ints, islands: Ints) -> None:
        """Score the children, and keep the survivors among them and the present population."""
        problem, targets = self.problem, self.target[islands]
        covered, exceptions = problem.measure(self.numbers[children], targets)
        self.counted += len(children)
        length = np.count_nonzero(children < self.empty, axis=1)
        cost = problem.correction.length_costs[length] + self.costs[children].sum(axis=1)
        fitness = np.empty(len(children))
        for turn, measure in enumerate(self.measures):
            own = islands % len(self.measures) == turn
            fitness[own] = problem.scores(measure, covered[own], exceptions[own], targets[own], cost[own])

        rules, islands = np.concatenate([self.rules, children]), np.concatenate([self.island, islands])
        fitness = np.concatenate([self.fitness, fitness])
        pools = islands * (self.depth + 1) + np.count_nonzero(rules < self.empty, axis=1)
        order = np.lexsort((-fitness, pools))
        kept = order[survivors(rules[order], pools[order], self.regions)]
        self.rules, self.island, self.fitness = rules[kept], islands[kept], fitness[kept]


def survivors(rules: Ints, pools: Ints, regions: Ints) -> Mask:
    """Which rules survive clearing. They come by pool, fittest first; ``regions`` has each gene's feature and span."""
    survives = np.zeros(len(rules), dtype=np.bool_)
    _clear(rules, pools, regions, survives, np.empty(SURVIVORS, dtype=np.int64))
    return survives


@inner
def _agreement(first: Ints, second: Ints, regions: Ints) -> tuple[int, int]:
    """How many of one rule's genes agree with one of another's, and how many are the very same."""
    alike, same = 0, 0
    for gene in first:
        for other in second:
            if gene < len(regions) and other < len(regions) and regions[gene, 0] == regions[other, 0]:
                alike += regions[gene, 1] <= regions[other, 2] and regions[other, 1] <= regions[gene, 2]
                same += gene == other
    return alike, same


@kernel
def _clear(rules: Ints, pools: Ints, regions: Ints, survives: Mask, kept: Ints) -> None:
    """Niching. Rules come by pool, fittest first; one survives unless too many like it already have."""
    count = 0
    for index in range(len(rules)):
        if index and pools[index] != pools[index - 1]:
            count = 0
        if count == SURVIVORS:
            continue
        length = _agreement(rules[index], rules[index], regions)[1]
        crowd = 0
        for place in range(count):
            alike, same = _agreement(rules[index], rules[kept[place]], regions)
            crowd += NICHE_SIZE if same == length else 2 if alike == length else 2 * alike >= length
            if crowd >= NICHE_SIZE:
                break
        if crowd < NICHE_SIZE:
            survives[index], kept[count] = True, index
            count += 1
