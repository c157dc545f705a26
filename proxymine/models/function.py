"""A Python function from a DataFrame to scores, booleans or labels."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.table import FEWEST_HOLDERS, Table
from proxymine.errors import ModelError
from proxymine.models.inputs import InputConverter, Inputs, Learn
from proxymine.models.labels import DIRECTIONS, either, is_label, is_number, list_labels, named_labels
from proxymine.models.scorer import Scorer, Scores, as_numbers, call_in_batches, one_column
from proxymine.models.source import ModelSource
from proxymine.settings.declared import Settings


class FunctionScorer(Scorer):
    """Learns from its first answers whether the function gives scores, yes or no, or labels."""

    def __init__(
        self,
        source: ModelSource,
        table: Table,
        inputs: Inputs,
        options: Settings,
        learn: Learn | None = None,
        score: str = "the function's value",
    ) -> None:
        favourable, threshold = options.favourable, options.threshold
        self._converter = InputConverter(inputs, table, options.model_missing, learn)
        self._function: Callable[[pd.DataFrame], Any] = source.model
        self._label = None if favourable in DIRECTIONS else favourable
        self._wanted: list[str] = []
        """The favourable labels. Only the first answers show whether a comma parts two of them."""
        self._first = True
        name = getattr(source.model, "__name__", type(source.model).__name__)
        score = score if self._label is None else f"1 for the answer {favourable!r}, else 0"
        summary = source.summary(
            "an unnamed function" if name == "<lambda>" else f"function {name}", inputs.names, score
        )
        super().__init__(summary, higher_is_favourable=favourable != "low", threshold=threshold)
        self._yes_or_no = False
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
        scores = self._from_numbers(answers) if self._label is None else self._from_labels(answers, self._label)
        self._first = False
        return scores

    def _answers(self, frame: pd.DataFrame) -> NDArray[Any]:
        return call_in_batches(frame, self._function)[0]

    def _from_numbers(self, answers: NDArray[Any]) -> Scores:
        values = as_numbers(answers)
        if self._first:
            self._yes_or_no = self.threshold is None and bool(np.isin(values, (0, 1)).all())
        if self._yes_or_no:
            return Scores(values, (values >= 0.5) == self.higher_is_favourable)
        return self._by_threshold(values)

    def _from_labels(self, answers: NDArray[Any], wanted: str) -> Scores:
        places, labels = pd.factorize(one_column(answers))
        if any(is_number(label) and not float(label).is_integer() for label in labels):
            raise ModelError.of(
                "{favourable} names the label {!r}, but the model returns scores. Give {favourable} high or low, and "
                "{threshold} for the score at which the decision changes.",
                wanted,
            )
        if self._first:
            self._wanted, absent = named_labels(wanted, labels)
            if absent:
                usual = list_labels(labels[np.bincount(places) >= FEWEST_HOLDERS])  # a rare one may be a person's cell
                cause = f"The model never answered {either(absent)} on this table."
                raise ModelError(cause, "Give {favourable} one of {}.", usual or "its labels")
            self.summary = replace(self.summary, score=f"1 for {self.decision_rule}, else 0")
        matches = np.array([any(is_label(label, name) for name in self._wanted) for label in labels])
        return Scores(matches[places].astype(np.float64), matches[places])
