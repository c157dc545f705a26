"""Which report a record gets, when it comes from a file and not from the analysis that made it."""

from proxymine.analyses.causal import report as causal
from proxymine.analyses.individual import report as individual
from proxymine.analyses.tradeoffs import report as tradeoffs
from proxymine.record.record import Record
from proxymine.report.outline import Outline, Outliner

_BY_COMMAND: dict[str, Outliner] = {
    "mine": causal.audit_outline,
    "audit": causal.audit_outline,
    "counterfactual": causal.outline,
    "individual": individual.outline,
    "tradeoffs": tradeoffs.outline,
}


def outline_of(record: Record) -> Outline:
    return _BY_COMMAND[record.command](record)
