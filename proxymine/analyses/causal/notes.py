"""What a graph and the true outcome say of each finding, with the use test carried to the criterion's descendants."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from typing import Literal

import numpy as np

from proxymine.analyses.causal.effects import estimate
from proxymine.analyses.causal.graph import Graph
from proxymine.analyses.causal.independence import check_graph, graph_warnings
from proxymine.analyses.causal.notation import graph_text
from proxymine.analyses.causal.outcome import check_outcome, outcome_link
from proxymine.analyses.causal.scoring import CounterfactualScorer
from proxymine.analyses.causal.structure import EquationFitter, StructuralModel, persons_of
from proxymine.data.changes import Change
from proxymine.data.table import Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.dataset.dataset import Dataset
from proxymine.errors import InputError
from proxymine.harm.named_values import read_outcome
from proxymine.models.scorer import DistinctRowScorer, Scorer
from proxymine.plumbing.progress import Progress
from proxymine.record.causal.results import CausalSummary, CriterionEffect, Descent, Downstream, FindingCause
from proxymine.record.record import Finding, Record
from proxymine.rules.groups import Characteristic
from proxymine.settings.declared import Settings
from proxymine.use.people import People
from proxymine.use.planner import Planner

MOST_PEOPLE = 1000
_NO_EQUATIONS = StructuralModel({}, {})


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


class DownstreamTester:
    def __init__(
        self,
        table: Table,
        graph: Graph,
        scorer: Scorer | None,
        settings: Settings,
        characteristics: Sequence[Characteristic],
        alpha: float,
    ) -> None:
        self._table, self._graph, self._scorer, self._settings = table, graph, scorer, settings
        self._alpha = alpha / 8  # two directions, two changes, scores and decisions
        self._planner = Planner(table, characteristics, settings, scorer.summary.columns if scorer else None)
        self._protected = table.columns_of({name for known in characteristics for name in known.columns})
        order = self._planner.people.shuffled
        persons = persons_of(table, settings.id, order)
        self._fit = cache(EquationFitter(table, graph, order, persons, self._protected, settings.seed).fit)

    def trace(self, finding: Finding, characteristic: Characteristic) -> FindingCause:
        """Where the finding stands in the graph, with its carried effect or the reason why there is none."""
        criterion, sources = self._nodes(finding.use.criterion), self._nodes(characteristic.columns)
        columns = criterion or self._nodes(finding.rule.columns)
        cause = FindingCause(descent=self._descent(sources, columns), path=self._graph.path(sources, columns))
        if self._scorer is None:
            return replace(cause, reason="No model was tested.")
        if not set(criterion).intersection(self._graph.columns):
            return replace(cause, reason="No column of the criterion is in the graph.")
        try:
            return self._test_downstream(cause, finding, self._scorer)
        except InputError as error:  # the audit stands without this
            return replace(cause, reason=str(error))

    def _nodes(self, features: Sequence[str]) -> tuple[str, ...]:
        """The columns behind these features: those that the graph names or, if it names none, all of them."""
        columns = (self._table.columns_of([name]) for name in features)
        return tuple(
            name for own in columns for name in [column for column in own if column in self._graph.columns] or own
        )

    def _descent(self, sources: Collection[str], columns: Collection[str]) -> Descent:
        descended = set(self._graph.descendants(sources)).intersection(columns)
        if descended:
            return "descendant" if len(descended) == len(columns) else "partly"
        return "associated" if {*sources, *columns} <= set(self._graph.columns) else "not-in-graph"

    def _test_downstream(self, cause: FindingCause, finding: Finding, scorer: Scorer) -> FindingCause:
        """Repeats the finding's use test twice: as it was, and with the criterion's descendants responding."""
        plan = self._planner.plan(finding, min(self._settings.max_tested, MOST_PEOPLE))
        if not plan.trials:
            return replace(cause, reason=plan.reason)
        trial = next((trial for trial in plan.trials if trial.level == finding.use.level), plan.trials[0])
        moved = frozenset(self._table.columns_of([*trial.taken_out.rows.cells, *trial.taken_out.rows.words]))
        context = [role.column for role in plan.subject.roles if role.role == "context"]
        fixed = [*self._protected, *self._table.columns_of([*self._settings.context, *context])]
        responding = self._graph.leading_to(self._graph.descendants(moved, fixed), scorer.summary.columns)
        if not responding:
            return replace(cause, reason="Nothing that the model takes descends from it, so the direct test is all.")
        structure = self._fit(moved, responding)
        planned: dict[Literal["taken-out", "put-in"], Change] = {"taken-out": trial.taken_out.rows}
        if put_in := trial.first("put-in"):
            planned["put-in"] = put_in.rows

        def measure() -> tuple[Downstream, ...]:
            scored = CounterfactualScorer(self._table, scorer, self._planner.people.shuffled)
            return tuple(
                Downstream(
                    direction=direction,
                    people=len(change),
                    direct=self._effect(scored, change, _NO_EQUATIONS, put_in=direction == "put-in"),
                    carried=self._effect(scored, change, structure, put_in=direction == "put-in"),
                )
                for direction, change in planned.items()
            )

        return replace(cause, carried_to=responding, downstream=scorer.run(measure))

    def _effect(
        self, scored: CounterfactualScorer, change: Change, structure: StructuralModel, *, put_in: bool
    ) -> CriterionEffect:
        """The effect of meeting the criterion on the score and the decision, once the ``structure`` has responded."""

        def gains(fit: StructuralModel) -> Floats:
            moved, swung, _ = scored.expected_changes(change, fit, fit.respond(change, [self._settings.seed]))
            return np.array([moved if scored.scorer.higher_is_favourable else -moved, swung])

        each = np.array([gains(fit) for fit in (structure, *structure.refits)]) * (1 if put_in else -1) + 0.0
        refitted = each[1:].mean(axis=2)
        effect = estimate(each[0, 0], change.rows, refitted[:, 0], self._alpha)
        net_share = estimate(each[0, 1], change.rows, refitted[:, 1], self._alpha, (-1, 1))
        return CriterionEffect(effect=effect, net_share=net_share if scored.decides else None)
