"""A use test as plain data: which rows are changed, how, and why.

Every subject is tested through these types. Only what stands for the rows differs from step to step: a ``Change`` once
it is planned, query rows while a model's holder has them, and an ``Answer`` once it is scored.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Generic, Literal, TypeVar

from proxymine.rules.rule import Link, Scalar
from proxymine.use.results import Comparator, Curve, Harmed, Replacement, Role

Rows = TypeVar("Rows")
Other = TypeVar("Other")
Purpose = Literal["taken-out", "put-in", "placebo", "condition", "alternative", "outside-context", "claimant"]
"""A verdict rests on the first three. A condition or an alternative can lower the flag. The rest only describe."""


@dataclass(frozen=True)
class Person:
    """A tested person as affected.csv names them, and what they were ``given``."""

    row: int
    """Counted from 1."""
    id: Scalar | None
    given: str


@dataclass(frozen=True)
class Unseen:
    """How many changed rows are like no real row, in every ``ordinary`` column or in the changed and ``categories``."""

    ordinary: int = 0
    unique_before: int = 0
    """The yardstick: the tested rows that were like no other before the change."""
    categories: int = 0


@dataclass(frozen=True)
class Design:
    """What is known of the people taken out or put in before any score: how many, and what they are given."""

    available: int
    replacements: tuple[Replacement, ...] = ()
    distance: float | None = None
    approximate: int = 0
    unseen: Unseen = Unseen()
    people: tuple[Person, ...] = ()
    """One for each changed row, if the affected rows are wanted."""
    outcomes: tuple[bool | None, ...] = ()
    """With ``--outcome``, whether each one's true outcome was the good one."""


@dataclass(frozen=True, eq=False)
class Test(Generic[Rows]):
    """Some real people, each moved to the other side of a criterion."""

    purpose: Purpose
    rows: Rows
    meets: bool = True
    """Whether they really meet the criterion."""
    text: str = ""
    """What they are given, for the reader."""
    design: Design | None = None
    column: str | None = None
    """The one that a ``condition`` test changes."""
    side: Harmed | None = None
    """Whether the ``claimant`` is in the subject's group."""
    weight: float = 0
    """How far the value of an ``alternative`` stands for what people across the line have instead, from 0 to 1."""
    group: Scalar | None = None
    """The one group whose values an ``alternative`` gives, with its share as the weight, or whose people it changes."""
    beside: str | None = None
    """The text of the ``alternative`` that changes the same people, if they are not the first of those taken out."""
    letters: tuple[int, ...] = ()
    """How many each changed text has, in a swap of words and in its placebo."""

    def map(self, convert: Callable[[Rows], Other]) -> "Test[Other]":
        """The same test, with its rows in another form."""
        return Test(**{**vars(self), "rows": convert(self.rows)})


@dataclass(frozen=True, eq=False)
class Trial(Generic[Rows]):
    """The tests against one comparator. A subject has several if it goes level by level, or has rival counterparts."""

    comparator: Comparator
    tests: tuple[Test[Rows], ...]
    level: str | None = None
    broken: tuple[str, ...] = ()
    """Columns whose relation with the others the changed rows break."""

    def every(self, purpose: Purpose) -> list[Test[Rows]]:
        return [test for test in self.tests if test.purpose == purpose]

    def first(self, purpose: Purpose) -> Test[Rows] | None:
        return next(iter(self.every(purpose)), None)

    @property
    def taken_out(self) -> Test[Rows]:
        """The test that takes covered people out of the criterion. Every trial has one."""
        return self.every("taken-out")[0]

    def plus(self, tests: Iterable[Test[Rows]]) -> "Trial[Rows]":
        """The trial with these further tests."""
        return replace(self, tests=(*self.tests, *tests))

    def map(self, convert: Callable[[Rows], Other]) -> "Trial[Other]":
        """The same trial, with each test's rows in another form."""
        return Trial(self.comparator, tuple(test.map(convert) for test in self.tests), self.level, self.broken)


@dataclass(frozen=True)
class Subject:
    """What is tested: a rule's criterion, a proxy that the model computes, or a protected column itself."""

    kind: Literal["rule", "computed", "protected"]
    protected: str
    group: Scalar
    link: Link
    roles: tuple[Role, ...]
    linked: tuple[str, ...] = ()
    held: tuple[str, ...] = ()

    @property
    def criterion(self) -> tuple[str, ...]:
        return tuple(role.column for role in self.roles if role.role == "criterion")


@dataclass(frozen=True, eq=False)
class Plan(Generic[Rows]):
    """All the tests of one subject."""

    subject: Subject
    trials: tuple[Trial[Rows], ...] = ()
    reason: str = ""
    """Why there is no trial, or which test is lacking."""
    lacking: bool = False
    """A test that the verdict needs has yet to be made. Until then the verdict is open, and never red."""
    looks: int = 1
    """How many times the subject may be judged, on ever more people. Each time has an equal share of its alpha."""
    curves: tuple[Curve, ...] = ()

    @property
    def tests(self) -> list[Test[Rows]]:
        return [test for trial in self.trials for test in trial.tests]

    def map(self, convert: Callable[[Rows], Other]) -> "Plan[Other]":
        """The same plan, with each test's rows in another form."""
        return Plan(**{**vars(self), "trials": tuple(trial.map(convert) for trial in self.trials)})
