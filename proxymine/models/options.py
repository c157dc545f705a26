"""How a model is loaded and its answers are read. ``record.settings`` describes each."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    favourable: str | None
    threshold: float | None
    trust_pickle: bool
    model_columns: tuple[str, ...]
    model_output: str | None
    model_missing: float | None
    scoring: Literal["auto", "model"]
    endpoint_batch: int
    endpoint_timeout: float
    query_budget: int
