"""The first stage: a table that has been read, here or on a cluster, and checked against the settings."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from operator import attrgetter, itemgetter
from typing import Any, TypeVar

from proxymine.capacity.results import Capacity
from proxymine.data.frames import Take
from proxymine.data.inference.answers import refuse_if_counts, weight_notes
from proxymine.data.inference.declared import code_of
from proxymine.data.store import Handle, Store
from proxymine.data.table import Column, Table
from proxymine.data.variables.find import find_variables
from proxymine.dataset.amounts import refuse_mixed_amounts
from proxymine.distributed import as_in_pandas, converts_text, is_dask_frame
from proxymine.errors import ClusterWarning, InputError, ModelError, suggest
from proxymine.harm.decisions import Recorded, decision_column, named_column, read_decisions
from proxymine.harm.gaps import Gaps, measure_gaps
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.population import Population, population_columns, read_groups, read_population
from proxymine.harm.results import RecordedDecisions
from proxymine.harm.segments import segment_rules, with_segments
from proxymine.models.load import load_model
from proxymine.models.scorecard import with_card_bands
from proxymine.models.scorer import DistinctRowScorer, Scorer
from proxymine.models.top import read_top, tie_warnings
from proxymine.notices import Setting
from proxymine.plumbing.extras import need
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.record.labels import read_labels
from proxymine.rules.estimated import parse_estimated
from proxymine.rules.groups import Characteristic
from proxymine.rules.pool import load_pool
from proxymine.rules.rule import Rule
from proxymine.search.table import SearchTable, read_rule
from proxymine.settings.declared import Settings
from proxymine.use.check import check_use_options
from proxymine.use.observed import Counts, count_sides
from proxymine.use.planner import Planners
from proxymine.use.sample import drawn_people, working_table

T = TypeVar("T")
_NO_CLUSTER = (
    "No Dask client was open, so the whole Dask DataFrame was read into this process. "
    "To leave it on a cluster, open a distributed.Client or give scheduler=ADDRESS."
)
_COUNTS = "A table of counts is small for the people that it stands for, so it was read into this process."


class Dataset:
    """A table with its groups, recorded decisions and settings. Making one checks every name in the settings."""

    def __init__(self, store: Store, settings: Settings, model: Any = None) -> None:
        if settings.weights and settings.weight_kind == "auto" and store.in_process:
            refuse_if_counts(store.table, store.table.column(settings.weights, "{weights}").name)
        results = _add_variables(store, settings)
        settings = settings if model is None else with_card_bands(settings, model, store.schema)
        self.store, self.table = store, store.table
        self.settings = settings = _as_stored(settings, store.table)
        settings = replace(settings, weights=None) if settings.weight_kind == "counts" else settings
        self.planners: Planners | None = None
        """Given by an analysis that audits many models on a table in this process."""
        self.recorded: Recorded | None = None
        self.decisions: list[Handle[Recorded]] = []
        """The recorded decisions with their rows, if there are any."""
        lists = None if settings.top is None else read_top(settings.top, self.table).column
        if column := decision_column(self.table, settings):
            columns = store.columns({column.name, lists or column.name})
            self.decisions = [store.submit(read_decisions, columns, settings=settings)]
            self._decision_parts = store.partition(self.decisions[0], Recorded.at)
            self.recorded = store.view(self.decisions[0], "column", "rule", "cuts")
            if self.recorded.rule is None:
                refuse_mixed_amounts(store, column.name)
        self.searched = searched = SearchTable(store, replace(settings, ignore=(*settings.ignore, *results)))
        decided = column.name if column else None
        for flag, names in (("protected", searched.protected), ("control", settings.controls), ("by", settings.by)):
            if decided and self.table.feature_of(decided) in names:
                raise InputError.of("{!r} is named both by {decision} and by {}. Choose one.", decided, Setting(flag))
        self.explanations = _read_explanations(store, settings.explanations)
        check_use_options(self.table, settings)
        if (settings.controls or settings.by) and not (self.recorded or settings.favourable):
            raise InputError.of("{control} and {by} are for gaps in outcomes. Name recorded ones with {decision}.")
        for name in settings.by:
            store.compute(segment_rules, store.column(name))  # it refuses a column that cannot be broken down

        columns = store.columns([*searched.protected, *population_columns(self.table, settings)])
        groups = [*searched.handles.values()], [*searched.people.values()], store.shuffled(settings.seed)
        self.population = store.submit(read_population, columns, *groups, *self.decisions, options=settings)
        self.warnings: list[str] = [*store.compute(attrgetter("notes"), self.population)]
        self.warnings += store.compute(weight_notes, store.column(settings.weights)) if settings.weights else []
        self.warnings += tie_warnings(self.recorded.cuts, "the recorded scores") if self.recorded else []
        outlines = store.compute(_outlines, self.population)
        references, focus = read_groups(outlines, settings.references), read_groups(outlines, settings.focused, "focus")
        if any(references.get(name) == group for name, group in focus.items()):
            raise InputError.of("{focus} and {reference} name the same group. Name another to compare it with.")
        self.settings = replace(self.settings, labels=_check_labels(store, settings.labels, outlines))

    @contextmanager
    def load(self, model: Any, progress: Progress = SILENT) -> Iterator[Scorer]:
        with progress.step("Loading the model"):
            scorer = load_model(model, self.store.schema, self.settings)
        # Following a graph needs the scorer that has scored the table.
        with closing(scorer), self.store.hosting(scorer, here=self.settings.graph is not None):
            try:
                yield scorer
            except ModelError as error:
                error.edit(self.table.discreet)
                raise

    def open_model(self, command: str, model: Any, progress: Progress) -> AbstractContextManager[Scorer | None]:
        """Load the model if the command needs one: an audit does, unless it is of recorded decisions alone."""
        settings = self.settings
        if command == "audit" and (model is not None or not settings.on_record):
            return self.load(model, progress)
        if settings.affected_rows or settings.claimant or settings.claimant_row:
            raise InputError.of("{claimant}, {claimant_row} and {affected_rows} need a model. Audit with {model}.")
        if settings.top and not (self.recorded and self.recorded.cuts):
            raise InputError.of("{top} needs scores to rank. Name recorded ones with {decision} COL=high, or a model.")
        return nullcontext()

    @cached_property
    def individuals(self) -> Table:
        """The table with a row for each person, for a step that works on it in this process. Of counts, a sample."""
        if self.table.counts is None:
            return self.table
        table = self.store.gather(drawn_people(self.store, self.settings.seed))
        return replace(table, frame=self.table.take(table.whole_rows))

    def beside_model(self, work: Callable[..., T], scorer: Scorer, rules: Sequence[Capacity], progress: Progress) -> T:
        """Do the work where the model runs, on enough of the table to test these rules."""
        with progress.step("Choosing whom to test"):
            working = working_table(self.store, rules, list(self.searched.protected), self.settings, scorer.rows_left)
        people = working, self.population, *self.decisions
        work = partial(_as_one_run, work, counted=self.table.counts is not None)
        return self.store.with_model(work, scorer, *people, progress=progress)

    def count(self, rule: Capacity, criterion: Sequence[str], subsets: Iterable[tuple[str, ...]]) -> Counts:
        """Count who is on each side of the rule's conditions on the ``criterion`` columns, and their decisions."""
        target, classes = self.searched.target(rule), self.searched.class_parts[rule.protected]
        decisions = self._decision_parts if self.recorded and self.recorded.rule else None
        return count_sides(rule.rule, criterion, subsets, target, self.store, classes, decisions, self.settings)

    def recorded_decisions(self) -> RecordedDecisions | None:
        if self.recorded is None or self.recorded.rule is None:
            return None
        recorded = [self.searched.handles[known.name] for known in self.searched.characteristics if not known.estimated]
        return self.store.compute(Recorded.summary, self.decisions[0], recorded)

    def recorded_gaps(self, progress: Progress) -> Gaps:
        if not self.decisions:
            return Gaps()
        outcomes = self.store.submit(Outcomes.on_record, *self.decisions)
        with progress.step("Comparing the groups"):
            gaps = self.store.compute(itemgetter(0), self.store.submit(measure_gaps, self.population, outcomes))
        return self.with_segments(gaps, outcomes, progress)

    def with_segments(self, gaps: Gaps, outcomes: Outcomes | Handle[Outcomes], progress: Progress) -> Gaps:
        if isinstance(outcomes, Outcomes):
            outcomes = self.store.submit(_beside, self.population, outcomes=outcomes)
        with progress.step("Looking for where each gap is"):
            return with_segments(gaps, self.searched, self.population, outcomes)


def _as_one_run(work: Callable[..., T], take: Take, scorer: Scorer, *values: Any, counted: bool, **plain: Any) -> T:
    return scorer.run(partial(work, take, DistinctRowScorer(scorer) if counted else scorer, *values, **plain))


@contextmanager
def open_dataset(data: Any, settings: Settings, progress: Progress = SILENT, model: Any = None) -> Iterator[Dataset]:
    """Read a table. If the ``model`` is a scorecard, its cuts become the bands of numeric protected columns."""
    with progress.step("Reading the table"):
        store = open_store(data, settings, settings.scheduler)
    with closing(store):
        with progress.step("Finding variables and groups"):
            dataset = Dataset(store, settings, model)
        yield dataset


def load_with_variables(data: Any, settings: Settings) -> Table:
    """The table alone, in this process."""
    store = Store(load_pool(data, settings))
    _add_variables(store, settings)
    return store.table


def _outlines(population: Population) -> list[Characteristic]:
    """The characteristics whose gaps are measured, without their rows."""
    return [characteristic.at(slice(0)) for characteristic in population.compared.values()]


def _beside(_: Population, outcomes: Outcomes) -> Outcomes:
    """Passing the outcomes through this function puts them where the population is."""
    return outcomes


def _add_variables(store: Store, settings: Settings) -> list[str]:
    """Find the table's variables. Returns the features never searched: outcomes, weights and group probabilities."""
    results = [column.name] if (column := decision_column(store.table, settings)) else []
    results += [named_column(store.table, settings.outcome, "{outcome}").name] if settings.outcome else []
    weights = store.table.column(settings.weights, "{weights}").name if settings.weights and settings.surveyed else None
    results += [weights] if weights else []
    for declared in (parse_estimated(text, store.table) for text in settings.estimated):
        store.table.names(declared.sources, "{estimated}")
        results += declared.columns
    find_variables(store, replace(settings, ignore=(*settings.ignore, *results)))
    # Weights say how people were sampled, and so does a column that restates them.
    restating = (own.columns for own in store.table.variables if own.kind == "linked" and weights in own.columns)
    return [store.table.feature_of(name) for name in chain(results, *restating)]


def _as_stored(settings: Settings, table: Table) -> Settings:
    """The settings as the record keeps them: with names in the table's own spelling, and no scheduler."""
    return replace(
        settings,
        ignore=table.names(settings.ignore, "{ignore}"),
        context=tuple(dict.fromkeys(map(table.feature_of, table.names(settings.context, "{context}")))),
        id=settings.id and table.column(settings.id, "{id}").name,
        cluster=settings.cluster and table.feature_of(table.column(settings.cluster, "{cluster}").name),
        controls=tuple(dict.fromkeys(map(table.feature_of, table.names(settings.controls, "{control}")))),
        by=tuple(dict.fromkeys(map(table.feature_of, table.names(settings.by, "{by}")))),
        weights=table.column(settings.weights).name if settings.surveyed and settings.weights else settings.weights,
        weight_kind="counts" if settings.weight_kind == "counts" else "survey",
        scheduler=None,
    )


def _read_explanations(store: Store, texts: Sequence[str]) -> dict[Rule, str]:
    """The user's but-for explanations, each by the rule that it explains."""
    explanations = {}
    for text in texts:
        rule, separator, explanation = text.partition(" :: ")
        if not separator or not explanation.strip():
            raise InputError.of("Cannot read {explanation} {!r}. Write the rule, ' :: ', then your explanation.", text)
        explanations[read_rule(store, rule)] = explanation.strip()
    return explanations


def _check_labels(store: Store, texts: Sequence[str], characteristics: Sequence[Characteristic]) -> tuple[str, ...]:
    """The user's plain words for columns and values, with those in the table's own spelling."""
    groups = {
        f"{characteristic.name}={group.name}" for characteristic in characteristics for group in characteristic.groups
    }
    table, checked = store.table, []
    for subject, label in read_labels(texts, once=True).items():
        if subject not in {*groups, *(characteristic.name for characteristic in characteristics), *table.columns}:
            name, sign, value = (part.strip() for part in subject.partition("="))
            subject = table.column(name, "{label}").name
            subject += f"={store.compute(_spelling, store.column(subject), value=value)}" if sign else ""
        checked.append(f"{subject} :: {label}")
    read_labels(checked, once=True)  # two spellings may have named one subject
    return tuple(checked)


def _spelling(column: Column, value: str) -> str:
    if (code := code_of(column, value)) is None or code < 0:
        hint = suggest(value, column.levels)
        raise InputError(f"Column {column.name!r} never holds {value!r}.", "Check {label}. {}", hint)
    return str(column.value(code))


def open_store(data: Any, options: Settings, scheduler: str | None) -> Store:
    """Read the table on a cluster if a scheduler is named, or a Dask DataFrame has an open client; else here."""
    if scheduler is None and not is_dask_frame(data):
        return Store(load_pool(data, options))
    need("distributed", "dask", "Work on a Dask cluster")
    from proxymine.distributed.store import read_on, refuse_unless_spreadable
    from proxymine.distributed.workers import connect

    if not options.counted_by:
        refuse_unless_spreadable(data, options)
        if (workers := connect(scheduler)) is not None:
            try:
                return read_on(workers, data, options)
            except BaseException:
                workers.close()
                raise
    warnings.warn(_COUNTS if options.counted_by else _NO_CLUSTER, ClusterWarning, stacklevel=2)
    here = as_in_pandas(data.compute(), converted=converts_text()) if is_dask_frame(data) else data
    return Store(load_pool(here, options))
