"""The typed table that every later stage works on."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from hashlib import sha256
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.frames import LazyFrame, Rows
from proxymine.data.names import find_name
from proxymine.data.names_in_texts import holds
from proxymine.data.results import ColumnSummary, DataSummary, Decision, Kind, Variable, reading_warnings
from proxymine.data.words import START, WordIndex, fold_label

MISSING = -1
FEWEST_HOLDERS = 5
"""A text that fewer people hold could single one of them out, so no output shows it."""
FEW_LEVELS = 250
RARE = "(rare values)"
BLOCK_ROWS = 1 << 15  # hashed through every column while they are in the cache
_MOST_KEPT_COUNTS = 100_000
_QUOTED = re.compile(r"""(?<!\w)(['"])(.+?)\1(?!\w)""")
Value = bool | int | float | str
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


def people_in(rows: Mask, counts: Ints | None) -> int:
    return int(np.count_nonzero(rows) if counts is None else counts[rows].sum())


class Whole(NamedTuple):
    """Where a column's levels stand among those of the whole table."""

    fingerprint: str
    places: Ints


@dataclass(frozen=True, eq=False)
class Pool:
    """Which of a file's rows ``--where`` kept."""

    bits: NDArray[np.uint8]
    """Packed, since on a cluster every column has a copy."""
    left_out: int
    """Rows or, of a table of counts, people."""

    @staticmethod
    def of(kept: Mask, counts: Ints | None = None) -> "Pool":
        return Pool(np.packbits(kept), people_in(~kept, counts))


@dataclass(frozen=True, eq=False)
class Column:
    """One column as integer codes: row ``i`` holds ``values[codes[i]]``, or nothing where the code is ``MISSING``.

    ``values`` is sorted and each entry occurs, so codes depend on neither row order nor file format. It is int64 or
    float64 for a number, datetime64 for a date, and holds plain Python objects otherwise.
    """

    name: str
    kind: Kind
    codes: NDArray[np.int32]
    values: NDArray[Any]
    skipped: str | None = None
    notes: tuple[str, ...] = ()
    kept: bool = False
    """Named by ``--keep`` or ``--verbatim``, so that a level such as Unknown counts as a group."""
    verbatim: bool = False
    identifying: bool = False
    """It holds names, addresses, account numbers or the like."""
    personal: bool = False
    """Its values could single people out, however few rows are filled, so it is not sent unasked."""
    common: frozenset[Value] | None = None
    """The levels or words that enough people hold to be shown. Only set where the rows would not tell."""
    row_counts: Ints | None = None
    """For a table of counts, the people in each row. ``missing`` and ``counts`` then count people."""
    pool: Pool | None = None

    @property
    def ordered(self) -> bool:
        return self.kind in ("number", "date")

    @cached_property
    def has_times(self) -> bool:
        return self.kind == "date" and bool((self.values != self.values.astype("datetime64[D]")).any())

    @cached_property
    def rows(self) -> int:
        return len(self.codes)

    @cached_property
    def distinct(self) -> int:
        return len(self.values)

    @cached_property
    def missing(self) -> int:
        return people_in(self.codes == MISSING, self.row_counts)

    @property
    def filled(self) -> int:
        return (self.rows if self.row_counts is None else int(self.row_counts.sum())) - self.missing

    @property
    def counts(self) -> NDArray[np.int64]:
        """Rows per value. They are not cached for a long column of measurements, to save memory."""
        return self._kept_counts if len(self.values) <= _MOST_KEPT_COUNTS else self._count()

    @cached_property
    def _kept_counts(self) -> NDArray[np.int64]:
        return self._count()

    def _count(self) -> NDArray[np.int64]:
        return np.bincount(self.codes + 1, self.row_counts, len(self.values) + 1)[1:].astype(np.int64, copy=False)

    def row_numbers(self) -> Ints:
        """The number that each row of a whole column has in the user's file, where 1 is the first below the header."""
        return (np.flatnonzero(np.unpackbits(self.pool.bits)) if self.pool else np.arange(self.rows)) + 1

    @property
    def holds_names(self) -> bool:
        """Whether it is a category whose levels are people's names, or are as personal."""
        return self.personal and self.kind == "category"

    def texts_at(self, rows: Ints) -> list[str]:
        """These rows' cells as text, which is empty for a blank."""
        return ["" if code == MISSING else str(self.values[code]) for code in self.codes[rows].tolist()]

    def quotes(self, names: "Column") -> bool:
        """Whether most of these texts hold the name in their row. Some 200 are read, whatever the order of the rows."""
        filled = np.flatnonzero((names.codes != MISSING) & (self.codes != MISSING))
        rows = filled[np.lexsort((names.codes[filled], self.codes[filled]))][:: len(filled) // 200 + 1]
        cells = zip(names.texts_at(rows), self.texts_at(rows), strict=True)
        return 2 * sum(len(name) < len(text) and holds(text, name) for name, text in cells) > len(rows)

    def counts_among(self, rows: NDArray[Any]) -> NDArray[np.int64]:
        return np.bincount(self.codes[rows] + 1, minlength=len(self.values) + 1)[1:]

    @cached_property
    def whole(self) -> Whole:
        return Whole(sha256(repr(self.values.tolist()).encode()).hexdigest()[:8], np.arange(self.distinct))

    @cached_property
    def words(self) -> WordIndex:
        return WordIndex(map(str, self.values))

    @cached_property
    def showable(self) -> Mask:
        """For each value, whether an output may show it. A whole free text is never shown."""
        if self.identifying or self.kind != "category":
            return np.full(self.distinct, self.ordered and not self.identifying)
        if self.common is None:
            return self.counts >= FEWEST_HOLDERS
        return np.array([value in self.common for value in self.values], dtype=np.bool_)

    @cached_property
    def word_counts(self) -> NDArray[np.int64]:
        """Rows per word, and 0 for a word that no output may show. The start of a text is no word by itself."""
        index = self.words
        rows = index.tally(self.counts)
        rows[index.vocabulary.get(START, [])] = 0
        enough = rows >= FEWEST_HOLDERS if self.common is None else [word in self.common for word in index.vocabulary]
        if self.identifying:  # each text is one person, however many rows have it
            enough = enough & (index.held.sum(axis=0) >= FEWEST_HOLDERS)
        return np.where(enough, rows, 0).astype(np.int64)

    @property
    def levels(self) -> list[str]:
        """The values that may be shown, as text."""
        return [str(self.value(int(code))) for code in np.flatnonzero(self.showable)]

    def shown(self, values: Iterable[Any], most: int = 3) -> str:
        """Some of its values for a message: a few that may be shown, and a count of the rest."""
        wanted = set(map(str, values))
        named = [repr(level) for level in self.levels if level in wanted][:most]
        rest = len(wanted) - len(named)
        if not named:
            return f"{rest:,} value{'s' * (rest > 1)} that cannot be shown"
        return ", ".join(named) + (f" and {rest:,} more" if rest else "")

    def examples(self, most: int = 4) -> str:
        """A short text that shows what the column holds: its range, or its commonest levels."""
        if not self.showable.any():
            return "(not shown)" if self.distinct else ""
        if self.ordered:
            return f"{self.value(0)} to {self.value(-1)}"
        commonest = (-self.counts * self.showable).argsort(kind="stable")[: min(most, self.showable.sum())]
        texts = [" ".join(str(self.value(code)).split()) for code in commonest]
        shown = [text if len(text) <= 24 else text[:21] + "..." for text in texts]
        return " | ".join(shown + ["..."] * (self.distinct > len(shown)))

    def outline(self) -> "Column":
        """Return a copy with no rows and a short list of levels that may be shown: enough to word a message."""
        levels = self.levels if self.distinct <= FEW_LEVELS else []
        return Column(self.name, "category", np.empty(0, np.int32), np.array(levels, object), common=frozenset(levels))

    def pooled(self) -> "Column":
        """Return the column with the levels that may not be shown merged into one last level, ``RARE``."""
        if self.kind != "category" or self.showable.all():
            return self
        recode = np.append(np.where(self.showable, np.cumsum(self.showable) - 1, self.showable.sum()), MISSING)
        values = np.array([*self.values[self.showable], RARE], dtype=object)
        return replace(self, codes=recode.astype(np.int32)[self.codes], values=values)

    def value(self, code: int) -> Value:
        """A value as it is written in rules and records. Dates are ISO text, with a time if any of them has one."""
        value = self.values[code]
        if self.kind == "date":
            moment = pd.Timestamp(value)
            return str(moment.isoformat() if self.has_times else moment.date().isoformat())
        if self.kind == "number":
            number = value.item()
            return int(number) if abs(number) < 2**53 and number == int(number) else number
        return value

    def at(self, rows: NDArray[Any] | slice) -> "Column":
        """Some of the rows, with only the values that they hold, and so with codes of their own. Each is one person."""
        codes = self.codes[rows] + 1
        held = np.zeros(len(self.values) + 1, dtype=np.bool_)
        held[codes], held[0] = True, True
        codes, values = (np.cumsum(held, dtype=np.int32) - 2)[codes], self.values[held[1:]]
        part = replace(self, codes=codes, values=values, row_counts=None)
        if self.kind == "category" and not self.skipped:
            vars(part)["whole"] = Whole(self.whole.fingerprint, self.whole.places[held[1:]])
        return part


@dataclass(frozen=True, eq=False)
class Sample:
    """Where a sample's rows lie in the whole table. Each drew a random lot below its ``reach``, its chance."""

    rows: NDArray[np.int64]
    lots: NDArray[np.float32]
    reach: NDArray[np.float32]
    total: int
    counts: Ints | None = None
    """If the longer table is of counts, the people in each of its rows. A row is here once for each who was kept."""

    def share(self, places: NDArray[Any]) -> float:
        """The chance of being kept that all of these rows had, at least."""
        return float(self.reach[places].min(initial=1))

    def even(self, places: NDArray[Any]) -> NDArray[Any]:
        """Thin these rows to a simple random sample, in which each had the same chance of being kept."""
        return places[self.lots[places] < self.share(places)]

    def places(self, rows: NDArray[Any]) -> NDArray[np.int64]:
        """For rows of the longer table: the place of each here, or -1."""
        found = np.full(self.total, -1, dtype=np.int32)
        found[self.rows] = np.arange(len(self.rows))
        return found[rows].astype(np.int64)


class _OnDemand:
    """A field that takes a frame, or a function that is called for one when the field is first read."""

    def __set__(self, table: "Table", frame: pd.DataFrame | Callable[[], pd.DataFrame]) -> None:
        vars(table)["_frame"] = frame

    def __get__(self, table: "Table", owner: type) -> pd.DataFrame:
        if callable(vars(table)["_frame"]):
            vars(table)["_frame"] = vars(table)["_frame"]()
        return vars(table)["_frame"]


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """A table twice over: as coded ``columns`` for the search, and as the ``frame`` that a model receives."""

    frame: pd.DataFrame
    """What a model receives, built when first asked for. Its columns match ``columns`` by position."""
    columns: Mapping[str, Column]
    name: str
    sha256: str
    notes: tuple[str, ...] = ()
    source: str | None = None
    reading: tuple[Decision, ...] = ()
    variables: tuple[Variable, ...] = ()
    merged: Mapping[str, Column] = field(default_factory=dict)
    """Each one-hot variable as one column."""
    sample: Sample | None = None

    def take(self, rows: Rows) -> pd.DataFrame:
        """Some rows of ``frame``, if possible without building the rest."""
        held = vars(self)["_frame"]
        return held.take(rows) if isinstance(held, LazyFrame) else self.frame.iloc[rows].reset_index(drop=True)

    @property
    def whole_rows(self) -> Rows:
        """Picks this table's rows out of an array for the whole table."""
        return self.sample.rows if self.sample else slice(None)

    @property
    def rows(self) -> int:
        return next(iter(self.columns.values())).rows

    @property
    def counts(self) -> Ints | None:
        return next(iter(self.columns.values())).row_counts

    @property
    def pool(self) -> Pool | None:
        return next(iter(self.columns.values())).pool

    @cached_property
    def row_numbers(self) -> Ints:
        """The number that each row has in the user's file."""
        if self.sample and not self.pool:
            return self.sample.rows + 1
        return next(iter(self.columns.values())).row_numbers()[self.whole_rows]

    @property
    def people(self) -> int:
        return self.rows if self.counts is None else int(self.counts.sum())

    @property
    def warnings(self) -> tuple[str, ...]:
        """What a reader should check about how the file was read."""
        return reading_warnings(self.reading)

    @cached_property
    def one_hots(self) -> Mapping[str, Variable]:
        """The one-hot variable that a name stands for, or that a column is part of."""
        return {
            name: variable
            for variable in self.variables
            if variable.kind == "one-hot"
            for name in (variable.name, *variable.columns)
        }

    @cached_property
    def features(self) -> Mapping[str, Column]:
        """What rules speak of: the columns, with each set of dummies replaced by its variable."""
        return {name: self.column(name) for name in map(self.feature_of, self.columns)}

    @cached_property
    def quoted(self) -> tuple[tuple[str, str], ...]:
        """Each column of names, with each text that quotes them."""
        pairs = permutations((column for column in self.columns.values() if column.personal and not column.ordered), 2)
        return tuple((names.name, texts.name) for names, texts in pairs if texts.kind == "text" and texts.quotes(names))

    def as_written(self, name: str) -> pd.Series:
        """A column of the frame, whose own label may differ from the name."""
        return self.frame.iloc[:, list(self.columns).index(name)]

    def feature_of(self, name: str) -> str:
        return self.one_hots[name].name if name in self.one_hots else name

    def columns_of(self, names: Iterable[str]) -> tuple[str, ...]:
        """The table's own columns that hold these features."""
        return tuple(
            column for name in names for column in (self.one_hots[name].columns if name in self.merged else [name])
        )

    def whole_features(self, names: Iterable[str]) -> set[str]:
        """The features that are named, or whose columns all are."""
        named = set(self.columns_of(names))
        return {name for name in map(self.feature_of, named) if named.issuperset(self.columns_of([name]))}

    def in_pool(self, pool: Pool) -> "Table":
        """The same table, knowing which of the file's rows it holds."""
        columns = {name: replace(column, pool=pool) for name, column in self.columns.items()}
        return replace(self, columns=columns, frame=vars(self)["_frame"])

    def with_variables(self, variables: Sequence[Variable], merged: Mapping[str, Column]) -> "Table":
        frame = vars(self)["_frame"]  # so that it is not built
        return replace(self, frame=frame, variables=(*self.variables, *variables), merged={**self.merged, **merged})

    def column(self, name: str, named_by: str = "a rule") -> Column:
        """A column or a one-hot variable. Case and spacing may differ, so go on with the ``name`` of the result."""
        found = self.columns.get(name) or self.merged.get(name)
        return found or self.column(find_name(name, [*self.columns, *self.merged], named_by))

    def names(self, given: Iterable[str], named_by: str) -> tuple[str, ...]:
        """Column names from a setting, in the table's own spelling and each once."""
        return tuple(dict.fromkeys(self.column(name, named_by).name for name in given))

    def fingerprints(self, names: Iterable[str], seed: int = 0) -> NDArray[np.uint64]:
        """A hash of each row's cells in these columns: a way to shuffle or break ties that ignores row order."""
        return hash_rows(*(self.column(name).codes for name in sorted(names)), seed=seed)

    def discreet(self, text: str) -> str:
        """A model's error message, less any cell that it quotes and that no output may show."""
        if not (quoted := {fold_label(found[2]) for found in _QUOTED.finditer(text)}):
            return text
        texts = (column for column in self.columns.values() if not column.ordered)
        hidden = quoted & {fold_label(str(value)) for column in texts for value in column.values[~column.showable]}
        return _QUOTED.sub(lambda found: "(a rare value)" if fold_label(found[2]) in hidden else found[0], text)

    def summary(self) -> DataSummary:
        facts = [item.name for item in fields(ColumnSummary)]
        columns = (ColumnSummary(**{fact: getattr(own, fact) for fact in facts}) for own in self.columns.values())
        return DataSummary(
            name=self.name,
            sha256=self.sha256,
            columns=tuple(columns),
            notes=self.notes,
            source=self.source,
            reading=self.reading,
            variables=self.variables,
            outside_pool=self.pool.left_out if self.pool else 0,
        )


# Set here, since in the class body it would be taken for the field's default.
Table.frame = _OnDemand()  # type: ignore[misc]


def table_of(*columns: Column) -> Table:
    """A table of just these columns, with no frame for a model."""
    return Table(pd.DataFrame(), {column.name: column for column in columns}, "", "")


def hash_rows(*columns: NDArray[np.int32], seed: int = 0) -> NDArray[np.uint64]:
    """A hash of each row, from the codes of some columns."""
    result = np.full(len(columns[0]), seed % 2**64, dtype=np.uint64)
    for start in range(0, len(result), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        for codes in columns:
            result[rows] = pd.util.hash_array(result[rows] + (codes[rows] + 2).astype(np.uint64))
    return result
