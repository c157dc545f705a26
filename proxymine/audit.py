"""The whole audit, top to bottom: table, search, grade, use, harm, record."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from proxymine.capacity.proxy import Proxy
from proxymine.dataset import Dataset, open_dataset
from proxymine.errors import InputError, ModelError
from proxymine.harm.gaps import Gaps
from proxymine.harm.run import examine_model
from proxymine.models.scorer import Scorer
from proxymine.observations import with_observations
from proxymine.progress import SILENT, Progress
from proxymine.record.conclusion import conclude, with_gaps
from proxymine.record.explanations import match_explanations
from proxymine.record.findings import code_warnings
from proxymine.record.record import Record, new_record
from proxymine.record.settings import Settings
from proxymine.result import Result
from proxymine.search.characteristic import search_characteristic
from proxymine.search.grading import grade, measure_associations, summarise_characteristics, summarise_search
from proxymine.search.options import SearchOptions
from proxymine.search.predictions import predict_groups
from proxymine.use.judge import UseResult
from proxymine.use.run import leave_untested
from proxymine.use.sample import working_table

Command = Literal["mine", "audit"]


def run_audit(
    command: Command, data: Any, settings: Settings, model: Any = None, progress: Progress = SILENT
) -> Result:
    """If the model fails once the search is done, the record keeps the search's results and gives ``model_error``."""
    with open_dataset(data, settings, progress) as dataset, open_model(command, dataset, model, progress) as scorer:
        return audit_dataset(command, dataset, scorer, progress)[0]


def open_model(
    command: Command, dataset: Dataset, model: Any, progress: Progress
) -> AbstractContextManager[Scorer | None]:
    """A search tests no model, and an audit of recorded decisions needs none."""
    settings = dataset.settings
    if command == "audit" and (model is not None or not settings.decision):
        return dataset.load(model, progress)
    if settings.affected_rows or settings.claimant or settings.claimant_row:
        raise InputError("--claimant, --claimant-row and --affected-rows need a model. Audit with --model.")
    return nullcontext()


def audit_dataset(
    command: Command, dataset: Dataset, scorer: Scorer | None, progress: Progress
) -> tuple[Result, list[Proxy]]:
    """Dataset -> Proxy -> UseResult -> Finding -> Cause -> Record. The proxies come back too, for other models."""
    proxies, record = find_proxies(command, dataset, scorer and scorer.estimator, progress)
    uses, gaps = ask_model(dataset, proxies, scorer, progress)
    explanations = match_explanations(dataset.store, proxies, dataset.explanations)
    record, affected = conclude(with_gaps(record, gaps), proxies, uses, explanations)
    record = with_observations(record, dataset)
    return Result(replace(record, model=scorer.summary if scorer else None), affected), proxies


def find_proxies(command: Command, dataset: Dataset, estimator: Any, progress: Progress) -> tuple[list[Proxy], Record]:
    """Search and grade. The record holds all that is known without a model, except the findings."""
    table, options = dataset.searched, dataset.settings.options(SearchOptions)
    searches = [search_characteristic(table, one, options, progress) for one in table.characteristics]
    proxies = grade(table, searches)
    proxies, predictions, notes = predict_groups(table, proxies, estimator, progress)
    record = replace(
        new_record(command, dataset.table, dataset.settings, None),
        associations=measure_associations(table),
        predictions=predictions,
        characteristics=tuple(summarise_characteristics(table, searches, proxies)),
        search=summarise_search(table, searches),
        decisions=dataset.recorded_decisions(),
        warnings=(*dataset.table.warnings, *table.warnings, *dataset.warnings, *notes, *code_warnings(proxies)),
    )
    with progress.step("Comparing the groups"):
        return proxies, with_gaps(record, dataset.recorded_gaps())


def ask_model(
    dataset: Dataset, proxies: list[Proxy], scorer: Scorer | None, progress: Progress
) -> tuple[UseResult, Gaps]:
    """Change each criterion for real people and ask the model again. Then split its gaps among its inputs."""
    options, table, gaps = dataset.use_options, dataset.searched, Gaps()
    if scorer is None:
        result = leave_untested(proxies, options, table.protected, "No model was tested.")
    else:
        work = partial(examine_model, proxies=proxies, use_options=options)
        with progress.step("Choosing whom to test"):
            rules = [rule for proxy in proxies for rule in proxy.rules]
            working = working_table(dataset.store, rules, list(table.protected), options, scorer.rows_left)
        try:
            people = working, dataset.population, *dataset.decisions
            result, gaps = dataset.store.with_model(work, scorer, *people, progress=progress)
        except ModelError as error:
            result = leave_untested(proxies, options, table.protected, "The model could not be scored.")
            result = replace(result, model_error=str(error))
    with progress.step("Counting each side of each criterion"):
        uses = {rule: dataset.with_counts(rule, use) for rule, use in result.uses.items()}
    return replace(result, uses=uses), gaps
