"""What is searched, and how it is graded. ``record.settings`` describes each."""

from dataclasses import dataclass
from typing import Literal

from proxymine.data.options import ColumnOptions


@dataclass(frozen=True, kw_only=True)
class CapacityOptions(ColumnOptions):
    bands: tuple[str, ...]
    rules: tuple[str, ...]
    depth: int
    max_cuts: int
    max_words: int
    correction: Literal["search-space", "holdout"]
    alpha: float
    deterministic_strength: float
    deterministic_bound: float
    statistical_bound: float
    max_findings: int
    predict_from: tuple[str, ...]
    prediction_rows: int
    seed: int
    weights: str | None
    estimated: tuple[str, ...]
