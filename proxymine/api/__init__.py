"""The public functions, and the types that they return."""

from proxymine.analyses.individual.results import Metric
from proxymine.api.analyses import audit, finish_audit, mine, write_queries
from proxymine.api.assertion import assert_no_new_flags
from proxymine.api.counterfactual import counterfactual
from proxymine.api.individual import audit_individual, discount_metric, metric_from_answers, write_metric_questions
from proxymine.api.tradeoffs import apply_recipe, weigh_tradeoffs
from proxymine.record.record import Alias, Finding, Record
from proxymine.result import Result, load
from proxymine.rules.rule import Condition, Rule
from proxymine.use.results import Use

__all__ = [
    "Alias",
    "Condition",
    "Finding",
    "Metric",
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
