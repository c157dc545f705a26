"""The whole audit, in order.

    table -> search -> plan -> score -> judge -> flag -> record
                                     -> gaps -> segments -^

Every verdict is made by ``use.judge.judge``, and every flag by ``findings.flags.flag_for``. The rounds call both too,
but only to see which rules need more tests.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from proxymine.capacity.results import Capacity, Proxy
from proxymine.data.frames import Take
from proxymine.data.table import Table
from proxymine.dataset.dataset import Dataset, open_dataset
from proxymine.errors import InputError, ModelError
from proxymine.findings.affected import affected_csv
from proxymine.findings.conclusion import build_record, with_observations, worth_describing
from proxymine.findings.flags import flag_for
from proxymine.findings.search_result import SearchResult, code_warnings, match_explanations
from proxymine.harm.decisions import Recorded
from proxymine.harm.drivers import with_drivers
from proxymine.harm.gaps import Gaps, measure_gaps
from proxymine.harm.outcomes import Outcomes, agreement, model_outcomes, score_differences
from proxymine.harm.population import Population
from proxymine.models.results import CardLine
from proxymine.models.scorecard import count_lines
from proxymine.models.scored import TEXTS, ScoredTable
from proxymine.models.scorer import Scorer
from proxymine.models.top import read_top, tie_warnings
from proxymine.models.variables import ModelVariables, find_model_variables
from proxymine.notices import Notice
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.record.record import Command
from proxymine.report.result import Result
from proxymine.search.grading import CharacteristicSearch, grade, measure_associations, summarise
from proxymine.search.predictions import predict_groups
from proxymine.settings.declared import Settings
from proxymine.use.computed.grade import find_computed
from proxymine.use.diagnostics import ModelDiagnostics, diagnose
from proxymine.use.effects import outcome
from proxymine.use.planner import Planner, Planners
from proxymine.use.results import Claimant, Use
from proxymine.use.rounds import Schedule, run_rounds, with_descriptions, with_single_conditions
from proxymine.use.scale import ScoreScale
from proxymine.use.score import score
from proxymine.use.summary import ModelEvidence, group_outcomes, judge_model, leave_untested

Detail = Literal["flags", "drivers", "full"]
"""How much an audit measures: only what decides a flag; the gaps and their drivers too; or all that a report shows."""


def run_audit(
    command: Command, data: Any, settings: Settings, model: Any = None, progress: Progress = SILENT
) -> Result:
    """Read a table and search it for proxies. If the command is an audit, test the model for each."""
    with open_dataset(data, settings, progress) as dataset, dataset.open_model(command, model, progress) as scorer:
        return audit_dataset(dataset, search_table(command, dataset, scorer, progress), scorer, progress)


def search_table(command: Command, dataset: Dataset, scorer: Scorer | None, progress: Progress) -> SearchResult:
    """Find and grade the proxies, and measure the gaps in the recorded decisions. The model scores nothing here."""
    table, settings = dataset.searched, dataset.settings
    searches = [CharacteristicSearch(table, characteristic, progress) for characteristic in table.characteristics]
    proxies, predictions, notes = predict_groups(table, grade(table, searches), scorer and scorer.estimator, progress)
    characteristics, search = summarise(table, searches, proxies)
    return SearchResult(
        command=command,
        settings=settings,
        rows=dataset.table.people,
        data=dataset.table.summary(),
        proxies=tuple(proxies),
        characteristics=characteristics,
        search=search,
        associations=measure_associations(table),
        predictions=predictions,
        explanations=match_explanations(dataset.store, proxies, dataset.explanations),
        decisions=dataset.recorded_decisions(),
        gaps=dataset.recorded_gaps(progress),
        warnings=(*dataset.table.warnings, *table.warnings, *dataset.warnings, *notes, *code_warnings(proxies)),
    )


def audit_dataset(
    dataset: Dataset, search: SearchResult, scorer: Scorer | None, progress: Progress, detail: Detail = "full"
) -> Result:
    """Test one model on the proxies that a search found, and flag them. The flags do not depend on ``detail``.

    If the model fails in the use tests, the record keeps the search's results and gives ``model_error``.
    """
    evidence, gaps, scores, model_error = None, Gaps(), None, None
    if scorer:
        work = partial(examine_model, proxies=search.proxies, detail=detail, planners=dataset.planners)
        try:
            evidence, gaps, outcomes = dataset.beside_model(work, scorer, search.rules, progress)
        except ModelError as error:
            model_error = error.notice.edited(dataset.table.discreet)
        else:
            gaps = dataset.with_segments(gaps, outcomes, progress) if detail == "full" else gaps
            scores = None if outcomes.sampled else outcomes.scores
    with progress.step("Counting each side of each criterion"):
        if evidence:
            verdicts = judge_model(evidence, dataset.count)
        else:
            protected = dataset.searched.protected
            verdicts = leave_untested(search.rules, protected, dataset.settings, dataset.count, model_error)
    record = build_record(search, verdicts, gaps, scorer.summary if scorer else None)
    record = with_observations(record, dataset) if detail == "full" else record
    return Result(record, affected_csv(record, verdicts.affected), _scores=scores)


def examine_model(
    take: Take,
    scorer: Scorer,
    table: Table,
    population: Population,
    recorded: Recorded | None = None,
    *,
    proxies: tuple[Proxy, ...],
    progress: Progress,
    detail: Detail = "full",
    planners: Planners | None = None,
) -> tuple[ModelEvidence, Gaps, Outcomes]:
    """Ask the model all that an audit needs: the use tests, its outcome for each row, and the gaps in those.

    This runs where the model does. ``table`` may be a sample, and ``take`` fetches rows of the whole table.
    """
    table, settings = replace(table, frame=take(table.whole_rows)), population.options
    top = read_top(settings.top, table) if settings.top and scorer.threshold is None else None
    inputs = top.inputs(scorer.summary.columns) if top else scorer.summary.columns
    kept = {} if planners is None or table.sample else planners  # a sample depends on the model's budget
    planner = kept.get(inputs) or Planner(table, population.characteristics, settings, inputs, population.y_true)
    kept[inputs] = planner
    scored = ScoredTable(table, scorer, planner.people.shuffled, progress, take)
    cuts = scored.select(top, take) if top else ()
    if cuts and detail == "full" and all(cut.selected == cut.rows for cut in cuts):  # a refit may tie everybody
        cause = f"All {sum(cut.rows for cut in cuts):,} people have a place in {top}, so no gap could show."
        raise InputError(cause, "Give {top} fewer places.")

    schedule = Schedule(proxies, settings, scored.rows_left)
    people = min(schedule.direct_people, TEXTS) if scored.has_text else schedule.direct_people
    direct = score(planner.direct(people), scored.answers)
    plans, uses = run_rounds(planner, schedule, scored, settings)
    plans, featured = with_single_conditions(plans, uses, worth_describing(proxies, uses), planner, scored)
    plans, notes = with_descriptions(plans, featured, planner, scored) if detail == "full" else (plans, [])
    rules = score(plans, scored.answers)

    outcomes = model_outcomes(scored)
    compared = outcomes.informative()
    gaps, contrasts = (Gaps(), []) if detail == "flags" else measure_gaps(population, compared, progress)
    diagnostics, computed, failure, lines = ModelDiagnostics(), None, None, tuple[CardLine, ...]()
    try:  # a model that fails from here on costs no verdict
        variables = find_model_variables(scored, planner.fixed)
        expected = variables if detail == "full" else None  # a remedy ignores an input by design
        diagnostics = diagnose(scored, ScoreScale.of(scored, settings), expected, [*rules.values(), *direct.values()])
        if variables:
            sought = _unexplained(variables, uses, population)
            computed = find_computed(scored, sought, planner.people, population, plans)
        if variables and contrasts:
            gaps = with_drivers(gaps, contrasts, scored, variables, compared, settings)
        if detail == "full":
            tested = {capacity.text: capacity.rule for capacity in rules}
            lines = count_lines(scored, take, score_differences(outcomes, recorded), tested)
    except ModelError as error:
        failure = error.notice.edited(table.discreet)

    characteristics = [characteristic.at(scored.covers) for characteristic in population.recorded]
    claimant = planner.claimant
    omissions = _omissions(outcomes, failure, sought_computed=computed is not None)
    ties = tie_warnings(cuts, "the model's scores")
    evidence = ModelEvidence(
        rules=rules,
        direct=direct,
        computed=computed or (),
        scale=ScoreScale.of(scored, settings),
        diagnostics=diagnostics,
        declares_inputs=inputs is not None,
        groups=tuple(group_outcomes(characteristics, scored.whole)),
        claimant=Claimant(text=claimant[1], actual=outcome(scored.real, claimant[0])) if claimant else None,
        agreement=agreement(outcomes, recorded) if recorded else None,
        rows_scored=scored.rows_scored,
        warnings=(*planner.warnings(), *schedule.warnings(), *notes, *omissions, *ties),
        top=cuts,
        card=lines,
        failure=failure,
        sample_rows=table.rows if table.sample and table.sample.reach.min() < 1 else None,
    )
    return evidence, gaps, compared


def _unexplained(variables: ModelVariables, uses: Mapping[Capacity, Use], population: Population) -> ModelVariables:
    """Without each text whose words are red for every characteristic: a computed proxy would only repeat that."""
    red = {
        (use.criterion, rule.protected) for rule, use in uses.items() if use.swap and flag_for(rule.grade, use) == "red"
    }
    names = [characteristic.name for characteristic in population.characteristics]

    def is_red(columns: tuple[str, ...], name: str) -> bool:
        return any(((column,), name) in red for column in columns)

    read = (columns for columns in variables.read if not all(is_red(columns, name) for name in names))
    return replace(variables, read=tuple(read))


def _omissions(outcomes: Outcomes, failure: str | None, *, sought_computed: bool) -> Iterator[str]:
    """Warnings of what was left out, because the query budget was too small or the model failed late."""
    if (known := outcomes.known) is not None:
        yield Notice.of(
            "To fit {query_budget}, the model's gaps come from a random sample of {:,} of the {:,} rows. That makes "
            "their ranges about {:.1f} times as wide.",
            known.sum(),
            len(known),
            known.mean() ** -0.5,
        )
    if failure:
        yield Notice.of("The model failed after the use tests, so drivers or computed proxies are missing. {}", failure)
    elif not sought_computed:
        yield "The query budget left no room to look for proxies that the model computes."
