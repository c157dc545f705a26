"""Scoring with a compiled copy of a model for as long as the two agree, and with the model otherwise."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from proxymine.data.frames import number_cells, side_by_side
from proxymine.data.variables.arithmetic import Floats
from proxymine.models.adapters import Adapter, adapted
from proxymine.models.compiled.copies import copy_of, kind_of
from proxymine.models.compiled.forest import MOST_VALUES, Encoded, UnsupportedError
from proxymine.models.encoders import SCALERS
from proxymine.models.estimator import EstimatorScorer
from proxymine.models.scorer import BATCH, Outcome, Scores, replaced
from proxymine.plumbing.threads import one_thread

FIRST_CHECK, LATER_CHECK = 2000, 500
"""Rows that the model scores too: of the first batch, which holds the real table, and of each later one."""
_AS_THEY_ARE = pd.DataFrame(index=[0])
_MATCHED = "A compiled copy was used, because it matched the model's scores and decisions on every row checked."


class _WithdrawnError(Exception):
    """Compiled scores have been handed out, and can no longer be trusted."""


class CompiledScorer(EstimatorScorer):
    """Uses the copy only within ``run``, and never under ``--scoring model``."""

    _program: "_Program | None" = None
    _scale: float | None = None
    """The size of the first scores."""
    _running = _handed_out = False

    def run(self, work: Callable[[], Outcome]) -> Outcome:
        """Do the work with the compiled copy. If that fails a check after giving scores, redo it with the model."""
        if self._running or not self.may_compile:
            return work()
        self._running, self._handed_out = True, False
        try:
            with suppress(_WithdrawnError):
                outcome = work()
                if self.may_compile or not self._handed_out:
                    return outcome
        finally:
            self._running = False
        return work()

    def score(self, frame: pd.DataFrame) -> Scores:
        scores = self._try_compiled(frame, _AS_THEY_ARE)
        return super().score(frame) if scores is None else scores.reshape(len(frame))

    def score_each(self, frames: Iterable[pd.DataFrame]) -> Iterator[Scores]:
        """Score each frame in this process, since the copy's checks add up from batch to batch."""
        return map(self.score, frames) if self.may_compile else super().score_each(frames)

    def score_replacements(self, frame: pd.DataFrame, replacements: pd.DataFrame) -> Scores:
        return self._try_compiled(frame, replacements) or super().score_replacements(frame, replacements)

    def _try_compiled(self, frame: pd.DataFrame, replacements: pd.DataFrame) -> Scores | None:
        """The copy's scores, or None if the model itself must give them."""
        if not (self._running and self.may_compile and len(frame)):
            return None
        self.summary = self.converter.review(frame, self.summary)
        try:
            parts = [self._batch(frame.iloc[at : at + BATCH], replacements) for at in range(0, len(frame), BATCH)]
        except UnsupportedError as error:
            self.may_compile, self._program, reason = False, None, f"The model itself was used, because {error}."
            self.summary = replace(self.summary, scoring="model", scoring_reason=reason)
            if self._handed_out:
                raise _WithdrawnError from None
            return None
        self._handed_out, self.summary = True, replace(self.summary, scoring="compiled", scoring_reason=_MATCHED)
        return parts[0] if len(parts) == 1 else Scores.join(parts)

    def _batch(self, frame: pd.DataFrame, replacements: pd.DataFrame) -> Scores:
        """Score the rows under each replacement with the copy, and check a sample against the model."""
        by_position = {frame.columns.get_loc(label): cells for label, cells in replacements.items()}
        new = {place: by_position[at] for place, at in enumerate(self.inputs.positions) if at in by_position}
        try:
            program = self._program = self._program or _Program(self.model, len(self.inputs.positions))
            encoded = program.encode(self.inputs.select(frame), new, len(replacements), self.converter.restore)
            answers = program.copy.link(program.copy.body.sums(encoded))  # as from log odds to probabilities
            values, margin = self._read(answers.reshape(len(answers), -1))
        except UnsupportedError:
            raise
        except Exception as error:  # a library's internals have changed, or the model will refuse these rows too
            raise UnsupportedError(f"the compiled copy failed with {type(error).__name__}") from error
        if not np.isfinite(values).all():
            raise UnsupportedError("the compiled copy has no score for some rows")
        checked = _sample(encoded, FIRST_CHECK if self._scale is None else LATER_CHECK)
        self._scale = float(np.abs(values).max()) if self._scale is None else self._scale
        tolerance = program.copy.precision * np.maximum(self._scale, np.abs(values))
        # Where rounding could tip a decision, as at an even vote of trees, the model makes it.
        close = checked[:0] if margin is None else np.flatnonzero(np.abs(margin) <= tolerance)
        scores = Scores(values, None if margin is None else margin > 0)
        asked = np.concatenate([close, np.setdiff1d(checked, close)])
        rows, choices = np.divmod(asked, len(replacements))
        with one_thread():
            original = super().score(replaced(frame, rows, replacements, choices))
        if scores.decisions is not None and original.decisions is not None:
            scores.decisions[close] = original.decisions[: len(close)]
        self._compare(scores.take(asked), original, tolerance[asked])
        if len(checked) >= FIRST_CHECK:  # a kind of model that can be copied, and seen to choose as the copy does
            self.predict_is_argmax = True
        values[close] = original.values[: len(close)]
        return scores.reshape(len(frame), len(replacements))

    def _read(self, answers: Floats) -> tuple[Floats, Floats | None]:
        """The scores in ``answers`` (outputs by rows), and how far each is on the favourable side of the decision."""
        if self.reading == "prediction":
            values, margin = answers[0], None
        elif len(answers) == 1:
            middle = 0.5 if self.reading == "probability" else 0.0
            values = answers[0] if self.favoured == [1] else 2 * middle - answers[0]
            margin = values - middle
        else:
            values, others = self.values_of(answers), np.delete(answers, self.favoured, axis=0)
            margin = answers[self.favoured].max(axis=0) - others.max(axis=0) if self.favoured else None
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
    rows, count, generator = len(encoded.codes), len(encoded.replacements), np.random.default_rng(0)
    at_random = generator.choice(rows * count, min(size, rows * count), replace=False)
    chosen = [*at_random, *generator.integers(rows, size=count) * count + np.arange(count)]
    for feature, values in encoded.features.items():
        for unusual in (np.isnan(values), np.abs(values) > np.finfo(np.float32).max):
            if unusual.any():
                chosen.append((encoded.codes[:, encoded.origins[feature]] == unusual.argmax()).argmax() * count)
    return np.unique(chosen)


class _Program:
    """A copy of a model's last step, and the steps before it, which turn the table's cells into its features.

    Each feature derives from one column, so those steps need to transform each distinct cell only once. The features
    are then the model's own to the last bit, whatever its encoders make of rare, new or missing values.
    """

    def __init__(self, model: Any, columns: int) -> None:
        *steps, last = _steps(model)
        self.copy, self._transforms = copy_of(adapted(last)), [step.transform for step in steps]
        self._origins = _trace(steps, np.arange(columns))
        self._by_codes = isinstance(adapted(last), Adapter)  # a booster reads a pandas category as its codes
        if getattr(last, "is_categorical_", None) is not None:  # it codes its categories, and moves them to the front
            self._transforms.append(partial(last._preprocess_X, reset=False))
            self._origins = self._origins[np.argsort(~last.is_categorical_, kind="stable")]

    def encode(self, frame: pd.DataFrame, replacements: dict[int, pd.Series], count: int, restore: Any) -> Encoded:
        """Encode rows that have the model's columns, with ``count`` replacements for some columns, by position.

        ``restore`` gives cells the types that the model was fitted on.
        """
        codes, choices = np.zeros(frame.shape, dtype=np.uint32), np.zeros((count, frame.shape[1]), dtype=np.uint32)
        distinct = []
        for place, (_, cells) in enumerate(frame.items()):
            cells = replacements.get(place, cells)
            target = choices if place in replacements else codes
            target[:, place], one_of_each = number_cells(cells)
            distinct.append(cells.take(one_of_each))
        sizes = {feature: len(distinct[self._origins[feature]]) for feature in self.copy.body.features}
        if sum(sizes.values()) > MOST_VALUES:
            raise UnsupportedError("its categories are too many to tabulate")
        rows = np.arange(max(map(len, distinct)))
        samples = [cells.take(rows % len(cells)).reset_index(drop=True) for cells in distinct]
        matrix = self._transform(restore(side_by_side(frame.columns, samples)))
        features = {feature: self._values(matrix, feature, size) for feature, size in sizes.items()}
        return Encoded(codes, choices, np.isin(np.arange(len(distinct)), list(replacements)), features, self._origins)

    def _transform(self, rows: Any) -> Any:
        """The rows' features, as an array or a sparse matrix."""
        with warnings.catch_warnings(action="ignore"):  # the model gives its own warnings when it is checked
            for transform in self._transforms:
                rows = transform(rows)
        if rows.shape[1] != len(self._origins):
            raise UnsupportedError("its features could not be traced to the table's columns")
        if isinstance(rows, pd.DataFrame):
            numbers = rows.apply(_category_codes) if self._by_codes else rows
            return numbers.to_numpy(dtype=np.float64, na_value=np.nan)
        return rows.tocsc() if sparse.issparse(rows) else np.asarray(rows)

    def _values(self, matrix: Any, feature: int, size: int) -> Floats:
        """The first ``size`` values in one column of the matrix."""
        if not sparse.issparse(matrix):
            return np.asarray(matrix[:size, feature], dtype=np.float64)
        span, values = slice(*matrix.indptr[feature : feature + 2]), np.full(size, self.copy.absent)
        rows = matrix.indices[span]
        values[rows[rows < size]] = matrix.data[span][rows < size]
        return values


def _category_codes(cells: pd.Series) -> pd.Series:
    return cells.cat.codes.where(cells.notna()) if isinstance(cells.dtype, pd.CategoricalDtype) else cells


def _steps(model: Any) -> list[Any]:
    """The steps of a Pipeline, however nested, or else the model alone."""
    if kind_of(model) == "Pipeline":
        return [step for _, inner in model.steps for step in _steps(inner)]
    return [] if model in (None, "passthrough") else [model]


def _trace(steps: list[Any], origins: NDArray[np.int64]) -> NDArray[np.int64]:
    """The table column behind each output of these steps, given those behind their inputs."""
    for step in steps:
        kind = kind_of(step)
        is_one_for_one = kind in (*SCALERS, "OrdinalEncoder", "Binarizer") or getattr(step, "cell_by_cell", False)
        if kind == "ColumnTransformer":
            inputs = step._transformer_to_input_indices
            used = [(name, inner) for name, inner, _ in step.transformers_ if inner != "drop" and len(inputs[name])]
            origins = np.concatenate([_trace(_steps(inner), origins[inputs[name]]) for name, inner in used])
        elif kind == "OneHotEncoder":
            origins = np.repeat(origins, step._n_features_outs)
        elif kind == "TargetEncoder":
            origins = np.repeat(origins, len(step.encodings_) // len(origins))
        elif kind == "SimpleImputer":
            kept = pd.notna(step.statistics_) | step.keep_empty_features
            origins = np.append(origins[kept], origins[step.indicator_.features_ if step.add_indicator else []])
        elif not (is_one_for_one or (kind == "FunctionTransformer" and step.func is None)):
            raise UnsupportedError(f"its step {type(step).__name__} is not compiled")
    return origins
