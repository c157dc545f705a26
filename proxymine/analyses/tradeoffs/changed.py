"""A model with its inputs changed or shrunk, as it ships when the original is no estimator."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin

from proxymine.analyses.tradeoffs.matched import Floats, blended, moved
from proxymine.analyses.tradeoffs.neutraliser import Neutraliser
from proxymine.models.inputs import as_text
from proxymine.models.labels import is_label


class Coarsener(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Cut a column into equally full bands, and give each cell its band's median. It takes and returns a DataFrame.

    Parameters
    ----------
    column
        A column of numbers. Empty cells stay empty.
    bands
        With 1, every cell gets the column's median.
    """

    __module__ = "proxymine.estimators"
    cell_by_cell = True
    """So a model behind this step can be compiled."""

    def __init__(self, column: Any, bands: int = 3) -> None:
        self.column, self.bands = column, bands

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        values = np.sort(X[self.column].dropna().to_numpy(dtype=np.float64))
        self.cuts_ = np.unique(values[(np.arange(1, self.bands) * len(values)) // self.bands])
        ends = np.array([0, *np.searchsorted(values, self.cuts_), len(values)])
        self.values_ = values[np.minimum((ends[:-1] + ends[1:]) // 2, len(values) - 1)]
        self.feature_names_in_, self.n_features_in_ = np.asarray([*map(str, X.columns)], dtype=object), X.shape[1]
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        cells, result = X[self.column], X.copy()
        bands = np.searchsorted(self.cuts_, cells.to_numpy(dtype=np.float64, na_value=np.nan), side="right")
        coarse = pd.Series(self.values_[bands], index=cells.index).astype(cells.dtype)
        result[self.column] = coarse if self.bands == 1 else coarse.mask(cells.isna(), cells)
        return result


Change = Coarsener | Neutraliser


@dataclass(frozen=True, eq=False)
class ChangedModel:
    """A function from a DataFrame to scores. A column that it drops need not be there.

    Parameters
    ----------
    model, label
        The original, as a function of a DataFrame. With a ``label`` it answers in words, and that one scores 1.
    changes
        Fitted transformers, which every row passes through first.
    shrinks
        Pairs of a fitted transformer that holds a variable at one value, and the share of its influence that is kept.
    reading, shift
        The shift is added to every score. Scores that are read as a "probability" are blended and moved in log odds.
    cut
        If the original gave only decisions, so does this: 1 for a score of at least the cut, and otherwise 0.
    """

    __module__ = "proxymine.estimators"

    model: Callable[[pd.DataFrame], Any]
    label: str | None = None
    changes: Sequence[Change] = ()
    shrinks: Sequence[tuple[Change, float]] = ()
    reading: str = "prediction"
    shift: float = 0.0
    cut: float | None = None

    def __call__(self, frame: pd.DataFrame) -> Floats:
        dropped = {name: value for change in self.changes for name, value in constants(change).items()}
        frame = frame.assign(**{name: value for name, value in dropped.items() if name not in map(str, frame)})
        frame = transformed(frame, self.changes).reset_index(drop=True)
        held = [(self._score(transformed(frame, [hold])), share) for hold, share in self.shrinks]
        scores = moved(blended(self._score(frame), held, self.reading), self.shift, self.reading)
        return scores if self.cut is None else (scores >= self.cut).astype(float)

    def _score(self, frame: pd.DataFrame) -> Floats:
        answers = self.model(frame)
        if isinstance(answers, pd.Series) and set(answers.index) == set(frame.index):
            answers = answers.sort_index()
        if self.label is None:
            return np.ravel(answers).astype(np.float64)
        places, labels = pd.factorize(np.ravel(answers))
        return np.array([float(is_label(label, self.label)) for label in labels])[places]


def transformed(frame: pd.DataFrame, changes: Sequence[Change]) -> pd.DataFrame:
    """The frame after each change in turn. The changes know every column by a name that is text."""
    changed = frame.rename(columns=str)
    for change in changes:
        changed = change.transform(changed)
    return changed.set_axis(frame.columns, axis=1)


def constants(change: Change) -> dict[str, Any]:
    """The columns to which a change gives one value for everyone, with that value."""
    if isinstance(change, Coarsener):
        return {change.column: change.values_[0]} if change.bands == 1 else {}
    return change.values_ if change.method == "drop" else {}


def instructions(
    changes: Sequence[Change], shrinks: Sequence[tuple[Change, float]], shift: float, reading: str
) -> Iterator[str]:
    """A changed model in words, for someone who edits the original by hand."""
    for change in changes:
        if constants(change):
            yield f"Score everyone as if {_as_if(constants(change))}."
        elif isinstance(change, Neutraliser) and change.into is None:
            yield f"Delete the word in {change.rule}."
        elif isinstance(change, Neutraliser):
            yield f"Where {change.rule}, score as if {_as_if(change.values_)}."
    scale = "the log odds of " * (reading == "probability")
    for hold, share in shrinks:
        yield f"Move {scale}each score {1 - share:.0%} of the way to what it would be if {_as_if(constants(hold))}."
    if shift:
        yield f"Add {shift:.10g} to {scale}each score, and keep the threshold."


def _as_if(values: dict[str, Any]) -> str:
    return " and ".join(f"{name} were {as_text(value)}" for name, value in values.items())
