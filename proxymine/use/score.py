"""From plans to evidence. This is the only step of a use test that needs the model, or its holder's answers."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from proxymine.models.scored import Answer
from proxymine.use.plan import Plan, Rows

Name = TypeVar("Name")
Evidence = Plan[Answer]
"""A plan with the scores of each test's people, as they are and as they were changed."""


def score(plans: Mapping[Name, Plan[Rows]], ask: Callable[[Sequence[Rows]], Sequence[Answer]]) -> dict[Name, Evidence]:
    """``ask`` gets the rows of all the tests at once, so that a model can answer in a few large batches."""
    asked = list(dict.fromkeys(test.rows for plan in plans.values() for test in plan.tests))
    answers = dict(zip(asked, ask(asked), strict=True))
    return {name: plan.map(answers.__getitem__) for name, plan in plans.items()}
