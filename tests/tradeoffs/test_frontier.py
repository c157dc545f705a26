import numpy as np
import pytest
from scipy.optimize import linprog

from proxymine.analyses.tradeoffs.frontier import frontiers
from proxymine.analyses.tradeoffs.risk import Assessment, DecisionProblem
from proxymine.analyses.tradeoffs.split import Split
from proxymine.harm.population import Population
from proxymine.harm.side import Side
from proxymine.rules.groups import Characteristic, Group
from proxymine.settings.declared import Settings

ROWS, BUDGET, BENEFIT, COST = 120, 0.3, 5.0, 1.0


class World:
    def __init__(self, seed):
        random = np.random.default_rng(seed)
        self.inside = random.random(ROWS) < 0.35
        self.risk = random.beta(2, 3 + 2 * self.inside).round(2)  # rounded, for ties
        self.qualified = random.random(ROWS) < self.risk
        self.weights = random.dirichlet(np.full(ROWS, 3))
        self.recorded = random.random(ROWS) < 0.4
        groups = Group("F", (0,), "level"), Group("M", (1,), "level")
        sex = Characteristic("sex", ("sex",), (~self.inside).astype(np.int32), ("F", "M"), groups)
        people = Side(np.arange(ROWS), self.weights)
        population = Population([sex], [], people, Settings())
        split = Split(population, people, np.zeros(ROWS), 0.3, self.qualified, np.full(ROWS, True))
        model = Assessment(self.risk, self.risk, self.risk >= 0.5, 0.5)
        self.frontier = next(
            frontiers(split, model, DecisionProblem("score", "model", BENEFIT, COST, BUDGET), self.recorded)
        )
        self.policies = {policy.name: policy for policy in self.frontier.policies}

    def best(self, budget, share, *, exactly):
        gain, group = self.weights * (BENEFIT * self.risk - COST), self.weights * self.inside
        if exactly:
            return -linprog(-gain, A_eq=[self.weights, group], b_eq=[budget, share * budget], bounds=(0, 1)).fun
        return -linprog(-gain, [-group], [-share * budget], [self.weights], [budget], bounds=(0, 1)).fun

    def chances(self, policy):
        """Each person's chance of selection, worked out one score at a time."""
        chances = np.zeros(ROWS)
        for side, left in ((self.inside, policy.share * BUDGET), (~self.inside, (1 - policy.share) * BUDGET)):
            for risk in sorted(set(self.risk[side]), reverse=True):
                tied = side & (self.risk == risk)
                chances[tied] = min(max(left / self.weights[tied].sum(), 0), 1)
                left -= self.weights[tied].sum()
        return chances


@pytest.fixture(scope="module", params=range(3))
def world(request):
    return World(request.param)


def test_every_point_is_the_optimum_of_a_linear_program(world):
    for point in world.frontier.points:
        assert point.utility == pytest.approx(world.best(BUDGET, point.share, exactly=True), abs=1e-7)
    assert world.policies["one-threshold"].utility == pytest.approx(world.best(BUDGET, 0, exactly=False))


def test_the_shortfall_is_what_a_linear_program_can_add_at_no_cost_to_the_group(world):
    for policy in world.policies.values():
        best = world.best(policy.selection_rate, policy.share, exactly=False)
        assert policy.shortfall == pytest.approx(best - policy.utility, abs=1e-7)
        assert policy.on_frontier == (best - policy.utility < 1e-7)
    assert world.policies["current"].on_frontier and not world.policies["current"].on_budget
    assert not world.policies["recorded"].on_frontier


@pytest.mark.parametrize("name", ["demographic-parity", "equal-false-positives", "equal-false-negatives"])
def test_each_constraint_is_met(world, name):
    among = {"equal-false-positives": ~world.qualified, "equal-false-negatives": world.qualified}.get(name, True)
    policy = world.policies[name]
    chances = world.chances(policy)
    rates = [np.average(chances, weights=world.weights * (side & among)) for side in (world.inside, ~world.inside)]
    assert rates[0] == pytest.approx(rates[1])
    assert policy.observed_utility == pytest.approx(world.weights @ (chances * (BENEFIT * world.qualified - COST)))
