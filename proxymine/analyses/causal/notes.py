"""What a graph and the true outcome say of each finding: its descent, its carried effect, and what it predicts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from proxymine.analyses.causal.graph import Graph, check_graph, graph_text, graph_warnings
from proxymine.analyses.causal.structure import (
    CounterfactualScorer,
    EquationFitter,
    StructuralModel,
    mean_with_refits,
    persons_of,
)
from proxymine.analyses.metrics import bounded
from proxymine.data.changes import Change
from proxymine.data.table import MISSING, Column, Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.dataset.dataset import Dataset
from proxymine.errors import InputError
from proxymine.harm.decisions import TrueOutcome, read_outcome
from proxymine.harm.design import Controls
from proxymine.harm.estimate import Comparison, estimate_if_possible
from proxymine.harm.results import Basis
from proxymine.harm.side import Side
from proxymine.models.scorer import DistinctRowScorer, Scorer
from proxymine.plumbing.progress import Progress
from proxymine.record.causal import (
    CausalSummary,
    CriterionEffect,
    Descent,
    Downstream,
    FindingCause,
    OutcomeLink,
    OutcomeVerdict,
)
from proxymine.record.record import Finding, Record
from proxymine.rules.cover import covered
from proxymine.rules.groups import Characteristic
from proxymine.rules.rule import Rule
from proxymine.settings.declared import Settings
from proxymine.use.people import People
from proxymine.use.planner import Planner
from proxymine.use.results import Estimate

MOST_PEOPLE = 1000
MOST_LEVELS = 20
LEAST_OVERLAP = 5
"""People on the rarer side of the criterion, summed over groups, below which nothing is compared."""
_EXACT_VALUES = 120


class CausalNotes:
    """Adds what a graph and the true outcome say to a record. Making one checks both, so mistakes show early."""

    def __init__(self, dataset: Dataset) -> None:
        searched, settings = dataset.searched, dataset.settings
        self._searched, self._settings, self._graph, self._outcome = searched, settings, None, None
        dataset.store.expect_rows("a causal graph and an outcome are worked out here")
        self._table = dataset.individuals
        if settings.graph is not None:
            self._text = graph_text(settings.graph)
            self._graph = Graph(self._text, searched.table.columns)
            protected = set(searched.table.columns_of(searched.protected))
            if not protected.intersection(self._graph.columns):
                self._graph.require(sorted(protected))
        if settings.outcome:
            self._outcome = read_outcome(self._table, settings.outcome)
            column = self._outcome.column
            if searched.table.feature_of(column.name) in searched.protected:
                raise InputError.of("{!r} is named both by {outcome} and by {protected}. Choose one.", column.name)
            check_outcome(column, self._outcome.stated)

    def annotate(self, record: Record, scorer: Scorer | None, progress: Progress) -> Record:
        """The record with each finding's place in the graph and link to the outcome. No grade or flag changes."""
        table, graph, outcome, settings = self._table, self._graph, self._outcome, self._settings
        people, alpha = People(table, id=settings.id, seed=settings.seed), settings.alpha / max(len(record.findings), 1)
        model = None if record.model_error else scorer
        model = DistinctRowScorer(model) if model and settings.counted_by else model
        groups = {group.name: group.at(table.whole_rows) for group in self._searched.characteristics}
        tester = DownstreamTester(table, graph, model, settings, [*groups.values()], alpha) if graph else None

        def annotated(finding: Finding) -> Finding:
            characteristic = groups[finding.protected]
            cause = tester.trace(finding, characteristic) if tester else FindingCause()
            if outcome:
                cause = replace(cause, outcome=outcome_link(table, finding, characteristic, outcome, people, alpha))
            return replace(finding, cause=cause)

        with progress.step("Tracing causes"):
            findings = tuple(map(annotated, record.findings))
            checked = check_graph(table, graph, people, settings.alpha) if graph else None
        warnings = (*record.warnings, *graph_warnings(checked))
        summary = CausalSummary(graph=checked, outcome=outcome.name if outcome else None)
        stored = replace(record.settings, graph=self._text if graph else None)  # the graph itself, not a file's name
        asked = scorer.summary if scorer else None  # it now counts the rows that the tracing sent
        return replace(record, findings=findings, causal=summary, warnings=warnings, settings=stored, model=asked)


@dataclass(eq=False)
class DownstreamTester:
    """Places findings in the graph, and repeats their use tests with the criterion's descendants responding."""

    table: Table
    graph: Graph
    scorer: Scorer | None
    settings: Settings
    characteristics: Sequence[Characteristic]
    alpha: float

    def __post_init__(self) -> None:
        table, settings = self.table, self.settings
        self._planner = Planner(
            table, self.characteristics, settings, self.scorer.summary.columns if self.scorer else None
        )
        self._protected = table.columns_of({name for known in self.characteristics for name in known.columns})
        self._order = self._planner.people.shuffled
        persons = persons_of(table, settings.id, self._order)
        self._fit = cache(EquationFitter(table, self.graph, self._order, persons, self._protected, settings.seed).fit)

    def trace(self, finding: Finding, characteristic: Characteristic) -> FindingCause:
        """Where the finding stands in the graph, with its carried effect or the reason why there is none."""
        criterion, sources = self._nodes(finding.use.criterion), self._nodes(characteristic.columns)
        columns, in_graph = criterion or self._nodes(finding.rule.columns), set(self.graph.columns)
        descent: Descent = "associated" if {*sources, *columns} <= in_graph else "not-in-graph"
        if descended := set(self.graph.descendants(sources)).intersection(columns):
            descent = "descendant" if len(descended) == len(columns) else "partly"
        cause = FindingCause(descent=descent, path=self.graph.path(sources, columns))
        if self.scorer is None:
            return replace(cause, reason="No model was tested.")
        if in_graph.isdisjoint(criterion):
            return replace(cause, reason="No column of the criterion is in the graph.")
        try:
            return self._test_downstream(cause, finding, self.scorer)
        except InputError as error:  # the audit stands without this
            return replace(cause, reason=str(error))

    def _nodes(self, features: Sequence[str]) -> tuple[str, ...]:
        """The columns behind these features: those that the graph names or, if it names none, all of them."""
        behind = (self.table.columns_of([name]) for name in features)
        return tuple(name for own in behind for name in [name for name in own if name in self.graph.columns] or own)

    def _test_downstream(self, cause: FindingCause, finding: Finding, scorer: Scorer) -> FindingCause:
        """Repeats the finding's use test twice: as it was, and with the criterion's descendants responding."""
        plan = self._planner.plan(finding, min(self.settings.max_tested, MOST_PEOPLE))
        if not plan.trials:
            return replace(cause, reason=plan.reason)
        trial = next((trial for trial in plan.trials if trial.level == finding.use.level), plan.trials[0])
        moved = frozenset(self.table.columns_of([*trial.taken_out.rows.cells, *trial.taken_out.rows.words]))
        context = [role.column for role in plan.subject.roles if role.role == "context"]
        fixed = [*self._protected, *self.table.columns_of([*self.settings.context, *context])]
        responding = self.graph.leading_to(self.graph.descendants(moved, fixed), scorer.summary.columns)
        if not responding:
            return replace(cause, reason="Nothing that the model takes descends from it, so the direct test is all.")
        structures, put_in = (self._fit(moved, ()), self._fit(moved, responding)), trial.first("put-in")

        def measure() -> Iterator[Downstream]:
            scored = CounterfactualScorer(self.table, scorer, self._order)
            for test, sign in ((trial.taken_out, -1), (put_in, 1)) if put_in else [(trial.taken_out, -1)]:
                direct, carried = (self._effect(scored, test.rows, fit, sign) for fit in structures)
                yield Downstream("put-in" if sign > 0 else "taken-out", len(test.rows), direct, carried)

        return replace(cause, carried_to=responding, downstream=scorer.run(lambda: tuple(measure())))

    def _effect(self, scored: CounterfactualScorer, change: Change, fit: StructuralModel, sign: int) -> CriterionEffect:
        """The effect of meeting the criterion, on score and decision. ``sign`` is -1 if the change takes people out."""

        def gains(model: StructuralModel) -> Floats:
            moved, swung, _ = scored.expected_changes(change, model, model.respond(change, [self.settings.seed]))
            return np.array([moved if scored.scorer.higher_is_favourable else -moved, swung])

        each = np.array([gains(model) for model in (fit, *fit.refits)]) * sign + 0.0
        refitted, alpha = each[1:].mean(axis=2), self.alpha / 8  # two directions, two changes, scores and decisions
        effect = mean_with_refits(each[0, 0], change.rows, refitted[:, 0], alpha)
        net_share = mean_with_refits(each[0, 1], change.rows, refitted[:, 1], alpha, (-1, 1))
        return CriterionEffect(effect=effect, net_share=net_share if scored.decides else None)


def check_outcome(column: Column, stated: Rule | None) -> None:
    """Refuse an outcome in which no gap can be measured. ``stated`` is the rule for its good values, if any."""
    name = column.name
    if len(column.values) < 2:
        raise InputError(f"The outcome {name!r} never varies, so nothing can predict it.", "Check {outcome}.")
    if stated:
        return
    if column.kind == "number" and not np.isfinite(column.values).all():
        raise InputError(f"The outcome {name!r} holds infinity.", "Declare it missing: {missing} {}=inf.", name)
    if column.kind != "number" and len(column.values) > MOST_LEVELS:
        raise InputError(f"The outcome {name!r} has too many values. Name numbers, or up to {MOST_LEVELS} categories.")


def outcome_link(
    table: Table, finding: Finding, characteristic: Characteristic, named: TrueOutcome, people: People, alpha: float
) -> OutcomeLink:
    """The criterion's gap in the outcome, overall and within groups. A stated rule makes the outcome yes or no."""
    rule, outcome, stated = finding.rule, named.column, named.stated
    criterion = finding.use.criterion or rule.columns
    known = (characteristic.codes != MISSING) & (outcome.codes != MISSING)
    rows = people.among(covered(rule.without(*criterion), table) & known)
    meets, codes = covered(rule.on(*criterion), table)[rows].astype(float), outcome.codes[rows]
    measures: dict[str | None, Floats]
    if stated:
        measures = {None: covered(stated, table)[rows].astype(float)}
    elif outcome.kind == "number":
        measures = {None: outcome.values[codes].astype(float)}
    else:
        levels = [code for code in range(outcome.distinct == 2, outcome.distinct) if outcome.showable[code]] or [0]
        measures = {str(outcome.value(code)): (codes == code).astype(float) for code in levels}
    alpha /= 2 * len(measures)
    gaps = {level: gap(meets, values, np.zeros_like(codes), alpha) for level, values in measures.items()}
    level = max(gaps, key=lambda level: abs(found.value) if (found := gaps[level]) else 0)
    overall, within = gaps[level], gap(meets, measures[level], _strata(table, characteristic)[rows], alpha)
    return OutcomeLink(
        verdict=_verdict(overall, within), level=level, people=len(rows), overall=overall, held_fixed=within
    )


def gap(meets: Floats, values: Floats, strata: NDArray[np.int32], alpha: float) -> Estimate | None:
    """The coefficient of ``meets`` in a regression with an intercept for each stratum."""
    if np.minimum(np.bincount(strata, meets), np.bincount(strata, 1 - meets)).sum() < LEAST_OVERLAP:
        return None
    people = Side(np.arange(len(meets)), np.ones(len(meets)))
    controls = Controls([Column("group", "category", strata, np.arange(strata.max() + 1))], people)
    found = estimate_if_possible(
        Comparison(people, meets, values), "units", controls.design([(Basis("group", "levels"),)])
    )
    return bounded(found.value, found.margin(alpha)) if found else None


def _strata(table: Table, characteristic: Characteristic) -> NDArray[np.int32]:
    """Each row's group or, for an ordered characteristic, its value: within a band, age could still be proxied."""
    column = table.column(characteristic.columns[0])
    if len(characteristic.columns) > 1 or not column.ordered:
        return characteristic.codes
    return (column.codes.astype(np.int64) * _EXACT_VALUES // max(len(column.values), _EXACT_VALUES)).astype(np.int32)


def _verdict(overall: Estimate | None, within: Estimate | None) -> OutcomeVerdict:
    """Whether the criterion still predicts the outcome within groups, only through the group, or not at all."""
    if overall is None or within is None:
        return "inseparable" if overall else "inconclusive"
    if _excludes_zero(within):
        return "still-predicts"
    if not _excludes_zero(overall):
        return "no-link"
    # Failing to find a gap is not enough: the interval must rule out half of the original one.
    reach = (within.high or 0) if overall.value > 0 else -(within.low or 0)
    return "vanishes" if reach < abs(overall.value) / 2 else "inconclusive"


def _excludes_zero(estimate: Estimate) -> bool:
    return (estimate.low or 0) > 1e-12 or (estimate.high or 0) < -1e-12
