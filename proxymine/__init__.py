"""Find hidden proxies for protected characteristics in tabular data, and test whether a model uses them.

Only the names in ``__all__`` are public. They load on first use, so that ``proxymine --help`` stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from proxymine.errors import InputError, ModelError

if TYPE_CHECKING:
    from proxymine.api.analyses import audit, counterfactual, finish_audit, mine, write_queries
    from proxymine.api.assertion import assert_no_new_flags
    from proxymine.api.individual import audit_individual, discount_metric, metric_from_answers, write_metric_questions
    from proxymine.api.saved import load
    from proxymine.api.tradeoffs import apply_recipe, weigh_tradeoffs
    from proxymine.record.individual import Metric
    from proxymine.record.record import Alias, Finding, Record
    from proxymine.report.result import Result
    from proxymine.rules.rule import Condition, Rule
    from proxymine.use.results import Use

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
_TYPES = ("rules.rule", "use.results", "record.record", "record.individual", "report.result")
_FUNCTIONS = ("api.saved", "api.analyses", "api.assertion", "api.individual", "api.tradeoffs")
"""The modules in which to look for a public name, those that load soonest first."""


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("proxymine.plumbing.version").VERSION
    if name not in __all__:
        raise AttributeError(f"module 'proxymine' has no attribute {name!r}")
    modules = (import_module(f"proxymine.{home}") for home in (_FUNCTIONS if name.islower() else _TYPES))
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
