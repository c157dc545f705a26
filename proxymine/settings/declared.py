"""Every setting of a run, as the user gives it and the record stores it.

This is the one place where a setting is declared. Its flag, its keyword and its key all follow from it.
"""

from dataclasses import Field, dataclass, fields
from functools import partial
from typing import Any, Literal

from proxymine.settings.option import option

MOST_TESTED = 20_000
"""The default. With any other number, every rule is tested on that many people, with no early stop."""
QUERY_FILE_ROWS = 20_000
"""The default budget of a query file. Someone must agree to score each row, so it is small."""

_capacity = partial(option, section="capacity")
_strategy = partial(option, section="strategy")
_model = partial(option, section="model")
_use = partial(option, section="use")
_decisions = partial(option, section="decisions")
_weights = partial(option, section="weights")
_causes = partial(option, section="causes")
_report = partial(option, section="report")
_reading = partial(option, section="reading")
_dask = partial(option, section="dask")


@dataclass(frozen=True, kw_only=True)
class Settings:
    protected: tuple[str, ...] = _capacity((), "a protected column, or an intersection such as sex+race")
    ignore: tuple[str, ...] = _capacity(
        (), "keep this column out of the search and of query files; a local model still gets it"
    )
    context: tuple[str, ...] = _capacity((), "a column that rules may mention but that is never changed")
    id: str | None = _capacity(None, "the column that identifies a person, who may have several rows")
    linked: tuple[str, ...] = _capacity(
        (), "columns that are one variable, or a formula such as 'hourly = pay / hours'", metavar="COL,COL"
    )
    separate: tuple[str, ...] = _capacity((), "a column or one-hot variable that is not to be tied to others")
    bands: tuple[str, ...] = _capacity((), "where to cut a numeric protected column: age=40,60,65", metavar="COL=CUTS")
    rules: tuple[str, ...] = _capacity((), "a rule of your own, always listed", metavar="TEXT", flag="--rule")
    depth: int = _capacity(3, "most conditions in a rule", between=(1, 12))
    max_cuts: int = _capacity(512, "most cut points in a column of numbers or dates", between=(1, 60000))
    max_words: int = _capacity(5000, "most words, and most phrases, searched in a text column", between=(1, 60000))
    correction: Literal["search-space", "holdout"] = _capacity("search-space", "how bounds allow for the search")
    alpha: float = _capacity(0.05, "the chance that any bound is wrong", metavar="P", between=(1e-12, 0.5))
    deterministic_strength: float = _capacity(
        0.95, "observed strength needed for near-deterministic", metavar="S", between=(0.01, 1)
    )
    deterministic_bound: float = _capacity(
        0.75, "bound needed for near-deterministic", metavar="S", between=(0.01, 0.9999)
    )
    statistical_bound: float = _capacity(0.25, "bound needed for statistical", metavar="S", between=(0.0001, 0.9999))
    max_findings: int = _capacity(
        15,
        "most findings of each lesser grade per protected column; above 30, of longer strong rules too",
        between=(0, 100000),
    )
    predict_from: tuple[str, ...] = _capacity(
        (), "also measure how well these columns together predict each group", metavar="COL,COL"
    )
    prediction_rows: int = _capacity(
        6000, "most people used to measure predictive capacity; 0 skips it", between=(0, 10**9)
    )
    seed: int = _capacity(0, "seed for every random choice", between=(0, 2**32 - 1))

    search: Literal["auto", "beam", "evolution", "exhaustive", "pysubgroup"] = _strategy("auto", "the search strategy")
    objective: Literal["strength", "mutual-information", "auc"] = _strategy(
        "strength", "what the search ranks rules by"
    )
    pysubgroup_algorithm: Literal["beam", "dfs", "simple-dfs", "best-first", "apriori"] = _strategy(
        "beam", "the algorithm for {search=pysubgroup}"
    )
    beam_width: int = _strategy(20, "rules kept at each length, per group and link", between=(1, 2000))
    effort: float = _strategy(
        1.0, "scales the work allowed to the evolutionary and exhaustive searches", metavar="X", between=(0.001, 10000)
    )
    permutations: int = _strategy(0, "repeat the search this many times on shuffled labels", between=(0, 100000))

    favourable: str | None = _model(
        None,
        "the outcome that a person would want: high scores, low scores, or labels such as A,B",
        metavar="high|low|LABEL",
    )
    threshold: float | None = _model(
        None, "the score at which the decision changes; a score equal to it counts as high", metavar="T"
    )
    top: str | None = option(
        None,
        "select the best scores instead: 10, 5%, or 'Position: Lieutenant=10, Captain=9'; ties at the cut go through",
        metavar="N|SHARE|'COL: LEVEL=N, ...'",
        section="ranking",
    )
    trust_pickle: bool = _model(False, "load a pickle or joblib file, which runs whatever code it holds", outside=True)
    model_columns: tuple[str, ...] = _model(
        (),
        "a column that the model takes, in its order, if it does not name its own; a query file holds only these",
        flag="--model-column",
    )
    model_output: str | None = _model(
        None,
        "which output of an endpoint, or an ONNX or MLflow model, is the score, counting from 0",
        metavar="NAME[:POSITION]",
    )
    model_missing: float | None = _model(
        None, "a number that the model is to receive as a missing cell, such as XGBoost's missing=-999", metavar="X"
    )
    scoring: Literal["auto", "model"] = _model(
        "auto", "auto scores trees and linear models with a checked, compiled copy; model asks only the model itself"
    )
    endpoint_batch: int = _model(1000, "rows in one request to an endpoint", between=(1, 10**6))
    endpoint_timeout: float = _model(60.0, "seconds to wait for one request", metavar="S", between=(0.01, 86_400))
    query_budget: int = _model(
        1_000_000,
        f"most rows to send to an endpoint, retries included, or in a query file (there {QUERY_FILE_ROWS} by default)",
        between=(1, 10**12),
        outside=True,
    )

    material_decisions: float = _use(
        0.01,
        "use is shown if decisions change for this net share of the people tested; less for rare outcomes",
        metavar="SHARE",
        between=(0, 1),
    )
    material_score: float = _use(
        0.05,
        "or if the mean score moves by at least this many standard deviations of the scores",
        metavar="SD",
        between=(0, 10**6),
    )
    comparators: tuple[str, ...] = _use(
        (),
        "a replacement of your own, in place of donors: 'relationship: Husband -> Wife'",
        metavar="TEXT",
        flag="--comparator",
    )
    max_tested: int = _use(
        MOST_TESTED,
        "most people changed per rule and direction; any other number also turns off early stopping",
        between=(100, 10**9),
    )
    claimant: str | None = _use(None, "one person, by their {id}, whose own case is to be shown", metavar="ID")
    claimant_row: int | None = _use(None, "the same, by row: 1 is the first below the header")
    affected_rows: bool = _use(False, "also write affected.csv, which lists people: handle it as you would the table")

    decision: str | None = _decisions(
        None,
        "a column of recorded decisions or scores, with its favourable value or a rule such as 'action in [1, 2]'",
        metavar="COL[=LABEL]",
    )
    adverse: str | None = _decisions(
        None,
        "the recorded decision that a person would not want, or a rule; with {decision}, the rest are undecided",
        metavar="COL=LABEL",
    )

    references: tuple[str, ...] = _decisions(
        (),
        "the group that the others are compared with; by default the best-treated large one",
        metavar="COL=LEVEL",
        flag="--reference",
    )
    focus: str | None = _decisions(
        None,
        "the group whose case it is, named before looking: it leads the report, and pays for no other comparison",
        metavar="COL=LEVEL",
    )
    cluster: str | None = _decisions(
        None, "a column that ties rows together, such as a team or a trial; each gap's range then allows for that"
    )
    controls: tuple[str, ...] = _decisions(
        (), "also give each gap among people who are alike in this column", flag="--control"
    )
    by: tuple[str, ...] = _decisions((), "also give each gap inside every level, band or period of this column")
    estimated: tuple[str, ...] = option(
        (),
        "groups that are known only as probabilities: 'race: Black=p_black, White=p_white from surname, zip'",
        metavar="'NAME: GROUP=COL, ...'",
        section="estimated",
    )
    weights: str | None = _weights(None, "a column of weights; it is not searched")
    weight_kind: Literal["auto", "survey", "counts"] = _weights(
        "auto", "survey: each row is one sampled person; counts: as {counts}; auto: survey, unless it could be either"
    )
    counts: str | None = _weights(
        None,
        "rows count people: n; or 'origin: Dutch=netherlands, Other=europe'; or 'hired: yes=offers of applicants'",
        metavar="COL|'NAME: LEVEL=COL, ...'",
    )
    graph: str | None = _causes(None, "a causal graph: 'race -> LSAT; race -> UGPA', or a DOT file", metavar="GRAPH")
    outcome: str | None = _causes(
        None,
        "the true outcome, which is not searched: a column with its good value, or a rule such as 'cost >= 5000'",
        metavar="COL[=LABEL]",
    )

    explanations: tuple[str, ...] = _report(
        (),
        "your but-for explanation of a finding: 'relationship == Husband :: the word is reserved for men'",
        metavar="'RULE :: TEXT'",
        flag="--explanation",
    )
    labels: tuple[str, ...] = _report(
        (),
        "plain words for a column or a value in reports: 'afam :: race', 'afam=yes :: Black applicants'",
        metavar="'COL[=VALUE] :: TEXT'",
        flag="--label",
    )
    jurisdiction: Literal["eu-uk", "eu", "uk", "us"] = _report("eu-uk", "whose law the report sets out")
    min_cell: int = _report(0, "in reports, hide counts of people from 1 to below this", between=(0, 10**6))

    where: str | None = _reading(
        None, "use only the rows that meet this rule: 'job == Clerk and year >= 2020'", metavar="RULE"
    )
    categorical: tuple[str, ...] = _reading((), "read this column as categories, even if it holds numbers")
    text: tuple[str, ...] = _reading((), "read this column as free text, searched word by word")
    numeric: tuple[str, ...] = _reading((), "read this column as numbers, even with leading zeros or value labels")
    verbatim: tuple[str, ...] = _reading(
        (), "read this column as categories, each spelling its own; only empty cells are missing"
    )
    keep: tuple[str, ...] = _reading(
        (), "search this column even if it looks like an ID; if it is protected, keep Unknown as a group"
    )
    missing: tuple[str, ...] = _reading(
        (), "a value that means missing, in every column or in one: unknown, age=999", metavar="[COL=]VALUE"
    )
    join: tuple[str, ...] = _reading(
        (), "spellings of one value, to be read as the first: sex=F,Female", metavar="COL=VALUES"
    )
    columns: tuple[str, ...] = _reading((), "names for the columns of a file that has no header", metavar="NAME,NAME")
    header_line: int | None = _reading(None, "the line that names the columns; 0 if there is none", between=(0, 10**6))
    skip_lines: tuple[int, ...] = _reading(
        (), "leave out this line; 0 keeps the lines that are guessed to be no data", flag="--skip-line"
    )
    separator: str | None = _reading(None, "one character, or tab, spaces or ', '", metavar="CHAR")
    encoding: str | None = _reading(None, "the text encoding, such as cp1250 or shift_jis", metavar="NAME")
    decimal: Literal["auto", "point", "comma"] = _reading(
        "auto", "the decimal mark, where 1,234 could be read two ways"
    )
    date_order: Literal["auto", "dmy", "mdy", "ymd"] = _reading("auto", "how to read a date such as 01/02/03")
    sheet: str | None = _reading(None, "the workbook's sheet, by name or by number from 1", metavar="NAME")

    scheduler: str | None = _dask(
        None,
        "count on this Dask cluster, whose workers must see DATA, in Parquet, at the same path",
        metavar="ADDRESS",
        outside=True,
    )

    @property
    def on_record(self) -> str | None:
        """A setting that names the column of recorded decisions."""
        return self.decision or self.adverse

    @property
    def focused(self) -> tuple[str, ...]:
        return (self.focus,) if self.focus else ()

    @property
    def surveyed(self) -> bool:
        return self.weights is not None and self.weight_kind != "counts"

    @property
    def counted_by(self) -> str | None:
        return self.weights if self.weight_kind == "counts" else self.counts

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        """Applies when a saved record is read. One that named a graph file would have ``verify`` open it."""
        from pydantic_core.core_schema import no_info_after_validator_function

        return no_info_after_validator_function(_without_path, handler(source))


def _without_path(settings: Settings) -> Settings:
    if settings.graph and not is_written_out(settings.graph):
        raise ValueError("graph must hold the graph itself, not the name of a file")
    return settings


def is_written_out(graph: str) -> bool:
    """Whether the text is a graph itself, and not the name of a file."""
    return any(mark in graph for mark in ("->", "{", ";", "\n"))


def settings_in(*wanted: str) -> list[Field[Any]]:
    """The declarations of these sections, or of these settings."""
    return [item for item in fields(Settings) if item.metadata["section"] in wanted or item.name in wanted]


def names_in(*wanted: str) -> frozenset[str]:
    return frozenset(item.name for item in settings_in(*wanted))


NEED_PERMISSION = [item for item in fields(Settings) if item.metadata["outside"]]
"""The settings that are never taken from a saved record unasked."""
