"""Turns a table of coefficients, with its terms as R or statsmodels names them, into a card."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from proxymine.data.table import Column, Table
from proxymine.errors import InputError, ModelError
from proxymine.models.cards import LINKS, Card, Row, is_link
from proxymine.models.labels import level_key, levels_by_key
from proxymine.models.terms import feature_named, read_quantities
from proxymine.rules.text import format_name, format_value
from proxymine.settings.declared import Settings

_INTERCEPTS = ("(intercept)", "intercept", "const", "constant", "_cons")
_FACTOR = re.compile(r"(?:C|factor|as\.factor|as\.character|relevel)\((.+)\)")
_BRACKETED = re.compile(r"(.+?)\[(?:T\.)?(.*)\]")
_COMPARISON = re.compile(r"I\((.+[<>=].+)\)(?:TRUE|\[T\.True\])?")
_REFERENCE = re.compile(r"""(?:[Tt]reatment\(|ref(?:erence)? ?= ?)(["'].+?["']|\d+)\)""")
_QUOTED_NAME = re.compile(r"""Q\(["'](.+?)["']\)|`(.+?)`""")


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
        elif re.search(r"\([^()]* \^ ", row.attribute):  # R prints a power with no spaces
            raise ModelError(
                f"In the table of coefficients, {row} has ^, which statsmodels takes for exclusive or. Add the term "
                "to the table as a column and name the row after it or, if it was fitted as a power, write **."
            )
        elif not (parts := _read_term(row.attribute, table)):
            raise ModelError(
                f"In the table of coefficients, {row} is no column of the table, no level that anyone has in one, and "
                "no product, power or logarithm of those. Add it to the table as a column of that name or, if it is "
                "a level that nobody has, remove its row."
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
    least_squares = not {"t", "t value"}.isdisjoint(coefficients.coefficient_titles or ())
    if options.threshold is not None and 0 < options.threshold < 1 and not least_squares:
        raise ModelError(
            f"The cut of {options.threshold:g} looks like a probability, and the table of coefficients does not say "
            "how their sum becomes one.",
            "Give {model_output=logistic} or {model_output=probit}; or {model_output=linear} to cut the sum itself.",
        )
    return [Row(0, "total", "linear")]
