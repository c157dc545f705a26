"""The counterfactual report, and the sections that a graph or a true outcome adds to an audit's."""

from proxymine.analyses import reporting
from proxymine.analyses.causal import figures, statements
from proxymine.record.causal.options import SHARED
from proxymine.record.record import Record
from proxymine.report import charts
from proxymine.report.audit import methods_annex, outline_with
from proxymine.report.outline import Outline
from proxymine.report.templating import Templates
from proxymine.report.wording import warnings

_TEMPLATES = Templates(
    "proxymine.analyses.causal", charts, figures, reporting, statements, warnings, VERDICTS=statements.VERDICTS
)
AUDIT_SECTIONS = (_TEMPLATES.sections("audit.html"),)


def audit_outline(record: Record) -> Outline:
    return outline_with(record, AUDIT_SECTIONS, methods_annex())


def outline(record: Record) -> Outline:
    options = reporting.stored(record.counterfactual).settings
    return reporting.analysis_outline(
        "Counterfactual report",
        "But for",
        statements.statements,
        _TEMPLATES,
        body=map(_TEMPLATES.sections, ("effects.html", "sensitivity.html")),
        annexes=(_TEMPLATES.sections("equations.html"), methods_annex(SHARED, lambda _: options)),
    )
