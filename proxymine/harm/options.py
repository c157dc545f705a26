"""What the comparison of groups needs to know. ``record.settings`` describes each."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class HarmOptions:
    references: tuple[str, ...]
    alpha: float
    seed: int
