"""scikit-learn transformers that take a proxy out of a DataFrame."""

import operator
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from proxymine.data.names import find_name
from proxymine.data.words import fold, fold_label, replace_words, words_in
from proxymine.errors import InputError, suggest
from proxymine.models.labels import is_label, is_number
from proxymine.rules.rule import Condition, Rule
from proxymine.rules.text import format_rule, parse_rule

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Neutraliser(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Keep a model from telling who meets a rule. Put it first in a Pipeline: it takes and returns a DataFrame.

    Parameters
    ----------
    rule
        As a finding prints it, such as ``'relationship in ["Husband", "Wife"]'``.
    method
        ``"merge"`` gives one value to every cell that meets a rule about one column. For a rule about words, it
        deletes the words. ``"drop"`` gives one value to the whole of each column: the column stays, so that later
        steps which name it still work.
    into
        The value that merged cells get. By default it is the commonest of them. Or a mapping from columns to
        their values, which is the only form under ``"drop"``.
    columns
        Further columns. Under ``"merge"`` they restate the rule's column and change with it. Under ``"drop"`` they are
        dropped too, and ``rule`` may be left out.
    """

    __module__ = "proxymine.estimators"

    def __init__(
        self,
        rule: str | None = None,
        *,
        method: Literal["merge", "drop"] = "merge",
        into: Any = None,
        columns: Sequence[str] = (),
    ) -> None:
        self.rule, self.method, self.into, self.columns = rule, method, into, columns

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        labels = {str(label): label for label in _checked(X).columns}
        if self.method not in ("merge", "drop"):
            raise InputError(f"There is no method {self.method!r}. Give 'merge' or 'drop'.")
        rule = Rule(()) if self.rule is None else parse_rule(self.rule)
        named = (*rule.columns, *([self.columns] if isinstance(self.columns, str) else self.columns))
        changed = list(dict.fromkeys(labels[find_name(name, labels, "the Neutraliser")] for name in named))
        if not changed:
            raise InputError("A Neutraliser needs a rule, or columns to drop.")
        if self.method == "merge" and len(rule.columns) != 1:
            raise InputError("Levels are merged within one column. Give a rule about one, or use method='drop'.")
        self.column_ = changed[0]
        source = self._merged_into(X) if self.method == "merge" else X
        self.values_, given = {}, self.into if isinstance(self.into, Mapping) else {}
        for label in changed:  # each among those who have the earlier values, so that somebody has them all
            self.values_[label] = value = given[label] if label in given else _commonest(source[label])
            source = source if pd.isna(value) else source[source[label].isin([value]).to_numpy()]
        self.feature_names_in_, self.n_features_in_ = np.asarray(list(labels), dtype=object), len(labels)
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        check_is_fitted(self, "values_")
        if absent := [label for label in self.values_ if label not in _checked(X).columns]:
            raise InputError(f"The table lacks the column {absent[0]!r}, which the Neutraliser was fitted on. Add it.")
        rows, result = _meeting(X[self.column_], self.conditions_), X.copy()
        for label, value in self.values_.items():
            if label == self.column_ and self._words:
                result[label] = _without_words(X[label], rows, self._words)
            else:
                result[label] = _filled(X[label], rows, value)
        return result

    @property
    def cell_by_cell(self) -> bool:
        """Whether each new cell depends only on the old one, so that a model behind this step can be compiled."""
        return self.method == "drop" or len(self.values_) == 1

    @property
    def conditions_(self) -> tuple[Condition, ...]:
        """Not stored, so that a pickle holds only public names."""
        return parse_rule(self.rule).conditions if self.rule and self.method == "merge" else ()

    @property
    def _words(self) -> list[str]:
        return [word for condition in self.conditions_ for word in condition.words]

    def _merged_into(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The rows whose values the merged ones take."""
        cells = frame[self.column_]
        rows, levels = _meeting(cells, self.conditions_), map(str, cells.dropna().unique()[:1000])
        if not rows.any():
            hint = suggest(str(self.conditions_[0].value), levels)
            raise InputError(f"No row meets {self.rule}, so there is nothing to merge. {hint}")
        if self._words or isinstance(self.into, Mapping):
            return frame if rows.all() else frame[~rows]
        if self.into is None:
            if cells[rows].nunique(dropna=False) < 2:
                raise InputError(f"Only one value meets {self.rule}. Name the value to merge it with: into=...")
            return frame[cells.isin([_commonest(cells[rows])]).to_numpy()]
        if not (chosen := _meeting(cells, [Condition(str(self.column_), "==", self.into)])).any():
            hint = suggest(str(self.into), levels)
            raise InputError(f"Column {self.column_!r} has no value {self.into!r} to merge into. {hint}")
        return frame[chosen]


class Coarsener(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Cut a DataFrame's column of numbers into equally full ``bands``, and give each cell its band's median."""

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


def neutraliser(columns: Sequence[str], rule: str | None, into: Any) -> Neutraliser:
    """A Neutraliser that drops the columns or, given a rule on the first of them, merges what meets it."""
    if rule is None:
        return Neutraliser(method="drop", columns=columns)
    relabelled = Rule(tuple(replace(condition, column=columns[0]) for condition in parse_rule(rule).conditions))
    return Neutraliser(format_rule(relabelled), into=into, columns=columns[1:])


def holding(cells: pd.DataFrame, columns: Sequence[str]) -> Neutraliser:
    """A Neutraliser that holds the columns at what is typical of these cells: a number's median, or the commonest."""
    first = cells[columns[0]].dropna()
    if len(columns) == 1 and first.dtype.kind in "iuf" and len(first):
        return Neutraliser(method="drop", columns=columns, into={columns[0]: first.sort_values().iloc[len(first) // 2]})
    return Neutraliser(method="drop", columns=columns, into=neutraliser(columns, None, None).fit(cells).values_)


def transformed(frame: pd.DataFrame, changes: Sequence[Neutraliser]) -> pd.DataFrame:
    """The frame after each change in turn. The changes know every column by a name that is text."""
    changed = frame.rename(columns=str)
    for change in changes:
        changed = change.transform(changed)
    return changed.set_axis(frame.columns, axis=1)


def _checked(frame: Any) -> pd.DataFrame:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"A Neutraliser needs a DataFrame, not a {type(frame).__name__}. Put it first in a Pipeline.")
    if frame.columns.has_duplicates:
        raise InputError("Some columns of the table share a name. Rename them.")
    return frame


def _commonest(cells: pd.Series) -> Any:
    """The commonest value, with ties settled by the value and not by the order of rows. Empty only if all are."""
    counts = cells.value_counts()
    return min(counts.index[counts == counts.max()], key=str) if counts.any() else cells.iloc[0]


def _meeting(cells: pd.Series, conditions: Sequence[Condition]) -> NDArray[np.bool_]:
    """Which cells meet all the conditions. Each is judged alone, even a value that fitting never saw."""
    if not conditions:
        return np.ones(len(cells), dtype=np.bool_)
    places, values = pd.factorize(cells)
    return np.array([all(_meets(value, condition) for condition in conditions) for value in (*values, None)])[places]


def _meets(cell: Hashable, condition: Condition) -> bool:
    op, wanted = condition.op, condition.value
    blank = cell is None or (isinstance(cell, str) and not cell.strip())
    if blank or op in ("missing", "not missing"):
        return op == ("missing" if blank else "not missing")
    if condition.words:
        return bool(words_in(str(cell), set(map(fold, condition.words))))
    if op in _COMPARISONS:
        read: Any = pd.Timestamp if isinstance(wanted, str) and not is_number(cell) else float
        try:
            return bool(_COMPARISONS[op](read(cell), read(wanted)))
        except (TypeError, ValueError):
            problem = f"{cell!r} in column {condition.column!r} cannot be compared with {wanted!r}."
            raise InputError(f"{problem} Convert the column to numbers or dates first.") from None
    listed = wanted if isinstance(wanted, tuple) else (wanted,)
    return any(_same(cell, str(item)) for item in listed) == (op in ("==", "in"))


def _same(cell: Hashable, text: str) -> bool:
    if isinstance(cell, pd.Timestamp):
        return bool(cell == pd.to_datetime(text, format="ISO8601", errors="coerce"))
    return is_label(cell, text) if is_number(cell) else fold_label(str(cell)) == fold_label(text)


def _filled(cells: pd.Series, rows: NDArray[np.bool_], value: Any) -> pd.Series:
    if isinstance(cells.dtype, pd.CategoricalDtype) and pd.notna(value) and value not in cells.cat.categories:
        cells = cells.cat.add_categories([value])
    elif cells.dtype.kind == "f" and isinstance(value, str):  # a batch in which a column of text is all empty
        cells = cells.astype(object)
    return cells.mask(rows, value)


def _without_words(cells: pd.Series, rows: NDArray[np.bool_], words: Sequence[str]) -> pd.Series:
    texts = cells.to_numpy(dtype=object, copy=True)
    deleted = dict.fromkeys(map(fold, words), "")
    texts[rows] = [replace_words(str(text), deleted) for text in texts[rows]]
    dtype = "category" if isinstance(cells.dtype, pd.CategoricalDtype) else cells.dtype
    return pd.Series(texts, index=cells.index).astype(dtype)
