"""The report on trade-offs: the choices first, then the audit that they start from."""

import json

from proxymine.analyses import reporting
from proxymine.analyses.causal.report import AUDIT_SECTIONS
from proxymine.analyses.tradeoffs import figures
from proxymine.analyses.tradeoffs.statements import Search, statements
from proxymine.record.record import Record
from proxymine.record.tradeoffs.options import SHARED
from proxymine.report import audit, charts, wording
from proxymine.report.outline import Outline
from proxymine.report.templating import Templates

_TEMPLATES = Templates(
    "proxymine.analyses.tradeoffs",
    *(charts, figures, reporting, wording.warnings, json.dumps, vars),
    search_of=Search.of,
    POLICY_LETTERS=figures.POLICY_LETTERS,
)
_WITH_OUTCOME = ("remedies.html", "risks.html", "frontier.html", "label_bias.html")


def outline(record: Record) -> Outline:
    found = reporting.stored(record.tradeoffs)
    audited = audit.outline_with(record, AUDIT_SECTIONS, audit.methods_annex(SHARED, lambda _: found.settings))
    own = map(_TEMPLATES.sections, ("alternatives.html", *(_WITH_OUTCOME if found.qualified else ())))
    return reporting.analysis_outline(
        "Trade-off report",
        "Remedies and their costs, by",
        statements,
        _TEMPLATES,
        body=(*own, *audited.body),
        annexes=(_TEMPLATES.sections("measurement.html"), *audited.annexes),
    )
