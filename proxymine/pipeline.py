"""The whole audit, in order.

    table -> search -> plan -> score -> judge -> gather -> record
                                     -> gaps -> segments -^

Every verdict is made by ``use.judge.judge``, from tests whose types are in ``use.plan``. The rounds call it too, but
only to see which rules need more people.
"""

from dataclasses import replace
from functools import partial
from typing import Any

from proxymine.capacity.proxy import Proxy
from proxymine.data.frames import Take
from proxymine.data.table import Table
from proxymine.dataset.dataset import Dataset, open_dataset
from proxymine.errors import ModelError
from proxymine.findings.affected import affected_csv
from proxymine.findings.conclusion import build_record, gather
from proxymine.findings.explanations import match_explanations
from proxymine.findings.groundwork import Groundwork
from proxymine.findings.observations import with_observations
from proxymine.findings.order import code_warnings, worth_describing
from proxymine.harm.decisions import Recorded
from proxymine.harm.disparity import Outcomes
from proxymine.harm.gaps import Gaps, measure_gaps
from proxymine.harm.model_gaps import model_outcomes, with_drivers
from proxymine.harm.population import Population
from proxymine.models.scored import ScoredTable
from proxymine.models.scorer import Scorer
from proxymine.models.variables import find_model_variables
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.record.record import Command
from proxymine.report.result import Result
from proxymine.search.characteristic import search_characteristic
from proxymine.search.grading import grade, measure_associations, summarise_characteristics, summarise_search
from proxymine.search.predictions import predict_groups
from proxymine.settings.declared import Settings
from proxymine.use.computed.run import find_computed
from proxymine.use.conduct import conduct_of
from proxymine.use.describe import with_descriptions, with_single_conditions
from proxymine.use.doubts import find_doubts
from proxymine.use.planner import Planner
from proxymine.use.rounds import Schedule, run_rounds
from proxymine.use.score import score
from proxymine.use.standard import Doubts, Standard
from proxymine.use.summary import UseResult, judge_direct, judge_rules, leave_untested, sum_up


def run_audit(
    command: Command, data: Any, settings: Settings, model: Any = None, progress: Progress = SILENT
) -> Result:
    with open_dataset(data, settings, progress) as dataset, dataset.open_model(command, model, progress) as scorer:
        return audit_dataset(dataset, search_table(command, dataset, scorer, progress), scorer, progress)


def search_table(command: Command, dataset: Dataset, scorer: Scorer | None, progress: Progress) -> Groundwork:
    """Capacity, and the gaps in the recorded decisions. Of a model, only the kind of learner is used."""
    table = dataset.searched
    searches = [search_characteristic(table, one, dataset.settings, progress) for one in table.characteristics]
    proxies, predictions, notes = predict_groups(table, grade(table, searches), scorer and scorer.estimator, progress)
    return Groundwork(
        command=command,
        settings=dataset.settings,
        rows=dataset.table.people,
        data=dataset.table.summary(),
        proxies=tuple(proxies),
        characteristics=tuple(summarise_characteristics(table, searches, proxies)),
        search=summarise_search(table, searches),
        associations=measure_associations(table),
        predictions=predictions,
        explanations=match_explanations(dataset.store, proxies, dataset.explanations),
        decisions=dataset.recorded_decisions(),
        gaps=dataset.recorded_gaps(progress),
        warnings=(*dataset.table.warnings, *table.warnings, *dataset.warnings, *notes, *code_warnings(proxies)),
    )


def audit_dataset(dataset: Dataset, groundwork: Groundwork, scorer: Scorer | None, progress: Progress) -> Result:
    """If the model fails in the use tests, the record keeps the search's results and gives ``model_error``."""
    untested = partial(leave_untested, groundwork.rules, dataset.searched.protected, dataset.settings)
    tested, gaps, decisions = untested("No model was tested."), Gaps(), None
    try:
        if scorer:
            work = partial(examine_model, proxies=groundwork.proxies)
            tested, gaps, outcomes = dataset.beside_model(work, scorer, groundwork.rules, progress)
            gaps = dataset.with_segments(gaps, outcomes, progress)
            decisions = None if outcomes.sampled else outcomes.scores.decisions
    except ModelError as error:
        tested = untested("The model could not be scored.", model_error=dataset.table.discreet(str(error)))
    tested = dataset.with_counts(tested, progress)
    gathered = with_observations(gather(groundwork, tested), groundwork, dataset)
    record = build_record(groundwork, tested, gaps, gathered, scorer.summary if scorer else None)
    return Result(record, affected_csv(record, tested.affected), _decisions=decisions)


def examine_model(
    take: Take,
    scorer: Scorer,
    table: Table,
    population: Population,
    recorded: Recorded | None = None,
    *,
    proxies: tuple[Proxy, ...],
    progress: Progress,
) -> tuple[UseResult, Gaps, Outcomes]:
    """Use and harm: all that is asked of a model. ``table`` may be a sample, and ``take`` gives rows of the whole."""
    table, settings, inputs = replace(table, frame=take(table.whole_rows)), population.options, scorer.summary.columns
    planner = Planner(table, population.characteristics, settings, inputs, population.deserving)
    scored = ScoredTable(table, scorer, planner.people.shuffled, progress, take)

    schedule = Schedule(proxies, settings, scored.rows_left)
    direct = score(planner.direct(schedule.direct_people), scored.answers)
    plans, uses = run_rounds(planner, schedule, scored, settings)
    plans = with_single_conditions(plans, uses, planner, scored)
    plans, notes = with_descriptions(plans, worth_describing(proxies, uses), planner, scored)
    evidence = score(plans, scored.answers)

    outcomes = model_outcomes(scored)
    gaps, contrasts = measure_gaps(population, outcomes.telling(), progress)
    doubts, computed, failure = Doubts(), None, None
    try:  # a model that fails from here on costs no verdict
        variables = find_model_variables(scored, planner.fixed)
        doubts = find_doubts(scored, variables, [*evidence.values(), *direct.values()])
        if variables:
            computed = find_computed(scored, variables, planner.people, population, plans)
            gaps = with_drivers(gaps, contrasts, scored, variables, outcomes.telling(), settings)
    except ModelError as error:
        failure = table.discreet(str(error))

    standard = Standard.of(scored, settings, doubts)
    verdicts, own_use = judge_rules(evidence, standard), judge_direct(direct, standard, declared=inputs is not None)
    notes = [*planner.warnings(), *schedule.warnings(), *notes]
    conduct = conduct_of(scored, planner, population, outcomes, recorded, notes, failure, looked=computed is not None)
    return sum_up(verdicts, own_use, computed or (), standard, conduct), gaps, outcomes.telling()
