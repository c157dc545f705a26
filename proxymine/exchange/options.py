"""The settings that ``queries`` offers on other terms than an audit does."""

from dataclasses import dataclass

from proxymine.option import option


@dataclass(frozen=True, kw_only=True)
class QueryOptions:
    """Someone must agree to score each row, so the defaults are smaller."""

    max_tested: int = option(1000, "most people changed per rule and direction; more are sampled", metavar="N")
    query_budget: int = option(20_000, "most rows in the query file", metavar="N")
    model_columns: tuple[str, ...] = option(
        (), "a column that the model takes; only these are sent", metavar="COL", flag="--model-column"
    )
