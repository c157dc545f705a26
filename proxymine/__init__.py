"""Find hidden proxies for protected characteristics in tabular data, and test whether a model uses them.

Only the names in ``__all__`` are public. They load on first use, so that ``proxymine --help`` stays quick.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from proxymine.errors import InputError, ModelError

if TYPE_CHECKING:
    from proxymine.api.analyses import audit, finish_audit, mine, write_queries
    from proxymine.api.assertion import assert_no_new_flags
    from proxymine.api.counterfactual import counterfactual
    from proxymine.api.individual import audit_individual, discount_metric, metric_from_answers, write_metric_questions
    from proxymine.api.saved import load
    from proxymine.api.tradeoffs import apply_recipe, weigh_tradeoffs
    from proxymine.record.individual.results import Metric
    from proxymine.record.record import Alias, Finding, Record
    from proxymine.result import Result
    from proxymine.rules.rule import Condition, Rule
    from proxymine.use.results import Use

__version__ = "0.1.0"
__all__ = [
    "Alias",
    "Condition",
    "Finding",
    "InputError",
    "Metric",
    "ModelError",
    "Record",
    "Result",
    "Rule",
    "Use",
    "apply_recipe",
    "assert_no_new_flags",
    "audit",
    "audit_individual",
    "counterfactual",
    "discount_metric",
    "finish_audit",
    "load",
    "metric_from_answers",
    "mine",
    "weigh_tradeoffs",
    "write_metric_questions",
    "write_queries",
]
_HOMES = (
    *("rules.rule", "use.results", "record.record", "result", "api.saved", "api.analyses", "api.assertion"),
    *("api.individual", "api.counterfactual", "api.tradeoffs"),
)
"""Lightest first, so that a name loads no more than it needs."""


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'proxymine' has no attribute {name!r}")
    modules = (import_module(f"proxymine.{home}") for home in _HOMES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


class _Package(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        """Importing audit.py would otherwise put that module in the place of the function ``audit``."""
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
