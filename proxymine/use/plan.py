"""Every change that a use test needs, worked out before the model is asked anything."""

from dataclasses import dataclass

from proxymine.rules.rule import Link, Scalar
from proxymine.use.changes import Change
from proxymine.use.nearest import Ints
from proxymine.use.results import Harmed, Replacement, Use
from proxymine.use.support import Unseen


@dataclass(frozen=True)
class Person:
    row: int
    """Counted from 1."""
    id: Scalar | None
    given: str


@dataclass(frozen=True)
class DirectionFacts:
    """What is known of one direction before any score."""

    available: int
    replacements: tuple[Replacement, ...]
    distance: float | None
    approximate: int
    unseen: Unseen
    people: tuple[Person, ...] = ()
    """One for each changed row, if the affected rows are wanted."""


@dataclass(frozen=True, eq=False)
class PlannedDirection:
    change: Change
    design: DirectionFacts


@dataclass(frozen=True, eq=False)
class PlannedVariation:
    text: str
    change: Change
    put_in: bool = False
    column: str | None = None


@dataclass(frozen=True)
class Position:
    """Where the claimant stands, as ``ButFor`` describes it."""

    meets: bool
    side: Harmed | None
    text: str


@dataclass(frozen=True, eq=False)
class PlannedClaimant:
    change: Change
    position: Position


@dataclass(frozen=True, eq=False)
class PlannedCurve:
    column: str
    linked: tuple[str, ...]
    rows: Ints
    sources: Ints
    """For each point, a row that holds its value."""
    meets: tuple[bool, ...]
    change: Change | None = None
    """Each person at each point, where a formula gives every person another result."""


@dataclass(frozen=True, eq=False)
class Plan:
    use: Use
    """All that can be said without the model. Its verdict is not-tested, with the reason if nobody can be changed."""
    link: Link = "only"
    taken_out: PlannedDirection | None = None
    put_in: PlannedDirection | None = None
    claimant: PlannedClaimant | None = None
    alternatives: tuple[PlannedVariation, ...] = ()
    single_conditions: tuple[PlannedVariation, ...] = ()
    outside_context: PlannedVariation | None = None
    curves: tuple[PlannedCurve, ...] = ()
    further: tuple["Plan", ...] = ()
    """The rule's other tests: of other levels, or against other counterparts."""
    looks: int = 1
    """How many times the rule may be judged, on ever more people. Each time has an equal share of its alpha."""

    @property
    def tests(self) -> tuple["Plan", ...]:
        return (self, *self.further) if self.taken_out else ()

    @property
    def changes(self) -> list[Change]:
        described = (*self.alternatives, *self.single_conditions, self.outside_context)
        own = [part.change for part in (self.taken_out, self.put_in, self.claimant, *described) if part is not None]
        return own + [change for plan in self.further for change in plan.changes]


@dataclass(frozen=True, eq=False)
class DirectPlan:
    protected: str
    group: Scalar
    plan: Plan
