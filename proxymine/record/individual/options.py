"""Settings for the audit of similar people, and for proposing a metric."""

from dataclasses import dataclass
from typing import Literal

from proxymine.settings.declared import names_in
from proxymine.settings.option import option

SHARED = names_in(
    "reading", "model", "protected", "bands", "id", "alpha", "seed", "min_cell", "claimant", "claimant_row", "outcome"
)
"""The settings of an audit that this one takes too."""
FUNCTION_ROWS = 2000
"""A Python function is called for every pair of up to this many rows."""


@dataclass(frozen=True, kw_only=True)
class IndividualOptions:
    worst_pairs: int = option(5, "pairs to list of each kind; 0 lists no row at all", metavar="N", between=(0, 1000))
    exact_rows: int = option(
        200_000, "most rows for an exact count; beyond, it is estimated", metavar="N", between=(2, 10**9)
    )
    earthmover_rows: int = option(
        2000, "most distinct rows for an exact earthmover distance; beyond, a range", metavar="N", between=(0, 10_000)
    )
    program_rows: int = option(
        1000, "most distinct rows for the best classifier; beyond, a sample; 0 skips it", metavar="N", between=(0, 5000)
    )


@dataclass(frozen=True, kw_only=True)
class MetricOptions:
    compare: tuple[str, ...] = option((), "a column on which people are to be compared", metavar="COL")


@dataclass(frozen=True, kw_only=True)
class QuestionOptions(MetricOptions):
    pairs: int = option(60, "pairs to ask about", metavar="N", between=(1, 10_000))


@dataclass(frozen=True, kw_only=True)
class FitOptions(MetricOptions):
    fit: Literal["closest", "below"] = option(
        "closest", "closest misses the answers by least; below never puts a pair further apart than its answer"
    )


@dataclass(frozen=True, kw_only=True)
class DiscountOptions:
    directions: Literal["both", "regression"] = option(
        "both", "regression discounts a logistic regression's direction; both adds the gap between the groups' means"
    )
