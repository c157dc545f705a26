"""Reads a scorecard, or a table of coefficients from R or statsmodels, into rows of attribute, band and points."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import pyarrow as pa

from proxymine.data.cells import Cells, Source
from proxymine.data.inference.spellings import BLANKS, number_readings
from proxymine.data.names import title_of
from proxymine.data.readers.formats import local_path, open_source
from proxymine.data.readers.sources import SourceFile, open_file
from proxymine.data.table import Column, Table
from proxymine.data.words import fold_label, trim
from proxymine.errors import InputError, ModelError
from proxymine.models.bands import Row
from proxymine.models.labels import level_key, levels_by_key, list_labels
from proxymine.models.terms import feature_named, read_quantities
from proxymine.rules.text import format_name, format_value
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
_INTERCEPTS = ("(intercept)", "intercept", "const", "constant", "_cons")
_FACTOR = re.compile(r"(?:C|factor|as\.factor|as\.character|relevel)\((.+)\)")
_BRACKETED = re.compile(r"(.+?)\[(?:T\.)?(.*)\]")
_COMPARISON = re.compile(r"I\((.+[<>=].+)\)(?:TRUE|\[T\.True\])?")
_REFERENCE = re.compile(r"""(?:[Tt]reatment\(|ref(?:erence)? ?= ?)(["'].+?["']|\d+)\)""")
_QUOTED_NAME = re.compile(r"""Q\(["'](.+?)["']\)|`(.+?)`""")


@dataclass(frozen=True)
class Card:
    rows: tuple[Row, ...]
    base: Row | None
    path: str | None
    sha256: str | None
    is_regression: bool = False
    """Whether it is still a table of coefficients, whose rows have a term for their attribute and no band."""

    def to_frame(self) -> pd.DataFrame:
        """The card as a table that ``read_card`` reads, as it is or from a CSV file."""
        rows = [self.base, *self.rows] if self.base else self.rows
        frame = pd.DataFrame(map(vars, rows)).drop(columns="number")
        unused = [name for name, neutral in (("factor", 1), ("count", "")) if (frame[name] == neutral).all()]
        return frame.drop(columns=unused)


def is_card(model: object) -> bool:
    if isinstance(model, str | os.PathLike):
        return os.fsdecode(model).lower().endswith(_SUFFIXES)
    return isinstance(model, pd.DataFrame)


def read_card(model: Any) -> Card:
    """Read a card of bands, or a table of coefficients whose terms are still to be understood."""
    source = _open(model)
    titles = [fold_label(title_of(label)) for label in source.labels]
    place = next((place for place, title in enumerate(titles) if title in _ESTIMATES), 0)
    if place and set(titles).isdisjoint(_BANDS) and (titles[place] not in ("x", "0") or len(titles) == 2):
        return Card(tuple(_coefficient_rows(source, titles, place)), None, source.path, source.sha256, True)
    rows, bases = [], []
    for row in _card_rows(source, titles):
        if not row.band or (row.band.lower() in _NO_BAND and _BASE.fullmatch(row.attribute)):
            bases.append(row)
        elif row.attribute:
            rows.append(row)
        else:
            raise row.fault("has a band but no attribute. Name its column.")
    if not rows:
        raise ModelError("The scorecard has no bands. Give a row for each band of each attribute.")
    return Card(tuple(rows), _base_row(bases, rows), source.path, source.sha256)


def _card_rows(source: Source, titles: list[str]) -> Iterator[Row]:
    """Each line of a card with its points or factor, except headings and gaps. An empty attribute repeats the last."""
    cells = list(source.columns)
    attributes, bands = (_texts(cells[_column_position(titles, names)]) for names in (_ATTRIBUTES, _BANDS))
    columns, empty = {title: cells[titles.index(title)] for title in titles}, [""] * len(bands)
    factor_of = _numbers(columns["factor"], source, "factors") if "factor" in columns else {}
    factors = _texts(columns["factor"]) if factor_of else empty  # else words, such as the attributes' descriptions
    points, points_of, last_attribute = empty, {}, ""
    if "points" in columns or not factor_of:
        column = cells[_column_position(titles, ("points",))]
        points, points_of = _texts(column), _numbers(column, source, "points")
    counts = _texts(columns["count"]) if "count" in columns else empty
    lines = zip(attributes, bands, points, factors, counts, strict=True)
    for number, (attribute, band, given, factor, count) in enumerate(lines, start=1):
        last_attribute = attribute or last_attribute
        if not (band or given or factor or _BASE.fullmatch(attribute)):
            continue
        row = Row(number, last_attribute if band else attribute, band, count=count)
        if "%" in factor or ("%" in given and not band.casefold().startswith("each")):
            raise row.fault(
                "has a percentage for its points or factor. Write 1.3 for 30% more, in a column titled factor, or 30 "
                "for 30 points."
            )
        if given or not (factor or is_link(row)):  # a percentage is a weight, as in "60% for the written test"
            row = replace(row, points=_number_in(row, given, points_of, "points") / (100 if "%" in given else 1))
        if factor:
            row = replace(row, factor=_number_in(row, factor, factor_of, "factor"))
        if row.points and row.factor != 1:
            raise row.fault("has both points and a factor. Give each a row of its own.")
        yield row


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


def _coefficient_rows(source: Source, titles: list[str], place: int) -> Iterator[Row]:
    """Each term with its coefficient, which is in the column at ``place``, and any link that the table names."""
    terms, estimates = list(source.columns)[place - 1 : place + 1]
    numbers = {"NA": 0.0} | _numbers(estimates, source, "coefficients")  # NA is for a term that R left out
    rows = [Row(number, *texts) for number, texts in enumerate(zip(_texts(terms), _texts(estimates), strict=True), 1)]
    for row in (row for row in rows if row.attribute or row.band):
        yield row if is_link(row) else replace(row, band="", points=_number_in(row, row.band, numbers, "coefficient"))
    if {"t", "t value"} & set(titles) and not any(map(is_link, rows)):  # as least squares prints it
        yield Row(0, "total", "linear")


def _number_in(row: Row, text: str, numbers: dict[str, float], what: str) -> float:
    """The number that a row's ``text`` stands for, or an error that says ``what`` it should have been."""
    if not math.isfinite(number := numbers.get(text, math.nan)):
        neutral = 1 if what == "factor" else 0
        raise row.fault(f"has {text!r} for its {what}. Write a number, or {neutral} for none.")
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
    is_total = len(rows) == 1 and rows[0].points and math.isclose(rows[0].points, sum(band.points for band in bands))
    for row in rows:
        if row is not rows[0] or ((row.attribute or is_total) and not _BASE.fullmatch(row.attribute)):
            raise ModelError(
                f"In the scorecard, {row} has no band. Remove the row, give it a band such as 'each' or 'true' or, if "
                "it is the one row whose points everyone gets, call it 'base'.",
                "Give a cut-off with {threshold}.",
            )
    return rows[0] if rows else None


@dataclass(frozen=True)
class _Part:
    """One of the things that a term multiplies: a level of a column, a quantity, or a comparison."""

    variable: str
    level: str | None = None
    """As ``level_key`` gives it."""
    is_rule: bool = False


def card_of_coefficients(coefficients: Card, table: Table, options: Settings) -> Card:
    """Write each term as a ``when`` or an ``each`` row."""
    _refuse_levels_named_as_columns(coefficients.rows, table)
    base, terms = None, dict[Row, Sequence[_Part]]()
    for row in (row for row in coefficients.rows if not is_link(row)):
        if row.attribute.casefold() in _INTERCEPTS and not base:
            base = replace(row, attribute="intercept")
        elif not (parts := _read_term(row.attribute, table)):
            raise ModelError(
                f"In the table of coefficients, {row} is no column of the table, no level that anyone has in one, and "
                "no product, power or logarithm of those. Add it to the table as a column of that name or, if it is "
                "a level that nobody has, remove its row. In statsmodels, ^ is exclusive or, and a power is **."
            )
        elif any(set(parts) == set(other) for other in terms.values()):
            raise ModelError(f"In the table of coefficients, {row} repeats a term. Keep one model's rows alone.")
        else:
            terms[row] = parts
    _check_references(terms, table)
    rows = [written for row, parts in terms.items() if (written := _as_row(row, parts, table))]
    return Card((*rows, *_link(coefficients, options)), base, coefficients.path, coefficients.sha256)


def _refuse_levels_named_as_columns(rows: Sequence[Row], table: Table) -> None:
    """R calls the level "e" of a factor "ag" ``age``. Stop if the terms could be such levels, or columns."""
    written = {part for row in rows for part in row.attribute.split(":")}
    for factor in table.columns.values():
        if factor.ordered or factor.distinct > len(written) + 1:
            continue
        levels = {f"{factor.name}{level}": level for level in factor.values}
        both = sorted(written.intersection(levels, table.columns))
        # A column of two values under such a name is the level's own dummy.
        clashes = [name for name in both if table.column(name).distinct > 2]
        if clashes and len(levels.keys() - written) <= 1:
            raise ModelError(
                f"In the table of coefficients, {clashes[0]!r} could be a column or a level of {factor.name!r}. Write "
                f"I({clashes[0]}) for a column, and {factor.name}[{levels[clashes[0]]}] for a level."
            )


def _read_term(text: str, table: Table) -> list[_Part] | None:
    """Split an interaction at its colons. A level may hold a colon too."""
    for colon in re.finditer(":", text):
        first = _read_part(text[: colon.start()], table)
        if first and (rest := _read_term(text[colon.end() :], table)):
            return [first, *rest]
    return [part] if (part := _read_part(text, table)) else None


def _read_part(text: str, table: Table) -> _Part | None:
    """Read one part of a term, or return None if it names nothing in the table."""
    if re.search(r"\([^()]* \^ ", text) and text not in table.columns:  # R prints a power with no spaces
        return None
    if comparison := _COMPARISON.fullmatch(text):
        return _Part(comparison[1], is_rule=True)
    text = _QUOTED_NAME.sub(lambda found: found[1] or found[2], text)
    if (found := _BRACKETED.fullmatch(text)) and (column := _factor(found[1], table)):
        return _Part(column.name, level_key(found[2]))
    arithmetic = re.sub(r"\b(?:np|numpy)\.", "", text[2:-1] if re.fullmatch(r"I\(.+\)", text) else text)
    if read_quantities(arithmetic, table):
        return _Part(arithmetic)
    # R writes a level straight after its column's name, and pandas puts an underscore between them.
    readings = {
        _Part(column.name, level)
        for end in range(1, len(text))
        if (column := _factor(text[:end], table)) and (level := level_key(text[end:])) in levels_by_key(column)
    }
    return readings.pop() if len(readings) == 1 else None


def _factor(text: str, table: Table) -> Column | None:
    """The column in ``job``, ``factor(job)`` or ``C(job, Treatment('clerk'))``. Other contrasts are not read."""
    if name := feature_named(text, table):
        return table.column(name)
    if not (call := _FACTOR.fullmatch(text)) or re.search(r"\b(?:Sum|Poly|Helmert|Diff|contr\.(?!treatment))", text):
        return None
    return _factor(call[1], table) or _factor(call[1].partition(",")[0], table)


def _check_references(terms: Mapping[Row, Sequence[_Part]], table: Table) -> None:
    """Refuse a level with no row, in a main effect or an interaction, unless it is the first or the term names it."""
    named: dict[tuple[str, frozenset[str]], set[str]] = defaultdict(set)
    stated: dict[str, set[str]] = defaultdict(set)
    for row, parts in terms.items():
        if len(parts) == 1 and parts[0].level is not None:
            stated[parts[0].variable].update(level_key(name.strip("'\"")) for name in _REFERENCE.findall(row.attribute))
        for part in parts:
            if part.level is not None:
                named[part.variable, frozenset(other.variable for other in parts)].add(part.level)
    for (name, _), own in named.items():
        column = table.column(name)
        levels = levels_by_key(column)
        lacking = [value for level, value in levels.items() if level not in own]
        # The usual reference is the first level. R sorts without regard to case, and Python with it.
        firsts = {min(own | levels.keys()), next(iter(levels)) if own <= levels.keys() or column.ordered else None}
        is_plain = len(lacking) == 1 and level_key(lacking[0]) in (stated[name] or firsts)
        if lacking and not is_plain:
            raise ModelError(
                f"The table of coefficients has no row for {column.shown(lacking, 5)} of {name!r}, so its reference "
                "level is not plain. Add a row for each level, with 0 for the reference. Under sum contrasts, the "
                "last level has instead minus the sum of the others."
            )


def _as_row(row: Row, parts: Sequence[_Part], table: Table) -> Row | None:
    """The card's row for a term. None if it is of a level that nobody has."""
    quantities = [part.variable for part in parts if part.level is None and not part.is_rule]
    conditions = [part.variable for part in parts if part.is_rule]
    for part in (part for part in parts if part.level is not None):
        if (value := levels_by_key(table.column(part.variable)).get(str(part.level))) is None:
            return None
        conditions.append(f"{format_name(part.variable)} == {format_value(value)}")
    rule = " and ".join(conditions)
    if not quantities:
        return replace(row, attribute="(when)" if feature_named("when", table) else "when", band=rule)
    return replace(row, attribute=" * ".join(quantities), band=f"each when {rule}" if rule else "each")


def _link(coefficients: Card, options: Settings) -> list[Row]:
    """The row that names the link function, from the setting or the table. Else linear, unless that is in doubt."""
    if options.model_output not in (None, *LINKS):
        raise InputError.of("For a table of coefficients, {model_output} is logistic, probit, exp or linear.")
    if options.model_output:
        return [Row(0, "total", options.model_output)]
    if stated := [row for row in coefficients.rows if is_link(row)]:
        return stated
    if options.threshold is not None and 0 < options.threshold < 1:
        raise ModelError(
            f"The cut of {options.threshold:g} looks like a probability, and the table of coefficients does not say "
            "how their sum becomes one.",
            "Give {model_output=logistic} or {model_output=probit}; or {model_output=linear} to cut the sum itself.",
        )
    return [Row(0, "total", "linear")]
