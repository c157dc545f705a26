"""The first stage: a table that has been read, with its variables, and checked against the settings."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

from proxymine.capacity.options import CapacityOptions
from proxymine.capacity.results import Capacity
from proxymine.data.load import load_table
from proxymine.data.options import ColumnOptions, ReadOptions
from proxymine.data.store import LocalStore, Store
from proxymine.data.table import Table
from proxymine.data.variables.find import find_variables
from proxymine.errors import InputError
from proxymine.harm.contrasts import read_references
from proxymine.harm.options import HarmOptions
from proxymine.harm.results import Disparity
from proxymine.harm.run import recorded_disparities
from proxymine.models.load import load_model
from proxymine.models.options import ModelOptions
from proxymine.models.scorer import Scorer
from proxymine.opening import open_store
from proxymine.progress import SILENT, Progress
from proxymine.record.explanations import read_explanations
from proxymine.record.labels import check_labels
from proxymine.record.settings import Settings
from proxymine.search.table import SearchTable
from proxymine.use.check import check_use_options
from proxymine.use.observed import Recorded, observe, read_decisions, split_decision
from proxymine.use.options import UseOptions
from proxymine.use.results import RecordedDecisions, Use
from proxymine.use.true_outcome import read_outcome


class Dataset:
    """Making one checks every name in the settings, so that a mistake shows before any long step."""

    def __init__(self, store: Store, settings: Settings) -> None:
        results = _add_variables(store, settings)
        self.store, self.table = store, store.table
        self.settings = settings = _as_stored(settings, store.table)
        self.recorded: Recorded | None = None
        if settings.decision:
            columns = store.columns([split_decision(self.table, settings.decision)[0].name])
            reading = {"text": settings.decision, "favourable": settings.favourable, "threshold": settings.threshold}
            self._decisions = store.submit(read_decisions, columns, **reading)
            self._decision_parts = store.partition(self._decisions, Recorded.at)
            self.recorded = store.view(self._decisions, "column", "rule")
        options = replace(settings.options(CapacityOptions), ignore=(*settings.ignore, *results))
        self.searched = SearchTable(store, options)
        if self.recorded and self.table.feature_of(self.recorded.column) in self.searched.protected:
            raise InputError(f"{self.recorded.column!r} is named both by --decision and by --protected. Choose one.")
        self.explanations = read_explanations(store, settings.explanations)
        self.use_options = settings.options(UseOptions)
        check_use_options(self.table, self.use_options)
        self.harm_options = settings.options(HarmOptions)
        read_references(self.searched.characteristics, settings.references)
        self.settings = replace(settings, labels=check_labels(store, settings.labels, self.searched.characteristics))

    @contextmanager
    def load(self, model: Any) -> Iterator[Scorer]:
        scorer = load_model(model, self.store.schema, self.settings.options(ModelOptions))
        # Following a graph needs the scorer that has scored the table.
        with closing(scorer), self.store.hosting(scorer, here=self.settings.graph is not None):
            yield scorer

    def with_counts(self, rule: Capacity, use: Use) -> Use:
        """Add who is on each side of the criterion, and their recorded decisions. This needs no model."""
        target, classes = self.searched.target(rule), self.searched.class_parts[rule.protected]
        decisions = self._decision_parts if self.recorded and self.recorded.rule else None
        return observe(use, rule.rule, target, self.store, classes, decisions, self.use_options)

    def recorded_decisions(self) -> RecordedDecisions | None:
        if self.recorded is None or self.recorded.rule is None:
            return None
        return self.store.compute(Recorded.summary, self._decisions, [*self.searched.handles.values()])

    def recorded_disparities(self) -> list[Disparity]:
        if self.recorded is None:
            return []
        groups = [*self.searched.handles.values()], self.searched.people
        return self.store.compute(recorded_disparities, self._decisions, *groups, options=self.harm_options)


@contextmanager
def open_dataset(data: Any, settings: Settings, progress: Progress = SILENT) -> Iterator[Dataset]:
    with progress.step("Reading the table"):
        store = open_store(data, settings.options(ReadOptions), settings.scheduler)
    with closing(store):
        with progress.step("Finding variables and groups"):
            dataset = Dataset(store, settings)
        yield dataset


def load_with_variables(data: Any, settings: Settings) -> Table:
    """The table alone, in this process."""
    store = LocalStore(load_table(data, settings.options(ReadOptions)))
    _add_variables(store, settings)
    return store.table


def _add_variables(store: Store, settings: Settings) -> list[str]:
    """Returns the features that hold the recorded decision and the true outcome, which are never searched."""
    results = [split_decision(store.table, settings.decision)[0].name] if settings.decision else []
    results += [read_outcome(store.table, settings.outcome).column.name] if settings.outcome else []
    find_variables(store, replace(settings.options(ColumnOptions), ignore=(*settings.ignore, *results)))
    return [store.table.feature_of(name) for name in results]


def _as_stored(settings: Settings, table: Table) -> Settings:
    """With names in the table's own spelling. Where the counting is done changes no result, so it is left out."""
    return replace(
        settings,
        ignore=table.names(settings.ignore, "--ignore"),
        context=tuple(dict.fromkeys(map(table.feature_of, table.names(settings.context, "--context")))),
        id=settings.id and table.column(settings.id, "--id").name,
        scheduler=None,
    )
