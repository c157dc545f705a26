"""Settings for what is searched and how it is graded."""

from dataclasses import dataclass
from typing import Literal

from proxymine.data.options import ColumnOptions
from proxymine.option import option


@dataclass(frozen=True, kw_only=True)
class CapacityOptions(ColumnOptions):
    bands: tuple[str, ...] = option((), "where to cut a numeric protected column: age=40,60,65", metavar="COL=CUTS")
    rules: tuple[str, ...] = option((), "a rule of your own, always listed", metavar="TEXT", flag="--rule")
    depth: int = option(3, "most conditions in a rule", metavar="N", between=(1, 12))
    max_cuts: int = option(512, "most cut points in a column of numbers or dates", metavar="N", between=(1, 60000))
    max_words: int = option(
        5000, "most words searched in a text column, commonest first", metavar="N", between=(1, 60000)
    )
    correction: Literal["search-space", "holdout"] = option("search-space", "how bounds allow for the search")
    alpha: float = option(0.05, "the chance that any bound is wrong", metavar="P", between=(1e-12, 0.5))
    deterministic_strength: float = option(
        0.95, "observed strength needed for near-deterministic", metavar="S", between=(0.01, 1)
    )
    deterministic_bound: float = option(
        0.75, "bound needed for near-deterministic", metavar="S", between=(0.01, 0.9999)
    )
    statistical_bound: float = option(0.25, "bound needed for statistical", metavar="S", between=(0.0001, 0.9999))
    max_findings: int = option(
        15, "most findings of each lesser grade per protected column", metavar="N", between=(0, 100000)
    )
    predict_from: tuple[str, ...] = option(
        (), "also measure how well these columns together predict each group", metavar="COL,COL"
    )
    prediction_rows: int = option(
        6000, "most people used to measure predictive capacity; 0 skips it", metavar="N", between=(0, 10**9)
    )
    seed: int = option(0, "seed for every random choice", metavar="N", between=(0, 2**32 - 1))
