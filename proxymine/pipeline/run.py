"""The run from a table to its record."""

import platform
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib import metadata
from typing import Any, Literal

from proxymine import __version__
from proxymine.cluster.opening import open_store
from proxymine.data.load import load_table
from proxymine.data.store import Store
from proxymine.data.table import Table
from proxymine.data.variables.find import find_variables
from proxymine.errors import InputError, ModelError
from proxymine.models.results import ModelSummary
from proxymine.models.scorer import Scorer
from proxymine.pipeline.affected import affected_csv
from proxymine.pipeline.causes import Causes
from proxymine.pipeline.discovery import Lead, discover
from proxymine.pipeline.explanations import Explanation, explain, match_explanations, read_explanations
from proxymine.pipeline.findings import code_warnings, gather_findings, rank_findings
from proxymine.pipeline.outcome import read_outcome
from proxymine.pipeline.predictions import predict_groups, read_column_sets
from proxymine.pipeline.record import Command, Record
from proxymine.pipeline.scope import Scope
from proxymine.pipeline.settings import Settings
from proxymine.pipeline.tester import Tester
from proxymine.progress import SILENT, Progress
from proxymine.use.check import check_use_options
from proxymine.use.claim import Claim
from proxymine.use.judge import Judgement
from proxymine.use.observed import Recorded, observe, read_decisions, split_decision
from proxymine.use.run import leave_untested

LIBRARIES = ("numpy", "pandas", "scipy", "numba", "scikit-learn", "statsmodels", "pyarrow")


@dataclass(frozen=True)
class Run:
    record: Record
    affected: str | None = None
    """The text of affected.csv, if it was asked for. It names people, so it is no part of the record."""


@dataclass(frozen=True, eq=False)
class Searched:
    """A run up to the point where a model is needed."""

    record: Record
    """Its findings are gathered but not ranked, and their use is not tested."""
    leads: Sequence[Lead]
    explanations: tuple[Explanation, ...]

    @property
    def claims(self) -> list[Claim]:
        return [claim for lead in self.leads for claim in lead.claims]


class Case:
    """A table and its settings. Making one checks them, so that a mistake shows before any long step."""

    def __init__(self, data: Any, settings: Settings, progress: Progress) -> None:
        self._progress = progress
        with progress.step("Reading the table"):
            self.store = open_store(data, settings, settings.scheduler)
            try:
                # Where the counting is done changes no result, so the record is the same without the address.
                self._prepare(replace(settings, scheduler=None))
            except BaseException:
                self.store.close()
                raise

    @property
    def table(self) -> Table:
        return self.store.table

    def _prepare(self, settings: Settings) -> None:
        store, results = self.store, find_all_variables(self.store, settings)
        settings = _in_table_spelling(settings, self.table)
        self._searching = replace(settings, ignore=(*settings.ignore, *results))
        self.recorded: Recorded | None = None
        if settings.decision:
            columns = store.columns([split_decision(self.table, settings.decision)[0].name])
            reading = {"text": settings.decision, "favourable": settings.favourable, "threshold": settings.threshold}
            self._decisions = store.hold(read_decisions, columns, **reading)
            self.recorded = store.stand_in(self._decisions, "column", "rule")
        self.scope = Scope(self.table, self._searching, store)
        if self.recorded and self.table.feature_of(self.recorded.column) in self.scope.protected:
            raise InputError(f"{self.recorded.column!r} is named both by --decision and by --protected. Choose one.")
        self._explanations = read_explanations(store, settings.explanations)
        self._column_sets = read_column_sets(self.scope)
        check_use_options(self.table, settings)
        if settings.graph is not None or settings.outcome:
            store.expect_rows("--graph and --outcome are worked out here")
        self.causes = Causes(self.scope, settings)
        self.settings = self.causes.settings  # with a graph file's content in place of its name

    def search(self, command: Literal["mine", "audit"], estimator: Any = None) -> Searched:
        store, scope, recorded = self.store, self.scope, self.recorded
        discovery = discover(scope, self._searching, self._progress)
        leads, predictions, notes = predict_groups(scope, discovery.leads, self._column_sets, estimator, self._progress)
        claims = [claim for lead in leads for claim in lead.claims]
        uses = leave_untested(claims, self.settings, scope.protected, "No model was tested.").uses
        decisions = store.cut(self._decisions, Recorded.at) if recorded else None
        counted = (
            observe(use, claim, store, scope.cuts[claim.capacity.protected], decisions)
            for use, claim in zip(uses, claims, strict=True)
        )
        findings = gather_findings(leads, counted)
        record = replace(
            bare_record(command, self.table, self.settings, None),
            findings=findings,
            associations=discovery.associations,
            predictions=predictions,
            characteristics=discovery.characteristics,
            search=discovery.search,
            warnings=(*scope.warnings, *notes, *code_warnings(findings)),
            decisions=store.ask(Recorded.summary, self._decisions, scope.every_held) if recorded else None,
        )
        return Searched(record, leads, match_explanations(store, findings, self._explanations))


def find_all_variables(store: Store, settings: Settings) -> list[str]:
    """Returns the features that hold the recorded decision and the true outcome, which are never searched."""
    results = [split_decision(store.table, settings.decision)[0].name] if settings.decision else []
    results += [read_outcome(store.table, settings.outcome).column.name] if settings.outcome else []
    find_variables(store, replace(settings, ignore=(*settings.ignore, *results)))
    return [store.table.feature_of(name) for name in results]


def load_with_variables(data: Any, settings: Settings) -> Table:
    store = Store(load_table(data, settings))
    find_all_variables(store, settings)
    return store.table


def _in_table_spelling(settings: Settings, table: Table) -> Settings:
    """A setting may name a column in another letter case or spacing. Later stages compare names exactly."""
    return replace(
        settings,
        ignore=table.names(settings.ignore, "--ignore"),
        context=tuple(dict.fromkeys(map(table.feature_of, table.names(settings.context, "--context")))),
        id=settings.id and table.column(settings.id, "--id").name,
    )


def run(
    command: Literal["mine", "audit"], data: Any, settings: Settings, model: Any = None, progress: Progress = SILENT
) -> Record:
    """If the model fails once the search is done, the record keeps the search's results and gives ``model_error``."""
    return run_in_full(command, data, settings, model, progress).record


def run_in_full(
    command: Literal["mine", "audit"], data: Any, settings: Settings, model: Any = None, progress: Progress = SILENT
) -> Run:
    case, scorer = Case(data, settings, progress), None
    settings = case.settings
    with ExitStack() as stack:
        stack.callback(case.store.close)
        tester = Tester(case.scope, settings, progress)
        if command == "audit" and (model is not None or not settings.decision):
            scorer = stack.enter_context(tester.loaded(model))
        elif settings.affected_rows or settings.claimant or settings.claimant_row:
            raise InputError("--claimant, --claimant-row and --affected-rows need a model. Audit with --model.")
        return audit_use(case, case.search(command, scorer and scorer.estimator), tester, scorer, progress)


def audit_use(case: Case, searched: Searched, tester: Tester, scorer: Scorer | None, progress: Progress) -> Run:
    record, claims = searched.record, searched.claims
    try:
        aliases = {alias.claim for lead in searched.leads for alias in lead.aliases}
        judgement = tester.measure(claims, aliases, scorer)
    except ModelError as error:
        record = replace(record, model_error=str(error))
        judgement = leave_untested(claims, case.settings, case.scope.protected, "The model could not be scored.")
    done = conclude(record, judgement, searched.explanations)
    record = case.causes.annotate(done.record, claims, scorer, progress)
    return replace(done, record=replace(record, model=scorer.summary if scorer else None))


def conclude(record: Record, judgement: Judgement, explanations: Sequence[Explanation]) -> Run:
    """Complete the record of a search with a use for each of its findings and aliases."""
    counted = [rule.use for finding in record.findings for rule in (finding, *finding.aliases)]
    uses = [
        replace(use, correspondence=counts.correspondence, observed=counts.observed)
        for use, counts in zip(judgement.uses, counted, strict=True)
    ]
    findings, unexplained = explain(rank_findings(record.findings, uses), explanations)
    wanted = record.settings.affected_rows and judgement.summary
    return Run(
        replace(record, findings=findings, use=judgement.summary, warnings=(*record.warnings, *unexplained)),
        affected_csv(findings, uses, judgement.affected) if wanted else None,
    )


def versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in LIBRARIES}
    return {"proxymine": __version__, "python": platform.python_version(), **libraries}


def bare_record(command: Command, table: Table, settings: Settings, model: ModelSummary | None) -> Record:
    """What every record holds, before any search or analysis is added to it."""
    return Record(
        format=1,
        command=command,
        rows=table.rows,
        findings=(),
        associations=(),
        predictions=(),
        characteristics=(),
        search=None,
        data=table.summary(),
        model=model,
        use=None,
        model_error=None,
        warnings=(),
        settings=settings,
        versions=versions(),
    )
