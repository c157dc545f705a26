"""Settings for reading a table."""

from dataclasses import dataclass
from typing import Literal

from proxymine.option import option


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    categorical: tuple[str, ...] = option((), "read this column as categories, even if it holds numbers", metavar="COL")
    text: tuple[str, ...] = option((), "read this column as free text, searched word by word", metavar="COL")
    numeric: tuple[str, ...] = option(
        (), "read this column as numbers, even with leading zeros or value labels", metavar="COL"
    )
    verbatim: tuple[str, ...] = option(
        (), "read this column as categories, each spelling its own; only empty cells are missing", metavar="COL"
    )
    keep: tuple[str, ...] = option(
        (), "search this column even if it looks like an ID; if it is protected, keep Unknown as a group", metavar="COL"
    )
    missing: tuple[str, ...] = option(
        (), "a value that means missing, in every column or in one: unknown, age=999", metavar="[COL=]VALUE"
    )
    columns: tuple[str, ...] = option((), "names for the columns of a file that has no header", metavar="NAME,NAME")
    header_line: int | None = option(
        None, "the line that names the columns; 0 if there is none", metavar="N", between=(0, 10**6)
    )
    skip_lines: tuple[int, ...] = option(
        (), "leave out this line, in place of those guessed to be no data; 0 for none", metavar="N", flag="--skip-line"
    )
    separator: str | None = option(None, "one character, or tab, spaces or ', '", metavar="CHAR")
    encoding: str | None = option(None, "the text encoding, such as cp1250 or shift_jis", metavar="NAME")
    decimal: Literal["auto", "point", "comma"] = option("auto", "the decimal mark, where 1,234 could be read two ways")
    date_order: Literal["auto", "dmy", "mdy", "ymd"] = option("auto", "how to read a date such as 01/02/03")
    sheet: str | None = option(None, "the workbook's sheet, by name or by number from 1", metavar="NAME")


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """The part that each column plays."""

    protected: tuple[str, ...] = option((), "a protected column, or an intersection such as sex+race", metavar="COL")
    ignore: tuple[str, ...] = option((), "keep this column out of the search; a model still gets it", metavar="COL")
    context: tuple[str, ...] = option((), "a column that rules may mention but that is never changed", metavar="COL")
    id: str | None = option(None, "the column that identifies a person; each person then counts once", metavar="COL")
    linked: tuple[str, ...] = option(
        (), "columns that are one variable, or a formula such as 'hourly = pay / hours'", metavar="COL,COL"
    )
    separate: tuple[str, ...] = option(
        (), "a column or one-hot variable that is not to be tied to others", metavar="COL"
    )
