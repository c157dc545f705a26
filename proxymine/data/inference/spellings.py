"""How trimmed text spells missing cells, numbers and dates.

Some, such as 1,234 and 01/02/2024, can be read two ways. ``Spellings`` settles those for a whole table.
"""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proxymine.data.cells import to_numpy
from proxymine.errors import InputError

BLANKS = ("", "nan", "NaN", "<NA>", "NaT")
"""Missing in any column: nothing at all, or what a program prints for it. Letter case matters: Nan is a name."""

_PANDAS_MARKS = (
    *BLANKS[:-1],
    *("NA", "N/A", "n/a", "None", "NULL", "null", "#N/A", "#N/A N/A", "#NA", "-NaN", "-nan"),
    *("1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
)
_ERRORS = ("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "\\n", "n.a.")
MARKS = (*sorted({mark.lower() for mark in BLANKS + _PANDAS_MARKS}), "?", "-", "--", ".", "–", "—", *_ERRORS)

NUMBER = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|(?i:inf|infinity))"
_CURRENCY = "(?:US|[ACR]|NZ|HK)?[$]|[£€¥₹₩₽₪₺]|USD|EUR|GBP|CHF|CAD|AUD|JPY|INR|SEK|NOK|DKK|PLN|kr[.]?|zł"
_UNIT = f"(?:{_CURRENCY}|%)"
FIGURE = f"{NUMBER}|[-+−(]?(?:{_UNIT} ?)?[-(]?[.,]?[0-9][0-9,.'’ \u00a0\u202f]*(?:[eE][+-]?[0-9]+)?{_UNIT}?[)-]?"
"""Loosely, a number in any spelling."""
EXACT_FLOATS = 2**53
"""Whole numbers below this survive being held as floats."""
_PLAIN = {ord("−"): "-"} | {
    point: unicodedata.normalize("NFKC", chr(point)) for point in (0xA0, 0x2009, 0x202F, *range(0xFF01, 0xFF1A))
}

ORDERS = {"dmy": "day, month, year", "mdy": "month, day, year", "ymd": "year, month, day"}
FIRST_SHORT_YEAR = 1930
"""A year of two digits is taken to lie in the hundred years from this one, as Excel takes it."""

_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TIME = r"[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?"
_ZONE = "(?:Z|[+-][0-9]{2}(?::?[0-9]{2})?)"
_CLOCK = rf"(?:(?:T|,? +|:)([0-9]{{1,2}}):([0-9]{{2}})(:[0-9]{{2}}(?:\.[0-9]+)?)? ?([ap]m)? ?({_ZONE}|UTC|GMT)?)?"
_SPELLINGS = (
    r"([0-9]{1,4})(?:[-/]|\. ?)([0-9]{1,2})(?:[-/]|\. ?)([0-9]{1,4})",
    r"([0-9]{1,4})(?:st|nd|rd|th|\.)?[-/ ]?([a-z]{3,9})[.,]?[-/ ]?([0-9]{2,4})",
    r"([a-z]{3,9})\.?[-/ ]([0-9]{1,2})(?:st|nd|rd|th)?,?[-/ ]([0-9]{2,4})",
)
_WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
DATE = f"(?i:{_WEEKDAY}(?:{'|'.join(_SPELLINGS)}){_CLOCK})"
_PARTS = re.compile(DATE)
_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:cut]: number for number, name in enumerate(_NAMES.split(), start=1) for cut in (3, 4, None)}

Values = tuple[NDArray[Any], tuple[str, ...]]
"""With the notes on how they were read."""
_DOTTED = r"[+-]?(?:[1-9][0-9]{0,2}\.[0-9]{3}|[0-9]{1,3})"
_LONGEST_SPAN = 80


def is_blank(trimmed: pa.Array) -> NDArray[np.bool_]:
    return _among(trimmed, BLANKS)


def is_mark(trimmed: pa.Array) -> NDArray[np.bool_]:
    """Mark texts such as NA or ?, which are missing among numbers, dates and booleans, but are levels otherwise."""
    return _among(pc.ascii_lower(trimmed), MARKS)


def missing_to_pandas(texts: pa.Array) -> NDArray[np.bool_]:
    """The marks that ``pandas.read_csv`` takes as missing, even among categories."""
    return _among(texts, _PANDAS_MARKS)


def _among(texts: pa.Array, choices: tuple[str, ...]) -> NDArray[np.bool_]:
    return to_numpy(pc.is_in(texts, pa.array(choices, texts.type)))


def matching(texts: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return to_numpy(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def all_match(texts: pa.Array, pattern: str) -> bool:
    # The first few nearly always settle it.
    return bool(matching(texts[:16], pattern).all() and matching(texts, pattern).all())


def has_leading_zeros(texts: pa.Array) -> bool:
    return bool(matching(texts, "0[0-9]+").any())


def parse_numbers(texts: pa.Array, *, padded: bool = False) -> NDArray[Any] | None:
    """Parse plain numbers, as int64 if all are whole and else as float64. None for text or codes of digits."""
    if not all_match(texts, NUMBER) or (not padded and has_leading_zeros(texts)):
        return None
    whole = all_match(texts, "[+-]?[0-9]+")
    try:
        return to_numpy(pc.utf8_ltrim(texts, "+").cast(pa.int64() if whole else pa.float64()))
    except pa.ArrowInvalid:
        return None  # Too long for int64: as floats, different codes would become one.


def number_readings(texts: pa.Array) -> tuple[dict[str, NDArray[Any]], set[str]]:
    """For each decimal mark that makes every text a number, those numbers. Also the signs, such as £, set aside."""
    if not all_match(_plain_forms(texts[:16]), FIGURE) or not all_match(texts := _plain_forms(texts), FIGURE):
        return {}, set()
    if all_match(texts, r"\([0-9]+\)|[0-9]+-"):
        return {}, set()  # the labels of a list, rather than amounts that are all negative
    signs = set(pc.unique(pc.struct_field(pc.extract_regex(texts, f"(?P<sign>{_UNIT})"), [0])).drop_null().to_pylist())
    if len(signs - {""}) > 1 or ("%" in signs and not matching(texts, ".*%.*|0").all()):
        return {}, signs - {""}  # pounds and dollars, or 5% and 0.05, are not on one scale
    bare = pc.replace_substring_regex(texts, f" ?{_UNIT} ?", "")
    bare = pc.replace_substring_regex(pc.replace_substring_regex(bare, r"^\((.*)\)$", r"-\1"), "^(.*)-$", r"-\1")
    readings = {}
    for name, mark, other in (("point", ".", ","), ("comma", ",", ".")):
        grouped = "|".join(f"[1-9][0-9]{{0,2}}(?:[{gap}][0-9]{{3}})+" for gap in (other, " ", "'’"))
        lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
        if all_match(bare, f"[+-]?(?:{grouped}{lakhs}|[0-9]*)(?:[{mark}][0-9]+)?(?:[eE][+-]?[0-9]+)?"):
            digits = pc.replace_substring(pc.replace_substring_regex(bare, f"[{other} '’]", ""), mark, ".")
            if (numbers := parse_numbers(digits)) is not None:
                readings[name] = numbers
    return readings, signs - {""}


def _plain_forms(texts: pa.Array) -> pa.Array:
    """Full-width digits, no-break spaces and the minus sign as their ASCII twins. Not ², which is no digit 2."""
    if pc.all(pc.string_is_ascii(texts)).as_py():
        return texts
    return pa.array([text.translate(_PLAIN) for text in texts.to_pylist()], texts.type)


def narrowed(numbers: NDArray[Any]) -> NDArray[Any]:
    """Turn floats that are all whole into integers, since only some formats make floats of them beside a blank."""
    if numbers.dtype.kind != "f":
        return numbers
    whole = np.all((np.abs(numbers) < EXACT_FLOATS) & (numbers == np.floor(numbers)))
    return numbers.astype(np.int64) if whole else numbers + 0.0  # Adding zero turns -0.0 into 0.0.


def parse_dates(texts: pa.Array) -> NDArray[Any] | None:
    """Moments in microseconds, in UTC where a zone is given. None unless every text is a real ISO date."""
    if not all_match(texts, f"{_DAY}(?:{_TIME}{_ZONE}?)?"):
        return None
    try:
        moments = [datetime.fromisoformat(text) for text in texts.to_pylist()]
        naive = [moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment for moment in moments]
    except (ValueError, OverflowError):
        return None
    return to_numpy(pa.array(naive, pa.timestamp("us")))


def zone_notes(texts: pa.Array) -> tuple[str, ...]:
    """A note if any of these dates names its time zone."""
    zoned = matching(texts, f".*:[0-9]{{2}}(?:[.][0-9]+)? ?(?:{_ZONE}|UTC|GMT)").any()
    return ("Times are read in UTC.",) if zoned else ()


def date_readings(texts: pa.Array, given: str) -> dict[str, NDArray[Any]]:
    """For each order of day, month and year that makes every text a real date, those dates."""
    # 1.2.10 is far more often a version or a section than a date.
    if not all_match(texts, DATE) or matching(texts, r"[0-9]{1,2}\.[0-9]\.[0-9]{1,2}").any():
        return {}
    found = [parts for text in texts.to_pylist() if (parts := _PARTS.fullmatch(text))]
    readings = {}
    for order in ORDERS if given == "ymd" else ("dmy", "mdy"):  # a short year comes first only if the user says so
        with suppress(KeyError, ValueError):
            moments = parse_dates(pa.array([_iso(parts, order) for parts in found]))
            if moments is not None and len(moments) == len(texts):
                readings[order] = moments
    return readings


def _iso(parts: re.Match[str], order: str) -> str:
    """Write a date as ISO text. A month's name or a long year overrides the ``order`` of day, month and year."""
    first, second, third = (part.lower() for part in parts.groups()[:9] if part)
    if first.isalpha():
        order = "mdy"
    elif len(first) == 4:
        order = "ymd"
    elif second.isalpha() and order == "mdy":
        order = "dmy"
    fields = dict(zip(order, (first, second, third), strict=True))
    if len(fields["y"]) not in (2, 4) or len(fields["d"]) > 2:
        raise ValueError
    year = int(fields["y"]) if len(fields["y"]) == 4 else FIRST_SHORT_YEAR + (int(fields["y"]) - FIRST_SHORT_YEAR) % 100
    month = _MONTHS[fields["m"]] if fields["m"].isalpha() else int(fields["m"])
    day = f"{year:04}-{month:02}-{int(fields['d']):02}"
    hour, minute, seconds, half, zone = parts.groups()[9:]
    if hour is None:
        return day
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    return f"{day}T{hours:02}:{minute}{seconds or ''}{'Z' if (zone or '').isalpha() else zone or ''}"


class AmbiguousColumnError(InputError):
    """A column cannot be read without a guess. Here its message goes on from "Column NAME"."""


@dataclass
class Spellings:
    """A table's decimal mark and date order: as set, or else as its unambiguous columns all agree."""

    decimal: str
    date_order: str
    semicolons: bool = False
    all_seen: bool = False
    """Until every column has been seen, none can be settled by the others."""
    marks: frozenset[str] = frozenset()
    orders: frozenset[str] = frozenset()

    def is_plain(self, texts: pa.Array, numbers: NDArray[Any]) -> bool:
        """Whether the points in some plainly written numbers are decimal marks."""
        if numbers.dtype.kind != "f":
            return True
        if not all_match(texts, _DOTTED):
            self.marks |= {"point"} if np.isfinite(numbers).all() and (numbers % 1).any() else set()
            return True
        if self.decimal != "auto":
            return self.decimal == "point"
        return self.all_seen and "comma" not in self.marks and not self.semicolons

    def numbers(self, texts: pa.Array) -> Values | None:
        """The texts as numbers, or None if some text is no number."""
        readings, signs = number_readings(texts)
        if not readings:
            return None
        notes = tuple(f"The sign {sign} is left off: 12{sign} is read as 12." for sign in signs)
        if len(readings) > 1 and not _differing(texts, readings):
            return readings["point"], notes or ("Read as numbers, though not written plainly.",)
        if len(readings) == 1:
            self.marks |= {mark := next(iter(readings))}
        elif signs & {"$", "£"} and self.decimal == "auto" and matching(texts, ".*,.*").any():
            mark = "point"  # nobody prices in thousandths of these with a decimal comma
        elif not (mark := self._settled(self.decimal, self.marks)):
            cause = f"has numbers such as {_differing(texts, readings)}, whose mark may be for decimals or thousands."
            raise AmbiguousColumnError(cause, "Give {decimal=point} or {decimal=comma}")
        return readings[mark], (f"Read as numbers with a decimal {mark}, and any other mark for thousands.", *notes)

    def dates(self, texts: pa.Array) -> Values | None:
        """The texts as dates, or None if no order makes them all real."""
        if not (readings := date_readings(texts, self.date_order)):
            return None
        order, example = next(iter(readings)), _differing(texts, readings)
        if len(readings) == 1:
            self.orders |= {order}
        elif example and not (order := self._settled(self.date_order, self.orders)):
            cause = f"has dates such as {example}, where the day or the month could come first."
            raise AmbiguousColumnError(cause, "Give {date_order=dmy} or {date_order=mdy}")
        notes = [f"Read as dates in the order {ORDERS[order]}." if example or len(readings) == 1 else "Read as dates."]
        if (short := ~matching(texts, ".*[0-9]{4}.*")).any():
            years = readings[order][short].astype("datetime64[Y]").astype(np.int64) + 1970
            if (last := years.max()) - (first := years.min()) > _LONGEST_SPAN:  # they may run across the hundred's ends
                raise AmbiguousColumnError(
                    f"has years of two digits whose century is unclear: {first % 100:02} could be {first + 100}, and "
                    f"{last % 100:02} could be {last - 100}. Save the dates with years of four digits"
                )
            notes.append(f"Years of two digits are read as {FIRST_SHORT_YEAR} to {FIRST_SHORT_YEAR + 99}.")
        return readings[order], (*notes, *zone_notes(texts))

    def found(self) -> dict[str, str]:
        """For the record, the decimal marks and date orders that were given or seen."""
        marks = self.marks | {self.decimal} - {"auto"}
        orders = [ORDERS[order] for order in sorted(self.orders | {self.date_order} - {"auto"})]
        found = {"decimal mark": " and ".join(sorted(marks)), "date order": "; ".join(orders)}
        return {name: value for name, value in found.items() if value}

    def _settled(self, given: str, seen: frozenset[str]) -> str:
        """The spelling that is ``given``, or else the only one that other columns show. Empty if there is neither."""
        return given if given != "auto" else min(seen) if self.all_seen and len(seen) == 1 else ""


def _differing(texts: pa.Array, readings: dict[str, NDArray[Any]]) -> str:
    """One of the texts on which the readings differ, in quotes. Empty if they agree."""
    first, *others = readings.values()
    differs = np.any([first != other for other in (first, *others)], axis=0)
    return repr(pc.min(pc.filter(texts, differs)).as_py()) if differs.any() else ""
