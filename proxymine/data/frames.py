"""The table as a model receives it, held so that some rows can be taken without building all of them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.limits import check_memory

Rows = NDArray[Any] | slice
Take = Callable[[Rows], pd.DataFrame]
"""Gives some rows as a model receives them."""


@dataclass(frozen=True, eq=False)
class ModelInput:
    """Row ``i`` of the column is ``distinct[codes[i]]``."""

    distinct: pd.Series
    codes: NDArray[Any]

    @staticmethod
    def of(cells: pd.Series) -> "ModelInput":
        try:
            codes, holders = number_cells(cells)
        except TypeError:  # cells that cannot be hashed, such as lists
            codes = holders = np.arange(len(cells))
        return ModelInput(cells.take(holders).reset_index(drop=True), codes.astype(np.min_scalar_type(len(holders))))

    def at(self, rows: Rows) -> "ModelInput":
        return replace(self, codes=self.codes[rows])

    def take(self, rows: Rows) -> pd.Series:
        return self.distinct.take(self.codes[rows]).reset_index(drop=True)


@dataclass(frozen=True, eq=False)
class LazyFrame:
    """A DataFrame that is not yet built. Calling it builds all of it, and ``take`` builds only some rows."""

    labels: Sequence[Hashable]
    read: Callable[[], Sequence[ModelInput]]

    @cached_property
    def _inputs(self) -> Sequence[ModelInput]:
        return self.read()

    def __call__(self) -> pd.DataFrame:
        check_memory("the whole table for a model", 16 * len(self._inputs[0].codes) * len(self.labels))
        return self.take(slice(None))

    def take(self, rows: Rows) -> pd.DataFrame:
        return side_by_side(self.labels, [column.take(rows) for column in self._inputs])


def frame_at(frame: Callable[[], pd.DataFrame], rows: Rows) -> Callable[[], pd.DataFrame]:
    """Some rows of a frame that is not yet built, without building it."""
    if isinstance(frame, LazyFrame):
        return LazyFrame(frame.labels, lambda: [column.at(rows) for column in frame.read()])
    return lambda: frame().iloc[rows]


def side_by_side(labels: Sequence[Hashable] | pd.Index, columns: Sequence[pd.Series]) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(labels, axis="columns")


def number_cells(cells: pd.Series) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each cell's code, and a place where each code occurs."""
    codes, values = cells.factorize()
    if (blank := codes < 0).any():
        # An encoder may tell None from NaN, which pandas does not.
        kinds = pd.factorize(cells[blank].map(type))[0] if cells.dtype == object else 0
        codes[blank] = len(values) + kinds
    places = np.empty(codes.max(initial=-1) + 1, dtype=np.int64)
    places[codes] = np.arange(len(codes))
    return codes, places
