"""What a record stores of the audit of similar people: its options and its results, with no cell of the table."""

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


@dataclass(frozen=True, kw_only=True)
class Coefficient:
    """A number that belongs to a column, or to one level of it."""

    column: str
    value: float
    level: str | None = None
    """Empty text stands for a missing cell."""


@dataclass(frozen=True, kw_only=True)
class Discount:
    """A direction among the weighted columns, along which people do not count as different."""

    name: str
    direction: tuple[Coefficient, ...]


@dataclass(frozen=True, kw_only=True)
class Metric:
    """Who counts as similar: a weight for each column, less any directions that are discounted."""

    weights: tuple[Coefficient, ...] = ()
    discounts: tuple[Discount, ...] = ()
    function: str | None = None
    """The name of the Python function, if the metric is one."""
    notes: tuple[str, ...] = ()
    """Where the metric came from, in its author's words."""


@dataclass(frozen=True, kw_only=True)
class Pair:
    worse_row: int
    """The row with the less favourable score. 1 is the first below the header."""
    better_row: int
    worse_id: str | None = None
    """Only in records of earlier releases, like ``better_id``. An ID would name a person."""
    better_id: str | None = None
    worse_score: float
    better_score: float
    distance: float
    excess: float
    """The difference in score less the distance."""
    parts: tuple[Coefficient, ...]
    """What each column adds to the distance, largest first. Empty for a function."""
    other_differences: tuple[str, ...]
    """Columns outside the metric in which the rows differ, among those that the model may have read."""


@dataclass(frozen=True, kw_only=True)
class PairCount:
    pairs: int
    violating_pairs: int
    interval: tuple[int, int] | None
    """Set when ``violating_pairs`` is an estimate."""
    worst: tuple[Pair, ...]


@dataclass(frozen=True, kw_only=True)
class Earthmover:
    """One group against everybody else who has a protected value."""

    method: Literal["exact", "bracket"]
    distance: float
    """For a bracket, the upper end."""
    distance_low: float
    parity_bound: float
    """No Lipschitz classifier's rates of selection differ by more: the same figure, with each distance cut off at 1."""
    score_gap: float
    """The group's mean score less the others'."""
    exceeded: bool
    """Whether that gap is wider than the metric allows."""


@dataclass(frozen=True, kw_only=True)
class GroupTreatment:
    name: str
    rows: int
    mean_score: float
    selection_rate: float | None
    rows_worse_off: int | None
    """Its rows that are the less favoured one of some violating pair. None if the count is an estimate."""
    rows_worse_off_across: int | None
    """The same, where the other row is in another group."""
    earthmover: Earthmover | None


@dataclass(frozen=True, kw_only=True)
class GroupComparison:
    protected: str
    within: PairCount
    across: PairCount
    unknown: PairCount
    """Pairs in which a row has no protected value."""
    groups: tuple[GroupTreatment, ...]


@dataclass(frozen=True, kw_only=True)
class BestClassifier:
    target: Literal["outcome", "scores"]
    outcome_rule: str | None
    """Which outcome counts as the favourable one."""
    rows: int
    """In the program."""
    rows_eligible: int
    """Those with a target."""
    sampled: bool
    mean_change: float | None = None
    """For scores: the least mean absolute change that leaves no violating pair."""
    accuracy: float | None = None
    """For an outcome: the highest expected accuracy of a Lipschitz classifier, on the rows it was fitted to."""
    model_accuracy: float | None = None
    """Expected, with the model's scores read as chances. None if they leave the range from 0 to 1."""
    accuracy_cost: float | None = None
    """``model_accuracy`` less ``accuracy``. It can be negative."""
    decision_accuracy: float | None = None
    """Of the model's decisions, if it makes any."""
    constant_accuracy: float | None = None
    """Of giving everybody the commoner outcome."""


@dataclass(frozen=True, kw_only=True)
class ClaimantPairs:
    rows_better_off: int
    """Rows whose score is more favourable than the claimant's by more than their distance. Always exact."""
    worst: tuple[Pair, ...]


@dataclass(frozen=True, kw_only=True)
class Individual:
    metric: Metric
    settings: IndividualOptions
    higher_is_favourable: bool
    pairs: int
    violating_pairs: int
    exact: bool
    interval: tuple[int, int] | None
    """For an estimate, at level alpha."""
    pairs_sampled: int | None
    rows_worse_off: int | None
    worst: tuple[Pair, ...]
    comparisons: tuple[GroupComparison, ...]
    best_classifier: BestClassifier | None
    claimant_pairs: ClaimantPairs | None
    notes: tuple[str, ...]
    """How cells were measured, and what was left undone and why."""
