"""What the use test needs to know. ``record.settings`` describes each."""

from dataclasses import dataclass

MOST_TESTED = 20_000
"""The default. With any other number, every rule is tested on that many people, with no early stop."""
CHANGED_ROWS = 290_000
"""About the most changed rows that an audit scores."""


def can_score_all(rows: int, budget: float) -> bool:
    """Whether the model may score every row, and still have room for the changed ones."""
    return rows + min(rows, CHANGED_ROWS) <= budget


@dataclass(frozen=True, kw_only=True)
class UseOptions:
    ignore: tuple[str, ...]
    context: tuple[str, ...]
    id: str | None
    bands: tuple[str, ...]
    alpha: float
    deterministic_strength: float
    deterministic_bound: float
    statistical_bound: float
    seed: int
    decision: str | None
    material_decisions: float
    material_score: float
    comparators: tuple[str, ...]
    max_tested: int
    claimant: str | None
    claimant_row: int | None
    affected_rows: bool
