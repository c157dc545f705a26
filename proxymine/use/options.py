"""Settings for the use test."""

from dataclasses import dataclass

from proxymine.option import option


@dataclass(frozen=True, kw_only=True)
class UseOptions:
    material_decisions: float = option(
        0.01, "use is shown if decisions change for at least this net share of the people tested", metavar="SHARE"
    )
    material_score: float = option(
        0.05, "or if the mean score moves by at least this many standard deviations of the scores", metavar="SD"
    )
    comparators: tuple[str, ...] = option(
        (),
        "a replacement of your own, in place of donors: 'relationship: Husband -> Wife'",
        metavar="TEXT",
        flag="--comparator",
    )
    max_tested: int = option(20_000, "most people changed per rule and direction; more are sampled", metavar="N")
    claimant: str | None = option(
        None, "one person, by their --id: show their outcome but for each criterion", metavar="ID"
    )
    claimant_row: int | None = option(None, "the same, by row: 1 is the first below the header", metavar="N")
    affected_rows: bool = option(False, "also write affected.csv, which lists people: handle it as you would the table")


@dataclass(frozen=True, kw_only=True)
class DecisionOptions:
    decision: str | None = option(
        None,
        "a column of recorded decisions, with its favourable value unless --favourable gives it",
        metavar="COL[=LABEL]",
    )


@dataclass(frozen=True, kw_only=True)
class QueryOptions(UseOptions):
    """The settings as ``queries`` offers them. Someone must agree to score each row, so the defaults are smaller."""

    max_tested: int = option(1000, "most people changed per rule and direction; more are sampled", metavar="N")
    query_budget: int = option(20_000, "most rows in the query file", metavar="N")
    model_columns: tuple[str, ...] = option(
        (), "a column that the model takes; only these are sent", metavar="COL", flag="--model-column"
    )
