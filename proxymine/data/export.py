"""Cells as CSV text that a spreadsheet will not run."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,4})?", re.ASCII)


def defuse(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    start = text.lstrip()
    formula = len(start) > 1 and start[0] in "=+-@" and start != "-inf" and not PLAIN_NUMBER.fullmatch(start)
    return f"'{text}" if formula else text


def as_csv(rows: Iterable[Sequence[str]]) -> str:
    """Write rows as CSV, with a byte-order mark if they are not ASCII, since Excel needs one to read UTF-8."""
    stream = io.StringIO(newline="")
    csv.writer(stream).writerows(rows)
    text = stream.getvalue()
    return text if text.isascii() else f"\ufeff{text}"
