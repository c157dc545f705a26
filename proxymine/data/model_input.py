"""Builds what a model receives from a source that has no dtypes of pandas' own.

That is what ``pandas.read_csv`` gives, since most models were trained on it, except where pandas would lose something
that the file says. Then an intervention could not move a row between two values that the search tells apart.
The way a file spells numbers and dates is undone, so that it gives the same audit as a plainly written one.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proxymine.data.cells import Cells, Reading, to_numpy
from proxymine.data.frames import ModelInput
from proxymine.data.inference.spellings import BLANKS, EXACT_FLOATS, all_match, missing_to_pandas


def model_input(cells: Cells, reading: Reading) -> ModelInput:
    """One column as a model receives it, from its cells and what they were read to mean."""
    if (cells.codes < 0).any():  # one more entry, at the end, where the code for missing points
        filler = pa.array([""], pa.large_string()) if cells.textual else pa.nulls(1, cells.distinct.type)
        cells = replace(cells, distinct=pa.concat_arrays([cells.distinct, filler]))
        reading = replace(reading, present=np.append(reading.present, False))
    distinct, notes = _values(cells, reading) if reading.values.dtype.kind in "bif" else _texts(cells, reading)
    if reading.respelt:
        given = "dates written as 2024-01-31" if reading.values.dtype.kind == "M" else "plain numbers"
        notes = (f"A model receives {given}, not the file's text.",)
    return ModelInput(distinct, cells.codes.astype(np.min_scalar_type(-len(distinct))), notes)


def _texts(cells: Cells, reading: Reading) -> tuple[pd.Series, tuple[str, ...]]:
    """Each distinct cell of a column of labels or dates, with any note."""
    # pandas picks the dtype, so that text is held as its own reader holds it in this version.
    if reading.values.dtype.kind == "M":
        written = cells.textual and not reading.respelt
        days = to_numpy(cells.distinct)[reading.present] if written else _iso_texts(reading.values)
        return pd.Series(_spread(days, reading.present, np.nan, object).tolist()), ()
    blank = to_numpy(pc.is_in(cells.distinct, pa.array(BLANKS, pa.large_string()))) & ~reading.present
    kept = pc.filter(cells.distinct, ~blank)
    series = pd.Series(_spread(to_numpy(kept), ~blank, np.nan, object).tolist())
    marks = missing_to_pandas(kept)
    digits = not marks.all() and all_match(pc.filter(kept, ~marks), " *[0-9]{1,19}(?:[.][0-9]*)? *")
    if digits or marks.any():
        lost = "numbers" if digits else "missing values"
        return series, (f"A model receives the file's text, where pandas.read_csv would give it {lost}.",)
    return series, ()


def _values(cells: Cells, reading: Reading) -> tuple[pd.Series, tuple[str, ...]]:
    """Each distinct cell of a column of numbers or booleans, with any note."""
    values, present = reading.values, reading.present
    if present.all():
        return pd.Series(values), ()
    notes: tuple[str, ...] = ()
    if cells.textual and not missing_to_pandas(pc.filter(cells.distinct, ~present)).all():
        notes = ("A model receives NaN for the missing cells, where pandas.read_csv would give it a column of text.",)
    if values.dtype.kind == "i" and np.abs(values.astype(np.float64)).max(initial=0) >= EXACT_FLOATS:
        exact = pd.arrays.IntegerArray(_spread(values, present, 0, np.int64), ~present)
        return pd.Series(exact), ("A model receives nullable integers, which pandas.read_csv would round to floats.",)
    return pd.Series(_spread(values, present, np.nan, object if values.dtype.kind == "b" else np.float64)), notes


def _spread(values: NDArray[Any], present: NDArray[np.bool_], fill: float, dtype: type) -> NDArray[Any]:
    spread: NDArray[Any] = np.full(len(present), fill, dtype=dtype)
    spread[present] = values
    return spread


def _iso_texts(moments: NDArray[Any]) -> NDArray[Any]:
    """Write dates as pandas writes a column of them."""
    unit: Any = next(unit for unit in ("D", "s", "us") if (moments.astype(f"datetime64[{unit}]") == moments).all())
    return np.char.replace(np.datetime_as_string(moments, unit), "T", " ").astype(object)
