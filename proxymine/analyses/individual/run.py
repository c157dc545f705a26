"""The run of ``proxymine individual``: count the violating pairs overall, by group and for the claimant.

A pair violates the metric if its scores differ by more than its distance. ``kind`` numbers a division into groups.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from proxymine.analyses.individual.metric import (
    Distances,
    FunctionMetric,
    bind_metric,
    make_geometry,
    measuring_notes,
    read_metric,
)
from proxymine.analyses.individual.pairs import Violations, allowances, find_violations, random_pairs
from proxymine.analyses.individual.programs import best_classifier, group_distance
from proxymine.analyses.individual.report import outline
from proxymine.analyses.reporting import stored
from proxymine.capacity.results import CharacteristicSummary, GroupSummary
from proxymine.data.table import MISSING, Ints, Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.errors import InputError
from proxymine.harm.decisions import Recorded, Unstated, read_outcome
from proxymine.models.load import load_model
from proxymine.models.scorer import BATCH, Scorer, Scores
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.record.individual import (
    SHARED,
    ClaimantPairs,
    GroupComparison,
    GroupTreatment,
    Individual,
    IndividualOptions,
    Metric,
    Pair,
    PairCount,
)
from proxymine.record.record import Record, without_search
from proxymine.report.result import Result
from proxymine.rules.characteristics import read_characteristics
from proxymine.rules.cover import covered
from proxymine.rules.groups import Characteristic
from proxymine.rules.pool import load_pool
from proxymine.rules.text import format_rule
from proxymine.settings.declared import Settings
from proxymine.settings.given import split_settings
from proxymine.use.check import find_claimant

_ASKED_TWICE = 200  # of an endpoint, where each row may cost money
_SAMPLED = 20_000
_FEW = 0.01
MOST_TRANSPORTS = 20
"""The earthmover distance is measured for this many groups of a characteristic, the largest first."""


def run(data: Any, metric: Any, model: Any, given: Mapping[str, Any], progress: Progress = SILENT) -> Result:
    settings, options = split_settings(given, SHARED, IndividualOptions)
    return Result(_run(data, metric, model, settings, options, progress), _outline=outline)


def _run(
    data: Any, metric: Any, model: Any, settings: Settings, options: IndividualOptions, progress: Progress
) -> Record:
    """Scores the table, counts the pairs that violate the metric, compares the groups, and makes the record."""
    if model is None:
        raise InputError.of("Name the model whose scores are to be compared, with {model}.")
    stated = Metric(function=getattr(metric, "__name__", "unnamed")) if callable(metric) else read_metric(metric)
    with progress.step("Reading the table"):
        table = load_pool(data, settings)
    characteristics = read_characteristics(table, settings.protected, settings.bands)
    ids = table.column(settings.id, "{id}") if settings.id else None
    claimant = find_claimant(table, settings)
    # All further work is in this shuffled order, so the table's own cannot affect a sample, a tie or a sum.
    order = np.argsort(table.fingerprints(table.columns, settings.seed), kind="stable")
    try:
        outcome, unstated = _outcome(table, settings, order), []
    except Unstated as error:
        outcome, unstated = None, [f"The cost in accuracy is not measured. {error}"]
    if callable(metric):
        distances: Distances = FunctionMetric(metric, table, order)
    else:
        stated = bind_metric(stated, table)
        distances = make_geometry(stated, table).take(order)
    with closing(load_model(model, table, settings)) as scorer, progress.step("Scoring the table"):
        scores = scorer.score(table.frame)
        noise = tuple(_noise_cautions(scorer, table, scores))
    scores, higher = scores.take(order), scorer.higher_is_favourable
    favour, rng = scores.values if higher else -scores.values, np.random.default_rng(settings.seed)
    classes = [characteristic.codes[order] for characteristic in characteristics]
    violations = find_violations(distances, favour, classes, options.exact_rows, rng, progress)
    inputs, measured = scorer.summary.columns, {term.column for term in stated.weights if term.value}
    unread = {ids.name if ids else None, outcome.column if outcome else None}
    others = tuple(sorted(set(inputs or set(table.columns) - unread) - measured))
    most = options.worst_pairs
    counter = PairCounter(table, order, distances, scores.values, violations, others, most, settings.alpha)
    with progress.step("Measuring the distance between groups"):
        comparisons = tuple(
            compare_groups(characteristic, kind, counter, scores, options.earthmover_rows)
            for kind, characteristic in enumerate(characteristics, start=1)
        )
    best = None
    if options.program_rows:
        with progress.step("Finding the best classifier that meets the metric"):
            best = best_classifier(distances, scores, outcome, options.program_rows, higher_is_favourable=higher)
    total = counter.count(0, 0, math.comb(table.rows, 2))
    individual = Individual(
        metric=stated,
        settings=options,
        higher_is_favourable=higher,
        pairs=total.pairs,
        violating_pairs=total.violating_pairs,
        exact=violations.sampled is None,
        interval=total.interval,
        pairs_sampled=violations.sampled,
        rows_worse_off=None if violations.sampled else int(np.count_nonzero(violations.counts[:, 0, 0])),
        worst=total.worst,
        comparisons=comparisons,
        best_classifier=best,
        claimant_pairs=None if claimant is None else counter.claimant(claimant[0], favour),
        notes=(*measuring_notes(stated, table), *_earthmover_notes(comparisons, stated)),
    )
    protected = {name for characteristic in characteristics for name in characteristic.columns}
    warnings = [*table.warnings, *unstated, *noise, *_score_cautions(distances, scores.values, rng)]
    warnings += _metric_cautions(stated, protected, outcome.column if outcome else None, inputs)
    if ids and ids.counts.max(initial=0) > 1:
        warnings.append("Some IDs are on several rows. Two rows of one person count as a pair.")
    record = without_search("individual", table.rows, table.summary(), settings, scorer.summary)
    summaries = tuple(_summary(comparison, table.rows) for comparison in comparisons)
    return replace(record, characteristics=summaries, warnings=tuple(warnings), individual=individual)


def rerun(record: Record, data: Any, settings: Settings, model: Any, progress: Progress = SILENT) -> Record:
    """Repeat a recorded run, with the metric and the options that it stored."""
    saved = stored(record.individual)
    if saved.metric.function:
        raise InputError(
            f"The metric was the Python function {saved.metric.function!r}, which a record cannot hold. Call "
            "proxymine.audit_individual with it again, and compare the results."
        )
    options = split_settings(vars(saved.settings), (), IndividualOptions)[1]
    return _run(data, saved.metric, model, settings, options, progress)


def _outcome(table: Table, settings: Settings, order: Ints) -> Recorded | None:
    """Who had the good outcome, with the rows in this order; or None if no outcome was named."""
    if not settings.outcome:
        return None
    outcome = read_outcome(table, settings.outcome)
    rule, known = outcome.rule(settings.favourable), outcome.column.codes != MISSING
    if not (met := covered(rule, table) & known).any() and outcome.stated:
        raise InputError(f"No row has the outcome {format_rule(rule)}.", "Check {outcome}.")
    return Recorded(outcome.column.name, format_rule(rule), known[order], met[order])


def _noise_cautions(scorer: Scorer, table: Table, scores: Scores) -> Iterator[str]:
    """A caution if the model, asked about some rows again, does not repeat its ``scores``."""
    count = BATCH if scorer.summary.queries is None else _ASKED_TWICE
    moved = np.abs(scorer.score(table.frame.iloc[:count]).values - scores.values[:count])
    if moved.max() > 1e-6 * np.abs(scores.values).max():
        yield (
            f"The model is not repeatable: asked again, it moved scores by {moved.mean():.3g} on average. The pairs "
            "come from its first answers, and that noise alone can make a pair violate the metric."
        )


def _earthmover_notes(comparisons: Sequence[GroupComparison], metric: Metric) -> Iterator[str]:
    for comparison in comparisons:
        if metric.function and not any(group.earthmover for group in comparison.groups):
            yield (
                f"No earthmover distance was measured for {comparison.protected!r}: the table is past the limit on "
                "rows, and a range cannot be worked out for a metric that is a function."
            )
        elif len(comparison.groups) > MOST_TRANSPORTS:
            yield f"The earthmover distance was measured only for the largest groups of {comparison.protected!r}."


def _summary(comparison: GroupComparison, rows: int) -> CharacteristicSummary:
    groups = tuple(GroupSummary(name=group.name, rows=group.rows, sensitivity=()) for group in comparison.groups)
    known = sum(group.rows for group in groups)
    return CharacteristicSummary(comparison.protected, known, rows - known, known, groups, copies=(), unlisted=0)


def _metric_cautions(metric: Metric, protected: set[str], outcome: str | None, inputs: Any) -> Iterator[str]:
    """Cautions if the metric weighs what it should not, or leaves out some of the model's ``inputs``."""
    weighted = [term.column for term in metric.weights if term.value]
    if metric.weights and not weighted:
        yield "Every weight is zero, so everybody counts as the same and any difference in score is a violation."
    for name in weighted:
        if name in protected:
            yield f"The metric gives weight to the protected column {name!r}, so it permits different treatment by it."
        elif name == outcome:
            yield f"The metric gives weight to the outcome {name!r}, which is not known when the decision is made."
    if metric.weights and (unweighted := sorted(set(inputs or ()) - set(weighted))):
        more = " and more" if len(unweighted) > 8 else ""
        yield (
            f"The model reads {', '.join(map(repr, unweighted[:8]))}{more}, to which the metric gives no weight. "
            "No difference in these justifies a difference in score."
        )


def _score_cautions(distances: Distances, scores: Floats, rng: np.random.Generator) -> Iterator[str]:
    """Cautions if the scores' scale does not suit the metric. Refuses scores that are all the same."""
    spread = np.ptp(scores)
    if not spread:
        raise InputError("The model gave every row the same score, which satisfies any metric.", "Check {model}.")
    if (distances.between(*random_pairs(len(scores), _SAMPLED, rng)) < spread).mean() < _FEW:
        yield (
            "The metric puts nearly every pair further apart than any two scores are, so few pairs could violate it. "
            "Weights apply to each column's own units: check that they are not too large."
        )
    if np.isin(scores, (0, 1)).all():
        yield (
            "The model gives only yes or no, so every pair with different answers and a distance below one is a "
            "violation. Any cut-off has such pairs on either side of it. Audit the score behind it if there is one."
        )
    elif scores.min() < 0 or scores.max() > 1:
        yield "The scores are not probabilities. They were compared unscaled, so the metric must be in their units."


@dataclass(frozen=True, eq=False)
class PairCounter:
    """Turns the violations that were found into the record's counts, each with its ``most`` worst pairs."""

    table: Table
    order: Ints
    """The table's row at each place. The distances, the scores and the violations all go by place."""
    distances: Distances
    scores: Floats
    violations: Violations
    others: tuple[str, ...]
    """Columns outside the metric that the model may have read."""
    most: int
    alpha: float

    def count(self, kind: int, side: int, pairs: int) -> PairCount:
        """The violations among so many ``pairs``: within the groups of a labelling on side 0, across them on 1."""
        violations = self.violations
        excess = violations.excesses[:, kind, side]
        worst = tuple(self._pair(place, violations.partners[place, kind, side]) for place in self._largest(excess))
        certain = max(0 if violations.certain is None else int(violations.certain[kind, side]), int((excess > 0).sum()))
        return self.scaled(int(violations.counts[:, kind, side].sum()), certain, pairs, worst)

    def claimant(self, row: int, favour: Floats) -> ClaimantPairs:
        """The rows that did better than one row of the table by more than their distance from it."""
        place, (lowered, raised) = int(np.flatnonzero(self.order == row)[0]), allowances(favour)
        excess = (lowered - raised[place]) - self.distances.between(place, np.arange(len(favour)))
        worst = tuple(self._pair(place, better) for better in self._largest(excess))
        return ClaimantPairs(rows_better_off=int((excess > 0).sum()), worst=worst)

    def _largest(self, excess: Floats) -> list[int]:
        return [int(place) for place in np.argsort(-excess, kind="stable")[: self.most] if excess[place] > 0]

    def scaled(self, found: int, certain: int, pairs: int, worst: tuple[Pair, ...]) -> PairCount:
        """The count as it was found or, from a sample, scaled up, and no lower than those that are ``certain``."""
        from scipy.stats import binomtest

        sampled, everything = self.violations.sampled, math.comb(len(self.order), 2)
        if sampled is None:
            return PairCount(pairs=pairs, violating_pairs=found, interval=None, worst=worst)
        ends = binomtest(found, sampled).proportion_ci(1 - self.alpha, "exact")
        scaled = np.floor(ends.low * everything), round(found / sampled * everything), np.ceil(ends.high * everything)
        low, estimate, high = (min(max(int(number), certain), pairs) for number in scaled)
        return PairCount(pairs=pairs, violating_pairs=estimate, interval=(low, high), worst=worst)

    def _pair(self, worse: int, better: int) -> Pair:
        first, second = int(self.order[worse]), int(self.order[better])
        distance, columns = self.distances.between(np.array([worse]), np.array([better])).item(), self.table.columns
        return Pair(
            worse_row=int(self.table.row_numbers[first]),
            better_row=int(self.table.row_numbers[second]),
            worse_score=float(self.scores[worse]),
            better_score=float(self.scores[better]),
            distance=distance,
            excess=float(abs(self.scores[better] - self.scores[worse]) - distance),
            parts=self.distances.parts(worse, better),
            other_differences=tuple(n for n in self.others if columns[n].codes[first] != columns[n].codes[second]),
        )


def compare_groups(
    characteristic: Characteristic, kind: int, counter: PairCounter, scores: Scores, most_rows: int
) -> GroupComparison:
    """Count violations within and across a characteristic's groups. ``kind`` is its index in the violations."""
    codes, violations = characteristic.codes[counter.order], counter.violations
    sizes = np.bincount(codes + 1, minlength=len(characteristic.classes) + 1)[1:]
    present = np.flatnonzero(sizes).tolist()
    # Of two groups, the second's distance from the rest is the first's.
    measured = present[:1] if len(present) == 2 else sorted(present, key=lambda code: -sizes[code])[:MOST_TRANSPORTS]
    groups = []
    for code in present:
        inside, outside = np.flatnonzero(codes == code), np.flatnonzero((codes != code) & (codes >= 0))
        exact, wanted = violations.sampled is None, code in measured and len(outside) > 0
        far = group_distance(counter.distances, scores.values, inside, outside, most_rows) if wanted else None
        groups.append(
            GroupTreatment(
                name=characteristic.classes[code],
                rows=len(inside),
                mean_score=float(scores.values[inside].mean()),
                selection_rate=None if scores.decisions is None else float(scores.decisions[inside].mean()),
                rows_worse_off=int(np.count_nonzero(violations.counts[inside, 0, 0])) if exact else None,
                rows_worse_off_across=int(np.count_nonzero(violations.counts[inside, kind, 1])) if exact else None,
                earthmover=far,
            )
        )
    within, known = sum(math.comb(int(size), 2) for size in sizes), math.comb(int(sizes.sum()), 2)
    rest = int(violations.counts[:, 0].sum() - violations.counts[:, kind].sum())
    return GroupComparison(
        protected=characteristic.name,
        within=counter.count(kind, 0, within),
        across=counter.count(kind, 1, known - within),
        unknown=counter.scaled(rest, 0, math.comb(len(codes), 2) - known, ()),
        groups=tuple(groups),
    )
