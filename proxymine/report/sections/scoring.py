"""Where the scores came from, for an annex that is built in Python. A template includes ``scoring.html`` itself."""

from proxymine.record.record import Record
from proxymine.report.document import Block
from proxymine.report.templating import Templates

_TEMPLATES = Templates("proxymine.report")


def scoring(record: Record) -> tuple[Block, ...]:
    return _TEMPLATES.blocks("scoring.html", record=record)
