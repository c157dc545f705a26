"""The second half of an audit without access: from the key and the returned file to the record."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from proxymine.errors import InputError
from proxymine.exchange.key import Key
from proxymine.exchange.query_file import Returned, read_returned, read_scores, some
from proxymine.exchange.write import check_threshold
from proxymine.harm.disparity import Outcomes
from proxymine.models.labels import DIRECTIONS
from proxymine.models.results import ModelSummary
from proxymine.models.scorer import Scores
from proxymine.record.conclusion import conclude
from proxymine.record.findings import as_proxy, capacity_of
from proxymine.record.record import Exchange
from proxymine.record.settings import Settings
from proxymine.result import Result
from proxymine.use.answers import Answer, Answers, Distribution, measure_noise, tolerance_of
from proxymine.use.changes import Change
from proxymine.use.effects import outcome
from proxymine.use.judge import Judge, ScoreScale, UseResult
from proxymine.use.options import UseOptions
from proxymine.use.plan import DirectPlan
from proxymine.use.results import Claimant, GroupOutcome, Noise

UNRELATED = 0.5
"""Scores do not belong to their rows if repeats differ by this share of what any two rows do."""
AGREEMENT = 0.95


def finish(key: Key, path: Path, favourable: str | None = None, threshold: float | None = None) -> Result:
    """``favourable`` and ``threshold`` replace those in the key, and the record says so."""
    check_threshold(threshold)
    planned = key.record.settings
    settings = replace(planned, favourable=favourable or planned.favourable)
    if threshold is not None or settings.favourable not in DIRECTIONS:
        settings = replace(settings, threshold=threshold)
    returned = read_returned(path, key.sent)
    lines, rule = read_scores(returned, settings.favourable or "", settings.threshold)
    order = np.array(key.order)
    first = np.unique(order, return_index=True)[1]
    scores, repeats = lines.take(first), np.setdiff1d(np.arange(len(order)), first)
    noise, notes = _check_repeats(returned, lines, first[order[repeats]], repeats)
    sample = scores.take(np.array(key.sample))
    cautions = [*returned.notes, *_cautions(key, settings, sample)]

    answered: dict[Change, Answer] = {}
    proxies = [as_proxy(finding) for finding in key.record.findings]
    pending = zip((rule for proxy in proxies for rule in proxy.rules), key.tests, strict=True)
    plans = {capacity: test.resume(scores, answered) for capacity, test in pending}
    direct = [DirectPlan(name, group, test.resume(scores, answered)) for name, group, test in key.direct]
    answers = Answers(sample, Distribution(sample), tolerance_of(sample), answered, noise, len(order))
    judge = Judge(
        answers, ScoreScale(settings.favourable != "low", settings.threshold, rule), settings.options(UseOptions)
    )
    tested = judge.judge(
        plans,
        judge.direct([one for one in direct if one.plan.taken_out], declared=bool(settings.model_columns)),
        list(_group_outcomes(key, scores)),
        Claimant(text=key.claimant[0], actual=outcome(scores, key.claimant[1])) if key.claimant else None,
        [*key.warnings, *cautions],
    )
    if noise and noise.score > settings.material_score * answers.spread:
        tested = _in_doubt(tested, "repeated rows got materially different answers, which could hide an effect")
    elif not np.ptp(lines.values):
        tested = _in_doubt(tested, "every row got the same answer, so the file may not have been scored")
    exchange = Exchange(
        rows=len(order),
        controls=key.controls,
        repeats=len(repeats),
        queries_sha256=hashlib.sha256(key.sent.text.encode()).hexdigest(),
        returned_sha256=returned.sha256,
        notes=(*notes, *_agreement(key, sample), *cautions),
    )
    record = replace(key.record, settings=settings, model=_model(returned, settings), exchange=exchange)
    outcomes = Outcomes("model", scores, settings.favourable != "low")
    gaps = (gap.resume(outcomes, tolerance_of(sample), settings.alpha) for gap in key.gaps)
    record = replace(record, disparity=(*gaps, *record.disparity))
    return Result(*conclude(record, proxies, _with_counts(tested, key), key.explanations))


def _with_counts(tested: UseResult, key: Key) -> UseResult:
    """They needed the table, so the key has them."""
    uses = {
        (rule := capacity_of(stored)): replace(
            tested.uses[rule], correspondence=stored.use.correspondence, observed=stored.use.observed
        )
        for finding in key.record.findings
        for stored in (finding, *finding.aliases)
    }
    return replace(tested, uses=uses)


def _model(returned: Returned, settings: Settings) -> ModelSummary:
    label = None if settings.favourable in DIRECTIONS else settings.favourable
    return ModelSummary(
        source=returned.name,
        description="answers that the model's holder returned for a file of query rows",
        sha256=returned.sha256,
        columns=settings.model_columns or None,
        score="the returned score" if label is None else f"1 for the answer {label!r}, else 0",
    )


def _check_repeats(
    returned: Returned, lines: Scores, originals: np.ndarray, repeats: np.ndarray
) -> tuple[Noise | None, list[str]]:
    first, second, tolerance = lines.take(originals), lines.take(repeats), tolerance_of(lines)
    noise = measure_noise(first, second, tolerance)
    if noise is None:
        return None, [f"All {len(repeats):,} repeated rows got the same answer twice."]
    differing = np.flatnonzero(np.abs(first.values - second.values) > tolerance)
    pairs = [f"{returned.ids[originals[at]]} and {returned.ids[repeats[at]]}" for at in differing]
    found = (
        f"Of {len(repeats):,} rows that were sent twice, {len(pairs):,} got two different answers ({some(pairs, 3)})."
    )
    if noise.score >= UNRELATED * np.abs(first.values[:, None] - second.values).mean():
        raise InputError(
            f"The scores in {returned.name} do not seem to belong to their rows. {found} They differ about as much as "
            "unrelated rows do. Ask whether the scores were sorted, or pasted in another order, and for a new file."
        )
    return noise, [found]


def _in_doubt(tested: UseResult, why: str) -> UseResult:
    """The party under audit supplies the scores, so noisy or constant ones must not buy it an all-clear."""
    doubt = f" But {why}."
    uses = {
        rule: replace(use, inconclusive=True, reason=use.reason + doubt) if use.verdict == "not-shown" else use
        for rule, use in tested.uses.items()
    }
    return replace(tested, uses=uses)


def _matches(key: Key, sample: Scores) -> list[bool]:
    if sample.decisions is None or not key.recorded:
        return []
    pairs = zip(key.recorded, sample.decisions.tolist(), strict=True)
    return [recorded == given for recorded, given in pairs if recorded is not None]


def _agreement(key: Key, sample: Scores) -> Iterator[str]:
    yield f"The spread of scores and each group's outcomes come from a random sample of {len(key.sample):,} real rows."
    if matches := _matches(key, sample):
        yield f"The returned decision is the recorded one for {sum(matches):,} of {len(matches):,} unchanged rows."


def _cautions(key: Key, settings: Settings, sample: Scores) -> Iterator[str]:
    if (matches := _matches(key, sample)) and np.mean(matches) < AGREEMENT:
        yield (
            f"For {1 - np.mean(matches):.0%} of unchanged rows the returned decision is not the recorded one. The "
            "file may have been scored by another model or version, or the model may not have decided alone."
        )
    for name in ("favourable", "threshold"):
        before, after = getattr(key.record.settings, name), getattr(settings, name)
        if before != after:
            was = "not given" if before is None else before
            yield f"--{name} was {was} when the queries were written, and was changed after the scores came back."


def _group_outcomes(key: Key, scores: Scores) -> Iterator[GroupOutcome]:
    for protected, group, places in key.groups:
        if places:
            own = scores.take(np.array(places))
            rate = None if own.decisions is None else float(own.decisions.mean())
            mean = float(own.values.mean())
            yield GroupOutcome(protected=protected, group=group, rows=len(places), mean_score=mean, selection_rate=rate)
