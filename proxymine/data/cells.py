"""A column as its source gave it, with each distinct cell held once. All typing works on the distinct cells."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from proxymine.data.frames import frame_at
from proxymine.data.table import MISSING

_NESTED = (list, tuple, set, frozenset, dict, np.ndarray)


@dataclass(frozen=True, eq=False)
class Cells:
    """Row ``i`` holds ``distinct[codes[i]]``, or nothing where the code is ``MISSING``. Each entry occurs."""

    codes: NDArray[np.int32]
    distinct: pa.Array
    """In no order. Text, unless the source itself says numbers, dates or booleans."""
    categorical: bool = False
    """The source declares that these are categories."""
    nested: bool = False
    """The cells were lists or records, and ``distinct`` holds their printed form."""
    pointed: bool = False
    """The source stored numbers and ``distinct`` holds their printed form, so a point is surely a decimal mark."""
    notes: tuple[str, ...] = ()

    @property
    def textual(self) -> bool:
        return bool(pa.types.is_large_string(self.distinct.type))

    def counts(self) -> NDArray[np.int64]:
        return np.bincount(self.codes + 1, minlength=len(self.distinct) + 1)[1:]

    def text(self, row: int) -> str:
        """One row's cell, trimmed. It must not be missing."""
        return str(self.distinct[self.codes[row]].as_py()).strip()

    def take(self, rows: NDArray[np.bool_]) -> "Cells":
        codes = self.codes[rows]
        filled = codes != MISSING
        codes[filled], used = pd.factorize(codes[filled])
        return replace(self, codes=codes, distinct=self.distinct.take(used))

    @staticmethod
    def joined(parts: Sequence["Cells"]) -> "Cells":
        """Several runs of cells, one below the other, with equal texts made one. No code may be ``MISSING``."""
        encoded = pa.concat_arrays([part.distinct for part in parts]).dictionary_encode()
        recodes = np.split(to_numpy(encoded.indices), np.cumsum([len(part.distinct) for part in parts])[:-1])
        codes = np.concatenate([recode[part.codes] for recode, part in zip(recodes, parts, strict=True)])
        return Cells(codes, encoded.dictionary)


@dataclass(frozen=True, eq=False)
class Source:
    """What any reader gives."""

    labels: Sequence[Hashable]
    columns: Iterable[Cells]
    """May be read only once, so that a large source need hold just one column at a time."""
    reading: dict[str, str]
    """Each decision that was taken in reading it, such as ``{"separator": "tab"}``."""
    frame: Callable[[], pd.DataFrame] | None = None
    """Gives what a model receives, if the source has dtypes of its own. Otherwise that is built from the cells."""
    semicolons: bool = False
    """Spreadsheets separate with these where the comma is the decimal mark."""
    name: str = "DataFrame"
    path: str | None = None
    sha256: str | None = None
    """None for a table in memory, whose cells are hashed as they are typed."""
    notes: tuple[str, ...] = ()

    def take(self, rows: NDArray[np.bool_]) -> "Source":
        columns = [cells.take(rows) for cells in self.columns]
        return replace(self, columns=columns, frame=self.frame and frame_at(self.frame, rows))


def to_numpy(array: pa.Array) -> NDArray[Any]:
    return array.to_numpy(zero_copy_only=False)


def quoted(texts: ArrayLike, limit: int = 3) -> str:
    """A few examples for a note, the same whatever the row order."""
    ordered = sorted(set(np.asarray(texts, dtype=object).tolist()))
    shown = [repr(text if len(text) <= 40 else text[:37] + "...") for text in ordered[:limit]]
    return ", ".join(shown) + (f" and {len(ordered) - limit:,} more" if len(ordered) > limit else "")


def cells_of(series: pd.Series) -> Cells:
    """The cells of a pandas column of any dtype."""
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        used = series.cat.remove_unused_categories().cat
        levels = cells_of(pd.Series(used.categories))
        return replace(levels, codes=np.append(levels.codes, np.int32(MISSING))[used.codes], categorical=True)
    if isinstance(dtype, pd.SparseDtype):
        return cells_of(pd.Series(np.asarray(series)))
    if isinstance(dtype, pd.ArrowDtype):
        return cells_of(pa.array(series).to_pandas(integer_object_nulls=True))
    if isinstance(dtype, pd.PeriodDtype):
        return replace(cells_of(series.dt.to_timestamp()), notes=("Each period is read as its first day.",))
    if isinstance(dtype, pd.DatetimeTZDtype):
        return replace(cells_of(series.dt.tz_convert(None)), notes=("Times are read in UTC.",))
    if dtype.kind == "m":
        return replace(cells_of(series / pd.Timedelta(days=1)), notes=("Durations are read as numbers of days.",))
    if dtype.kind in "biufM":
        return _typed_cells(series)
    if pd.api.types.infer_dtype(series, skipna=True) == "string":
        return cells_of_texts(series)
    # Python holds True, 1 and 1.0 equal and cannot hash a list, so mixed cells are typed by their text, as in a CSV.
    cells = series.astype(object).tolist()
    printed = (cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell) for cell in cells)
    texts = [None if blank else text for text, blank in zip(printed, series.isna(), strict=True)]
    types = set(map(type, cells))
    nested, pointed = (any(issubclass(kind, wanted) for kind in types) for wanted in (_NESTED, (float, Decimal)))
    return replace(cells_of_texts(texts), nested=nested, pointed=pointed)


def _typed_cells(series: pd.Series) -> Cells:
    """The cells of a column of numbers, dates or booleans. Integers beyond 64 bits become text."""
    if series.dtype.kind == "f":
        # A nullable float can hold both NA and NaN. This makes them one.
        series = pd.Series(series.to_numpy(dtype=np.float64, na_value=np.nan))
    codes, distinct = pd.factorize(series)
    held = distinct.to_numpy(dtype=getattr(series.dtype, "numpy_dtype", series.dtype))
    array = pa.array(held)
    if held.dtype.kind in "iu":
        array = array.cast(pa.int64() if held.max(initial=0) <= np.iinfo(np.int64).max else pa.large_string())
    return Cells(codes.astype(np.int32), array)


def cells_of_texts(texts: Sequence[str | None] | pd.Series) -> Cells:
    """The cells of a column of text. A character that UTF-8 cannot hold is written as its escape."""
    try:
        array = pa.array(texts, pa.large_string(), from_pandas=True)
    except UnicodeEncodeError:
        escaped = [text.encode(errors="backslashreplace") if isinstance(text, str) else None for text in texts]
        array = pa.array(escaped, pa.large_string())
    encoded = (array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array).dictionary_encode()
    return Cells(encoded.indices.fill_null(MISSING).to_numpy(), encoded.dictionary)
