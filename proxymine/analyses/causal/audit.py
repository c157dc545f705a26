"""A search or an audit, with what a causal graph and the true outcome add to it."""

from dataclasses import replace
from typing import Any

from proxymine.analyses.causal.report import audit_outline
from proxymine.dataset.dataset import Dataset, open_dataset
from proxymine.findings.search_result import SearchResult
from proxymine.pipeline import audit_dataset, search_table
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.record.record import Command
from proxymine.report.result import Result
from proxymine.settings.declared import Settings


def audit_with_causes(
    command: Command, data: Any, settings: Settings, model: Any = None, progress: Progress = SILENT
) -> Result:
    """Run a search or an audit, and add the causal notes if the settings give a graph or the true outcome."""
    with open_dataset(data, settings, progress, model) as dataset:
        return audit_opened(command, dataset, model, progress)[0]


def audit_opened(command: Command, dataset: Dataset, model: Any, progress: Progress) -> tuple[Result, SearchResult]:
    """Audit an open dataset. Also returns the search's result, on which another model can be tested."""
    notes = None
    if dataset.settings.graph is not None or dataset.settings.outcome:
        from proxymine.analyses.causal.notes import CausalNotes

        notes = CausalNotes(dataset)
    with dataset.open_model(command, model, progress) as scorer:
        search = search_table(command, dataset, scorer, progress)
        result = audit_dataset(dataset, search, scorer, progress)
        if notes:
            result = replace(result, record=notes.annotate(result.record, scorer, progress), _outline=audit_outline)
    return result, search
