"""Words a notice for the page: as a question beside a field, with its remedies as answers to choose from."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from proxymine.app.answers import CORRECTIONS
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
ABOUT_A_COLUMN = ("categorical", "numeric", "text", "verbatim", "keep", "separate")
_CHOICES = {
    "decimal": {"point": "point", "comma": "comma"},
    "date_order": {"dmy": "day", "mdy": "month", "ymd": "year"},
}


class Remedy(NamedTuple):
    """A correction that answers a problem. It has no values if the user must type one."""

    label: str
    setting: str
    values: tuple[str, ...]


class CardOffer(NamedTuple):
    """A way to go on with a scorecard's file that was not taken."""

    label: str
    sheet: str
    as_it_is: bool = False


@dataclass
class Problem(Exception):
    """What must be answered before the case can go on. It is shown beside a field of the page."""

    field: str
    message: str
    offers: Sequence[CardOffer] = ()
    remedies: Sequence[Remedy] = ()


@contextmanager
def asked_beside(field: str) -> Iterator[None]:
    """Turns a refusal of a file into a question beside the field that took it."""
    try:
        yield
    except InputError as error:
        raise Problem(field, plainly(error.notice)) from None


def as_remedy(setting: str, *values: str) -> Remedy:
    """A correction with the words for it."""
    shown = []
    for value in values:
        column, equals, own = value.partition("=")
        in_column = f"{own.replace(',', ', ')} in “{column}”" if equals and setting not in ABOUT_A_COLUMN else ""
        shown.append(in_column or _CHOICES.get(setting, {}).get(value, value))
    label = f"{CORRECTIONS[setting]} {'; '.join(shown)}".strip()
    return Remedy("Keep every line as a row" if (setting, *values) == ("skip_line", "0") else label, setting, values)


def problem_from(notice: Notice, otherwise: str) -> Problem:
    """Puts a notice beside the field of the first setting that it names, or else beside the field ``otherwise``."""
    field = next((_FIELDS[first.name][0] for first in notice.settings[:1] if first.name in _FIELDS), otherwise)
    return Problem(field, plainly(notice), remedies=tuple(dict.fromkeys(_remedies(notice))))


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
            yield from (as_remedy(name, choice) for choice in _CHOICES[name])
        elif notice.kind == SUPPRESSED and value:
            number, _, cell = value.partition("=")[2].partition(",")
            yield Remedy(f"Count “{cell}” as {number}", name, (value,))
        elif notice.kind == COUNTED_TWICE and value:
            yield Remedy(f"“{value}” is no total: it counts different people", name, (value,))
        elif name in ("join", "missing"):  # several of these make one remedy together
            yield as_remedy(name, *(other.value for other in notice.remedies if other.name == name and other.value))
        elif name in CORRECTIONS:
            value = value or (notice.column if name in ABOUT_A_COLUMN else None)
            yield as_remedy(name, value) if value else as_remedy(name)
