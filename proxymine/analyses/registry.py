"""The further analyses that have a command of their own. A new one adds its folder, and an entry here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from proxymine.analyses.causal import run as causal
from proxymine.analyses.individual import run as individual
from proxymine.analyses.tradeoffs import run as tradeoffs
from proxymine.progress import Progress
from proxymine.record.record import Record
from proxymine.record.settings import Settings


@dataclass(frozen=True)
class Analysis:
    rerun: Callable[[Record, Any, Settings, Any, Progress], Record]
    """Repeats a saved run on a table and a model, for ``verify``."""


ANALYSES = {
    "counterfactual": Analysis(causal.rerun),
    "individual": Analysis(individual.rerun),
    "tradeoffs": Analysis(tradeoffs.rerun),
}
