"""What the record and a query key say about capacity, and about the search."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from proxymine.rules.rule import Condition, Link, Rule, Scalar

Grade = Literal["near-deterministic", "too-few-rows", "statistical", "unsupported"]
Scope = Literal["finding", "named", "all"]
GRADES: tuple[Grade, ...] = ("near-deterministic", "too-few-rows", "statistical", "unsupported")


@dataclass(frozen=True, kw_only=True)
class Contingency:
    """Rows with a protected value, by whether they meet the rule and whether they are in the group."""

    covered_group: int
    covered_others: int
    uncovered_group: int
    uncovered_others: int

    @property
    def apart(self) -> float:
        """The difference between the two sides' shares who meet the rule."""
        inside = self.covered_group / max(self.covered_group + self.uncovered_group, 1)
        return abs(inside - self.covered_others / max(self.covered_others + self.uncovered_others, 1))


@dataclass(frozen=True)
class Sample:
    """The counts behind a bound. They are the whole table's, except with an ID column, weights or a holdout."""

    covered: int
    exceptions: int
    total: int
    barred: int
    """How many of ``total`` would be exceptions if they were covered."""


@dataclass(frozen=True, kw_only=True)
class Part:
    """One column's conditions, taken alone."""

    column: str
    rows: int
    strength: float
    strength_bound: float
    significant: bool = False
    """Whether they have any link at all, by Fisher's test at their own share of alpha."""


@dataclass(frozen=True)
class Prediction:
    """How well some columns predict a group, on rows that the predictor was not fitted on."""

    protected: str
    group: Scalar
    columns: tuple[str, ...]
    scope: Scope
    auc: float
    balanced_error: float
    rows: int
    """Rows used: fewer than the table's when it was sampled."""
    folds: int
    """1 if the predictor was fitted once, and tried on a held-out third of the rows."""
    learner: str
    diffuse: bool = False
    """All columns predict the group well, and no listed rule accounts for it."""


@dataclass(frozen=True, kw_only=True)
class Capacity:
    """A rule, and the evidence that ties it to a group."""

    protected: str
    group: Scalar
    link: Link
    conditions: tuple[Condition, ...]
    text: str
    """The rule as ``--rule`` reads it."""
    rows: int
    exceptions: int
    strength: float
    strength_bound: float
    grade: Grade
    log_alpha: float
    """Natural log of this rule's share of alpha."""
    purity: float
    coverage: float
    """The share that the rule covers of those who can meet it: the group for ``only``, the others for ``never``."""
    mutual_information: float
    normalised_mutual_information: float
    contingency: Contingency
    sample: Sample
    parts: tuple[Part, ...]
    origin: Literal["search", "user"]
    copy: bool = False
    """The rule's column is the protected column under another name."""
    held_out: bool = False
    """Half of the people chose its set of levels. The strength, the bound and ``sample`` are of the other half."""
    prediction: Prediction | None = None
    holm_p_value: float | None = None
    permutation_p_value: float | None = None
    variable_conditions: tuple[Condition, ...] = ()
    """The same rule with one-hot columns read as their variable: ``school == "Abbey"``. Empty if it has none."""

    @property
    def rule(self) -> Rule:
        """The rule as people read it. ``conditions`` and ``text`` state it in the table's own columns."""
        return Rule(self.variable_conditions or self.conditions)


@dataclass(frozen=True)
class Proxy:
    """A graded rule, with the others that pick out the same people."""

    capacity: Capacity
    aliases: tuple["Proxy", ...] = ()
    aliases_unlisted: int = 0
    relation: Literal["same", "part"] = "same"
    """For an alias: whether it selects nearly the same rows as its proxy, or some of them."""
    overlap: float = 1.0
    """For an alias: the share of its rows that its proxy covers."""

    @property
    def rules(self) -> Iterator[Capacity]:
        """Its own rule, and then each alias's."""
        return (proxy.capacity for proxy in (self, *self.aliases))


@dataclass(frozen=True, kw_only=True)
class Crosstab:
    """``counts[i][j]`` rows have the column's ``levels[i]`` and the protected column's ``classes[j]``."""

    levels: tuple[str, ...]
    classes: tuple[str, ...]
    counts: tuple[tuple[int, ...], ...]


@dataclass(frozen=True, kw_only=True)
class Association:
    """One whole column against one protected column. Descriptive: nothing here is corrected for the search."""

    protected: str
    column: str
    mutual_information: float
    """In nats."""
    normalised_mutual_information: float
    """Divided by the protected column's entropy: 1 means that the column determines it."""
    cramers_v: float
    pearson: float | None
    spearman: float | None
    binned: bool
    """The column's values were grouped before they were counted."""
    contingency: Crosstab


@dataclass(frozen=True, kw_only=True)
class Sensitivity:
    """The fewest people that a rule with no exception must cover to be graded near-deterministic.

    None means that no rule could have been, in a table of this size.
    """

    link: Link
    shortest_rule: int | None
    """For one condition on the column that pays the least correction."""
    longest_rule: int | None
    """For a rule of full depth on the columns that pay the most."""


@dataclass(frozen=True, kw_only=True)
class GroupSummary:
    name: Scalar
    rows: int
    sensitivity: tuple[Sensitivity, ...]


@dataclass(frozen=True)
class CharacteristicSummary:
    name: str
    rows: int
    rows_left_out: int
    """Rows with no protected value."""
    people: int
    """Independent units: distinct IDs if an ID column was named, else rows."""
    groups: tuple[GroupSummary, ...]
    copies: tuple[str, ...]
    """Columns that are this one under another name."""
    unlisted: int
    """Rules that were left off by the limits on the list, and not tested for use."""
    related: tuple[tuple[str, ...], ...] = ()
    """Sets of the findings' columns that follow each other closely."""
    estimated: bool = False
    """Its groups are known only as probabilities, so every count of their members is an estimate."""


@dataclass(frozen=True, kw_only=True)
class Exhausted:
    """The rules that an exhaustive search accounted for, each one counted or excluded by a bound."""

    depth: int
    conditions: tuple[str, ...]
    """Every condition that was combined, as rule text."""
    rules: int
    complete: bool
    """False if near-deterministic rules were too many to follow up, so that nothing is ruled out."""


@dataclass(frozen=True)
class Coverage:
    """What one strategy did for one protected column."""

    protected: str
    strategy: str
    depth: int
    rules_evaluated: int
    description: str
    exhausted: Exhausted | None = None


@dataclass(frozen=True)
class Chance:
    """The best that the same search finds when the protected column is shuffled."""

    protected: str
    permutations: int
    runs_with_findings: int
    best_strength: float
    """The observed strength, rows and bound of the most convincing rule in any shuffle."""
    best_rows: int
    best_bound: float


@dataclass(frozen=True, kw_only=True)
class SearchSummary:
    columns: tuple[str, ...]
    """Ordinary columns that rules could mention."""
    targets: int
    """Pairs of group and link among which alpha is divided."""
    log10_rules: float
    """The number of rules that the correction covers, per group and link, as a power of ten."""
    coverage: tuple[Coverage, ...]
    chance: tuple[Chance, ...] = ()
