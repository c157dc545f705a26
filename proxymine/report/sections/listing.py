"""Flags in the cells of a table that is built in Python. A template uses the macro ``short_badge``."""

from proxymine.record.record import Flag
from proxymine.report.document import Badge, Span

SHORT_BADGES: dict[Flag, Span] = {"red": Badge("Red", "red"), "amber": Badge("Amber", "amber"), "none": "None"}
