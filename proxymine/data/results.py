"""What the record says about the table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from proxymine.notices import Notice

Kind = Literal["category", "number", "date", "text"]
ASSUMED_ENCODING = "Windows-1252 (assumed, since the file is not UTF-8)"
AS_NUMBER = "as-number"
"""The kind of a note that says which number a cell such as ``<5`` was read as."""
COUNTS_ASSUMED = "counts assumed"
TOTALS_SKIPPED = "rows of totals skipped"
ENCODING_WARNING = Notice(
    "The file is not UTF-8, so it was read as Windows-1252.",
    "If its letters look wrong, name its encoding with {encoding}: cp1250 for Central Europe, cp1254 for Turkish, "
    "cp1251 for Cyrillic.",
)


@dataclass(frozen=True, kw_only=True)
class ColumnSummary:
    name: str
    kind: Kind
    distinct: int
    missing: int
    skipped: str | None
    """Why the column cannot be searched, if so."""
    notes: tuple[str, ...]
    """Each decision taken in reading it, as a sentence."""


@dataclass(frozen=True, kw_only=True)
class Decision:
    """One choice made in reading the file, to be printed as it stands: "separator", "semicolon"."""

    name: str
    value: str


def reading_warnings(reading: Sequence[Decision]) -> tuple[Notice, ...]:
    """A warning for each choice that was a guess."""
    remedy = "If they count different people, give {skip_line=0}."
    totals = (choice.value for choice in reading if choice.name == TOTALS_SKIPPED)
    warnings = [Notice(f"Rows skipped as totals or means of the others: {rows}.", remedy) for rows in totals]
    counts = (choice.value for choice in reading if choice.name == COUNTS_ASSUMED)
    warnings += [Notice(f"Some counts were assumed, so the figures are not exact: {which}.") for which in counts]
    assumed = Decision(name="encoding", value=ASSUMED_ENCODING) in reading
    return (*warnings, ENCODING_WARNING) if assumed else tuple(warnings)


@dataclass(frozen=True, kw_only=True)
class Level:
    """One value of a one-hot variable."""

    name: str
    on: tuple[str, ...]
    """The columns that are switched on for it. The reference level has none."""


@dataclass(frozen=True, kw_only=True)
class Variable:
    """Columns that hold one fact between them, so that none can be changed alone."""

    kind: Literal["one-hot", "linked", "lookup", "band", "formula"]
    """``one-hot``: the columns are the levels of the category ``name``. ``linked``: each column restates the others,
    and ``name`` is the first. Otherwise ``name`` is a column that is worked out from ``columns``: by looking up a code,
    as a band or smooth curve of a number, or by ``formula``."""
    name: str
    columns: tuple[str, ...]
    formula: str | None = None
    """Such as "pay / hours"."""
    levels: tuple[Level, ...] = ()
    irregular: int = 0
    """Rows of a one-hot variable with two columns on, or only some blank. They count as having no value."""
    declared: bool = False
    """The user named it with ``--linked``."""
    inputs_apart: bool = False
    """``name`` is a decision, an outcome, weights or ignored, so the columns that it follows are not one variable."""

    @property
    def tied(self) -> tuple[str, ...]:
        """The names that it makes one variable."""
        return () if self.inputs_apart else (self.name, *self.columns)


@dataclass(frozen=True, kw_only=True)
class DataSummary:
    name: str
    """The file's name without its folder, or "DataFrame"."""
    sha256: str
    """Of the file's bytes, or of a frame's names and cells."""
    columns: tuple[ColumnSummary, ...]
    notes: tuple[str, ...]
    source: str | None = None
    """The path exactly as the user gave it. None for a table in memory."""
    reading: tuple[Decision, ...] = ()
    """Format, encoding, separator, header line, sheet, rows skipped and the like. Only those that apply."""
    variables: tuple[Variable, ...] = ()
    """Every variable that spans several columns."""

    @property
    def in_memory(self) -> bool:
        return self.source is None and self.name == "DataFrame"

    outside_pool: int = 0
    """The rows that the setting ``where`` left out. Of a table of counts, the people."""
