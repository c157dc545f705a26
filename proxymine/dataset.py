"""The first stage: a table that has been read, with its variables, and checked against the settings."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from operator import attrgetter
from typing import Any

from proxymine.capacity.options import CapacityOptions
from proxymine.capacity.results import Capacity
from proxymine.data.load import load_table
from proxymine.data.options import ColumnOptions, ReadOptions
from proxymine.data.store import Handle, LocalStore, Store
from proxymine.data.table import Table
from proxymine.data.variables.find import find_variables
from proxymine.data.weights import expand_counts, weight_notes
from proxymine.errors import InputError
from proxymine.harm.contrasts import read_references
from proxymine.harm.estimated import parse_estimated
from proxymine.harm.gaps import Gaps, recorded_gaps
from proxymine.harm.options import HarmOptions
from proxymine.harm.population import Population, population_columns, read_population
from proxymine.models.load import load_model
from proxymine.models.options import ModelOptions
from proxymine.models.scorer import Scorer
from proxymine.opening import open_store
from proxymine.progress import SILENT, Progress
from proxymine.record.explanations import read_explanations
from proxymine.record.labels import check_labels
from proxymine.record.settings import Settings
from proxymine.rules.groups import Characteristic
from proxymine.search.table import SearchTable
from proxymine.use.check import check_use_options
from proxymine.use.observed import Recorded, observe, read_decisions, split_decision
from proxymine.use.options import UseOptions
from proxymine.use.results import RecordedDecisions, Use
from proxymine.use.true_outcome import read_outcome


class Dataset:
    """Making one checks every name in the settings, so that a mistake shows before any long step."""

    def __init__(self, store: Store, settings: Settings) -> None:
        store = _expanded(store, settings)
        results = _add_variables(store, settings)
        self.store, self.table = store, store.table
        self.settings = settings = _as_stored(settings, store.table)
        settings = replace(settings, weights=None) if settings.weight_kind == "counts" else settings
        self.recorded: Recorded | None = None
        self.decisions: list[Handle[Recorded]] = []
        """The recorded decisions with their rows, if there are any."""
        if settings.decision:
            columns = store.columns([split_decision(self.table, settings.decision)[0].name])
            reading = {"text": settings.decision, "favourable": settings.favourable, "threshold": settings.threshold}
            self.decisions = [store.submit(read_decisions, columns, **reading)]
            self._decision_parts = store.partition(self.decisions[0], Recorded.at)
            self.recorded = store.view(self.decisions[0], "column", "rule")
        options = replace(settings.options(CapacityOptions), ignore=(*settings.ignore, *results))
        self.searched = SearchTable(store, options)
        if self.recorded and self.table.feature_of(self.recorded.column) in self.searched.protected:
            raise InputError(f"{self.recorded.column!r} is named both by --decision and by --protected. Choose one.")
        self.explanations = read_explanations(store, settings.explanations)
        self.use_options = settings.options(UseOptions)
        check_use_options(self.table, self.use_options)
        self.population, outlines = self._read_population(settings.options(HarmOptions))
        self.warnings: list[str] = [*store.compute(attrgetter("notes"), self.population)]
        self.warnings += store.compute(weight_notes, store.column(settings.weights)) if settings.weights else []
        read_references(outlines, settings.references)
        self.settings = replace(self.settings, labels=check_labels(store, settings.labels, outlines))

    def _read_population(self, options: HarmOptions) -> tuple[Handle[Population], list[Characteristic]]:
        store, searched = self.store, self.searched
        if self.recorded and self.recorded.column in options.controls:
            raise InputError(f"{self.recorded.column!r} is named both by --decision and by --control. Choose one.")
        if (options.controls or options.estimated) and not (self.recorded or options.favourable):
            raise InputError("--control and --estimated are for gaps in outcomes. Name recorded ones with --decision.")
        columns = store.columns([*searched.protected, *population_columns(self.table, options)])
        groups = [*searched.handles.values()], searched.people, searched.individuals.everyone()
        population = store.submit(read_population, columns, *groups, options=options)
        outlines = [*searched.characteristics, *store.compute(_estimated_outlines, population)]
        if len({one.name for one in outlines}) < len(outlines):
            raise InputError("--estimated gives a name that another characteristic has. Call it something else.")
        return population, outlines

    @contextmanager
    def load(self, model: Any, progress: Progress = SILENT) -> Iterator[Scorer]:
        with progress.step("Loading the model"):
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
        return self.store.compute(Recorded.summary, self.decisions[0], [*self.searched.handles.values()])

    def recorded_gaps(self) -> Gaps:
        return self.store.compute(recorded_gaps, self.population, *self.decisions) if self.decisions else Gaps()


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
    store = _expanded(LocalStore(load_table(data, settings.options(ReadOptions))), settings)
    _add_variables(store, settings)
    return store.table


def _expanded(store: Store, settings: Settings) -> Store:
    if settings.weight_kind != "counts":
        return store
    if not store.in_process:
        raise InputError("A table of counts is expanded in this process. Pass it as a file or a pandas DataFrame.")
    return LocalStore(expand_counts(store.table, str(settings.weights)))


def _estimated_outlines(population: Population) -> list[Characteristic]:
    return [groups.outline for groups in population.estimated]


def _add_variables(store: Store, settings: Settings) -> list[str]:
    """Returns the features that are never searched: outcomes, weights, and all that went into an estimated group."""
    results = [split_decision(store.table, settings.decision)[0].name] if settings.decision else []
    results += [read_outcome(store.table, settings.outcome).column.name] if settings.outcome else []
    if settings.weights and settings.weight_kind == "survey":
        results.append(store.table.column(settings.weights, "--weights").name)
    for declared in (parse_estimated(text, store.table) for text in settings.estimated):
        results += [*declared.columns, *store.table.names(declared.sources, "--estimated")]
    find_variables(store, replace(settings.options(ColumnOptions), ignore=(*settings.ignore, *results)))
    return [store.table.feature_of(name) for name in results]


def _as_stored(settings: Settings, table: Table) -> Settings:
    """With names in the table's own spelling. Where the counting is done changes no result, so it is left out."""
    surveyed = settings.weight_kind == "survey"
    return replace(
        settings,
        ignore=table.names(settings.ignore, "--ignore"),
        context=tuple(dict.fromkeys(map(table.feature_of, table.names(settings.context, "--context")))),
        id=settings.id and table.column(settings.id, "--id").name,
        controls=tuple(dict.fromkeys(map(table.feature_of, table.names(settings.controls, "--control")))),
        weights=table.column(settings.weights).name if surveyed and settings.weights else settings.weights,
        scheduler=None,
    )
