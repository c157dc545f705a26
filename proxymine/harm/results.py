"""What the record says about harm."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from proxymine.models.results import Cut
from proxymine.rules.rule import Condition, Rule, Scalar

Scale = Literal["log odds", "units", "logarithm", "log mean"]
"""Logistic regression; least squares on the amount, or on its logarithm; or Poisson pseudo-likelihood."""
Method = Literal["HC2", "CR2", "Wald", "Firth"]
"""Robust errors, for people or for clusters; or those of a logistic fit, plain or with Firth's penalty."""
Interval = tuple[float, float]
AGREES = 0.95
"""A model that reproduces a smaller share of the recorded outcomes draws a warning, and is not called by their name."""


@dataclass(frozen=True)
class Basis:
    """How one control enters a regression."""

    control: str
    shape: Literal["levels", "line", "spline"]
    knots: tuple[float, ...] = ()
    """Where the pieces of a quadratic spline meet. With none it is a parabola. Dates count in days since 1970."""


Term = tuple[Basis, ...]
"""One control, or the interaction of two."""


@dataclass(frozen=True)
class Form:
    scale: Scale
    terms: tuple[Term, ...] = ()

    def on(self, controls: Collection[str]) -> "Form":
        """Those of its terms that need only these controls."""
        return Form(self.scale, tuple(term for term in self.terms if all(basis.control in controls for basis in term)))

    def additive(self) -> "Form":
        """The same form without its interactions."""
        return Form(self.scale, tuple(term for term in self.terms if len(term) == 1))


@dataclass(frozen=True, kw_only=True)
class Driver:
    """One variable's part of a gap: its Shapley value."""

    columns: tuple[str, ...]
    part: float
    """In the units of the gap. The parts sum to it."""
    interval: Interval
    """It covers the sampling of people as well as of pairs."""


@dataclass(frozen=True, kw_only=True)
class Explained:
    control: str
    part: float
    """In the units of the gap."""


@dataclass(frozen=True, kw_only=True)
class Stratified:
    """Mantel and Haenszel's odds ratio of the favourable decision."""

    controls: tuple[str, ...]
    strata: int
    """Those that hold both groups and both decisions."""
    odds_ratio: float | None = None
    """None if it would be 0 or infinite."""
    interval: Interval | None = None


@dataclass(frozen=True, kw_only=True)
class Coefficient:
    """One of a regression's, on its scale: that of a line for each unit, or that of a level against the commonest."""

    control: str
    level: Scalar | None = None
    baseline: Scalar | None = None
    value: float


@dataclass(frozen=True, kw_only=True)
class Adjusted:
    """The gap among people who are alike in the controls. A figure that cannot be had is None, and a note says why."""

    controls: tuple[str, ...]
    odds_ratio: float | None = None
    """Of the favourable decision, by logistic regression on the group and the reference."""
    difference: float | None = None
    """For scores and amounts, in their units. Below 0, the group fares worse."""
    interval: Interval | None = None
    percent: float | None = None
    """For amounts, with the sign of the difference in them."""
    percent_interval: Interval | None = None
    shown: bool | None = None
    """As for the gap itself. None if there are too few to say."""
    difference_range: Interval | None = None
    """For estimated groups, the outer ends of the intervals by weighting and by regression, and no other figure."""
    unmatched: int = 0
    """People of either side whose values of the controls nobody on the other side has."""
    linear: "Adjusted | None" = None
    """The same with each number as a straight line, no interactions, and any percent from logarithms."""
    people: int = 0
    """Those of the group who are behind ``observed`` and ``expected``."""
    observed: float | None = None
    """The group's favourable decisions. For scores it is the mean, negated if low is favourable, like ``expected``."""
    expected: float | None = None
    """The same under the reference's own regression (Peters and Belson)."""
    shortfall: float | None = None
    explained: tuple[Explained, ...] = ()
    unexplained: float | None = None
    stratified: Stratified | None = None
    reverses: bool = False
    """It is shown, and has the other sign than an overall gap that is shown too."""
    notes: tuple[str, ...] = ()
    form: Form | None = None
    """That of the regression. None in records of earlier releases, like the keys that follow."""
    coefficient: float | None = None
    """The group's, on the scale of the form."""
    standard_error: float | None = None
    degrees_of_freedom: float | None = None
    """Bell and McCaffrey's. None where the normal curve is used."""
    p_value: float | None = None
    method: Method | None = None
    conditional_test: bool = False
    """The p-value is from the score test for decisions, or the permutation test for amounts, and not the t-test."""
    coefficients: tuple[Coefficient, ...] = ()
    """Those of the controls that enter alone, as a line or as levels."""
    no_controls: "Adjusted | None" = None
    """The regression on the group alone. An amount is in its own units."""
    models_disagree: bool = False
    """Only one of this and ``linear`` shows a gap, or they show opposite ones."""
    tells_of_few: Literal["parts", "estimate"] | None = None
    """What a report must round, since beside the sides' means it could give the outcome of fewer than five people.
    With "estimate", that goes for the parts too."""

    @property
    def direction(self) -> int:
        """-1 if the group is shown to fare worse, 1 if better, and otherwise 0."""
        size = self.odds_ratio - 1 if self.odds_ratio else self.difference or sum(self.difference_range or ())
        return (1 if size > 0 else -1) if self.shown else 0


@dataclass(frozen=True, kw_only=True)
class Confounder:
    """What is left of a gap with one column held alike. Whether that may be weighed is the reader's question."""

    column: str
    remaining: float
    """The gap among people who are alike in it, by least squares, in the units of the gap."""
    interval: Interval
    shown: bool
    tells_of_few: bool = False
    """A report must round it, since beside the sides' means it could give the outcome of fewer than five people."""


@dataclass(frozen=True, kw_only=True)
class Disparity:
    """How one group fares beside a reference. A gap can have lawful causes, so it raises no flag."""

    protected: str
    group: Scalar
    reference: Scalar
    source: Literal["model", "decisions"]
    rows: int
    """The group's people."""
    reference_rows: int
    records: int | None = None
    """With an ID column, the rows that those people have. Rates and means are of these."""
    reference_records: int | None = None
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
    """None for scores or amounts, if a side has a single person or cluster, or if all have the same."""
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
    """The figures rest on a sample of each group, as with a query file or a small query budget."""
    p_value: float | None = None
    """Two-sided, for this gap alone. For rates it is Fisher's, except with weights or clusters."""
    adjusted: Adjusted | None = None
    """With controls, for the twenty largest groups."""
    estimated: bool = False
    """The groups are known only as probabilities. The figures above count everyone by theirs."""
    gap_range: Interval | None = None
    """For estimated groups, from the lower end of either estimate's interval to the upper end of either."""
    regression_gap: float | None = None
    regression_interval: Interval | None = None
    shown: bool | None = None
    """Whether chance cannot explain it, allowing for all the ``comparisons``. None in records of earlier releases."""
    comparisons: int = 1
    """Those that were made, or that another choice of the best-treated group would have made."""
    adverse_ratio: float | None = None
    """The group's rate of the unwanted decision, over the reference's."""
    adverse_ratio_interval: Interval | None = None
    median: float | None = None
    """For scores and amounts."""
    reference_median: float | None = None
    percent_gap: float | None = None
    """Of the reference's mean, with the sign of the difference in amounts. None if any amount is below 0."""
    median_percent_gap: float | None = None
    within: str | None = None
    """For a further comparison inside an intersection: what the two groups have in common."""
    searched: bool = False
    """Whether segments were sought in which it is wider."""
    ratio_range: Interval | None = None
    """For estimated groups, the ratio by weighting and by regression, the lower first."""
    adverse_ratio_range: Interval | None = None
    too_weak: bool = False
    """The probabilities vary too little to estimate a gap, so the figures say nothing."""
    focus: bool = False
    """The group is the one that ``--focus`` names."""
    confounder: Confounder | None = None
    """Without controls, it is sought for the clearest gaps on record that are shown."""
    at_equal_outcome: Confounder | None = None
    """For scores and amounts, the gap among people with the same true outcome, if one was named."""
    at_equal_score: Confounder | None = None
    """For scores on record, the group's true outcome less the reference's, among people with the same score."""
    tells_of_few: bool | None = None
    """A report must round it, since beside other figures it could give the outcome of fewer than five people. None in
    records of earlier releases, which were not checked."""

    @property
    def behind(self) -> Scalar:
        """Whichever of the group and the reference fares worse."""
        return self.group if self.gap < 0 else self.reference

    @property
    def ahead(self) -> Scalar:
        """Whichever of the two fares better."""
        return self.reference if self.gap < 0 else self.group


def clearest_first(gap: Disparity) -> tuple[float, ...]:
    """A sort key: the focus group's gap, then those that are shown, a harm before a gain, and the surest first."""
    shown_at_all = gap.shown or (gap.adjusted and gap.adjusted.shown)
    return not gap.focus, not gap.shown, not shown_at_all, gap.gap >= 0, -(gap.standard_deviations or 0)


@dataclass(frozen=True, kw_only=True)
class Segment(Disparity):
    """A gap among the people who meet a rule."""

    origin: Literal["named", "found"]
    """By ``--by``, or by the search. In one that was found, ``group`` is whichever of the two fares worse there."""
    conditions: tuple[Condition, ...]
    text: str

    @property
    def rule(self) -> Rule:
        return Rule(self.conditions)


@dataclass(frozen=True, kw_only=True)
class Breakdown:
    """How one pooled gap stands to the segments of a column named by ``--by``. Any controls are held alike."""

    column: str
    protected: str
    group: Scalar
    reference: Scalar
    source: Literal["model", "decisions"]
    left_out: int
    """People of the two groups in segments that have too few of either to be listed."""
    p_value: float | None = None
    """That the segments share one odds ratio or percent. None if fewer than two are large enough to test."""
    differ: bool = False
    """That test is passed, allowing for each pooled gap that was broken down by the column."""
    opposite: bool = False
    """The pooled gap is shown, and so is one the other way inside the segments."""


@dataclass(frozen=True, kw_only=True)
class ImpactRatio:
    group: Scalar
    rows: int
    records: int | None = None
    """With an ID column, the rows that those people have. ``selected`` counts among these."""
    selected: int
    rate: float
    impact_ratio: float | None
    """To the highest rate. None if nobody is selected."""
    small: bool
    """Under 2% of the people."""
    without_small: float | None = None
    """The ratio if the small groups are left out, as an auditor may choose. None if there are none, and for them."""


@dataclass(frozen=True, kw_only=True)
class ImpactTable:
    protected: str
    source: Literal["model", "decisions"]
    measure: Literal["selection", "scoring"]
    """The share given the favourable decision, or the share on the favourable side of the median score."""
    unknown: int
    groups: tuple[ImpactRatio, ...]
    ties: int = 0
    """People whose score is the median itself. They do not count as on its favourable side."""
    tells_of_few: bool | None = None
    """As for a gap."""


@dataclass(frozen=True, kw_only=True)
class Calibration:
    threshold: float
    """The lowest score in the band. For decisions alone, 1 is the favourable one."""
    rows: int
    base_rate: float


@dataclass(frozen=True, kw_only=True)
class ErrorRates:
    protected: str
    group: Scalar
    source: Literal["model", "decisions"]
    rows: int
    deserving: int
    """People whose true outcome makes the favourable decision the right one."""
    base_rate: float
    """Their share."""
    wrongly_refused: float | None
    """Of those, the share who did not get it. For a score of risk, this is the false-positive rate."""
    wrongly_favoured: float | None
    """Of the others, the share who did."""
    calibration: tuple[Calibration, ...]
    known_for: Literal["favourable", "adverse"] | None = None
    """Set if the outcome is known only after that decision. The figures are then of those people, with no errors."""


@dataclass(frozen=True, kw_only=True)
class AmongSimilar:
    """The recorded outcome of meeting the criterion, less that of not, among people alike in other columns.

    It is observation, in a sample of at most 20,000 people, and no flag rests on it.
    """

    people: int
    alike_in: tuple[str, ...]
    difference: float | None = None
    """In the share favoured, or else in the score with its favourable end up. None if too few can be compared."""
    interval: tuple[float, float] | None = None


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """How far the model reproduces the column named by ``--decision``."""

    rows: int
    same_scores: int | None
    same_decisions: int | None
    recorded_higher: int | None = None
    """Of the scores that are not reproduced, how many are higher on record."""
    largest_difference: float | None = None

    @property
    def same(self) -> int | None:
        """The rows whose score is reproduced or, if no score is on record, whose decision is."""
        return self.same_decisions if self.same_scores is None else self.same_scores

    @property
    def reproduces(self) -> bool:
        return self.same is not None and self.same >= AGREES * self.rows


@dataclass(frozen=True, kw_only=True)
class Rate:
    """Recorded decisions. Rows without one are not counted."""

    rows: int
    favourable: int


@dataclass(frozen=True, kw_only=True)
class GroupRate(Rate):
    protected: str
    group: Scalar


@dataclass(frozen=True, kw_only=True)
class RecordedDecisions(Rate):
    """The column named by ``--decision``, over the whole table. This is observation, and says nothing of the cause."""

    column: str
    decision_rule: str
    """What counts as favourable, as a phrase: "hired = yes"."""
    missing: int
    """Rows with no recorded decision."""
    favourable_values: tuple[Condition, ...] = ()
    """Empty if the settings name only the other side and it has several values, like ``adverse_values``."""
    adverse_values: tuple[Condition, ...] = ()
    read_as_adverse: tuple[str, ...] = ()
    """The values that count as unfavourable only because they were not named, if there could be any doubt."""
    top: tuple[Cut, ...] = ()
    """The cut of each list, if the scores were ranked."""
    groups: tuple[GroupRate, ...]
