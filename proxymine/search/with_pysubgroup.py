"""pysubgroup's algorithms, run with our conditions, our quality function and our correction."""

from contextlib import nullcontext
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pysubgroup as ps

from proxymine.capacity.problem import (
    Candidate,
    SearchProblem,
)
from proxymine.capacity.results import Coverage
from proxymine.rules.space import Coded, Numbers, stack
from proxymine.search.grid import affordable_grid, features_of, rule_count
from proxymine.settings.declared import Settings

MOST_RULES = 600_000  # in all, at an effort of 1: pysubgroup makes a Python object of each


def pysubgroup_search(problem: SearchProblem) -> tuple[list[Candidate], Coverage]:
    """Run pysubgroup once for each group, link and quality measure, and propose all its results."""
    options, depth = problem.options, problem.correction.depth
    beam = options.pysubgroup_algorithm == "beam"
    measures = problem.quality_measures if beam else problem.quality_measures[:1]

    def rules_tried(terms: Numbers) -> int:
        each = len(terms) * (1 + options.beam_width * (depth - 1)) if beam else rule_count(problem.space, terms, depth)
        return each * len(problem.live_targets) * len(measures)

    terms = affordable_grid(problem, rules_tried, MOST_RULES)
    selectors = list(map(_Selector, terms.tolist(), features_of(problem.space, terms).tolist()))
    found, counted = [], 0
    for target, measure in product(problem.live_targets.tolist(), measures):
        quality = _Quality(problem, terms, target, measure)
        task = ps.SubgroupDiscoveryTask(None, None, selectors, quality, result_set_size=options.beam_width, depth=depth)
        for _, subgroup, _ in _algorithm(options).execute(task).results:
            found.append(Candidate(target, tuple(selector.number for selector in sorted(subgroup.selectors))))
        counted += quality.counted
    description = f"pysubgroup's {options.pysubgroup_algorithm} search over {len(selectors):,} conditions."
    return found, Coverage(problem.protected, "pysubgroup", depth, counted, description)


def _algorithm(options: Settings) -> Any:
    if options.pysubgroup_algorithm == "apriori":
        apriori = ps.Apriori(_Plain, use_numba=False)
        apriori.use_vectorization = False
        return apriori
    algorithms = {"beam": ps.BeamSearch(options.beam_width), "dfs": ps.DFS(_Plain), "simple-dfs": ps.SimpleDFS()}
    return algorithms.get(options.pysubgroup_algorithm) or ps.BestFirstSearch()


class _Selector(ps.SelectorBase):
    """One of our numbered conditions, as pysubgroup takes it."""

    def __init__(self, number: int, feature: int) -> None:
        self.number, self.attribute_name, self.selectors = number, feature, (self,)

    def set_descriptions(self, number: int, feature: int) -> None:
        self._hash, self._text = number, f"{feature:06}:{number:09}"

    def __repr__(self) -> str:
        return self._text


class _Plain(nullcontext[Any]):
    """A representation that holds no rows, since the quality function counts them itself."""

    Conjunction = ps.Conjunction

    def __init__(self, data: Any, selectors: Any) -> None:
        super().__init__(self)


class _Statistics(NamedTuple):
    quality: float
    optimistic: float


class _Quality(ps.BoundedInterestingnessMeasure):
    """Our quality measure for one group and link, with the optimistic estimate that lets pysubgroup prune."""

    def __init__(self, problem: SearchProblem, terms: Numbers, target: int, objective: int) -> None:
        self.problem, self.target, self.objective, self.counted = problem, target, objective, 0
        self.terms, self.children = terms, lru_cache(maxsize=64)(self._children)

    def _children(self, parent: Coded) -> dict[int, _Statistics]:
        """The statistics of a rule with each further condition. pysubgroup asks one by one, but mostly for siblings."""
        problem, correction = self.problem, self.problem.correction
        counts = problem.counter.extend(stack([parent]), self.terms, np.zeros(1, dtype=np.int64))
        covered, exceptions = problem.split(counts, self.target)
        terms = correction.terms_cost(parent) + correction.term_costs(self.terms)
        lengths = correction.length_costs[len(parent) + 1 :]
        quality = problem.scores(self.objective, covered, exceptions, self.target, lengths[0] + terms)
        best = problem.scores(self.objective, covered - exceptions, 0, self.target, lengths.min() + terms)
        return dict(zip(self.terms.tolist(), map(_Statistics, quality.tolist(), best.tolist()), strict=True))

    def calculate_constant_statistics(self, data: Any, target: Any) -> None:
        """Do nothing, since the search problem already holds the table's totals."""

    def calculate_statistics(self, subgroup: Any, target: Any, data: Any, statistics: Any = None) -> _Statistics:
        rule = () if isinstance(subgroup, slice) else tuple(selector.number for selector in subgroup.selectors)
        if not rule or len(set(self.problem.space.features_of(rule))) < len(rule):
            return _Statistics(-np.inf, -np.inf if rule else np.inf)
        self.counted += 1
        return self.children(rule[:-1])[rule[-1]]

    def evaluate(self, subgroup: Any, target: Any, data: Any, statistics: _Statistics) -> float:
        return statistics.quality

    def optimistic_estimate(self, subgroup: Any, target: Any, data: Any, statistics: _Statistics) -> float:
        return statistics.optimistic
