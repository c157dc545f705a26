"""Tests that are planned once the verdicts are known, for the rules that a reader will look at."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from proxymine.capacity.results import Capacity
from proxymine.data.changes import Change
from proxymine.errors import ModelError
from proxymine.models.scored import ScoredTable
from proxymine.use.curves import trace
from proxymine.use.plan import Plan
from proxymine.use.planner import Planner
from proxymine.use.results import MOST_DESCRIBED, Use
from proxymine.use.score import score

DESCRIBING_ROWS = 5000
"""About the rows that describing one rule takes."""
Plans = dict[Capacity, Plan[Change]]


def with_single_conditions(plans: Plans, uses: Mapping[Capacity, Use], planner: Planner, scored: ScoredTable) -> Plans:
    """A model that moves with a rule may apply only one of its conditions, which may be innocent."""
    plans = dict(plans)
    for rule, use in uses.items():
        if len(rule.parts) > 1 and use.verdict in ("shown", "mixed") and scored.rows_left > DESCRIBING_ROWS:
            plans[rule] = planner.with_conditions(rule, plans[rule])
            if scored.rows_left < np.inf:  # so that the budget knows what is left
                score({rule: plans[rule]}, scored.answers)
    return plans


def with_descriptions(
    plans: Plans, ranked: Sequence[Capacity], planner: Planner, scored: ScoredTable
) -> tuple[Plans, list[str]]:
    """Other comparators and curves for the first of the ``ranked`` rules, and a warning if the model gave out."""
    plans, chosen = dict(plans), ranked[: int(min(MOST_DESCRIBED, scored.rows_left / 4 / DESCRIBING_ROWS))]
    for rule in chosen:
        plans[rule] = planner.described(rule, planner.with_conditions(rule, plans[rule]))
    score(plans, scored.answers)  # before the curves, which may use up a budget and cost no verdict if they do
    with scored.progress.step("Tracing curves", len(chosen)) as advance:
        for rule in () if scored.noise else chosen:
            try:
                curves = [trace(curve, scored) for curve in planner.curves(rule, plans[rule])]
            except ModelError as error:
                return plans, [
                    f"Some curves are left out, which changes no verdict. {scored.table.discreet(str(error))}"
                ]
            plans[rule] = replace(plans[rule], curves=tuple(filter(None, curves)))
            advance(1)
    return plans, []
