"""A search or an audit, with what a causal graph and the true outcome add to it."""

from dataclasses import replace
from typing import Any

from proxymine.analyses.causal.notation import graph_text
from proxymine.analyses.causal.report import audit_outline
from proxymine.dataset.dataset import Dataset, open_dataset
from proxymine.errors import InputError
from proxymine.findings.search_result import SearchResult
from proxymine.harm.named_values import read_outcome
from proxymine.models.scorer import DistinctRowScorer, Scorer
from proxymine.pipeline import audit_dataset, search_table
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.record.causal.results import CausalSummary, FindingCause
from proxymine.record.record import Command, Finding, Record
from proxymine.report.result import Result
from proxymine.settings.declared import Settings
from proxymine.use.people import People


def audit_with_causes(
    command: Command, data: Any, settings: Settings, model: Any = None, progress: Progress = SILENT
) -> Result:
    """Run a search or an audit, and add the causal notes if the settings give a graph or the true outcome."""
    with open_dataset(data, settings, progress, model) as dataset:
        return audit_opened(command, dataset, model, progress)[0]


def audit_opened(command: Command, dataset: Dataset, model: Any, progress: Progress) -> tuple[Result, SearchResult]:
    """Audit an open dataset. Also returns the search's result, on which another model can be tested."""
    notes = CausalNotes(dataset) if dataset.settings.graph is not None or dataset.settings.outcome else None
    with dataset.open_model(command, model, progress) as scorer:
        search = search_table(command, dataset, scorer, progress)
        result = audit_dataset(dataset, search, scorer, progress)
        if notes:
            result = replace(result, record=notes.annotate(result.record, scorer, progress), _outline=audit_outline)
    return result, search


class CausalNotes:
    """Adds what a graph and the true outcome say to a record. Making one checks both, so mistakes show early."""

    def __init__(self, dataset: Dataset) -> None:
        searched, settings = dataset.searched, dataset.settings
        self._searched, self._settings, self._graph, self._outcome = searched, settings, None, None
        dataset.store.expect_rows("a causal graph and an outcome are worked out here")
        self._table = dataset.individuals
        if settings.graph is not None:
            from proxymine.analyses.causal.graph import Graph

            self._text = graph_text(settings.graph)
            self._graph = Graph(self._text, searched.table.columns)
            protected = set(searched.table.columns_of(searched.protected))
            if not protected.intersection(self._graph.columns):
                self._graph.require(sorted(protected))
        if settings.outcome:
            from proxymine.analyses.causal.outcome import check_outcome

            self._outcome = read_outcome(self._table, settings.outcome)
            column = self._outcome.column
            if searched.table.feature_of(column.name) in searched.protected:
                raise InputError.of("{!r} is named both by {outcome} and by {protected}. Choose one.", column.name)
            check_outcome(column, self._outcome.stated)

    def annotate(self, record: Record, scorer: Scorer | None, progress: Progress) -> Record:
        """The record with each finding's place in the graph and link to the outcome. No grade or flag changes."""
        from proxymine.analyses.causal.downstream import DownstreamTester
        from proxymine.analyses.causal.independence import check_graph, graph_warnings
        from proxymine.analyses.causal.outcome import outcome_link

        table, graph, outcome, settings = self._table, self._graph, self._outcome, self._settings
        people = People(table, id=settings.id, seed=settings.seed)
        alpha = settings.alpha / max(len(record.findings), 1)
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
