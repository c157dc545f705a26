"""Scoring with the compiled copy for as long as it agrees with the model, and with the model otherwise."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.variables.arithmetic import Floats
from proxymine.models.compiled.copy import Encoded, UnsupportedError
from proxymine.models.estimator import EstimatorScorer
from proxymine.models.scorer import BATCH, Outcome, Scorer, Scores, replaced
from proxymine.plumbing.threads import one_thread

if TYPE_CHECKING:
    from proxymine.models.compiled.program import Program

FIRST_CHECK = 2000
"""Rows of the first call, which holds the real table, that the model scores too."""
LATER_CHECK = 500
"""The same for every later call, or every ``BATCH`` rows of one."""
_AS_THEY_ARE = pd.DataFrame(index=[0])


class _WithdrawnError(Exception):
    """Compiled scores have been handed out, and can no longer be trusted."""


class CompiledScorer(Scorer):
    def __init__(self, original: EstimatorScorer) -> None:
        super().__init__(
            original.summary, higher_is_favourable=original.higher_is_favourable, threshold=original.threshold
        )
        self.estimator = original.estimator
        self._original = original
        self._program: Program | None = None
        self._running = self._given_up = self._handed_out = False
        self._scale: float | None = None

    @property
    def decision_rule(self) -> str | None:
        return self._original.decision_rule

    def run(self, work: Callable[[], Outcome]) -> Outcome:
        """Do the work with the compiled copy. If that fails a check after giving scores, redo it with the model."""
        if self._running or self._given_up:
            return work()
        self._running, self._handed_out = True, False
        try:
            outcome = work()
            if not (self._given_up and self._handed_out):
                return outcome
        except _WithdrawnError:
            pass
        finally:
            self._running = False
        return work()

    def score(self, frame: pd.DataFrame) -> Scores:
        scores = self._try_compiled(frame, _AS_THEY_ARE)
        return self._original.score(frame) if scores is None else scores.reshape(len(frame))

    def score_each(self, frames: Iterable[pd.DataFrame]) -> Iterator[Scores]:
        """Score each frame in this process, since the copy's checks add up from batch to batch."""
        return self._original.score_each(frames) if self._given_up else map(self.score, frames)

    def score_replacements(self, frame: pd.DataFrame, replacements: pd.DataFrame) -> Scores:
        return self._try_compiled(frame, replacements) or self._original.score_replacements(frame, replacements)

    def _try_compiled(self, frame: pd.DataFrame, replacements: pd.DataFrame) -> Scores | None:
        """The copy's scores, or None if the model itself must give them."""
        self.summary = self._original.converter.review(frame, self.summary)
        if not self._running or self._given_up or not len(frame) or not len(replacements):
            return None
        try:
            parts = [self._batch(frame.iloc[at : at + BATCH], replacements) for at in range(0, len(frame), BATCH)]
        except UnsupportedError as error:
            self._given_up = True
            reason = f"The model itself was used, because {error}."
            self.summary = replace(self.summary, scoring="model", scoring_reason=reason)
            if self._handed_out:
                raise _WithdrawnError from None
            return None
        self._handed_out = True
        reason = "A compiled copy was used, because it matched the model's scores and decisions on every row checked."
        self.summary = replace(self.summary, scoring="compiled", scoring_reason=reason)
        return parts[0] if len(parts) == 1 else Scores.join(parts)

    def _batch(self, frame: pd.DataFrame, replacements: pd.DataFrame) -> Scores:
        """Score the rows under each replacement with the copy, and check a sample against the model."""
        encoded, answers, precision = self._compute(frame, replacements)
        values, margin = self._read(answers.reshape(len(answers), -1))
        if not np.isfinite(values).all():
            raise UnsupportedError("the compiled copy has no score for some rows")
        checked = _sample(encoded, FIRST_CHECK if self._scale is None else LATER_CHECK)
        if self._scale is None:
            self._scale = float(np.abs(values).max())
        tolerance = precision * np.maximum(self._scale, np.abs(values))
        # Where rounding could tip a decision, as at an even vote of trees, the model makes it.
        close = checked[:0] if margin is None else np.flatnonzero(np.abs(margin) <= tolerance)
        scores = Scores(values, None if margin is None else margin > 0)
        asked = np.concatenate([close, np.setdiff1d(checked, close)])
        rows, choices = np.divmod(asked, len(replacements))
        with one_thread():
            original = self._original.score(replaced(frame, rows, replacements, choices))
        if scores.decisions is not None and original.decisions is not None:
            scores.decisions[close] = original.decisions[: len(close)]
        self._compare(scores.take(asked), original, tolerance[asked])
        if len(checked) >= FIRST_CHECK:  # a kind of model that can be copied, and seen to choose as the copy does
            self._original.predict_is_argmax = True
        values[close] = original.values[: len(close)]
        return scores.reshape(len(frame), len(replacements))

    def _compute(self, frame: pd.DataFrame, replacements: pd.DataFrame) -> tuple[Encoded, Floats, float]:
        """The encoded rows, the copy's raw answers and its precision. Any failure is an ``UnsupportedError``."""
        from proxymine.models.compiled.program import Program

        inputs = self._original.inputs
        by_position = {frame.columns.get_loc(label): cells for label, cells in replacements.items()}
        new = {place: by_position[at] for place, at in enumerate(inputs.positions) if at in by_position}
        try:
            self._program = self._program or Program(self._original.model, len(inputs.positions))
            encoded = self._program.encode(
                inputs.select(frame), new, len(replacements), self._original.converter.restore
            )
            return encoded, self._program.copy.answers(encoded), self._program.copy.precision
        except UnsupportedError:
            raise
        except Exception as error:  # a library's internals have changed, or the model will refuse these rows too
            raise UnsupportedError(f"the compiled copy failed with {type(error).__name__}") from error

    def _read(self, answers: Floats) -> tuple[Floats, Floats | None]:
        """The scores, and how far each row is on the favourable side of the decision."""
        original, margin = self._original, None
        if len(answers) != max(1, len(original.classes)) and (len(answers), len(original.classes)) != (1, 2):
            raise UnsupportedError("it predicts several outcomes")
        if original.reading == "prediction" and not original.classes:
            values = answers[0]
        elif original.reading == "expectation":
            values = sum(float(label) * answer for label, answer in zip(original.classes, answers, strict=True))
        elif original.reading not in ("probability", "margin") or not original.favoured:
            raise UnsupportedError("it gives labels only")
        elif len(answers) == 1:
            middle = 0.5 if original.reading == "probability" else 0.0
            values = answers[0] if original.favoured == [1] else 2 * middle - answers[0]
            margin = values - middle
        else:
            values = original.of_favoured(answers)
            margin = answers[original.favoured].max(axis=0) - np.delete(answers, original.favoured, axis=0).max(axis=0)
        if self.threshold is not None:
            margin = values - self.threshold
        return values, margin if margin is None or self.higher_is_favourable else -margin

    def _compare(self, compiled: Scores, original: Scores, tolerance: Floats) -> None:
        """Record how far the copy is from the model, and raise ``UnsupportedError`` if they disagree."""
        differences = np.abs(compiled.values - original.values)
        largest = max(float(differences.max()), self.summary.largest_difference or 0.0)
        count = self.summary.rows_checked + len(differences)
        self.summary = replace(self.summary, largest_difference=largest, rows_checked=count)
        if (differences > tolerance).any():
            raise UnsupportedError(f"the compiled copy's scores differed from its own by up to {largest:.2g}")
        if not np.array_equal(compiled.decisions, original.decisions):  # type: ignore[arg-type]
            raise UnsupportedError("the compiled copy's decisions differed from its own")


def _sample(encoded: Encoded, size: int) -> NDArray[Any]:
    """Which scores to check, as row times replacements plus replacement.

    Besides a random few, they cover every replacement, and each column's missing and infinite values, which the
    model may refuse.
    """
    rows, count = len(encoded.codes), len(encoded.replacements)
    generator = np.random.default_rng(0)
    chosen: list[Any] = [
        generator.choice(rows * count, min(size, rows * count), replace=False),
        generator.integers(rows, size=count) * count + np.arange(count),
    ]
    odd = {
        (encoded.origins[feature], unusual.argmax())
        for feature, values in encoded.features.items()
        for unusual in (np.isnan(values), np.abs(values) > np.finfo(np.float32).max)
        if unusual.any()
    }
    chosen += [[(encoded.codes[:, column] == code).argmax() * count] for column, code in odd]
    return np.unique(np.concatenate(chosen))
