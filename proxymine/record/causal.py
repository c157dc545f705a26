"""What a record stores of the causal analyses: their options and their results."""

from dataclasses import dataclass
from typing import Literal

from proxymine.settings.declared import names_in
from proxymine.settings.option import option
from proxymine.use.results import Estimate, Outcome

PEOPLE = names_in(
    *("protected", "bands", "id", "alpha", "seed", "min_cell"),
    *("claimant", "claimant_row", "material_score", "material_decisions"),
)
SHARED = PEOPLE | names_in("reading", "model")
"""The settings of an audit that a counterfactual takes too."""
Descent = Literal["descendant", "partly", "associated", "not-in-graph"]
OutcomeVerdict = Literal["still-predicts", "vanishes", "no-link", "inconclusive", "inseparable"]
Verdict = Literal["shown", "mixed", "not-shown"]
Shape = Literal["linear", "curves", "interactions"]


@dataclass(frozen=True, kw_only=True)
class CounterfactualOptions:
    graphs: tuple[str, ...] = option(
        (),
        "a causal graph: 'race -> LSAT; race -> UGPA', or a DOT file; further ones are compared with the first",
        metavar="GRAPH",
        flag="--graph",
    )
    acceptable: tuple[str, ...] = option(
        (), "a path of the first graph whose effect you accept: 'sex -> department'", metavar="'A -> B'"
    )
    mechanisms: Literal["auto", "linear", "nonlinear"] = option(
        "auto", "how a column depends on its causes; auto chooses for each by BIC"
    )
    correlations: tuple[float, ...] = option(
        (0.9, 0.75, 0.5, 0.0, -0.5, -1.0),
        "a correlation of each person's noise across worlds to try, besides 1",
        metavar="RHO",
        flag="--correlation",
    )


@dataclass(frozen=True)
class Independence:
    """The graph implies that two columns are unrelated once the ``given`` ones are held fixed."""

    first: str
    second: str
    given: tuple[str, ...]
    people: int
    pearson: float
    """The largest partial correlation between a feature of one column and a feature of the other, without its sign."""
    p_value: float
    """After Holm's correction for the graph's tests."""
    rejected: bool


@dataclass(frozen=True)
class CheckedGraph:
    nodes: tuple[str, ...]
    """Causes come before their effects."""
    arrows: tuple[tuple[str, str], ...]
    latent: tuple[str, ...]
    """The nodes that are not columns."""
    independences: tuple[Independence, ...]
    """The rejected come first."""
    unlisted: int
    """Implied independences that could not be tested, or were beyond the limit."""


@dataclass(frozen=True, kw_only=True)
class CriterionEffect:
    effect: Estimate
    net_share: Estimate | None
    """Of decisions: gained minus lost. None if the model makes none."""


@dataclass(frozen=True)
class Downstream:
    """One use test made twice on the same people. Each effect is favourability when meeting the criterion minus not."""

    direction: Literal["taken-out", "put-in"]
    people: int
    direct: CriterionEffect
    carried: CriterionEffect
    """With the criterion's descendants changed as well."""


@dataclass(frozen=True, kw_only=True)
class OutcomeLink:
    """Whether the criterion predicts the true outcome, within the rule's context."""

    verdict: OutcomeVerdict
    level: str | None
    """For an outcome of categories, the one whose share is compared."""
    people: int
    overall: Estimate | None
    """The mean outcome of those who meet the criterion, minus that of those who do not."""
    held_fixed: Estimate | None
    """The same among people who share the characteristic."""


@dataclass(frozen=True, kw_only=True)
class FindingCause:
    descent: Descent | None = None
    """Whether the criterion's columns descend from the characteristic: all, some or none. None without a graph."""
    path: tuple[str, ...] = ()
    """A shortest path from the characteristic to the criterion."""
    carried_to: tuple[str, ...] = ()
    """The criterion's descendants that were changed with it."""
    downstream: tuple[Downstream, ...] = ()
    reason: str | None = None
    """Why ``downstream`` is empty although there is a graph."""
    outcome: OutcomeLink | None = None


@dataclass(frozen=True, kw_only=True)
class CausalSummary:
    graph: CheckedGraph | None = None
    outcome: str | None = None


@dataclass(frozen=True, kw_only=True)
class Equation:
    """How one column was modelled."""

    column: str
    parents: tuple[str, ...]
    kind: Literal["additive", "count", "categorical"]
    shape: Shape


@dataclass(frozen=True, kw_only=True)
class GroupEffect:
    """What would have differed for some people. The intervals of one ``Effects`` hold together."""

    group: str | None
    """None for everybody."""
    to: str | None
    """The level that they were given. None for the average over all the other levels."""
    people: int
    """Counted as rows."""
    change: Estimate
    """The mean of the score that they would have had, minus their actual one."""
    absolute_change: Estimate
    gained_share: Estimate | None
    """Who would have got the favourable decision and did not. None, like the next two, if the model makes none."""
    lost_share: Estimate | None
    net_share: Estimate | None


@dataclass(frozen=True)
class Effects:
    verdict: Verdict
    overall: GroupEffect
    groups: tuple[GroupEffect, ...]
    moves: tuple[GroupEffect, ...]
    """One for each group and each other level."""


@dataclass(frozen=True)
class SweepPoint:
    correlation: float
    mean_absolute_change: float
    changed_share: float | None
    """Of decisions, either way."""
    people: int
    """Rows used. Below a correlation of 1 they may be a sample."""


@dataclass(frozen=True)
class GraphResult:
    """The answer under one graph."""

    graph: CheckedGraph
    equations: tuple[Equation, ...]
    total: Effects
    sweep: tuple[SweepPoint, ...]
    """From a correlation of 1 downwards."""
    capped_share: float
    """Of counterfactual rows, those in which a value was held at the end of its column's observed range."""


@dataclass(frozen=True, kw_only=True)
class PathEffects:
    acceptable: Effects
    """With the characteristic changed along the acceptable paths only."""
    remaining: Effects
    """With it changed along all the others, including straight into the model."""


@dataclass(frozen=True, kw_only=True)
class ChangedCell:
    column: str
    actual: str
    but_for: str
    """The mean of a number, or the likeliest category."""


@dataclass(frozen=True, kw_only=True)
class CounterfactualOutcome:
    to: str
    score: Estimate
    """The interval allows for the fitting of the equations."""
    favourable_chance: float | None
    swept: tuple[float, float]
    """The least and greatest expected score over the correlations tried."""
    cells: tuple[ChangedCell, ...]


@dataclass(frozen=True, kw_only=True)
class CounterfactualClaimant:
    text: str
    group: str
    actual: Outcome
    others: tuple[CounterfactualOutcome, ...]


@dataclass(frozen=True, kw_only=True)
class Counterfactual:
    protected: str
    mean_absolute_change: float
    """Over rows and the other levels, in the score's units, under the first graph and with each person's noise kept."""
    people: int
    rows_left_out: int
    """They have no protected value."""
    score_spread: float
    higher_is_favourable: bool
    decision_rule: str | None
    worlds: tuple[GraphResult, ...]
    """One for each graph, in the order given."""
    paths: PathEffects | None
    claimant: CounterfactualClaimant | None
    settings: CounterfactualOptions
