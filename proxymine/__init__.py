"""Find hidden proxies for protected characteristics in tabular data, and test whether a model uses them.

Only the names in ``__all__`` are public. They load on first use, so that ``proxymine --help`` stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from proxymine.errors import InputError, ModelError

if TYPE_CHECKING:
    from proxymine.api.analyses import audit, finish_audit, mine, write_queries
    from proxymine.api.assertion import assert_no_new_flags
    from proxymine.api.counterfactual import counterfactual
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
_HOMES = {
    "rules.rule": "Condition Rule",
    "use.results": "Use",
    "record.record": "Alias Finding Record",
    "record.individual": "Metric",
    "report.result": "Result",
    "api.saved": "load",
    "api.analyses": "audit finish_audit mine write_queries",
    "api.assertion": "assert_no_new_flags",
    "api.counterfactual": "counterfactual",
    "api.individual": "audit_individual discount_metric metric_from_answers write_metric_questions",
    "api.tradeoffs": "apply_recipe weigh_tradeoffs",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("proxymine.plumbing.version").VERSION
    for home, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"proxymine.{home}"), name)
    raise AttributeError(f"module 'proxymine' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
