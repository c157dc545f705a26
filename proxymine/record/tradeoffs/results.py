"""What the record says about trade-offs.

To be *selected* is to get the favourable decision. A person is *qualified* if their true outcome makes that decision
the right one, and their *risk* is the probability of this. *Utility* is the benefit from those selected who are
qualified, less the cost of all who are selected, per person. Counts are of rows; every other figure is weighted.
Each interval holds on its own at 1 - alpha.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from proxymine.record.causes import Cause, columns_flagged
from proxymine.record.tradeoffs.options import RecordedOptions
from proxymine.rules.rule import Link, Scalar
from proxymine.use.results import Estimate, UseVerdict

PolicyName = Literal[
    "current", "recorded", "one-threshold", "demographic-parity", "equal-false-positives", "equal-false-negatives"
]
Method = Literal["merge", "drop", "blind", "include"]
ANOTHER_SHARE = 0.02
"""A difference in the share selected that is more than rounding."""
COSTS = ("selection", "accuracy", "auc", "changes")
"""The objections that say a model is not comparable."""


@dataclass(frozen=True, kw_only=True)
class Proportion:
    rows: int
    """Of which the share is taken."""
    share: Estimate


@dataclass(frozen=True, kw_only=True)
class Bin:
    threshold: float
    share: float


@dataclass(frozen=True, kw_only=True)
class Rates:
    selected: Proportion
    false_positives: Proportion | None
    """Selected, among those not qualified. None if there are no such people."""
    false_negatives: Proportion | None
    """Not selected, among those qualified."""


@dataclass(frozen=True, kw_only=True)
class GroupRisk:
    protected: str
    group: Scalar
    rows: int
    qualified: Proportion
    mean_risk: Proportion
    distribution: tuple[Bin, ...]
    """The share whose risk is from each threshold to the next. The last bin has no upper end."""
    current: Rates
    at_threshold: Rates
    """If everyone whose risk reaches ``Tradeoffs.threshold`` were selected."""
    ideal: Rates
    """The same, if the risks were exactly right. Groups then differ only because their risks do."""


@dataclass(frozen=True, kw_only=True)
class Allocation:
    share: float
    """Of those selected, the share who are in the group."""
    utility: float
    """Expected, if the risks are right."""
    observed_utility: float
    """By the true outcomes."""


@dataclass(frozen=True, kw_only=True)
class Policy(Allocation):
    name: PolicyName
    people: int
    """About how many rows it selects."""
    selection_rate: float
    on_budget: bool
    """Only the current and the recorded decisions can select another share than the budget."""
    shortfall: float
    """Expected utility to be had for nothing: by selecting as many people, and no fewer from the group."""
    on_frontier: bool


@dataclass(frozen=True, kw_only=True)
class Frontier:
    """The best use of the budget, for each share of it that goes to one group rather than to everyone else."""

    protected: str
    group: Scalar
    rows: int
    """With a protected value."""
    people: int
    """About how many of them the budget selects."""
    selection_rate: float
    """The budget."""
    points: tuple[Allocation, ...]
    """By rising share. Those from the ``one-threshold`` policy on are the Pareto frontier."""
    policies: tuple[Policy, ...]
    """There is no ``current`` one if the budget itself makes the decisions: that is ``one-threshold``."""


@dataclass(frozen=True, kw_only=True)
class ScoreBand:
    people: int
    name: int
    """The tenth of the table, from 1 for the least favourable scores."""
    mean: float


@dataclass(frozen=True, kw_only=True)
class LabelGap:
    protected: str
    group: Scalar
    rows: int
    gap: Estimate | None
    """The group's second outcome minus everyone else's, at equal scores. None if their scores do not overlap."""
    qualified_gap: Estimate | None
    """The same for the share qualified."""
    bands: tuple[ScoreBand, ...]


@dataclass(frozen=True, kw_only=True)
class LabelBias:
    second_outcome: str
    rows: int
    rows_left_out: int
    """With no second outcome."""
    groups: tuple[LabelGap, ...]


@dataclass(frozen=True, kw_only=True)
class Performance:
    """On held-out rows. For a remedy, each estimate is its figure minus the baseline's, paired by person."""

    protected: str | None
    """None, like ``group``, for everyone."""
    group: Scalar | None
    rows: int
    auc: Estimate | None
    """None if all are qualified, or none."""
    accuracy: Estimate
    brier: Estimate
    calibration: Estimate
    """Mean risk minus the share qualified."""
    selection_rate: Estimate
    utility: Estimate
    """By the true outcomes."""
    gained: int = 0
    """Rows selected only under the remedy."""
    lost: int = 0


@dataclass(frozen=True, kw_only=True)
class ThresholdDistances:
    """How far some held-out people's risks were from the one at which the baseline's decision changes."""

    rows: int
    median: float
    within: tuple[Bin, ...]
    """The share no further away than each threshold."""


@dataclass(frozen=True, kw_only=True)
class Retest:
    """One rule of the search, tested on a refitted model."""

    finding: str
    """The finding that it is, or is an alias of."""
    protected: str
    group: Scalar
    link: Link
    text: str
    flag: Literal["red", "amber", "none"]
    verdict: UseVerdict
    inconclusive: bool
    effect: float | None
    """On covered people who are taken out of the criterion. None if there was no such test."""
    baseline_flag: Literal["red", "amber", "none"]
    baseline_effect: float | None
    targeted: bool
    """The remedy was aimed at this rule."""
    took_over: bool
    """It was not, and its use is shown: newly, or with an effect that has grown by a material amount."""


@dataclass(frozen=True, kw_only=True)
class Reaudit:
    rules: tuple[Retest, ...]
    """Those that are flagged or were targeted, aliases included. Most serious first."""
    direct: tuple[str, ...]
    """Protected columns whose direct use is shown."""
    computed: tuple[tuple[str, ...], ...] = ()
    """The columns of each flagged proxy that the model computes."""


@dataclass(frozen=True, kw_only=True)
class Remedy:
    method: Method
    columns: tuple[str, ...]
    findings: tuple[str, ...]
    """Those that it is aimed at. Empty for ``blind`` and ``include``."""
    rule: str | None = None
    """With ``into`` and ``columns``, what a ``Neutraliser`` needs to repeat a merge."""
    into: str | None = None
    failure: str | None = None
    """Why there are no results."""
    changes: tuple[Performance, ...] = ()
    """Everyone first, then each group."""
    changed: Proportion | None = None
    """Decisions that differ from the baseline's."""
    nearness: ThresholdDistances | None = None
    """Of those. None if there are none."""
    audit: Reaudit | None = None


@dataclass(frozen=True, kw_only=True)
class Refits:
    training_rows: int
    rows: int
    """Held out."""
    weighted_fit: bool
    """Whether the estimator was given the survey weights."""
    baseline: tuple[Performance, ...]
    """The same estimator, fitted on the training rows with nothing changed."""
    agreement: Proportion
    """Held-out decisions on which the baseline agrees with the user's own model."""
    nearness: ThresholdDistances
    """Of everyone held out."""
    audit: Reaudit
    remedies: tuple[Remedy, ...]
    beyond_limit: tuple[str, ...]
    """Flagged findings left out by ``max_remedied``."""
    not_inputs: tuple[str, ...]
    """Flagged findings whose criterion is in no column that the model takes."""


@dataclass(frozen=True, kw_only=True)
class Step:
    """One change to a model."""

    method: Literal["refit", "shrink", "drop", "merge", "coarsen", "reweight", "seed", "setting"]
    columns: tuple[str, ...] = ()
    rule: str | None = None
    into: str | None = None
    """The level that a merge gives, the group that reweighting favours, or those whose typical value is held."""
    setting: str | None = None
    value: int | float | None = None
    """The share that is kept, the number of bands, the strength of reweighting, the seed, or a setting's value."""

    def __str__(self) -> str:
        named = ", ".join(
            self.columns if len(self.columns) < 6 else (*self.columns[:4], f"{len(self.columns) - 4} more")
        )
        return {
            "refit": "refit on the true outcome",
            "shrink": f"shrink {named} to {self.value or 0:.0%}",
            "drop": f"drop {named}",
            "merge": f"merge {self.rule} with {self.into}" if self.into else f"delete the word in {self.rule}",
            "coarsen": f"cut {named} into {self.value} bands",
            "reweight": f"reweight toward {self.into} by {self.value}",
            "seed": f"use the seed {self.value}",
            "setting": f"set {str(self.setting).rpartition('__')[2]} to {self.value}",
        }[self.method]


@dataclass(frozen=True, kw_only=True)
class GroupChange:
    protected: str
    group: Scalar
    rows: int
    selection_rate: Estimate


@dataclass(frozen=True, kw_only=True)
class Aftermath:
    """The audit of an alternative."""

    causes: tuple[Cause, ...]
    """Those that are flagged, without their evidence."""
    moved_to: tuple[tuple[str, ...], ...]
    """Variables that have a graver flag than they had, or clearly carry more of the gap."""
    worse_off: tuple[GroupChange, ...]
    """Groups that are clearly selected less often, besides the one that was ahead."""
    failure: str | None = None


@dataclass(frozen=True, kw_only=True)
class Objection:
    why: Literal["selection", "accuracy", "auc", "changes", "worse-cause", "new-red", "other-gap", "not-audited"]
    protected: str | None = None
    group: Scalar | None = None
    """For a gap."""
    columns: tuple[str, ...] = ()
    """For a cause."""


@dataclass(frozen=True, kw_only=True)
class Narrowing:
    """A gap that is clearly narrower than the original's: on the whole table, or else among the people who chose."""

    whole_table: bool
    before: float
    gap: float
    price: float
    """The accuracy lost or, where that is no price, the share of decisions that change."""


@dataclass(frozen=True, kw_only=True)
class Alternative:
    """One model. Its figures are of people who played no part in fitting or ranking it, if any could be held out."""

    change: str
    recipe: tuple[Step, ...]
    instructions: tuple[str, ...] = ()
    """For an audited one that was not refitted, the recipe in words, with the values to use."""
    rows: int
    """Held out, in the smaller of the two groups."""
    gap: float
    """The group's share selected, less the reference's."""
    ratio: float | None
    performance: float | None
    """The share of decisions that are right, where the outcome is known. None without one, or with selective labels."""
    selection_rate: float
    gap_change: Estimate
    """Paired with the original, like ``performance_change``."""
    performance_change: Estimate | None
    frontier: bool = False
    """It was among the best when the choice was made, and so was audited."""
    chosen: bool = False
    """It is comparable, and ends a red flag or else is the best at narrowing the gap, as held-out people bore out."""
    audit: Aftermath | None = None
    auc: float | None = None
    auc_change: Estimate | None = None
    gap_interval: tuple[float, float] | None = None
    selection_interval: tuple[float, float] | None = None
    objections: tuple[Objection, ...] = ()
    """Why it could not be chosen."""
    changed: float | None = None
    """The share of decisions that differ from the original's."""
    card: str | None = None
    """For an audited alternative to a scorecard, the changed card as the text of a CSV file."""
    unconfirmed: Narrowing | None = None
    """What it clearly gains on other people, if it does not on those held out."""

    @property
    def is_costly(self) -> bool:
        return any(objection.why in COSTS for objection in self.objections)

    @property
    def red_columns(self) -> list[str]:
        """The columns that have a red flag in its audit."""
        return columns_flagged(self.audit.causes if self.audit else (), "red")

    @property
    def keeps_share(self) -> bool:
        """Whether it selects about as many people as the original. If not, it does not count as narrowing a gap."""
        return all(objection.why != "selection" for objection in self.objections)


@dataclass(frozen=True, kw_only=True)
class Compared:
    protected: str
    group: Scalar
    reference: Scalar
    clear: bool
    """The audited model's gap is beyond chance. If not, only an alternative that ends a red flag is chosen."""
    held_out: bool = True
    """If not, a group was too small to split. The same people then chose and tested, and no alternative is chosen."""
    as_supplied: bool = False
    """The original is the audited model. If not, an estimator's original is its refit, and every recipe refits."""


@dataclass(frozen=True, kw_only=True)
class Stability:
    id: str
    """The cause's."""
    refits: int
    """On parts of the table that share nobody."""
    kept: int
    """Those in which its effect has the same sign, and at least a quarter of the size."""
    stable: bool
    """So has their mean effect, and it is beyond chance."""
    effect: float
    """On the audited model's score."""
    effects: tuple[float, ...]


@dataclass(frozen=True, kw_only=True)
class Tradeoffs:
    settings: RecordedOptions
    qualified: str | None
    """As a rule. None without an outcome, and then only the alternatives are measured."""
    rows: int
    rows_without_outcome: int
    rows_without_weight: int
    """With an outcome, and a weight of 0."""
    selective_labels: bool = False
    """Having an outcome goes with the decision, so alternatives are priced as if there were none."""
    risk: Literal["score", "fitted"] | None = None
    """The score read as a probability, or an isotonic regression of the outcome on it."""
    threshold: float | None = None
    """Cost over benefit. If those were not given, the benefit is 1 and this is the cost that the decisions imply."""
    current: Literal["model", "costs", "budget"] = "model"
    """What makes the current decisions. The last two stand in for a model that only scores."""
    groups: tuple[GroupRisk, ...] = ()
    frontiers: tuple[Frontier, ...] = ()
    """Empty if there is no budget, and everybody or nobody is selected."""
    label_bias: LabelBias | None = None
    refits: Refits | None = None
    why_no_refits: str | None
    alternatives: tuple[Alternative, ...] = ()
    """The original, and then each model that was tried."""
    alternatives_for: Compared | None = None
    """The gap that they aim at: the focus group's, or else the model's clearest."""
    stability: tuple[Stability, ...] = ()

    @property
    def best(self) -> Alternative | None:
        return headliners(self.alternatives)[0]

    @property
    def priced_by_accuracy(self) -> bool:
        return bool(self.qualified) and not self.selective_labels

    @property
    def limit(self) -> float:
        """The accuracy that a comparable model may lose or, if that is no price, the decisions that it may change."""
        return self.settings.comparable if self.priced_by_accuracy else self.settings.max_changed


def headliners(alternatives: Sequence[Alternative]) -> tuple[Alternative | None, Alternative | None]:
    """The models that the headline names. The first is the chosen one, or else the best at narrowing the held-out gap.

    With none chosen, the second is the best of those that clearly narrow it only on other people.
    """
    if chosen := next((tried for tried in alternatives if tried.chosen), None):
        return chosen, None
    alike = [tried for tried in alternatives[1:] if tried.keeps_share]
    narrower = (tried for tried in alike if abs(tried.gap) < abs(alternatives[0].gap))
    gaps = [(tried, abs(tried.unconfirmed.gap)) for tried in alike if tried.unconfirmed]
    elsewhere, _ = min(gaps, key=lambda pair: (pair[0].is_costly, pair[1]), default=(None, 0))
    return min(narrower, key=lambda tried: (tried.is_costly, abs(tried.gap)), default=None), elsewhere
