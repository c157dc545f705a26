"""The returned scores as answers to the key's tests, and the checks on whether they can be believed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from proxymine.errors import InputError
from proxymine.exchange.key import Key
from proxymine.exchange.queries import Twins
from proxymine.exchange.query_file import Returned, read_scores, some
from proxymine.harm.results import Agreement
from proxymine.models.labels import DIRECTIONS
from proxymine.models.results import Noise
from proxymine.models.scored import Answer, Distribution, measure_noise, tolerance_of
from proxymine.models.scorer import Scores
from proxymine.settings.declared import Settings
from proxymine.use.diagnostics import ModelDiagnostics, fault_in_answers
from proxymine.use.scale import ScoreScale

UNRELATED = 0.5
"""Scores do not belong to their rows if repeats differ by this share of what any two rows do."""


@dataclass(frozen=True, eq=False)
class Answers:
    """The returned scores, with what is needed to judge them: their scale, their faults and what to tell the reader."""

    scores: Scores
    """For each distinct query row."""
    scale: ScoreScale
    diagnostics: ModelDiagnostics
    agreement: Agreement | None
    lines: int
    """In the query files, repeats included."""
    notes: tuple[str, ...]
    cautions: tuple[str, ...]

    def to(self, asked: Sequence[Twins]) -> list[Answer]:
        """For each planned change, the scores of the people as they are and as they were changed."""
        return [Answer(*(self.scores.take(np.array(rows)) for rows in (twins.real, twins.changed))) for twins in asked]


def read_answers(key: Key, returned: Returned, favourable: str | None, threshold: float | None) -> Answers:
    """Turn a returned file into checked scores. ``favourable`` and ``threshold`` override the key's, with a caution."""
    settings, order, files = key.groundwork.settings, np.array(key.order), [returned]
    if key.first:
        settings = _with_outcome(settings, key.first.favourable, key.first.threshold)
        order, files = np.append(key.first.order, order), [key.first.returned, returned]
    settings = _with_outcome(settings, favourable, threshold)
    lines, rule = read_scores(files, settings.favourable or "", settings.threshold)
    first = np.unique(order, return_index=True)[1]
    scores, repeats = lines.take(first), np.setdiff1d(np.arange(len(order)), first)
    noise, repeated = _check_repeats(files, lines, first[order[repeats]], repeats)
    sample = Distribution(scores.take(np.array(key.sample)))
    scale = ScoreScale(
        scores=sample,
        settings=settings,
        higher_is_favourable=settings.favourable != "low",
        threshold=settings.threshold,
        decision_rule=rule,
        tolerance=tolerance_of(sample.scores),
        noise=noise,
    )
    twice = scores.take(order[repeats]), lines.take(repeats)
    sampled = (
        f"The spread of scores and each group's outcomes come from a random sample of {len(key.sample):,} real rows."
    )
    return Answers(
        scores=scores,
        scale=scale,
        diagnostics=ModelDiagnostics(fault_in_answers(lines, twice, scale, from_holder=True)),
        agreement=_agreement(key.recorded, sample.scores),
        lines=len(order),
        notes=(repeated, sampled),
        cautions=(*(note for file in files for note in file.notes), *_changed_settings(key, settings)),
    )


def _with_outcome(settings: Settings, favourable: str | None, threshold: float | None) -> Settings:
    favourable = favourable or settings.favourable
    kept = threshold is None and favourable in DIRECTIONS
    return replace(settings, favourable=favourable, threshold=settings.threshold if kept else threshold)


def _check_repeats(
    files: Sequence[Returned], lines: Scores, originals: np.ndarray, repeats: np.ndarray
) -> tuple[Noise | None, str]:
    """The noise among rows sent twice, and a sentence on it. Refuses scores that seem to belong to other rows."""
    first, second, tolerance = lines.take(originals), lines.take(repeats), tolerance_of(lines)
    noise, ids = measure_noise(first, second, tolerance), [query for file in files for query in file.ids]
    if noise is None:
        return None, f"All {len(repeats):,} repeated rows got the same answer twice."
    differing = np.flatnonzero(np.abs(first.values - second.values) > tolerance)
    pairs = [f"{ids[originals[at]]} and {ids[repeats[at]]}" for at in differing]
    found = (
        f"Of {len(repeats):,} rows that were sent twice, {len(pairs):,} got two different answers ({some(pairs, 3)})."
    )
    # The first file's own repeats have passed already, and must not dilute a fault in the second.
    late = repeats >= len(ids) - len(files[-1].ids)
    before, after = first.values[late], second.values[late]
    if np.abs(before - after).mean() >= UNRELATED * np.abs(before[:, None] - after).mean() > 0:
        causes = "sorted, or pasted in another order" + (", or come from another model" if files[1:] else "")
        raise InputError(
            f"The scores in {files[-1].name} do not seem to belong to their rows. {found} They differ about as much "
            f"as unrelated rows do. Ask whether the scores were {causes}, and for a new file."
        )
    return noise, found


def _agreement(recorded: Sequence[bool | None], sample: Scores) -> Agreement | None:
    """How many of the sample's recorded decisions came back the same. None unless both sides have decisions."""
    if sample.decisions is None or not recorded:
        return None
    pairs = zip(recorded, sample.decisions.tolist(), strict=True)
    same = [then == now for then, now in pairs if then is not None]
    return Agreement(rows=len(same), same_scores=None, same_decisions=sum(same))


def _changed_settings(key: Key, settings: Settings) -> Iterator[str]:
    """A caution for the favourable outcome or the cut, if it was chosen only after the scores came back."""
    for name, words in (("favourable", "The favourable outcome"), ("threshold", "The cut")):
        before, after = getattr(key.groundwork.settings, name), getattr(settings, name)
        if after is None or before == after:
            continue
        if before is None:
            yield f"{words} was first given after the scores came back."
        else:
            yield f"{words} was {before} when the queries were written, and was changed after the scores came back."
