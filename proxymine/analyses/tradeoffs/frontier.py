"""The Pareto frontier of utility against selection from a group, under a fixed budget.

However the budget is divided between the group and everyone else, the best use of each part is to go down that side's
ranking, drawing lots among equal scores. So a policy on the curve is one number, the group's part, and all that follows
from it is piecewise linear. Amounts are shares of the total weight.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from proxymine.analyses.tradeoffs.risk import Assessment, DecisionProblem
from proxymine.analyses.tradeoffs.split import Members, Split, among
from proxymine.data.table import Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.record.tradeoffs.results import Allocation, Frontier, Policy, PolicyName

POINTS = 41
_ROUNDING = 1e-9


def frontiers(split: Split, model: Assessment, problem: DecisionProblem, recorded: Mask | None) -> Iterator[Frontier]:
    """Each group's frontier against everyone else. ``recorded`` holds the table's own decisions, if it has any."""
    decisions: dict[PolicyName, Mask] = {} if problem.current == "budget" else {"current": model.selected}
    if recorded is not None:
        decisions["recorded"] = recorded
    for members in split.groups():
        rows = among(split.everyone, members.known).rows
        if not members.inside[rows].all() and (problem.budget or np.ptp(1 * model.selected[rows])):
            yield _Division(split, members, model, problem).frontier(decisions)


class _Division:
    """The ways to divide a budget between a group and everyone else."""

    def __init__(self, split: Split, members: Members, model: Assessment, problem: DecisionProblem) -> None:
        self._people, self._members, self._problem = among(split.everyone, members.known), members, problem
        self._risk, self._y_true, self._sides = model.risk, split.y_true, (members.inside, ~members.inside)
        self._ranks = np.unique(-model.scores[self._people.rows], return_inverse=True)[1]
        self._budget = problem.budget or self._people.mean(model.selected.astype(float))
        self._taken = [self._running(side) for side in self._sides]
        self._gains = [[self._running(side * good) for side in self._sides] for good in (model.risk, split.y_true)]

    def frontier(self, decisions: Mapping[PolicyName, Mask]) -> Frontier:
        """The curve, with the usual policies on it and any actual ``decisions`` beside it."""
        budget, rows, (size, others) = self._budget, len(self._people.rows), (taken[-1] for taken in self._taken)
        low, high = max(budget - others, 0), min(budget, size)
        parts: dict[PolicyName, float] = {"one-threshold": self._peak(budget), "demographic-parity": budget * size}
        rates: dict[PolicyName, Mask] = {"equal-false-positives": ~self._y_true, "equal-false-negatives": self._y_true}
        for name, counted in rates.items():
            if all((counted & side)[self._people.rows].any() for side in self._sides):
                parts[name] = self._equalising(counted, low, high)
        policies = []
        for name, selected in decisions.items():
            if spent := self._people.mean(selected.astype(float)):
                totals = (self._people.mean(1.0 * selected * own) for own in (self._sides[0], self._risk, self._y_true))
                policies.append(self._policy(name, self._valued(spent, *totals), spent))
        policies += (self._policy(name, self._allocation(part, budget), budget) for name, part in parts.items())
        # Half of the points go where the policies are, which can be a sliver of the whole range.
        first, last = min(parts.values()), max(parts.values())
        margin = max(last - first, (high - low) / 50)
        near = np.linspace(max(first - margin, low), min(last + margin, high), POINTS // 2)
        grid = sorted([*np.linspace(low, high, POINTS - POINTS // 2), *near[1:-1], *parts.values()])
        return Frontier(
            protected=self._members.protected,
            group=self._members.group,
            rows=rows,
            people=round(budget * rows),
            selection_rate=budget,
            points=tuple(self._allocation(part, budget) for part in grid),
            policies=tuple(policies),
        )

    def _running(self, values: Floats | Mask) -> Floats:
        """The running total of a value for each row of the table, from the highest score down."""
        weights = self._people.weights / self._people.weights.sum()
        return np.append(0, np.cumsum(np.bincount(self._ranks, weights * values[self._people.rows])))

    def _peak(self, budget: float) -> float:
        """The group's part under one threshold for all, which no other division betters."""
        return float(np.interp(budget, np.add(*self._taken), self._taken[0]))

    def _equalising(self, counted: Mask, low: float, high: float) -> float:
        """The group's part at which both sides select the same share of those ``counted``, or else the nearest."""
        (own, other), totals = self._taken, [self._running(side & counted) for side in self._sides]
        corners = np.unique(np.append(own, self._budget - other).clip(low, high))
        rates = np.interp(corners, own, totals[0] / totals[0][-1])
        others = np.interp(self._budget - corners, other, totals[1] / totals[1][-1])
        return float(np.interp(0, rates - others, corners))

    def _allocation(self, part: float, spent: float) -> Allocation:
        """What comes of giving the group this part of what is spent, and everyone else the rest."""
        own, other = self._taken
        good = (np.interp(part, own, gains[0]) + np.interp(spent - part, other, gains[1]) for gains in self._gains)
        return self._valued(spent, float(part), *map(float, good))

    def _valued(self, spent: float, part: float, expected: float, observed: float) -> Allocation:
        """An allocation, from the amounts of qualified people that it is expected and observed to select."""
        utility, seen = (self._problem.benefit * good - self._problem.cost * spent for good in (expected, observed))
        return Allocation(share=min(part / spent, 1.0), utility=utility, observed_utility=seen)

    def _policy(self, name: PolicyName, allocation: Allocation, spent: float) -> Policy:
        """An allocation, with the utility that it forgoes beside the best one that gives the group no less."""
        shortfall = (
            self._allocation(max(allocation.share * spent, self._peak(spent)), spent).utility - allocation.utility
        )
        on_frontier = shortfall <= _ROUNDING * self._problem.benefit
        return Policy(
            **vars(allocation),
            name=name,
            people=round(spent * len(self._people.rows)),
            selection_rate=spent,
            on_budget=abs(spent - self._budget) <= _ROUNDING,
            shortfall=0.0 if on_frontier else shortfall,
            on_frontier=on_frontier,
        )
