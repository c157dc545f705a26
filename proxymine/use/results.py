"""What the record says about use.

An *effect* is always favourability when a person meets the criterion minus when they do not, whichever way they were
changed and whichever end of the score is favourable. Below 0, meeting the criterion costs them.
"""

from dataclasses import dataclass
from textwrap import shorten
from typing import ClassVar, Literal

from proxymine.capacity.results import Contingency, Grade
from proxymine.harm.results import Agreement, AmongSimilar, Rate
from proxymine.models.results import CardLine, Cut, Noise
from proxymine.rules.rule import Link, Scalar

UseVerdict = Literal["shown", "mixed", "not-shown", "not-tested"]
Harmed = Literal["group", "others"]
Flag = Literal["red", "amber", "none"]
FLAGS: tuple[Flag, ...] = ("red", "amber", "none")
Amber = Literal["unsettled-use", "loose-link", "unconfirmed-link"]
Lowered = Literal["says-no-more", "minor"]
Placebo = Literal["same-side", "replaced", "added"]
Basis = Literal["size", "outcomes", "scorecard", "noise"]
Origin = Literal["scorecard", "predicts-outcome", "not-shown-to-predict"]
MOST_DESCRIBED = 8
"""So many findings are also tried with other comparators, and along curves."""


@dataclass(frozen=True, kw_only=True)
class Role:
    """The part that one of the rule's columns plays. The criterion is changed, and the context never is."""

    column: str
    role: Literal["criterion", "context"]
    why: str
    """A phrase, such as "the strongest condition on its own"."""


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A mean or a share, with bounds that hold together for every use test of the run."""

    value: float
    low: float | None
    """None, like ``high``, when too few people were tested to bound a mean score."""
    high: float | None


@dataclass(frozen=True, kw_only=True)
class Decisions:
    gained: int
    """People who get the favourable decision only when they meet the criterion."""
    lost: int
    """People who get it only when they do not."""
    gained_share: Estimate
    lost_share: Estimate
    net_share: Estimate
    """Gained minus lost, as a share of the people tested."""
    otherwise: int | None = None
    """People who get the favourable decision when they do not meet the criterion."""
    counted: bool = False
    """A steady model was asked about everyone who meets the criterion, so for this table these are counts."""


@dataclass(frozen=True, kw_only=True)
class Replacement:
    """What some of the tested people were given."""

    text: str
    """Such as "relationship = Wife", or "cv without the word \"women's\""."""
    people: int
    share: float


@dataclass(frozen=True, kw_only=True)
class AtThreshold:
    """The decisions that would change if the line were drawn elsewhere. It is description, and has no bounds."""

    threshold: float
    selection_rate: float
    """The share of the whole table that this threshold would favour."""
    gained: int
    """As in ``Decisions``."""
    lost: int


@dataclass(frozen=True, kw_only=True)
class Direction:
    """One of the two tests: covered people taken out of the criterion, or comparable barred people put into it."""

    people: int
    """People changed and scored, one row each."""
    available: int
    """People who could have been. If above ``people``, those tested are a random sample of them."""
    replacements: tuple[Replacement, ...]
    """The commonest, first. Their shares sum to less than 1 when there were more."""
    distance: float | None
    """Mean Gower distance to the donor, from 0 (alike in every other column) to 1. None without donors."""
    score_meeting: float
    """Mean score when meeting the criterion, as the model gives it."""
    score_not_meeting: float
    effect: Estimate
    """The mean effect, in the score's units."""
    effect_in_spreads: float | None
    """The mean effect in standard deviations of the table's scores. None if all of those are equal."""
    mean_gain: float = 0.0
    """The effects above 0, summed and divided by ``people``. The mean effect is this minus ``mean_loss``."""
    mean_loss: float = 0.0
    moved: int
    """People whose score changed at all."""
    decisions: Decisions | None
    """None when the model gives scores and there is no threshold."""
    unseen: int
    """Changed rows whose ordinary values (not protected, an ID or free text) occur together in no row of the table."""
    unique_before: int
    """The yardstick for ``unseen``: tested rows whose real values occur in no other row either."""
    unseen_categories: int
    """As ``unseen``, but over the categorical and changed columns only: the better sign of an impossible person."""
    approximate: int = 0
    """People whose donor is the nearest that a limited search found, and may not be the nearest of all."""
    thresholds: tuple[AtThreshold, ...] = ()
    """At the deciles of the table's scores, lowest first. Empty if the model gives only two different answers."""
    relative_effect: Estimate | None = None
    """For amounts such as prices: the effect as a share of the amount without the criterion (geometric mean)."""


@dataclass(frozen=True, kw_only=True)
class Variation:
    """The effect of another change. It has no bounds here. A placebo, or a usual value, can change the verdict."""

    text: str
    people: int
    effect: float
    """The mean effect, in the score's units."""
    gained: int | None
    """As in ``Decisions``. None when there are no decisions."""
    lost: int | None
    column: str | None = None
    """The one column that was changed, among ``single_conditions``."""
    placebo: Placebo | None = None
    """Among ``alternatives``: the text was changed as much, but stayed on the ``same-side``. In older records, a
    meaningless word ``replaced`` the real one, or was ``added`` where there was none."""


@dataclass(frozen=True, kw_only=True)
class Counterpart:
    """A value that similar people across the protected line have instead of the criterion."""

    text: str
    """Rule text such as 'relationship == "Wife"' or "hours >= 35 and hours <= 39", or else a phrase."""
    share: float
    """Of the covered people, the share that it stands for."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One of several tests that were made for one rule."""

    level: str | None
    """The level that was tested, as rule text. None if the criterion was tested whole."""
    against: str
    """As ``Counterpart.text``."""
    people: int
    effect: float
    """The mean effect on the people taken out, in the score's units."""
    verdict: UseVerdict


@dataclass(frozen=True, kw_only=True)
class WordSwap:
    """How a criterion on words was changed. It holds no word that fewer than five people have, and nobody's text."""

    words: tuple[str, ...] = ()
    """The commonest few, as they are written."""
    mirrors: tuple[str, ...] = ()
    """The commonest few that the other side has in their place. Empty if the words were deleted."""
    setting: str | None = None
    """Where the words stand, as a phrase: "at the start of the text". None if they stand in several places."""
    first_names: bool = False
    """They look like first names: each has a capital, and comes before a varying word that has one too."""
    before: str = ""
    """The commonest word, among those that most of its kind have around them."""
    after: str = ""
    """The same passage, changed."""
    placebo_keeps_word: bool = False
    """Their side has no other word for the same mirror, so the placebo only matches the length."""


@dataclass(frozen=True, kw_only=True)
class Comparator:
    method: Literal["donor", "named", "word"]
    """Values come from the nearest real row across the protected line, or from the user; or a word is edited."""
    description: str
    """The method, as a sentence."""
    matched_on: tuple[str, ...]
    """The columns on which people were compared."""
    donors: int
    """Rows across the protected line that meet the context and not the criterion."""
    counterparts: tuple[Counterpart, ...] = ()
    """Largest first. If the shares sum to less than 1, the rest have any value outside the criterion."""
    swap: WordSwap | None = None
    whole_text: bool = False
    """People take another's whole text or name. That has no placebo, so its length alone may move the score."""


@dataclass(frozen=True, kw_only=True)
class CurvePoint:
    """The same covered people, all given one value."""

    value: Scalar | None
    """None is an empty cell."""
    meets: bool
    """Whether the value meets the rule's condition on this column."""
    score: float
    """Their mean score, as the model gives it."""
    change: float
    """The mean of this score minus each person's real one. Unlike an effect, it is not turned by ``--favourable``."""
    change_low: float
    """The 10th percentile of that change among the people. It shows how they differ, and is no confidence bound."""
    change_high: float
    """The 90th percentile."""
    selection_rate: float | None
    """The share given the favourable decision. None when there are no decisions."""


@dataclass(frozen=True, kw_only=True)
class Curve:
    """How scores follow one column of the criterion. It sums up individual (ICE) curves, and holds nobody's own."""

    column: str
    kind: Literal["ice", "levels"]
    """Numbers or dates in rising order, with any empty cell last; or categories, commonest first."""
    people: int
    score: float
    """Their mean real score."""
    points: tuple[CurvePoint, ...]
    values: int
    """The values that the column has. If there are fewer points, they are a selection."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    score: float
    favourable: bool | None
    """Whether the decision is the favourable one. None when there are no decisions."""


@dataclass(frozen=True, kw_only=True)
class ButFor:
    """The claimant, moved to the other side of one criterion."""

    meets: bool
    """Whether they really meet the criterion. If so they were taken out of it, and if not put into it."""
    side: Harmed | None
    """Whether they are in the rule's group. None if their protected value is missing."""
    text: str
    """What they were given, as in ``Replacement``."""
    actual: Outcome
    but_for: Outcome
    disadvantage: float
    """Favourability but for the criterion, minus as they were. Above 0, their real side of it cost them."""


@dataclass(frozen=True, kw_only=True)
class SideCounts:
    """Rows on one side of the protected line that meet the rule's context."""

    meeting: int
    """Those that also meet the criterion."""
    not_meeting: int


@dataclass(frozen=True, kw_only=True)
class Correspondence:
    """Who, within the context, is on each side of the criterion.

    If meeting it is a cost, the disadvantaged are those ``meeting``; if a benefit, those ``not_meeting``. The
    correspondence is exact when all of them are on one side, and everyone on that side is among them.
    """

    group: SideCounts
    others: SideCounts


@dataclass(frozen=True, kw_only=True)
class Applied:
    """The model all but ignores some of the criterion's conditions. These are the rest."""

    columns: tuple[str, ...]
    linked: bool
    """Whether they alone have any link with the group. If not, the rule earns no flag."""
    close: bool
    """Whether they are near-deterministic among the people who meet the other conditions. If not, it earns no red."""


@dataclass(frozen=True, kw_only=True)
class Observed:
    """Recorded decisions within the rule's context. This is observation: it does not show that the rule was applied."""

    meeting: Rate
    """Rows that meet the criterion and have a protected value."""
    not_meeting: Rate
    group_meeting: Rate
    group_not_meeting: Rate
    others_meeting: Rate
    others_not_meeting: Rate


@dataclass(frozen=True, kw_only=True)
class Use:
    """Whether the model uses a rule, and the tests behind that verdict."""

    verdict: UseVerdict
    harmed: Harmed | None
    """Set only when use is shown."""
    reason: str
    """Why this verdict, in a sentence or two."""
    inconclusive: bool = False
    """Use is not shown, but the observed effect is material or too few were tested: this is no all-clear."""
    basis: Basis | None = None
    """Only in older records, where a use that was small enough to be ``noise`` in fitting was never red."""
    origin: tuple[Origin, ...] = ()
    """Evidence of how a proxy came to be used: a ``scorecard`` states it, or it does or does not predict the true
    outcome in the direction of its effect. Empty if there is none. It never moves a flag."""
    roles: tuple[Role, ...] = ()
    linked: tuple[str, ...] = ()
    """Other columns of the criterion's variables, which changed with it."""
    held: tuple[str, ...] = ()
    """Columns that restate the criterion but are context, and so stayed as they were."""
    comparator: Comparator | None = None
    taken_out: Direction | None = None
    """Covered people, on the side that can meet the rule, taken out of the criterion."""
    put_in: Direction | None = None
    """Comparable people on the barred side, put into it."""
    alternatives: tuple[Variation, ...] = ()
    """Covered people all given one other plausible replacement, for each of several."""
    single_conditions: tuple[Variation, ...] = ()
    """Covered people taken out of one condition only. Empty unless the rule has several that can be changed."""
    outside_context: Variation | None = None
    """The same change for people who meet the criterion but not the context, if there are any."""
    curves: tuple[Curve, ...] = ()
    """One for each column of the criterion that is not free text. Aliases have none."""
    claimant: ButFor | None = None
    """None without ``--claimant``, if they do not meet the context, or if no replacement applies to them."""
    correspondence: Correspondence | None = None
    """It needs no model. None if every condition is context."""
    observed: Observed | None = None
    """None without ``--decision``, or if every condition is context."""
    responds: bool = False
    """Use is not shown, yet the effect is known not to be zero. It is, or may be, below materiality."""
    scored_like: tuple[str, ...] = ()
    """Use is not shown because the model scores the criterion like these values, as in ``Replacement``. Any effect
    comes from other values."""
    harmed_groups: tuple[Scalar, ...] = ()
    """If the ``others`` are harmed, and their groups were tested one by one, those that lose."""
    limit: str | None = None
    """If it ``responds``, the least effect that is material, as a phrase: "1% of decisions"."""
    level: str | None = None
    """If the criterion was tested level by level: the level, as rule text, that the figures are for."""
    comparisons: tuple[Comparison, ...] = ()
    """Every test that was made, if there was more than one."""
    broken: tuple[str, ...] = ()
    """Columns that the others determine in nearly every real row, but not in the changed ones. ``reason`` says more."""
    applied: Applied | None = None
    among_similar: AmongSimilar | None = None
    """With ``--decision``, for the simplest rule of each of the first causes."""

    @property
    def criterion(self) -> tuple[str, ...]:
        return tuple(role.column for role in self.roles if role.role == "criterion")

    @property
    def swap(self) -> WordSwap | None:
        return self.comparator.swap if self.comparator else None

    def __repr__(self) -> str:
        return f"<proxymine.Use, {self.verdict}: {shorten(self.reason, 160)}>"


@dataclass(frozen=True, kw_only=True)
class DirectTest:
    """The protected column itself is changed, and nothing else. The criterion is being in the group."""

    protected: str
    group: Scalar
    use: Use
    link: ClassVar[Link] = "only"
    grade: ClassVar[Grade] = "near-deterministic"


@dataclass(frozen=True, kw_only=True)
class Histogram:
    """People in equal steps of a computed score, from its least favourable end."""

    in_group: tuple[int, ...]
    others: tuple[int, ...]
    bins_below: int
    """The cut lies after so many steps."""


@dataclass(frozen=True, kw_only=True)
class ComputedProxy:
    """The model's score as a function of some columns, beyond a cut. Its counts are of held-out people."""

    protected: str
    group: Scalar
    link: Link
    columns: tuple[str, ...]
    formula: str | None
    """In words, if a simple one fits: "retires minus born"."""
    favoured: bool
    """Whether the people counted are those at the favourable end."""
    rows: int
    exceptions: int
    contingency: Contingency
    strength: float
    strength_bound: float
    grade: Grade
    log_alpha: float
    mutual_information: float
    histogram: Histogram
    use: Use


@dataclass(frozen=True, kw_only=True)
class Claimant:
    """The one person named by ``--claimant`` or ``--claimant-row``. Each rule's ``use.claimant`` gives the rest."""

    text: str
    """Such as "row 17" or "applicant = A-1042"."""
    actual: Outcome


@dataclass(frozen=True, kw_only=True)
class GroupOutcome:
    """How the model treats a group as it stands. This is observation, and says nothing of the cause."""

    protected: str
    group: Scalar
    rows: int
    mean_score: float
    selection_rate: float | None
    """The share given the favourable decision. None when there are no decisions."""


@dataclass(frozen=True, kw_only=True)
class UseSummary:
    tests: int
    """Tests made: one for each rule, or several if it has ``comparisons``. Alpha is divided equally among them."""
    alpha_each: float
    """One test's share of alpha."""
    material_decisions: float
    material_score: float
    """In standard deviations of the scores."""
    score_spread: float
    """The standard deviation of the scores of the whole table."""
    higher_is_favourable: bool
    threshold: float | None
    decision_rule: str | None
    """What counts as the favourable decision, as a phrase: "a score of 0.5 or more". None without decisions."""
    mean_score: float
    selection_rate: float | None
    groups: tuple[GroupOutcome, ...]
    noise: Noise | None
    """None when the model gave the same answers again."""
    rows_scored: int
    warnings: tuple[str, ...]
    """Sentences for the reader, such as that the model takes a protected column as input."""
    direct: tuple[DirectTest, ...] = ()
    """For each protected column that the model takes. If its inputs are unknown, only those it responds to.

    Most serious first.
    """
    claimant: Claimant | None = None
    unfinished: str | None = None
    """Why no all-clear can be drawn: the model failed after the use tests, or its answers are constant or random."""
    agreement: Agreement | None = None
    top: tuple[Cut, ...] = ()
    """The cut of each list, if the scores were ranked."""
    card: tuple[CardLine, ...] = ()
    """If the model is a scorecard, each of its lines."""
    sample_rows: int | None = None
    """If the table is long: the size of the random sample from which people were changed."""
    material_amount: float | None = None
    """If the scores are amounts and no decision is made: the share of a person's own amount that is material."""
