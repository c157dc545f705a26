"""The report on whether similar people are treated alike."""

from proxymine.analyses.individual import figures, statements
from proxymine.analyses.reporting import analysis_outline, stored
from proxymine.record.individual.options import FUNCTION_ROWS, SHARED
from proxymine.record.record import Record
from proxymine.report import charts
from proxymine.report.audit import methods_annex
from proxymine.report.outline import Outline
from proxymine.report.templating import Templates
from proxymine.report.wording import warnings

_TEMPLATES = Templates(
    "proxymine.analyses.individual", charts, figures, statements, warnings, FUNCTION_ROWS=FUNCTION_ROWS
)


def outline(record: Record) -> Outline:
    options = stored(record.individual).settings
    return analysis_outline(
        "Individual fairness report",
        "Similar people, compared within and across",
        statements.statements,
        _TEMPLATES,
        body=map(_TEMPLATES.sections, ("metric.html", "pairs.html", "bounds.html")),
        annexes=(_TEMPLATES.sections("counting.html"), methods_annex(SHARED, lambda _: options)),
    )
