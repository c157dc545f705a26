"""Changed rows, held as instructions until they are scored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.frames import side_by_side
from proxymine.data.names_in_texts import ambiguous_names, as_edited, holds, renamed_in
from proxymine.data.table import MISSING, Column, Ints, Table
from proxymine.data.words import WORD


@dataclass(frozen=True, eq=False)
class Change:
    """Real rows with some cells replaced. Every other cell stays as it is."""

    rows: Ints
    cells: Mapping[str, Ints]
    """For a column, the row whose cell each changed row takes: its own, where the cell is to stay."""
    words: Mapping[str, Sequence[str | None]] = field(default_factory=dict)
    """For a text column, each row's text with its words changed, or None where it stays."""
    numbers: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    """For a column that a formula works out, each row's result. With NaN, or in a column of text, ``cells`` holds."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def letters(self) -> tuple[int, ...]:
        """How many each row's edited texts have. Empty if no words change."""
        edits = ("".join(filter(None, texts)) for texts in zip(*self.words.values(), strict=True))
        return tuple(len("".join(WORD.findall(edit))) for edit in edits)

    def take(self, places: Ints) -> "Change":
        cells = {name: sources[places] for name, sources in self.cells.items()}
        words = {name: [edits[place] for place in places] for name, edits in self.words.items()}
        return Change(self.rows[places], cells, words, {name: new[places] for name, new in self.numbers.items()})


def join(changes: Sequence[Change]) -> Change:
    """One change that holds the rows of all these, in order."""
    cells = {
        name: np.concatenate([change.cells.get(name, change.rows) for change in changes])
        for name in {name for change in changes for name in change.cells}
    }
    words = {
        name: [edits for change in changes for edits in change.words.get(name, [None] * len(change))]
        for name in {name for change in changes for name in change.words}
    }
    numbers = {
        name: np.concatenate([change.numbers.get(name, np.full(len(change), np.nan)) for change in changes])
        for name in {name for change in changes for name in change.numbers}
    }
    return Change(np.concatenate([change.rows for change in changes]), cells, words, numbers)


def to_frame(change: Change, table: Table) -> pd.DataFrame:
    """Build the changed rows as the model receives them. Cells are copied from real rows, so no dtype changes."""
    change = with_names_in_step(change, table)
    named = zip(table.columns, table.frame.items(), strict=True)
    return side_by_side(table.frame.columns, [changed_cells(change, name, real) for name, (_, real) in named])


def with_names_in_step(change: Change, table: Table) -> Change:
    """The change, with each name that a text quotes still the same in its column and in that text."""
    for pair in table.quoted:
        if not {*pair}.isdisjoint((*change.cells, *change.words)):
            change = replace(change, words={**change.words, **_in_step(change, *map(table.column, pair))})
    return change


def _in_step(change: Change, names: Column, texts: Column) -> dict[str, list[str | None]]:
    """The edits to both columns. The text takes a new name, unless it was there that the name was changed."""
    name_rows, text_rows = (change.cells.get(column.name, change.rows) for column in (names, texts))
    new_names, new_texts = (list(change.words.get(column.name, [None] * len(change))) for column in (names, texts))
    cells = zip(names.texts_at(name_rows), names.texts_at(text_rows), texts.texts_at(text_rows), strict=True)
    people = {str(names.values[code]): names.counts[code] for code in {*names.codes[text_rows].tolist()} - {MISSING}}
    ambiguous = ambiguous_names(people, texts.words, texts.word_counts)
    for place, (own, quoted, text) in enumerate(cells):
        name, edited = new_names[place] or own, new_texts[place] or text
        if name and name != quoted and holds(edited, quoted):
            new_texts[place] = renamed_in(edited, quoted, name, ambiguous)
        elif name == quoted and edited != text and not holds(edited, name):
            new_names[place] = as_edited(name, text, edited)
    return {names.name: new_names, texts.name: new_texts}


def changed_cells(change: Change, name: str, real: pd.Series) -> pd.Series:
    """One column of the changed rows, from its ``real`` cells."""
    cells = real.take(change.cells.get(name, change.rows)).reset_index(drop=True)
    cells = with_numbers(cells, change.numbers[name]) if name in change.numbers else cells
    if name not in change.words:
        return cells
    texts = [cell if edit is None else edit for cell, edit in zip(cells.tolist(), change.words[name], strict=True)]
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.cat.add_categories(sorted({*filter(pd.notna, texts)}.difference(cells.cat.categories)))
    return pd.Series(texts, dtype=cells.dtype)


def with_numbers(cells: pd.Series, numbers: NDArray[np.float64]) -> pd.Series:
    """Return the cells, replaced by each of the numbers that is not NaN and that their dtype can hold."""
    dtype = getattr(cells.dtype, "numpy_dtype", cells.dtype)
    if not isinstance(dtype, np.dtype) or dtype.kind not in "iuf":
        return cells
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    places = np.flatnonzero((numbers >= limits.min) & (numbers <= limits.max))
    cells = cells.copy()
    cells.iloc[places] = numbers[places].astype(dtype)
    return cells
