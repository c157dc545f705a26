"""The further analyses that have a command of their own, and each command's report.

A new analysis adds its folder, its field in the record, its command, and an entry here.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from proxymine.analyses.causal import report as causal
from proxymine.analyses.individual import report as individual
from proxymine.analyses.tradeoffs import report as tradeoffs
from proxymine.progress import Progress
from proxymine.record.record import Record
from proxymine.record.settings import Settings
from proxymine.report import audit
from proxymine.report.outline import Outline

Rerun = Callable[[Record, Any, Settings, Any, Progress], Record]
"""Repeats a saved run on a table and a model, for ``verify``."""


@dataclass(frozen=True)
class Analysis:
    outline: Outline
    load_rerun: Callable[[], Rerun]
    """A run imports pandas, numba and scikit-learn, which a report must not wait for."""


def _causal() -> Rerun:
    from proxymine.analyses.causal.run import rerun

    return rerun


def _individual() -> Rerun:
    from proxymine.analyses.individual.run import rerun

    return rerun


def _tradeoffs() -> Rerun:
    from proxymine.analyses.tradeoffs.run import rerun

    return rerun


ANALYSES = {
    "counterfactual": Analysis(causal.OUTLINE, _causal),
    "individual": Analysis(individual.OUTLINE, _individual),
    "tradeoffs": Analysis(tradeoffs.OUTLINE, _tradeoffs),
}
_AUDIT = audit.outline(causal.AUDIT_SECTIONS, audit.methods_annex())
OUTLINES = {
    "mine": replace(_AUDIT, title="Proxy search report"),
    "audit": _AUDIT,
    **{command: analysis.outline for command, analysis in ANALYSES.items()},
}
