"""What reading a table needs to know. ``record.settings`` describes each."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    categorical: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    verbatim: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    header_line: int | None = None
    skip_lines: tuple[int, ...] = ()
    separator: str | None = None
    encoding: str | None = None
    decimal: Literal["auto", "point", "comma"] = "auto"
    date_order: Literal["auto", "dmy", "mdy", "ymd"] = "auto"
    sheet: str | None = None


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """The part that each column plays."""

    protected: tuple[str, ...]
    ignore: tuple[str, ...]
    context: tuple[str, ...]
    id: str | None
    linked: tuple[str, ...]
    separate: tuple[str, ...]
