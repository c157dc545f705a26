"""The settings that each public function takes as keywords, and so each command as flags.

They are spelt out here so that an editor completes them. Their help and their defaults are with their declarations.
"""

from collections.abc import Sequence
from dataclasses import Field, fields
from os import PathLike
from typing import Any, Literal, TypedDict

from proxymine.gate.config import GateOptions
from proxymine.record.causal import CounterfactualOptions
from proxymine.record.individual import DiscountOptions, FitOptions, IndividualOptions, QuestionOptions
from proxymine.record.tradeoffs.options import TradeoffOptions
from proxymine.settings.declared import Settings

Texts = str | Sequence[str]
Label = str | int | bool | Sequence[str | int]
Place = str | PathLike[str]
_ANALYSES = CounterfactualOptions, TradeoffOptions, IndividualOptions, QuestionOptions, FitOptions, DiscountOptions
_DECLARED = {item.name: item for kind in (Settings, GateOptions, *_ANALYSES) for item in fields(kind)}


def declarations(*names: str) -> list[Field[Any]]:
    """The declarations of these settings, whether of a run, of the gate or of a further analysis."""
    return [item for name, item in _DECLARED.items() if name in names]


class ReadingKeywords(TypedDict, total=False):
    where: str | None
    categorical: Texts | None
    text: Texts | None
    numeric: Texts | None
    verbatim: Texts | None
    keep: Texts | None
    missing: Texts | None
    join: Texts | None
    columns: Texts | None
    header_line: int | None
    skip_lines: int | Sequence[int] | None
    separator: str | None
    encoding: str | None
    decimal: Literal["auto", "point", "comma"] | None
    date_order: Literal["auto", "dmy", "mdy", "ymd"] | None
    sheet: str | int | None


class AnswerKeywords(TypedDict, total=False):
    favourable: Label | None
    threshold: float | None


class _Model(AnswerKeywords, total=False):
    trust_pickle: bool | None
    model_columns: Texts | None
    model_output: str | None
    model_missing: float | None
    scoring: Literal["auto", "model"] | None
    endpoint_batch: int | None
    endpoint_timeout: float | None
    query_budget: int | None


class _Search(ReadingKeywords, AnswerKeywords, total=False):
    ignore: Texts | None
    context: Texts | None
    id: str | None
    linked: Texts | None
    separate: Texts | None
    bands: Texts | None
    rules: Texts | None
    depth: int | None
    max_cuts: int | None
    max_words: int | None
    correction: Literal["search-space", "holdout"] | None
    alpha: float | None
    deterministic_strength: float | None
    deterministic_bound: float | None
    statistical_bound: float | None
    max_findings: int | None
    predict_from: Texts | None
    prediction_rows: int | None
    seed: int | None
    search: Literal["auto", "beam", "evolution", "exhaustive", "pysubgroup"] | None
    objective: Literal["strength", "mutual-information", "auc"] | None
    pysubgroup_algorithm: Literal["beam", "dfs", "simple-dfs", "best-first", "apriori"] | None
    beam_width: int | None
    effort: float | None
    permutations: int | None
    decision: str | None
    adverse: str | None
    references: Texts | None
    focus: str | None
    cluster: str | None
    controls: Texts | None
    by: Texts | None
    weights: str | None
    weight_kind: Literal["auto", "survey", "counts"] | None
    counts: str | None
    outcome: str | None
    explanations: Texts | None
    labels: Texts | None
    jurisdiction: Literal["eu-uk", "eu", "uk", "us"] | None
    min_cell: int | None


class _Use(TypedDict, total=False):
    material_decisions: float | None
    material_score: float | None
    comparators: Texts | None
    max_tested: int | None


class _Claimant(TypedDict, total=False):
    claimant: str | int | None
    claimant_row: int | None


class MineKeywords(_Search, total=False):
    top: str | None
    estimated: Texts | None
    graph: str | None
    scheduler: str | None


class AuditKeywords(MineKeywords, _Model, _Use, _Claimant, total=False):
    affected_rows: bool | None


class WriteQueriesKeywords(_Search, _Use, _Claimant, total=False):
    affected_rows: bool | None
    model_columns: Texts | None
    query_budget: int | None
    scheduler: str | None


class GateKeywords(AuditKeywords, total=False):
    against_threshold: float | None
    fail_on: Literal["red", "amber"] | None
    min_ratio: float | None
    max_ratio_drop: float | None
    baseline: Place | None
    out: Place | None
    junit: Place | None
    markdown: Place | None


class WeighTradeoffsKeywords(_Search, _Model, _Use, total=False):
    top: str | None
    estimated: Texts | None
    benefit: float | None
    cost: float | None
    budget: float | None
    second_outcome: str | None
    calibrate: bool | None
    max_remedied: int | None
    held_out: float | None
    alternatives: int | None
    comparable: float | None
    max_changed: float | None


class _WithoutSearch(ReadingKeywords, _Model, _Claimant, total=False):
    id: str | None
    bands: Texts | None
    alpha: float | None
    seed: int | None
    min_cell: int | None


class CounterfactualKeywords(_WithoutSearch, total=False):
    material_decisions: float | None
    material_score: float | None
    acceptable: Texts | None
    mechanisms: Literal["auto", "linear", "nonlinear"] | None
    correlations: float | Sequence[float] | None


class IndividualKeywords(_WithoutSearch, total=False):
    outcome: str | None
    worst_pairs: int | None
    exact_rows: int | None
    earthmover_rows: int | None
    program_rows: int | None


class QuestionKeywords(ReadingKeywords, total=False):
    seed: int | None
    pairs: int | None


class FitKeywords(ReadingKeywords, total=False):
    compare: Texts | None
    fit: Literal["closest", "below"] | None


class DiscountKeywords(ReadingKeywords, total=False):
    bands: Texts | None
    seed: int | None
    directions: Literal["both", "regression"] | None
