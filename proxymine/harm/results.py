"""What the record says about harm."""

from dataclasses import dataclass
from typing import Literal

from proxymine.rules.rule import Scalar
from proxymine.use.results import ComputedProxy, Flag

Interval = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Driver:
    """One variable's part of a gap: its Shapley value."""

    columns: tuple[str, ...]
    part: float
    """In the units of the gap. The parts sum to it."""
    interval: Interval
    """It covers the sampling of people as well as of pairs."""


@dataclass(frozen=True, kw_only=True)
class Disparity:
    """How one group fares beside a reference. A gap can have lawful causes, so it raises no flag."""

    protected: str
    group: Scalar
    reference: Scalar
    source: Literal["model", "decisions"]
    rows: int
    """The group's people. With an ID column, one row drawn for each stands for them."""
    reference_rows: int
    rate: float | None = None
    """The share given the favourable decision. None if there are only scores, as are the ratio and the shortfall."""
    reference_rate: float | None = None
    ratio: float | None = None
    """None if nobody in the reference gets the favourable decision."""
    ratio_interval: Interval | None = None
    mean_score: float | None = None
    """None if there are only decisions."""
    reference_mean_score: float | None = None
    gap: float
    """In rates or, if there are only scores, in mean scores. Below 0, the group fares worse."""
    gap_interval: Interval | None
    """None for the scores of a single person."""
    standard_deviations: float | None
    """The size of the gap over its standard error. None if nothing varies."""
    standardised_difference: float | None = None
    """The gap in mean scores over their pooled standard deviation."""
    shortfall: int | None = None
    """How many more of the group would get the favourable decision at the reference's rate."""
    drivers: tuple[Driver, ...] = ()
    """Largest first. Empty without a model, or if the budget of rows did not reach this group."""
    pairs: int = 0
    """The pairs of people behind the drivers."""
    sampled: bool = False
    """The figures rest on a sample of each group, as with a query file."""
    adjusted: None = None


@dataclass(frozen=True, kw_only=True)
class Cause:
    """One story: a variable, or a few that act together, with all that was found about it for one characteristic."""

    id: str
    """C1, C2 and so on: by flag, then by the people harmed."""
    protected: str
    columns: tuple[str, ...]
    kind: Literal["rule", "computed", "input"]
    """``computed``: the model works out a proxy from the columns. ``input``: it reads the protected column itself."""
    flag: Flag
    harmed: tuple[Scalar, ...]
    """The groups that are shown to lose by it."""
    people_harmed: int | None
    """An estimate of those who lose the decision by it or, without decisions, of those whom it concerns."""
    findings: tuple[int, ...]
    """Positions in ``findings``. The first is the cause's simplest rule."""
    computed: ComputedProxy | None = None
