"""What the record says about the search."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Exhausted:
    """The rules that an exhaustive search accounted for, each one counted or excluded by a bound."""

    depth: int
    conditions: tuple[str, ...]
    """Every condition that was combined, as rule text."""
    rules: int
    complete: bool
    """False if near-deterministic rules were too many to follow up, so that nothing is ruled out."""


@dataclass(frozen=True)
class Coverage:
    """What one strategy did for one protected column."""

    protected: str
    strategy: str
    depth: int
    rules_evaluated: int
    description: str
    exhausted: Exhausted | None = None


@dataclass(frozen=True)
class Chance:
    """The best that the same search finds when the protected column is shuffled."""

    protected: str
    permutations: int
    runs_with_findings: int
    best_strength: float
    """The observed strength, rows and bound of the most convincing rule in any shuffle."""
    best_rows: int
    best_bound: float


@dataclass(frozen=True, kw_only=True)
class SearchSummary:
    columns: tuple[str, ...]
    """Ordinary columns that rules could mention."""
    targets: int
    """Pairs of group and link among which alpha is divided."""
    log10_rules: float
    """The number of rules that the correction covers, per group and link, as a power of ten."""
    coverage: tuple[Coverage, ...]
    chance: tuple[Chance, ...] = ()
