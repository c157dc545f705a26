"""Any model as one ``Scorer``: rows go in, and checked scores and decisions come out. The plainest is a function."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.table import FEWEST_HOLDERS
from proxymine.errors import ModelError
from proxymine.models.guard import guarded
from proxymine.models.inputs import InputConverter, Inputs
from proxymine.models.labels import DIRECTIONS, either, is_label, is_number, list_labels, named_labels
from proxymine.models.results import ModelSummary
from proxymine.settings.declared import Settings

BATCH = 50_000
"""Most rows in one call to the model."""

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Batching:
    """How rows reach a model."""

    size: int | None = None
    """Rows in a call, if fewer than ``BATCH``."""
    advance: Callable[[int], None] = lambda rows: None
    """Is told the number of rows in each batch that has been answered."""
    mapper: Callable[[Callable[[pd.DataFrame], Any], Iterable[pd.DataFrame]], Iterator[Any]] = map
    """Like ``map``. On a cluster it scores several batches at once."""


BATCHING = ContextVar("batching", default=Batching())  # noqa: B039 - it is frozen


@contextmanager
def batching(**changes: Any) -> Iterator[None]:
    """Change some fields of the current ``Batching``, for every call to a model within the block."""
    token = BATCHING.set(replace(BATCHING.get(), **changes))
    try:
        yield
    finally:
        BATCHING.reset(token)


@dataclass(frozen=True, eq=False)
class Scores:
    values: NDArray[np.float64]
    """Finite, and on the model's own scale."""
    decisions: NDArray[np.bool_] | None
    """Whether each row gets the favourable decision. None if the model gives scores and there is no threshold."""

    def take(self, places: NDArray[Any] | slice) -> "Scores":
        return Scores(self.values[places], None if self.decisions is None else self.decisions[places])

    def reshape(self, *shape: int) -> "Scores":
        return Scores(self.values.reshape(shape), None if self.decisions is None else self.decisions.reshape(shape))

    @staticmethod
    def join(parts: "list[Scores]") -> "Scores":
        decisions = [part.decisions for part in parts if part.decisions is not None]
        return Scores(np.concatenate([part.values for part in parts]), np.concatenate(decisions) if decisions else None)


class Scorer(ABC):
    """A model, and which of its outcomes is favourable.

    Score the real table first: a scorer may learn from its first answers what kind of answers the model gives.
    """

    estimator: Any = None
    """The model itself, if it is a scikit-learn estimator."""
    scorecard: Any = None
    """Its ``Scorecard``, if it is one."""
    classes: Sequence[Any] = ()
    """The labels that it answers with, if it gives any."""

    def __init__(self, summary: ModelSummary, *, higher_is_favourable: bool, threshold: float | None) -> None:
        self.summary = summary
        self.higher_is_favourable = higher_is_favourable
        self.threshold = threshold

    @abstractmethod
    def score(self, frame: pd.DataFrame) -> Scores:
        """Score rows that have the columns and dtypes of ``Table.frame``. Any fault is a ``ModelError``."""

    def score_each(self, frames: Iterable[pd.DataFrame]) -> Iterator[Scores]:
        """Score each frame, lazily unless on a cluster. The real table must have been scored first."""
        return BATCHING.get().mapper(self.score, frames)

    def score_replacements(self, frame: pd.DataFrame, replacements: pd.DataFrame) -> Scores:
        """Score every row of ``frame`` under each of the k rows of ``replacements``: arrays of shape (rows, k).

        ``replacements`` has some of the frame's columns, in the frame's dtypes.
        """
        count = len(replacements)
        step = max(1, BATCH // count)
        runs = (np.arange(at * count, min(at + step, len(frame)) * count) for at in range(0, len(frame), step))
        frames = (replaced(frame, run // count, replacements, run % count) for run in runs)
        return Scores.join(list(self.score_each(frames))).reshape(len(frame), count)

    def run(self, work: Callable[[], Outcome]) -> Outcome:
        """Do ``work``, which holds all of an audit's calls to this scorer and keeps no scores except in its result.

        Compiled scoring is used only in here, because a failed check must be able to start the work again.
        """
        return work()

    def close(self) -> None:  # noqa: B027 - most scorers hold nothing
        """Release any connection. The summary can still be read."""

    @property
    def rows_left(self) -> float:
        """How many more rows may be scored."""
        return np.inf

    @property
    def decision_rule(self) -> str | None:
        if self.threshold is None:
            return None
        score = "points total" if self.summary.points else "score"
        side = f"of {self.threshold} or more" if self.higher_is_favourable else f"below {self.threshold}"
        return f"a {score} {side}"

    def decide(self, frame: pd.DataFrame, values: NDArray[np.float64]) -> NDArray[np.bool_] | None:
        """The decisions that these rows would get with these scores. None unless a cut makes them."""
        return self._by_threshold(values).decisions

    def _by_threshold(self, values: NDArray[np.float64]) -> Scores:
        if self.threshold is None:
            return Scores(values, None)
        return Scores(values, (values >= self.threshold) == self.higher_is_favourable)


def summarise(description: str, inputs: Inputs, score: str) -> ModelSummary:
    """A model's first summary. ``load_model`` adds where it came from."""
    return ModelSummary(source=None, description=description, sha256=None, columns=inputs.names, score=score)


def replaced(
    frame: pd.DataFrame, rows: NDArray[Any], replacements: pd.DataFrame, choices: NDArray[Any]
) -> pd.DataFrame:
    """Each of ``rows``, holding the values of the row of ``replacements`` that ``choices`` gives for it."""
    changed = frame.take(rows).reset_index(drop=True)
    for label, values in replacements.items():
        changed.isetitem(frame.columns.get_loc(label), values.take(choices).reset_index(drop=True))
    return changed


def call_in_batches(frame: pd.DataFrame, *methods: Callable[[pd.DataFrame], Any]) -> list[NDArray[Any]]:
    """Call each of a model's methods in batches, and return its answers as an array with one entry per row."""
    how, parts = BATCHING.get(), []
    size = min(how.size or BATCH, BATCH)
    batches = (frame.iloc[at : at + size] for at in range(0, len(frame), size))
    for answers in how.mapper(lambda batch: [_call_once(method, batch) for method in methods], batches):
        parts.append(answers)
        how.advance(len(answers[0]))
    return [np.concatenate(answers) for answers in zip(*parts, strict=True)]


def _call_once(method: Callable[[pd.DataFrame], Any], frame: pd.DataFrame) -> NDArray[Any]:
    """Call the model on a copy of the rows, and check that it leaves them alone and gives one answer for each."""
    # Row labels would tell the model where a row came from, and repeated ones break many a function.
    frame = frame.reset_index(drop=True)
    given = frame.copy(deep=True)
    with guarded("The model failed", "Check that it can score this table, with these columns and types."):
        answer = method(given)
    if not given.equals(frame):
        raise ModelError("The model changed the table that it was given. Let it work on a copy: frame = frame.copy().")
    if isinstance(answer, pd.Series | pd.DataFrame) and answer.index.dtype.kind == "i":
        answer = answer.sort_index() if answer.index.sort_values().equals(frame.index) else answer
    with guarded("The model's answer is not an array", "Return one score for each row."):
        array = np.asarray(answer)
    if array.shape[:1] != (len(frame),):
        found = f"{len(array):,} answers" if array.ndim else "nothing" if answer is None else "a single value"
        raise ModelError(f"The model returned {found} for {len(frame):,} rows. Return one score for each row.")
    return array


def one_column(answers: NDArray[Any]) -> NDArray[Any]:
    """The answers as a flat array. Several values for a row, or a blank, are an error."""
    if answers.size != len(answers):
        remedy = "Return one, such as the probability of the favourable outcome."
        raise ModelError(f"The model returned {answers.size // len(answers)} values for each row. {remedy}")
    answers = answers.ravel()
    if blanks := int(pd.isna(answers).sum()):
        raise ModelError(
            f"The model returned NaN or no value for {blanks:,} of {len(answers):,} rows. Make it answer for every "
            "row, also where cells are missing."
        )
    return answers


def as_numbers(answers: NDArray[Any]) -> NDArray[np.float64]:
    answers = one_column(answers)
    numbers = None
    if answers.dtype.kind in "biufO" and not isinstance(answers[0], str):
        with suppress(TypeError, ValueError):
            numbers = answers.astype(np.float64)
    if numbers is None:
        cause = f"The model returned answers such as {str(answers[0])!r}, which are not all numbers."
        raise ModelError(cause, "Return scores, or name the favourable label with {favourable}.")
    if infinite := int(np.isinf(numbers).sum()):
        raise ModelError(f"The model returned infinity for {infinite:,} of {len(numbers):,} rows. Clip its scores.")
    return numbers


def read_choice(text: str | None) -> tuple[str | None, int | None]:
    """Parse ``NAME``, ``POSITION`` or ``NAME:POSITION`` into a name and a position."""
    name, _, position = (text or "").rpartition(":")
    return (name or None, int(position)) if position.isdecimal() else (text or None, None)


def choose_output(outputs: Mapping[str, NDArray[Any]], choice: str | None) -> NDArray[Any]:
    """Pick the score among a model's outputs. It is never guessed, since the wrong one reverses who is harmed."""
    name, position = (choice, None) if choice in outputs else read_choice(choice)
    if name is None and len(outputs) == 1:
        (name,) = outputs
    if name is None or name not in outputs:
        raise ModelError(f"The model's outputs are {list_labels(outputs)}.", "Name the score with {model_output}.")
    answers = outputs[name].reshape(len(outputs[name]), -1)
    width = answers.shape[1]
    if (position is None and width != 1) or (position or 0) >= width:
        remedy = "Give the position of the score, counting from 0, as in {model_output} {}:{}."
        raise ModelError(f"The model's output {name!r} holds {width} values for each row.", remedy, name, width - 1)
    return answers[:, position or 0]


class WrappedScorer(Scorer):
    """Passes to another scorer all that a subclass does not do itself."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self.scorecard = scorer, scorer.scorecard

    def __getattr__(self, name: str) -> Any:
        return getattr(self._scorer, name)

    @property
    def rows_left(self) -> float:
        return self._scorer.rows_left

    @property
    def decision_rule(self) -> str | None:
        return self._scorer.decision_rule


class DistinctRowScorer(WrappedScorer):
    """Scores each distinct row of a batch once. In a table of counts, most people repeat another."""

    def score(self, frame: pd.DataFrame) -> Scores:
        codes = pd.factorize(pd.util.hash_pandas_object(frame, index=False))[0]
        return self._scorer.score(frame.iloc[np.unique(codes, return_index=True)[1]].reset_index(drop=True)).take(codes)


class FunctionScorer(Scorer):
    """Learns from its first answers whether the function gives scores, yes or no, or labels."""

    def __init__(self, function: Any, converter: InputConverter, summary: ModelSummary, options: Settings) -> None:
        favourable, threshold = options.favourable, options.threshold
        super().__init__(summary, higher_is_favourable=favourable != "low", threshold=threshold)
        self._function, self._converter = function, converter
        self._label = None if favourable in DIRECTIONS else favourable
        self._wanted: list[str] = []
        """The favourable labels. Only the first answers show whether a comma parts two of them."""
        self._first, self._yes_or_no = True, False
        if self._label is not None:
            self.summary = replace(summary, score=f"1 for the answer {favourable!r}, else 0")
        if self._label is not None and threshold is not None:
            raise ModelError.of(
                "A model that returns labels such as {!r} has no score for {threshold} to cut. Leave it out or, if "
                "the model returns scores, give {favourable} high or low.",
                favourable,
            )

    @property
    def decision_rule(self) -> str | None:
        if self._label is not None:
            return f"the answer {either(self._wanted or [self._label])}"
        if self._yes_or_no:
            return "the answer 1 (true)" if self.higher_is_favourable else "the answer 0 (false)"
        return super().decision_rule

    def score(self, frame: pd.DataFrame) -> Scores:
        self.summary = self._converter.review(frame, self.summary)
        answers = self._answers(self._converter.convert(frame))
        if self._label is not None:
            scores = self._from_labels(answers, self._label)
        else:
            scores = self._by_threshold(values := as_numbers(answers))
            if self._first:
                self._yes_or_no = self.threshold is None and bool(np.isin(values, (0, 1)).all())
            if self._yes_or_no:
                scores = Scores(values, (values >= 0.5) == self.higher_is_favourable)
        self._first = False
        return scores

    def _answers(self, frame: pd.DataFrame) -> NDArray[Any]:
        return call_in_batches(frame, self._function)[0]

    def _from_labels(self, answers: NDArray[Any], wanted: str) -> Scores:
        places, labels = pd.factorize(one_column(answers))
        if any(is_number(label) and not float(label).is_integer() for label in labels):
            raise ModelError.of(
                "{favourable} names the label {!r}, but the model returns scores. Give {favourable} high or low, and "
                "{threshold} for the score at which the decision changes.",
                wanted,
            )
        if self._first:
            self.classes = list(labels)
            self._wanted, absent = named_labels(wanted, labels)
            if absent:
                usual = list_labels(labels[np.bincount(places) >= FEWEST_HOLDERS])  # a rare one may be a person's cell
                cause = f"The model never answered {either(absent)} on this table."
                raise ModelError(cause, "Give {favourable} one of {}.", usual or "its labels")
            self.summary = replace(self.summary, score=f"1 for {self.decision_rule}, else 0")
        matches = np.array([any(is_label(label, name) for name in self._wanted) for label in labels])
        return Scores(matches[places].astype(np.float64), matches[places])
