"""The public functions."""

from proxymine.api.analyses import audit, finish_audit, mine, write_queries
from proxymine.api.assertion import assert_no_new_flags
from proxymine.api.counterfactual import counterfactual
from proxymine.api.individual import audit_individual, discount_metric, metric_from_answers, write_metric_questions
from proxymine.api.tradeoffs import weigh_tradeoffs
from proxymine.result import Result, load

__all__ = [
    "Result",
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
