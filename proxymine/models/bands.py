"""Reads the bands of a scorecard's attribute. The table's own values settle what could be read two ways.

An attribute is a column that the card scores. A band is the text that says whom one of its rows applies to, such as
``18-25``, ``clerk, nurse`` or ``missing``. A claim is one level or range that a band holds.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from proxymine.data.inference.spellings import NUMBER, number_readings
from proxymine.data.table import Column
from proxymine.data.variables.arithmetic import Floats
from proxymine.data.words import fold_label
from proxymine.errors import ModelError
from proxymine.models.inputs import find_sentinel
from proxymine.models.labels import PLAIN_SIGNS, as_number, level_key, levels_by_key

YES_NO = {"yes": "1", "no": "0", "y": "1", "n": "0"}
_MISSING = ("missing", "(missing)", "blank", "(blank)", "nan")
_ELSE = ("else", "otherwise", "all other", "all others", "any other")
_QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")
_UNESCAPED = re.compile(r"(?s)'(.*?)'(?:,\s+(?=['.])|\s*$)()")  # pandas leaves a quote within a level as it is
_DECIMAL_POINT = re.compile(r"(?<![0-9.,])(?:0|[0-9]{4,})\.[0-9]|[0-9]\.(?:[0-9]{1,2}|[0-9]{4,})(?![0-9])")
_ARRAY = re.compile(r"(?s)(?:<\w+>\s*)?\[(.*?)\](\s*(?:Length|Categories)\b.*)?")
_SEPARATOR = re.compile(r"(?i)(\s*[,;|/\n]\s*(?:or\s+)?|\s+or\s+)")
_LOGIC = re.compile(r"\b(?:not|neither|nor|and|to|but|except|other than)\b|^is |[!<>=≠&]| \+ ")
_SPECIAL = re.compile(r"(?is)special(?:\s*:\s*(.+))?")
_RANGES = [
    re.compile(pattern)
    for pattern in (
        *(rf"(?P<left>[\[(\]])(?P<low>.+?){gap}(?P<high>.+?)(?P<right>[\])\[])" for gap in (";", ", ", ",")),
        r"(?P<low>.+?) ?(?P<left><=?) ?[a-z_. ]+ ?(?P<right><=?)(?P<high>.+)",
        r"(?:x ?|\.\.\. ?)?(?P<right><=?|under|below|less than|up to|at most)(?P<high>.+)",
        r"(?:x ?|\.\.\. ?)?(?P<left>>=?|over|above|more than|at least)(?P<low>.+)",
        r"(?P<low>.+?)(?:\+| (?:or|and) (?:more|over|above|older|higher|up))",
        r"(?P<high>.+?) (?:or|and) (?:less|fewer|under|below|younger|lower)",
        r"(?P<left>>=?)?(?P<low>.+?)(?:-| to | and (?=<)|\.\.+) ?(?P<right><=?|under)?(?P<high>.+)",
    )
]
_OPEN_LEFT = ("(", "]", "<", ">", "over", "above", "more than")
_OPEN_RIGHT = (")", "[", "<", "under", "below", "less than")
_BIN = re.compile(r"(?:\(-inf|\[(-?[0-9]+\.[0-9]+)), (-?[0-9]+\.[0-9]+|inf)\)")
_FIRST = re.compile(r"(?s)\(-inf, (inf|-?[0-9]+\.[0-9]{2,})\)|<\w+Array>.*|\[.*\]|.*%,%")
_MOST_IN_DOUBT = 0.1
"""Of rows within rounding of a cut. About a quarter of those get the next band's points."""


@dataclass(frozen=True)
class Row:
    number: int
    """1 is the first below the header. Empty rows are not counted, so a message gives the cells too."""
    attribute: str
    band: str
    points: float = 0.0
    factor: float = 1.0
    count: str = ""
    """How many people the card was fitted on in this band, if it says."""

    def __str__(self) -> str:
        return f"row {self.number} ({f'{self.attribute}, {self.band}'.removesuffix(', ')!r})"

    def fault(self, problem: str) -> ModelError:
        """An error that names the row. ``problem`` continues the sentence."""
        return ModelError(f"In the scorecard, {self} {problem}")


class Range(NamedTuple):
    """An interval with both ends included. An open end is held as the nearest float inside it."""

    low: float
    high: float


class Rest(Enum):
    EMPTY = "missing"
    OTHERS = "else"


Claim = str | Range | Rest
"""One of the things that a band holds. A level is as ``level_key`` gives it."""


def read_bands(rows: list[Row], column: Column, *, values_win: bool = False) -> dict[Claim, Row]:
    """The row that holds each level and range. Special values come last, since they count even within a range.

    With ``values_win``, every single value is special.
    """
    rows = _with_true_cuts(rows, column) if is_optbinning(rows) else rows
    reader = _BandReader(column, [row.band for row in rows])
    listed = any(row.band.endswith(("]", "%,%")) for row in rows)  # as optbinning lists levels
    ordinary: list[tuple[Claim, Row]] = []
    special: list[tuple[Claim, Row]] = []
    for row in rows:
        marked = _SPECIAL.fullmatch(row.band) if listed or level_key(row.band) not in reader.known else None
        try:
            claims = reader.read_row(row, marked)
        except ModelError:
            if as_number(row.count) == 0:  # optbinning lists each named special code under every attribute
                continue
            raise
        single = [claim.low == claim.high for claim in claims if isinstance(claim, Range)]
        group = special if marked or (values_win and single and all(single)) else ordinary
        group += [(claim, row) for claim in claims]
    _refuse_overlaps(ordinary)
    _refuse_overlaps(special)
    bands = dict(ordinary + special)
    _refuse_strange_levels(bands, reader.known)
    return bands


def _refuse_overlaps(claims: list[tuple[Claim, Row]]) -> None:
    """Stop if two rows hold the same value."""
    spans = sorted(((span, row) for span, row in claims if isinstance(span, Range)), key=lambda pair: pair[0].low)
    holders: dict[Claim, Row] = {}
    clashes = []
    for claim, row in (pair for pair in claims if not isinstance(pair[0], Range)):
        clashes += [(other, row) for span, other in spans if span.low <= as_number(claim) <= span.high]
        if holders.setdefault(claim, row) != row:
            clashes.append((holders[claim], row))
    clashes += [(row, later) for (span, row), (following, later) in pairwise(spans) if following.low <= span.high]
    if clashes:
        first, second = clashes[0]
        raise first.fault(f"overlaps {second}. Give each value one band: 18-25 holds both its ends, unlike [18, 25).")


def _refuse_strange_levels(bands: dict[Claim, Row], known: dict[str, Any]) -> None:
    """Stop at a level that nobody has, if it reads as a condition or as a misspelling of one that has no band."""
    for level, row in bands.items():
        if not isinstance(level, str) or level in known:
            continue
        if any(part.strip(" '\"") in known for part in _LOGIC.split(level) if part):
            remedy = "List the levels that it means, with commas, or write 'else'. If it is itself a level, remove it."
            raise row.fault(f"names {level!r}, which nobody has. {remedy}")
        if near := _likely_misspelling(level, known.keys() - bands.keys()):
            held = str(known[near])
            remedy = f"Correct the spelling or, if they differ, remove {level!r} or give {held!r} a band of its own."
            raise row.fault(f"names {level!r}, which nobody has, and no band names {held!r}. {remedy}")


def _likely_misspelling(level: str, others: set[str]) -> str | None:
    """A level that is about one letter away. Codes are often as near as that, so digits and short ones must agree."""

    def variants(text: str) -> set[tuple[str, ...]]:
        digits, letters = [run.lstrip("0") for run in re.findall(r"\d+", text)], re.sub(r"[\s\d_]", "", text)
        shorter = [letters[:at] + letters[at + 1 :] for at in range(len(letters))] if len(letters) > 2 else []
        return {(variant, *digits) for variant in (letters, *shorter)}

    own = variants(level)
    return min((other for other in others if abs(len(other) - len(level)) < 5 and own & variants(other)), default=None)


class _BandReader:
    """Parses the bands of one attribute, given its column and the ``texts`` of all its bands."""

    def __init__(self, column: Column, texts: list[str]) -> None:
        self._column = column
        self._numeric = column.kind == "number"
        self.known = {} if self._numeric else levels_by_key(column)
        # Beside [4] or [5, 6, 7], the band [1, 3] is two codes and no range.
        self._lists = any(re.fullmatch(r"\[[^,;]+\]|\[[^,;]+(?:, [^,;]+){2,}\]|\[np\..*", text) for text in texts)
        self._uses_decimal_point = any(map(_DECIMAL_POINT.search, texts))

    def read_row(self, row: Row, special: re.Match[str] | None) -> list[Claim]:
        """What a row's band holds. Beside ``Special: -9, -8``, optbinning writes a bare Special, mostly for nobody."""
        self._row = row
        if not special or special[1]:
            return self._read(special[1] if special else row.band)
        coded = self._numeric and find_sentinel(self._column.values, self._column.counts) is not None
        if as_number(row.count) > 0 if row.count else coded:
            raise row.fault("does not say which values are special. Write 'Special: -9, -8', or remove it if none are.")
        return []

    def _read(self, text: str) -> list[Claim]:
        """What a band holds."""
        if level_key(text) in self.known:
            return [self._part(text)]
        if "%,%" in text:
            return [self._part(part) for part in text.split("%,%") if part]
        if array := _ARRAY.fullmatch(text):
            inner = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", array[1])
            quotes = _UNESCAPED if array[2] else _QUOTED
            if "..." in quotes.sub("", inner):
                raise self._row.fault("has a list that was cut short with '...'. Write out every level.")
            if quoted := quotes.findall(inner):
                return [self._level(re.sub(r"\\(['\"\\])", r"\1", single or double)) for single, double in quoted]
            if array[2] or self._lists or not inner:
                return [self._part(part) for part in inner.replace(",", " ").split()]
        if self._range(text) or (self._numeric and self._is_one_number(text)):
            return [self._part(text)]
        return [self._part(part) for part in self._split(text)]

    def _split(self, text: str) -> list[str]:
        """Split a list of values at each separator, except within a range or one of the table's levels."""
        pieces, parts, start = _SEPARATOR.split(text), [], 0
        while start < len(pieces):
            runs = {end: "".join(pieces[start:end]) for end in range(len(pieces), start, -2)}
            whole = (end for end, run in runs.items() if level_key(run) in self.known or self._range(run))
            end = next(whole, start + 1)
            parts.append(runs[end])
            start = end + 1
        return [part for part in parts if part]

    def _part(self, text: str) -> Claim:
        """What one item of a band holds."""
        folded = fold_label(text)
        if folded in _MISSING:
            return Rest.EMPTY
        if level_key(text) in self.known:
            return self._level(text)
        return Rest.OTHERS if folded in _ELSE else self._range(text) or self._level(text)

    def _level(self, text: str) -> Claim:
        """One value: its key in a column of levels, or a range of one number in a column of numbers."""
        key = level_key(text)
        if key not in self.known and self.known.keys() <= {"0", "1"}:
            key = YES_NO.get(key, key)
        if not self._numeric:
            return key
        number = self._number(key if key in ("0", "1") else text)
        if number is None:
            raise self._row.fault(
                f"has {text!r}, which is no number or range, but column {self._column.name!r} holds numbers. Write a "
                "band such as 3, [18, 25), 18-24, < 25, 65+, missing, else or 'Special: -9, -8'."
            )
        return Range(number, number)

    def _range(self, text: str) -> Range | None:
        """The range in a text such as ``[18, 25)``, ``under 25`` or ``65+``, or None if it is no range."""
        folded = fold_label(text).translate(PLAIN_SIGNS)
        for pattern in _RANGES:
            if not (match := pattern.fullmatch(folded)):
                continue
            ends = {"low": "-inf", "high": "inf", "left": "", "right": ""} | match.groupdict("")
            low, high = self._number(ends["low"]), self._number(ends["high"])
            if low is None or high is None:
                continue
            if ends["left"] in _OPEN_LEFT and math.isfinite(low):
                low = math.nextafter(low, math.inf)
            if ends["right"] in _OPEN_RIGHT and math.isfinite(high):
                high = math.nextafter(high, -math.inf)
            if low <= high:
                return Range(low, high)
            if self._numeric:
                raise self._row.fault("has a range that holds no number. Put its lower end first.")
        return None

    def _is_one_number(self, text: str) -> bool:
        """Whether the text is a single number. In a column of whole numbers, 1,2 is two of them."""
        number = self._number(text)
        return number is not None and ("," not in text or number.is_integer() or bool((self._magnitudes % 1).any()))

    def _number(self, text: str) -> float | None:
        text = text.strip().translate(PLAIN_SIGNS)
        if re.fullmatch(NUMBER, text) and not re.fullmatch(r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}", text):
            return float(text)
        if text.endswith(("-", ")")):  # in a band, these are never an accountant's minus
            return None
        readings = {float(found[0]) for found in number_readings(pa.array([text.upper()]))[0].values()}
        return next(iter(readings), None) if len(readings) < 2 else self._disambiguate(text, *sorted(readings, key=abs))

    def _disambiguate(self, text: str, decimal: float, thousands: float) -> float:
        """Read 1.500 and 1,500 as in English if the column bears that out, and otherwise only if it rules that out."""
        english, other = (decimal, thousands) if "." in text else (thousands, decimal)
        sizes = self._magnitudes[self._magnitudes > 0]
        if not len(sizes) or (self._uses_decimal_point and "." in text):
            return english
        nearer = min(english, other, key=lambda reading: abs(np.log(abs(reading) / np.median(sizes))))
        possible = sizes.min() / 10 <= abs(english) <= sizes.max() * 10
        if nearer == english or not possible:
            return nearer
        if ",000" in text:  # nobody writes 50 as 50,000
            return english
        either = f"could be {decimal:g} or {thousands:g}"
        raise self._row.fault(f"has {text!r}, which {either}. Write it as {decimal:.4f} or {thousands:g}.")

    @cached_property
    def _magnitudes(self) -> NDArray[np.float64]:
        sizes = np.abs([as_number(value) for value in self._column.values])
        return sizes[np.isfinite(sizes)]


def is_optbinning(rows: Sequence[Row]) -> bool:
    """Whether an attribute's rows are optbinning's: first a list of levels or a rounded cut, and last Missing."""
    return rows[-1].band == "Missing" and bool(_FIRST.fullmatch(rows[0].band))


def _with_true_cuts(rows: list[Row], column: Column) -> list[Row]:
    """Restore the digits that optbinning leaves off its cuts, and drop the bins that its rounding closed."""
    bins = [found for row in rows if (found := _BIN.fullmatch(row.band))]
    joined = all(lower[2] == upper[1] for lower, upper in pairwise(bins))
    if len(bins) < 2 or not joined or bins[0][1] or bins[-1][2] != "inf" or column.kind != "number":
        return rows
    if [match[0] for match in bins] != [row.band for row in rows[: len(bins)]]:  # someone has edited it
        return rows
    printed = np.array([float(match[2]) for match in bins[:-1]])
    digits = max(len(match[2].partition(".")[2]) for match in bins)
    values, counts = column.values.astype(np.float64), column.counts
    half = 0.5 * 10.0**-digits + np.abs(printed) * 1e-7  # its cuts are found in single precision
    cuts = _counted_cuts(printed, half, np.array([as_number(row.count) for row in rows[: len(bins)]]), column)
    if cuts is None:
        cuts = printed
        near = np.zeros(len(values), dtype=np.bool_)
        for low, high in zip(printed - half, printed + half, strict=True):
            near |= (values >= low) & (values <= high)
        # A cut lies midway between two values, so it is printed in full if they have fewer decimals.
        if counts[near].sum() > _MOST_IN_DOUBT * column.rows and (values.round(digits - 1) != values).any():
            raise ModelError(
                f"optbinning rounded the cuts of {column.name!r} to {digits} decimals, which leaves the band of "
                f"{counts[near].sum() / column.rows:.0%} of rows in doubt. Export the card after fit(show_digits=8) "
                "or, if the cuts are exact, add zeros to one."
            )
    spans = zip(rows, pairwise([-np.inf, *cuts, np.inf]), strict=False)
    # With an exponent, no cut can be taken for thousands.
    exact = [replace(row, band=f"[{low:.16e}, {high:.16e})") for row, (low, high) in spans if low < high]
    return exact + rows[len(bins) :]


def _counted_cuts(printed: Floats, half: Floats, fitted: Floats, column: Column) -> Floats | None:
    """Recover the cuts from each bin's count. None unless this is the table that the card was fitted on."""
    values, below = np.concatenate([[-np.inf], column.values, [np.inf]]), np.append(0, column.counts.cumsum())
    if fitted.sum() != below[-1] or not np.isin(fitted.cumsum(), below).all():
        return None
    places = np.searchsorted(below, fitted.cumsum()[:-1])
    cuts = np.clip(printed, np.nextafter(values[places], np.inf), values[places + 1])
    return cuts if (np.abs(cuts - printed) <= half).all() else None
