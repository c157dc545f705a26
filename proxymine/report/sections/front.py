"""Page one, which a reader may be handed without the rest. Whatever the record holds, it stays one page."""

import math

from proxymine.record.record import Record
from proxymine.report.document import Block, Bullets, Callout, Facts, Paragraph, Text, plain
from proxymine.report.phrases import ems
from proxymine.report.sections import TEMPLATES
from proxymine.report.wording import warnings

_LINES, _LINE_EMS = 52, 58
"""The room under the title, on A4 or Letter."""
_LESSER_FINDINGS = 3


def front(record: Record) -> tuple[Block, ...]:
    """As many red flags in full as there is room for, as many more in a line each, and a count of the rest."""
    red = sum(finding.flag == "red" for finding in record.findings)
    wanted = min(max(red, _LESSER_FINDINGS), len(record.findings), _LINES // 4)
    plans = [(full, max(red - full, 0)) for full in range(wanted, -1, -1) if red - full < _LINES]
    plans += [(min(wanted, 1), named) for named in range(min(red - 1, _LINES // 2), -1, -1)]
    for full, named in plans:
        blocks = _page(record, full, named)
        if sum(map(_height, blocks)) <= _LINES:
            return blocks
    return _page(record, 0, min(red, 1))


def brief(record: Record) -> tuple[Block, ...]:
    return TEMPLATES.blocks("notebook.html", record=record, cautions=warnings(record))


def _page(record: Record, full: int, named: int) -> tuple[Block, ...]:
    stated, lines, rest = record.findings[:full], record.findings[full : full + named], record.findings[full + named :]
    return TEMPLATES.blocks(
        "front.html", record=record, stated=stated, lines=lines, rest=rest, cautions=warnings(record)
    )


def _height(block: Block) -> float:
    def lines(text: Text, width: float) -> int:
        return math.ceil(ems(plain(text)) / (width * _LINE_EMS))

    match block:
        case Paragraph():
            return lines(block.text, 0.88 if block.role == "lead" else 1) + 0.5
        case Callout():
            return lines(block.text, 0.94) + 1.3
        case Bullets():
            return sum(lines(item, 0.96) + 0.2 for item in block.items) + 0.3
        case Facts():
            return sum(lines(value, 0.78) + 0.25 for _, value in block.items) + 0.3
    return 1.8
