"""The run of ``proxymine tradeoffs``: an audit, then what each choice about the model would cost."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import Any

import numpy as np

from proxymine.analyses.causal.notes import CausalNotes
from proxymine.analyses.metrics import auc_values, mean_of
from proxymine.analyses.reporting import stored
from proxymine.analyses.tradeoffs.alternatives import AlternativeSearch, aim_at
from proxymine.analyses.tradeoffs.card import CardBuilder
from proxymine.analyses.tradeoffs.earlier import EarlierBuilder, earlier_split
from proxymine.analyses.tradeoffs.frontier import frontiers
from proxymine.analyses.tradeoffs.label_bias import label_bias, read_second, second_columns
from proxymine.analyses.tradeoffs.recipes import REFIT, Builder, Built
from proxymine.analyses.tradeoffs.refit import Refitter
from proxymine.analyses.tradeoffs.remedies import RemedyEvaluator
from proxymine.analyses.tradeoffs.report import outline
from proxymine.analyses.tradeoffs.risk import Assessment, DecisionProblem, by_rank, define_problem, group_risks
from proxymine.analyses.tradeoffs.split import Split, split_people
from proxymine.analyses.tradeoffs.stability import stability
from proxymine.data.table import Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.dataset.dataset import Dataset, open_dataset
from proxymine.errors import InputError
from proxymine.harm.decisions import read_outcome
from proxymine.models.scorer import Scorer
from proxymine.notices import Notice, Setting
from proxymine.pipeline import audit_dataset, search_table
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.record.record import Record
from proxymine.record.tradeoffs.options import RecordedOptions, TradeoffOptions, check_options
from proxymine.record.tradeoffs.results import Tradeoffs
from proxymine.report.result import Result
from proxymine.rules.bind import bind_rule
from proxymine.rules.pool import load_pool
from proxymine.rules.rule import Rule
from proxymine.rules.text import format_rule, parse_rule
from proxymine.settings.declared import NEED_PERMISSION, Settings
from proxymine.settings.given import split_settings

UNLIKE = 0.9
"""A baseline that agrees with the user's model on fewer decisions than this draws a warning."""


def run_tradeoffs(
    data: Any, settings: Settings, options: TradeoffOptions, model: Any, progress: Progress = SILENT
) -> Result:
    """Audit the model and weigh its trade-offs. If it fails in the use test, the record gives ``model_error``."""
    check_options(options)
    if not settings.outcome and (options.cost or options.budget or options.second_outcome or options.calibrate):
        raise InputError.of("{cost}, {budget}, {calibrate} and {second_outcome} need {outcome}. Name it.")
    if settings.counted_by:
        raise InputError("Trade-offs need a row for each person, and not counts.", "Write the rows out, or run audit.")
    named = () if options.second_outcome is None else second_columns(options.second_outcome)
    ignore = tuple(dict.fromkeys((*settings.ignore, *named)))  # the second outcome is no more searched than the first
    try:
        with open_dataset(data, replace(settings, ignore=ignore), progress) as dataset:
            return _run(dataset, options, model, progress)
    except InputError as error:
        if named and Setting("ignore") in error.notice.settings:  # blame a misspelt name on the setting that gave it
            load_pool(data, settings).names(named, "{second_outcome}")
        raise


def _run(dataset: Dataset, options: TradeoffOptions, model: Any, progress: Progress) -> Result:
    """Audits the model, then adds what applies of risks, frontiers, remedies, stability and alternatives."""
    table, settings, causal = dataset.table, dataset.settings, CausalNotes(dataset)
    outcome = read_outcome(table, settings.outcome) if settings.outcome else None
    second = (read_second(table, name), name) if (name := options.second_outcome) is not None else None
    notes: list[str] = []
    dataset.planners = {} if dataset.store.in_process else None
    with dataset.load(model, progress) as scorer:
        qualified = outcome.rule(settings.favourable, checked=True) if outcome else None
        split = split_people(dataset, qualified, options.held_out)
        with progress.step("Scoring the table"):
            original, assessed = _assess(dataset, split, scorer, options)
        if options.alternatives and original.selected.all() == original.selected.any():
            whom = "everybody" if original.selected.all() else "nobody"
            cause = f"The model selects {whom}, so its decisions have no gap for another model to narrow."
            raise InputError(cause, "Check {}.", Setting("top" if settings.top else "threshold"))
        if outcome and qualified and outcome.stated is None:
            _check_direction(split.labelled, original.oriented, qualified)
        searched = search_table("audit", dataset, scorer, progress)
        record = causal.annotate(audit_dataset(dataset, searched, scorer, progress).record, scorer, progress)
        labelled, without_outcome = split.labelled, outcome.column.missing if outcome else 0
        found = Tradeoffs(
            settings=RecordedOptions(**vars(options), weights=settings.weights),
            qualified=format_rule(qualified) if qualified else None,
            rows=len(labelled.everyone.rows),
            rows_without_outcome=without_outcome,
            rows_without_weight=table.rows - without_outcome - len(labelled.everyone.rows),
            selective_labels=split.has_selective_labels(original.selected),
            why_no_refits="No true outcome was named.",
        )
        refitter, chosen = None, None
        if outcome and assessed:
            problem, current = assessed
            found = replace(
                found,
                risk=problem.risk,
                threshold=problem.threshold,
                current=problem.current,
                groups=tuple(group_risks(split, current, problem.threshold)),
                frontiers=tuple(frontiers(labelled, current, problem, _recorded_decisions(dataset, labelled, notes))),
                label_bias=second and label_bias(labelled, current.scores, *second),
            )
            try:
                if record.model_error:
                    raise InputError("The model failed.")
                refitter = Refitter(dataset, labelled, scorer, outcome.column.name, original.values)
                evaluator = RemedyEvaluator(dataset, searched, record.findings, split, problem, refitter)
                refits = evaluator.run(current, options.max_remedied, progress)
                found = replace(found, refits=refits, why_no_refits=None)
            except InputError as error:
                found, refitter = replace(found, why_no_refits=str(error)), None
        if refitter:
            with progress.step("Refitting on parts of the table"), _noting(notes, "Stability was not measured."):
                found = replace(found, stability=tuple(stability(dataset, record, labelled, scorer, refitter)))
        if options.alternatives and not record.model_error:
            with _noting(notes, "No alternative was sought."):
                aim = aim_at(record, split, original.selected)
                builder = (CardBuilder if scorer.scorecard else Builder)(dataset, split, original, refitter, aim)
                alternatives, chosen = AlternativeSearch(builder, searched, record, options).run(model, progress)
                found = replace(found, alternatives=alternatives, alternatives_for=aim)
    warnings = (*notes, *_warnings(found, settings), *record.warnings)
    record = replace(record, command="tradeoffs", tradeoffs=found, warnings=warnings)
    return Result(record, alternative=chosen, _outline=outline)


def _assess(
    dataset: Dataset, split: Split, scorer: Scorer, options: TradeoffOptions
) -> tuple[Built, tuple[DecisionProblem, Assessment] | None]:
    """The model as it was handed over and, if there is an outcome, the risks that its scores stand for."""
    scores = by_rank(dataset, scorer, scorer.score(dataset.table.frame))
    if scores.decisions is None and options.cost is None and options.budget is None:
        remedy = "Give {threshold}, {top}, or with {outcome} either {budget} or {cost} and {benefit}."
        raise InputError("The model gives scores, and nothing says who is selected.", remedy)
    assessed = define_problem(split, scores, scorer, options) if split.y_true.any() else None
    selected = assessed[1].selected if assessed else np.asarray(scores.decisions)
    return Built((), scorer, scores.values, selected), assessed


def _recorded_decisions(dataset: Dataset, split: Split, notes: list[str]) -> Mask | None:
    """The table's own decisions, if everyone has one."""
    if (recorded := dataset.recorded) and recorded.known[split.everyone.rows].all():
        return recorded.favourable
    if recorded and recorded.rule:
        notes.append("Some rows with an outcome have no recorded decision, so that policy is not on the frontier.")
    return None


@contextmanager
def _noting(notes: list[str], opening: str) -> Iterator[None]:
    """Turn an error into a note, since the other analyses stand without the one that failed."""
    try:
        yield
    except InputError as error:
        notes.append(Notice.of("{} {}", opening, error))


def rerun(record: Record, data: Any, settings: Settings, model: Any, progress: Progress = SILENT) -> Record:
    usual, options = split_settings(vars(stored(record.tradeoffs).settings), ["weights"], TradeoffOptions)
    return run_tradeoffs(data, replace(settings, weights=usual.weights), options, model, progress).record


def follow_recipe(record: Record, number: int | None, data: Any, model: Any, *, trust_pickle: bool) -> Any:
    """Make one of the record's alternatives again. From the same table, it is the very model that was measured."""
    if (found := record.tradeoffs) is None or (aim := found.alternatives_for) is None:
        raise InputError("This result holds no alternatives. Run 'proxymine tradeoffs' to look for some.")
    tried = len(found.alternatives) - 1
    if number is None:
        number = next((place for place, alternative in enumerate(found.alternatives) if alternative.chosen), None)
    if not isinstance(number, int) or not 0 < number <= tried:
        problem = "No alternative was chosen" if number is None else f"There is no alternative {number!r}"
        raise InputError(f"{problem}. Give the number of one of the {tried} that were tried, from 1.")
    inert = {item.name: getattr(record.settings, item.name) for item in fields(Settings) if item not in NEED_PERMISSION}
    settings = replace(Settings(**inert), trust_pickle=trust_pickle, weights=found.settings.weights)
    with open_dataset(data, settings) as dataset, dataset.load(model) as scorer:
        qualified = bind_rule(parse_rule(found.qualified), dataset.table) if found.qualified else None
        split = split_people(dataset, qualified, found.settings.held_out)
        split = split if aim.as_supplied else earlier_split(dataset, split.labelled)
        original, recipe = _assess(dataset, split, scorer, found.settings)[0], found.alternatives[number].recipe
        refitter = None
        if found.refits and qualified:
            refitter = Refitter(dataset, split.labelled, scorer, qualified.columns[0], original.values)
        kind = CardBuilder if scorer.scorecard else Builder
        builder = (kind if aim.as_supplied else EarlierBuilder)(dataset, split, original, refitter, aim)
        if unknown := [name for step in recipe for name in step.columns if name not in builder.inputs]:
            raise InputError(f"The recipe changes {unknown[0]!r}, which this model does not take. Give the same model.")
        return builder.model(builder.build(recipe), model)


def _check_direction(split: Split, scores: Floats, qualified: Rule) -> None:
    """Refuse an outcome that the scores do not clearly follow. Read the wrong way, it would reverse every figure."""
    auc = auc_values(split.everyone, scores, split.y_true)
    low = None if auc is None else mean_of(split.everyone, auc, split.alpha).low
    if low is None or low <= 0.5:
        raise InputError(
            f"Favourable scores do not clearly go with rows that meet {format_rule(qualified)}, so that may not be the "
            "good outcome.",
            "Check {favourable}, or say which outcome is good: {outcome} COL=LABEL.",
        )


def _warnings(found: Tradeoffs, settings: Settings) -> Iterator[str]:
    """What limits the figures, among the labels, the refits, the weights and the groups."""
    refits = found.refits
    if found.selective_labels:
        yield (
            "Whether an outcome is known goes with the decision (selective labels), so accuracy cannot price a change. "
            "Risks, errors, frontiers and refits describe only the people who have one."
        )
    if refits and refits.agreement.share.value < UNLIKE:
        yield (
            f"Refitted unchanged, the estimator agrees with your model on only {refits.agreement.share.value:.1%} of "
            "held-out decisions. If it was trained on other rows or another outcome, the remedies may not carry over."
        )
    plain = (alternative.performance_change for alternative in found.alternatives if alternative.recipe == (REFIT,))
    if any(change and (change.high or 0) < -found.settings.comparable for change in plain):
        yield (
            "A plain refit is clearly less accurate than your model. If yours was trained on these rows, that flatters "
            "it, and may rule out a better model. Run again on rows that it has not seen."
        )
    if refits and settings.weights and not refits.weighted_fit:
        yield "The estimator takes no sample weights, so it was refitted without them. Its results are weighted."
    if settings.estimated:
        yield "Alternatives and remedies count estimated groups by probability, which tends to understate a gap."
