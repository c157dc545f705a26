"""What the comparison of groups needs to know. ``record.settings`` describes each."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class HarmOptions:
    references: tuple[str, ...]
    controls: tuple[str, ...]
    estimated: tuple[str, ...]
    weights: str | None
    decision: str | None
    outcome: str | None
    favourable: str | None
    alpha: float
    seed: int
