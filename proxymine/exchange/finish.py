"""The second half of an audit without access: the key's tests are scored from the returned file, and judged."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from proxymine.exchange.answers import Answers, read_answers, read_returned
from proxymine.exchange.key import Key
from proxymine.exchange.planning import prepare_second
from proxymine.exchange.queries import Returned
from proxymine.findings.affected import affected_csv
from proxymine.findings.conclusion import build_record
from proxymine.harm.gaps import Gaps
from proxymine.harm.outcomes import Outcomes
from proxymine.harm.results import Agreement
from proxymine.models.labels import DIRECTIONS
from proxymine.models.results import ModelSummary
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.record.record import Exchange, FollowUp, SecondFile
from proxymine.report.result import Result
from proxymine.use.effects import outcome
from proxymine.use.results import Claimant, GroupOutcome
from proxymine.use.score import score
from proxymine.use.summary import ModelEvidence, UseResult, judge_model


def finish(
    key: Key,
    path: Path,
    favourable: str | None = None,
    threshold: float | None = None,
    data: Any = None,
    progress: Progress = SILENT,
) -> tuple[Result, Key | None]:
    """The audit's result from the scored file, and the key of a second query file if ``data`` allows a useful one."""
    returned = read_returned(path, key.sent)
    answers = read_answers(key, returned, favourable, threshold)
    scale, settings = answers.scale, answers.scale.settings
    verdicts, second = _verdicts(key, answers), None
    may_follow = not (key.first or answers.diagnostics.fault)
    if may_follow and data is not None:
        second = prepare_second(data, key, returned, answers, verdicts.unsettled, progress)
        if not second.first:  # the first file holds every row that the further tests need
            verdicts, second = _verdicts(second, answers), None

    outcomes = Outcomes("model", answers.scores, scale.higher_is_favourable).informative()
    gaps = Gaps(tuple(gap.resume(outcomes, scale.tolerance, settings.alpha, len(key.gaps)) for gap in key.gaps))
    state: FollowUp = "offered" if second else "no-table" if may_follow and data is None else "none"
    search, exchange = replace(key.groundwork, settings=settings), _exchange(key, returned, answers, state)
    model = ModelSummary(
        source=(key.first.returned if key.first else returned).name,
        description="answers that the model's holder returned for a file of query rows",
        sha256=exchange.returned_sha256,
        columns=settings.model_columns or None,
        score="the returned score" if settings.favourable in DIRECTIONS else f"1 for {scale.decision_rule}, else 0",
    )
    record = build_record(search, verdicts, gaps, model, exchange)
    record = replace(record, notices=(*record.notices, *key.notices))
    return Result(record, affected_csv(record, verdicts.affected)), second


def _verdicts(key: Key, answers: Answers) -> UseResult:
    counts = dict(zip(key.groundwork.rules, key.counts, strict=True))
    return judge_model(_evidence(key, answers), lambda rule, *_: counts[rule])


def _evidence(key: Key, answers: Answers) -> ModelEvidence:
    """The key's tests with the returned scores: what an audit with access would have learnt from the model."""
    left_out = sum(plan.lacking and not plan.trials for plan in (*key.plans, *key.direct))
    over_budget = [f"The query budget left out {left_out:,} of the use tests."] if left_out else []
    named, decided, agreement = key.claimant, answers.scale.scores.scores.decisions, None
    if decided is not None and key.recorded:
        same = [then == now for then, now in zip(key.recorded, decided.tolist(), strict=True) if then is not None]
        agreement = Agreement(rows=len(same), same_scores=None, same_decisions=sum(same))
    computed = (pending.resume(answers.scores, answers.to, answers.scale) for pending in key.computed)
    return ModelEvidence(
        rules=score(dict(zip(key.groundwork.rules, key.plans, strict=True)), answers.to),
        direct=score({plan.subject: plan for plan in key.direct if plan.trials}, answers.to),
        computed=tuple(filter(None, computed)),
        scale=answers.scale,
        diagnostics=answers.diagnostics,
        declares_inputs=bool(answers.scale.settings.model_columns),
        agreement=agreement,
        groups=tuple(_group_outcomes(key, answers)),
        rows_scored=answers.lines,
        claimant=Claimant(text=named[0], actual=outcome(answers.scores, named[1])) if named else None,
        warnings=(*key.warnings, *over_budget, *answers.cautions),
    )


def _group_outcomes(key: Key, answers: Answers) -> Iterator[GroupOutcome]:
    for protected, group, places in key.groups:
        if places:
            own = answers.scores.take(np.array(places))
            rate = None if own.decisions is None else float(own.decisions.mean())
            mean = float(own.values.mean())
            yield GroupOutcome(protected=protected, group=group, rows=len(places), mean_score=mean, selection_rate=rate)


def _exchange(key: Key, returned: Returned, answers: Answers, state: FollowUp) -> Exchange:
    second = SecondFile(rows=len(key.order), queries_sha256=key.sent.sha256, returned_sha256=returned.sha256)
    order = key.first.order if key.first else key.order
    return Exchange(
        rows=len(order),
        controls=key.controls,
        repeats=len(order) - len(set(order)),
        queries_sha256=key.first.sha256 if key.first else key.sent.sha256,
        returned_sha256=(key.first.returned if key.first else returned).sha256,
        notes=(*answers.notes, *answers.cautions),
        follow_up=state,
        second=second if key.first else None,
    )
