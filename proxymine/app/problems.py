"""Words a notice for the page: as a question beside a field, with its remedies as answers to choose from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from proxymine.app.answers import Correction
from proxymine.data.counts import COUNTED_TWICE, SUPPRESSED
from proxymine.errors import InputError
from proxymine.notices import Notice, Setting, as_words

_FIELDS = {
    "sheet": ("sheet", "the chosen sheet"),
    "header_line": ("header_line", "the line that names the columns"),
    "skip_line": ("header_line", "a line to leave out"),
    "counts": ("count_columns", "the columns of counts"),
    "protected": ("protected", "the groups to compare"),
    "focus": ("focus", "the claimant’s group"),
    "decision": ("decision", "the decision"),
    "adverse": ("decision", "the unwanted outcomes"),
    "favourable": ("model_better", "the wanted answer"),
    "threshold": ("selection", "the cut"),
    "top": ("selection", "the selection"),
    "control": ("controls", "the factors to weigh"),
    "by": ("by", "the breakdown"),
    "where": ("pool", "the pool’s rule"),
    "ignore": ("ignore", "the columns filled in later"),
    "id": ("id", "the column that identifies a person"),
    "cluster": ("cluster", "the column that ties rows together"),
    "model": ("card", "the scorecard"),
    "model_column": ("sent", "the columns to send"),
    "outcome": ("outcome", "the true result"),
}
"""For each setting that the page asks about: its field, and what to call it in a sentence."""
CORRECTIONS = {
    "categorical": "Read as categories:",
    "numeric": "Read as numbers:",
    "text": "Read as free text:",
    "verbatim": "Keep each spelling apart:",
    "keep": "Keep as it is:",
    "missing": "Treat as blank:",
    "join": "Treat as one value:",
    "separate": "Do not tie to other columns:",
    "bands": "Cut into bands at",
    "columns": "Name the columns, with commas between:",
    "separator": "Cells are parted by",
    "encoding": "Read it in the encoding",
    "decimal": "The decimal mark is a",
    "date_order": "Dates start with the",
    "header_line": "The columns are named on line",
    "skip_line": "Leave out line",
}
ABOUT_A_COLUMN = ("categorical", "numeric", "text", "verbatim", "keep", "separate")
_CHOICES = {
    "decimal": {"point": "point", "comma": "comma"},
    "date_order": {"dmy": "day", "mdy": "month", "ymd": "year"},
}


@dataclass(frozen=True)
class Remedy:
    """An answer to a problem. It has no values if the user must type one."""

    setting: str
    values: tuple[str, ...]
    words: str = ""

    @property
    def label(self) -> str:
        if (self.setting, self.values) == ("skip_line", ("0",)):
            return "Keep every line as a row"
        return self.words or f"{CORRECTIONS[self.setting]} {'; '.join(map(self._shown, self.values))}".strip()

    def _shown(self, value: str) -> str:
        column, equals, own = value.partition("=")
        if equals and self.setting not in ABOUT_A_COLUMN:
            return f"{own.replace(',', ', ')} in “{column}”"
        return _CHOICES.get(self.setting, {}).get(value, value)


@dataclass(frozen=True)
class CardOffer:
    """A way to go on with a scorecard's file that was not taken."""

    label: str
    sheet: str
    as_it_is: bool = False


@dataclass(frozen=True)
class Problem:
    """A message to show beside a field of the page."""

    field: str
    message: str
    remedies: tuple[Remedy, ...] = ()
    offers: tuple[CardOffer, ...] = ()


class Unanswered(Exception):
    """A question that must be answered before anything can run."""

    def __init__(self, field: str, message: str, *offers: CardOffer) -> None:
        super().__init__(message)
        self.problem = Problem(field, message, offers=offers)


@contextmanager
def asked_beside(field: str) -> Iterator[None]:
    """Turns a refusal of a file into a question beside the field that took it."""
    try:
        yield
    except InputError as error:
        raise Unanswered(field, plainly(error.notice)) from None


def describe(correction: Correction) -> str:
    return Remedy(correction.setting, (correction.value,)).label


def problem_from(notice: Notice, otherwise: str) -> Problem:
    """Puts a notice beside the field of the first setting that it names, or else beside the field ``otherwise``."""
    field = next((_FIELDS[first.name][0] for first in notice.settings[:1] if first.name in _FIELDS), otherwise)
    return Problem(field, plainly(notice), tuple(dict.fromkeys(_remedies(notice))))


def plainly(text: str) -> str:
    """A notice in the page's words. A remedy that names settings is left out, since the page asks for those."""
    notice = Notice(text)
    words = notice.cause(_in_words) if notice.remedies else notice.worded(_in_words)
    starts_with_setting = next(filter(None, notice.parts), None) in notice.settings
    return words[0].upper() + words[1:] if starts_with_setting else words


def _in_words(setting: Setting) -> str:
    words = _FIELDS[setting.name][1] if setting.name in _FIELDS else as_words(setting)
    return words if setting.value is None else f"{words} “{setting.value}”"


def _remedies(notice: Notice) -> Iterator[Remedy]:
    for name, value in notice.remedies:
        if name in _CHOICES:
            yield from (Remedy(name, (choice,)) for choice in _CHOICES[name])
        elif notice.kind == SUPPRESSED and value:
            number, _, cell = value.partition("=")[2].partition(",")
            yield Remedy(name, (value,), f"Count “{cell}” as {number}")
        elif notice.kind == COUNTED_TWICE and value:
            yield Remedy(name, (value,), f"“{value}” is no total: it counts different people")
        elif name in ("join", "missing"):  # several of these make one remedy together
            yield Remedy(name, tuple(other.value for other in notice.remedies if other.name == name and other.value))
        elif name in CORRECTIONS:
            value = value or (notice.column if name in ABOUT_A_COLUMN else None)
            yield Remedy(name, (value,) if value else ())
