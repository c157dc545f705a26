"""Reads a scorecard's file or DataFrame into rows of attribute, band, points and factor."""

import math
import os
import re
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import pyarrow as pa

from proxymine.data.cells import Cells, Source
from proxymine.data.inference.spellings import BLANKS, number_readings
from proxymine.data.names import title_of
from proxymine.data.readers.formats import local_path, open_source
from proxymine.data.readers.sources import SourceFile, open_file
from proxymine.data.words import fold_label, trim
from proxymine.errors import InputError, ModelError
from proxymine.models.labels import list_labels
from proxymine.settings.declared import Settings

_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
_ATTRIBUTES, _BANDS = ("attribute", "variable"), ("band", "bin")
_ESTIMATES = ("estimate", "coef", "coef.", "coefficient", "coefficients", "x", "0")
"""Titles of a column of coefficients. The last two are what R and pandas call a bare vector."""
LINKS = {"logistic": "the probability", "probit": "the probability", "exp": "the amount", "linear": "the total"}
"""The functions of a total that a card may name, and what each gives."""
_LINKS_NAMED = {"Logit": "logistic", "Probit": "probit", "Poisson": "exp", "Log": "exp", "OLS": "linear"}
_BASE = re.compile(
    r"(?i)\(?(?:(?:base|start|starting)[ _]?(?:points|score|premium|rate|value)?|intercept_?|const|constant)\)?"
)
_NO_BAND = ("", "-", "–", "—", "na", "n/a", "none")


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


@dataclass(frozen=True)
class Card:
    rows: tuple[Row, ...]
    base: Row | None
    path: str | None
    sha256: str | None
    coefficient_titles: list[str] | None = None
    """Only set for a table of coefficients. Its rows then have a term for their attribute, and no band."""

    def to_frame(self) -> pd.DataFrame:
        """The card as a table that ``read_card`` reads, as it is or from a CSV file."""
        rows = [self.base, *self.rows] if self.base else self.rows
        frame = pd.DataFrame(map(vars, rows)).drop(columns="number")
        return frame.drop(
            columns=[name for name, none in (("factor", 1), ("count", "")) if (frame[name] == none).all()]
        )


def is_card(model: object) -> bool:
    if isinstance(model, str | os.PathLike):
        return os.fsdecode(model).lower().endswith(_SUFFIXES)
    return isinstance(model, pd.DataFrame)


def read_card(model: Any) -> Card:
    """Read a card of bands, or a table of coefficients whose terms are still to be understood."""
    source = _open(model)
    titles = [fold_label(title_of(label)) for label in source.labels]
    cells = list(source.columns)
    estimates = next((place for place, title in enumerate(titles) if title in _ESTIMATES), 0)
    if estimates and set(titles).isdisjoint(_BANDS) and (titles[estimates] not in ("x", "0") or len(titles) == 2):
        return Card(
            _coefficient_rows(cells[estimates - 1], cells[estimates], source), None, source.path, source.sha256, titles
        )
    attributes, bands = (_texts(cells[_column_position(titles, names)]) for names in (_ATTRIBUTES, _BANDS))
    optional = {title: _texts(cells[titles.index(title)]) for title in ("count", "factor") if title in titles}
    counts, factors = (optional.get(title, [""] * len(bands)) for title in ("count", "factor"))
    factor_of = _numbers(cells[titles.index("factor")], source, "factors") if "factor" in titles else {}
    factors = factors if factor_of else [""] * len(bands)  # a column of words, such as the attributes' descriptions
    if factor_of and "points" not in titles:
        points, points_of = [""] * len(bands), {}
    else:
        column = cells[_column_position(titles, ("points",))]
        points, points_of = _texts(column), _numbers(column, source, "points")
    rows, bases, last_attribute = [], [], ""
    lines = zip(attributes, bands, points, factors, counts, strict=True)
    for number, (attribute, band, given, factor, count) in enumerate(lines, start=1):
        last_attribute = attribute or last_attribute
        if not (band or given or factor or _BASE.fullmatch(attribute)):  # a heading, or a gap
            continue
        row = Row(number, last_attribute if band else attribute, band, count=count)
        if given or not (factor or is_link(row)):
            row = replace(row, points=_number_in(row, given, points_of, "points"))
        if "%" in given and band.casefold().startswith("each"):  # a weight, as in "60% for the written test"
            row = replace(row, points=row.points / 100)
        elif "%" in given:
            raise ModelError(
                f"In the scorecard, {row} has a percentage for its points. Write 30 for 30 points or, for 30% more, "
                "1.3 in a column titled factor."
            )
        if "%" in factor:
            raise ModelError(f"In the scorecard, {row} has a percentage for its factor. Write 1.3 for 30% more.")
        if factor:
            row = replace(row, factor=_number_in(row, factor, factor_of, "factor"))
        if row.points and row.factor != 1:
            raise ModelError(f"In the scorecard, {row} has both points and a factor. Give each a row of its own.")
        if not band or (band.lower() in _NO_BAND and _BASE.fullmatch(attribute)):
            bases.append(row)
        elif last_attribute:
            rows.append(row)
        else:
            raise ModelError(f"In the scorecard, row {number} has the band {band!r} but no attribute. Name its column.")
    if not rows:
        raise ModelError("The scorecard has no bands. Give a row for each band of each attribute.")
    return Card(tuple(rows), _base_row(bases, rows), source.path, source.sha256)


def is_link(row: Row) -> bool:
    """Whether the row names a function of the total, as ``total,logistic`` does."""
    return fold_label(row.attribute) in ("total", "(total)") and fold_label(row.band) in LINKS


def _open(model: Any) -> Source:
    """The card's cells, from a DataFrame, a printed summary or any other file."""
    try:
        if isinstance(model, pd.DataFrame):
            terms_in_index = set(_BANDS).isdisjoint(map(fold_label, map(str, model))) and model.index.dtype.kind == "O"
            return open_source((model.reset_index() if terms_in_index else model).map(_joined), Settings())
        if (printed := _statsmodels_summary(file := open_file(local_path(os.fsdecode(model))[0]))) is not None:
            return replace(open_source(printed, Settings()), path=os.fsdecode(model), sha256=file.sha256)
        # Keep every line, or a last band called "average" would be skipped as a table's footer.
        return open_source(model, Settings(skip_lines=(0,)))
    except InputError as error:
        alone = "Options for reading apply only to the table, so save the card alone, as one plain sheet or CSV."
        why = f"{error.notice.cause()} {alone}" if error.notice.settings else error
        raise ModelError(f"Cannot read the scorecard. {why}") from error


def _statsmodels_summary(file: SourceFile) -> pd.DataFrame | None:
    """The coefficients in ``summary().as_csv()``, which stacks several tables and quotes no comma. Else None."""
    text = file.content.to_pybytes().decode(errors="replace")
    if not (header := re.search(r"(?m)^ +, +coef +, +std err *, +([tz]) .*\n", text)):
        return None
    rows = [line.rsplit(",", 6)[:2] for line in text[header.end() :].splitlines() if line.count(",") >= 6]
    if len(re.findall(r", +coef +,", text)) > 1:
        raise ModelError("The summary holds more than one table of coefficients. Keep one equation's rows alone.")
    if named := re.search(r"(?m)^(?:Model|Link Function): *,(\w+)", text[max(text.find("Link Function:"), 0) :]):
        rows += [["total", _LINKS_NAMED[named[1]]]] if named[1] in _LINKS_NAMED else []
    return pd.DataFrame(rows, columns=["term", "coef"]).assign(**{header[1]: ""})


def _coefficient_rows(terms: Cells, estimates: Cells, source: Source) -> tuple[Row, ...]:
    numbers = {"NA": 0.0} | _numbers(estimates, source, "coefficients")  # NA is for a term that R left out
    rows = []
    for number, (term, text) in enumerate(zip(_texts(terms), _texts(estimates), strict=True), start=1):
        if is_link(row := Row(number, term, text)):
            rows.append(row)
        elif term or text:
            rows.append(Row(number, term, "", _number_in(row, text, numbers, "coefficient")))
    return tuple(rows)


def _number_in(row: Row, text: str, numbers: dict[str, float], what: str) -> float:
    if not math.isfinite(number := numbers.get(text, math.nan)):
        neutral = 1 if what == "factor" else 0
        raise ModelError(f"In the scorecard, {row} has {text!r} for its {what}. Write a number, or {neutral} for none.")
    return number


def _joined(cell: Any) -> Any:
    """Write an array of levels, as optbinning's frames hold them, as one text."""
    return "%,%".join(map(str, cell)) + "%,%" if pd.api.types.is_list_like(cell) else cell


def _column_position(titles: list[str], names: tuple[str, ...]) -> int:
    places = [place for place, title in enumerate(titles) if title in names]
    if len(places) != 1:
        raise ModelError(
            f"The scorecard has {'more than one' if places else 'no'} column {' or '.join(map(repr, names))}: its "
            f"columns are {list_labels(titles)}. Give it one each of attribute, band and points, or else a "
            "column of terms and then one titled estimate."
        )
    return places[0]


def _texts(cells: Cells) -> list[str]:
    texts = [trim(str(value)) for value in cells.distinct.to_pylist()]
    return ["" if code < 0 or texts[code] in BLANKS else texts[code] for code in cells.codes]


def _numbers(cells: Cells, source: Source, what: str) -> dict[str, float]:
    """Parse the texts that are numbers, all with one decimal mark."""
    written, pointed = _texts(cells), cells.pointed or not cells.textual
    # Alone, (4) would be read as a list's label. Beside a zero it is an accountant's -4.
    by_text = {text: number_readings(pa.array([text.replace("–", "-"), "0"]))[0] for text in set(written) if text}
    by_text = {text: readings for text, readings in by_text.items() if readings}
    marks = [mark for mark in ("point", "comma") if all(mark in readings for readings in by_text.values())]
    ambiguous = [text for text, readings in by_text.items() if len({found[0] for found in readings.values()}) > 1]
    if not marks:
        raise ModelError(f"The scorecard's {what} mix decimal points with decimal commas. Write them all one way.")
    if len(marks) > 1 and ambiguous and not pointed and (source.semicolons or "," in "".join(ambiguous)):
        raise ModelError(
            f"The scorecard has {what} such as {min(ambiguous)!r}, where the mark could set off decimals or thousands. "
            "Leave out a thousands mark, or add a fourth decimal."
        )
    return {text: float(readings[marks[0]][0]) for text, readings in by_text.items()}


def _base_row(rows: list[Row], bands: list[Row]) -> Row | None:
    """The base points, which everyone gets, from the ``rows`` that have no band. A doubtful row is refused."""
    if len(rows) > 1:
        raise ModelError(
            f"The scorecard has {len(rows)} rows with no band, among them {rows[0]} and {rows[1]}, and "
            "only one can hold the base points. Give the others a band, or remove them."
        )
    if not rows:
        return None
    is_total = math.isclose(rows[0].points, sum(band.points for band in bands)) and rows[0].points != 0
    if (rows[0].attribute or is_total) and not _BASE.fullmatch(rows[0].attribute):
        raise ModelError(
            f"In the scorecard, {rows[0]} has no band. Remove the row, give it a band such as 'each' or 'true' or, if "
            "everyone gets these points, call it 'base'.",
            "Give a cut-off with {threshold}.",
        )
    return rows[0]
