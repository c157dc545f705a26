"""The Pareto frontier of utility against selection from a group, under a fixed budget.

However the budget is divided between the group and everyone else, the best use of each part is to go down that side's
ranking, drawing lots among equal scores. So a policy on the curve is one number, the group's part, and all that follows
from it is piecewise linear. Amounts are shares of the total weight.
"""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
from scipy.optimize import brentq

from proxymine.analyses.tradeoffs.risk import Assessment, DecisionProblem
from proxymine.analyses.tradeoffs.split import Members, Split, among
from proxymine.data.table import Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.side import Side
from proxymine.record.tradeoffs.results import Allocation, Frontier, Policy, PolicyName

POINTS = 41
_ROUNDING = 1e-9


class Ranking:
    """One side, from the highest score down."""

    def __init__(self, scores: Floats, risk: Floats, qualified: Mask, weights: Floats) -> None:
        ranks = np.unique(-scores, return_inverse=True)[1]
        self.taken, self._expected, self._observed = (
            np.append(0, np.cumsum(np.bincount(ranks, weights * each))) for each in (1.0, risk, qualified)
        )
        self.size, self.qualified = float(self.taken[-1]), float(self._observed[-1])

    def expected(self, amount: float) -> float:
        return float(np.interp(amount, self.taken, self._expected))

    def observed(self, amount: float) -> float:
        return float(np.interp(amount, self.taken, self._observed))

    def true_positive_rate(self, amount: float) -> float:
        return self.observed(amount) / self.qualified

    def false_positive_rate(self, amount: float) -> float:
        return (amount - self.observed(amount)) / (self.size - self.qualified)


class BudgetSplit:
    """The ways to divide a budget between a group and everyone else."""

    def __init__(
        self, people: Side, model: Assessment, qualified: Mask, inside: Mask, problem: DecisionProblem
    ) -> None:
        self._rows, self._weights, self._problem = people.rows, people.weights / people.weights.sum(), problem
        scores, risk = model.scores[people.rows], model.risk[people.rows]
        qualified, inside = qualified[people.rows], inside[people.rows]
        self._counted = inside, risk, qualified
        self.group, self.others = (
            Ranking(scores[side], risk[side], qualified[side], self._weights[side]) for side in (inside, ~inside)
        )
        ranks = np.unique(-scores, return_inverse=True)[1]
        self._taken, self._from_group = (
            np.append(0, np.cumsum(np.bincount(ranks, self._weights * each))) for each in (1.0, inside)
        )

    def limits(self, budget: float) -> tuple[float, float]:
        return max(budget - self.others.size, 0), min(budget, self.group.size)

    def peak(self, budget: float) -> float:
        """The group's part under one threshold for all, which no other division betters."""
        return float(np.interp(budget, self._taken, self._from_group))

    def allocation(self, part: float, budget: float) -> Allocation:
        expected = self.group.expected(part) + self.others.expected(budget - part)
        observed = self.group.observed(part) + self.others.observed(budget - part)
        return self._valued(part, budget, expected, observed)

    def equalising(self, rate: Callable[[Ranking, float], float], budget: float) -> float:
        """The group's part at which both sides have the same rate. Its own rises with it, and the others' falls."""

        def gap(part: float) -> float:
            return rate(self.group, part) - rate(self.others, budget - part)

        low, high = self.limits(budget)
        if gap(low) >= 0 or gap(high) <= 0:
            return low if gap(low) >= 0 else high
        return float(brentq(gap, low, high, xtol=1e-14))

    def frontier(self, members: Members, budget: float, decisions: Mapping[PolicyName, Mask]) -> Frontier:
        """The curve, with the usual policies on it and any actual ``decisions`` beside it."""
        parts: dict[PolicyName, float] = {
            "one-threshold": self.peak(budget),
            "demographic-parity": budget * self.group.size,
        }
        sides = self.group, self.others
        if all(side.size - side.qualified > _ROUNDING for side in sides):
            parts["equal-false-positives"] = self.equalising(Ranking.false_positive_rate, budget)
        if all(side.qualified > 0 for side in sides):
            parts["equal-false-negatives"] = self.equalising(Ranking.true_positive_rate, budget)
        policies = []
        for name, selected in decisions.items():
            if spent := self.spent(selected):
                part, expected, observed = (
                    float(self._weights * selected[self._rows] @ each) for each in self._counted
                )
                policies.append(self._policy(name, self._valued(part, spent, expected, observed), spent, budget))
        policies += (self._policy(name, self.allocation(at, budget), budget, budget) for name, at in parts.items())
        # Half of the points go where the policies are, which can be a sliver of the whole range.
        (low, high), first, last = self.limits(budget), min(parts.values()), max(parts.values())
        margin = max(last - first, (high - low) / 50)
        near = np.linspace(max(first - margin, low), min(last + margin, high), POINTS // 2)
        grid = sorted([*np.linspace(low, high, POINTS - POINTS // 2).tolist(), *near[1:-1].tolist(), *parts.values()])
        return Frontier(
            protected=members.protected,
            group=members.group,
            rows=len(self._rows),
            people=round(budget * len(self._rows)),
            selection_rate=budget,
            points=tuple(self.allocation(part, budget) for part in grid),
            policies=tuple(policies),
        )

    def spent(self, selected: Mask) -> float:
        return float(self._weights[selected[self._rows]].sum())

    def _policy(self, name: PolicyName, allocation: Allocation, spent: float, budget: float) -> Policy:
        """An allocation, with the utility that it forgoes beside the best one that gives the group no less."""
        best = self.allocation(max(allocation.share * spent, self.peak(spent)), spent)
        shortfall = best.utility - allocation.utility
        on_frontier = shortfall <= _ROUNDING * self._problem.benefit
        return Policy(
            **vars(allocation),
            name=name,
            people=round(spent * len(self._rows)),
            selection_rate=spent,
            on_budget=abs(spent - budget) <= _ROUNDING,
            shortfall=0.0 if on_frontier else shortfall,
            on_frontier=on_frontier,
        )

    def _valued(self, part: float, spent: float, expected: float, observed: float) -> Allocation:
        benefit, cost = self._problem.benefit, self._problem.cost * spent
        return Allocation(
            share=min(part / spent, 1.0), utility=benefit * expected - cost, observed_utility=benefit * observed - cost
        )


def frontiers(split: Split, model: Assessment, problem: DecisionProblem, recorded: Mask | None) -> Iterator[Frontier]:
    """Each group's frontier against everyone else. ``recorded`` holds the table's own decisions, if it has any."""
    decisions: dict[PolicyName, Mask] = {} if problem.current == "budget" else {"current": model.selected}
    if recorded is not None:
        decisions["recorded"] = recorded
    for members in split.groups():
        people = among(split.everyone, members.known)
        if not members.inside[people.rows].all() and (problem.budget or np.ptp(1 * model.selected[people.rows])):
            ways = BudgetSplit(people, model, split.y_true, members.inside, problem)
            yield ways.frontier(members, problem.budget or ways.spent(model.selected), decisions)
