"""The report on similar people. Each statement and each row of a chart is chosen here, and the templates print it."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal

from proxymine.analyses.reporting import analysis_outline, stored
from proxymine.record.individual import (
    FUNCTION_ROWS,
    SHARED,
    BestClassifier,
    ClaimantPairs,
    Coefficient,
    Discount,
    Earthmover,
    GroupComparison,
    GroupTreatment,
    Individual,
    Metric,
    PairCount,
)
from proxymine.record.record import Record
from proxymine.report import charts
from proxymine.report.audit import methods_annex
from proxymine.report.charts import Bar
from proxymine.report.disclosure import FEWEST_PEOPLE, Disclosure
from proxymine.report.numbers import amount, chosen_percent, count, interval, percent, share
from proxymine.report.outline import Outline
from proxymine.report.phrases import capitalised, label, listed, names, shown
from proxymine.report.templating import Templates
from proxymine.report.wording import warnings

_TEMPLATES = Templates(__package__, sys.modules[__name__], charts, warnings, FUNCTION_ROWS=FUNCTION_ROWS)


def statements(record: Record) -> Iterator[str]:
    """The verdict, the metric, and then the points of page one."""
    result, exact = stored(record.individual), not Disclosure.of(record).is_public
    apart = "scores further apart than the metric allows"
    if result.violating_pairs:
        pairs = "pair of rows has" if result.violating_pairs == 1 else "pairs of rows have"
        counted = f"{violating(result)} {pairs} {apart} ({share(result.violating_pairs, result.pairs)} of all pairs)"
        found = counted if exact else f"some pairs of rows have {apart}"
        yield f"The model fails the test of treating similar people alike: {found}."
    elif result.interval:
        most = f"up to {result.interval[1]:,}" if exact else "some"
        yield f"No pair that was sampled has {apart}. Among those that were not, {most} could."
    else:
        yield f"No two rows have {apart}. That does not show the model to be fair."
    yield f"Metric: {metric_line(result.metric)}"
    yield from findings(record)


def findings(record: Record) -> Iterator[str]:
    """The points of page one. A public copy names no row and counts no pairs, since those would count people."""
    result, disclosure = stored(record.individual), Disclosure.of(record)
    exact = not disclosure.is_public
    if exact and result.interval and result.violating_pairs:
        level, (low, high) = chosen_percent(1 - record.settings.alpha), result.interval
        yield f"The count is estimated from a sample of pairs. Its {level} interval runs from {low:,} to {high:,}."
    if rows := result.rows_worse_off:
        people = disclosure.count(rows, "row") + f" ({share(rows, record.rows)})" * exact
        yield f"For {people}, some other row has a better score than the difference between them justifies."
    for pair in result.worst[:1] if exact else ():
        allowed = f"a difference of {amount(pair.distance)}" if pair.distance else "no difference"
        yield (
            f"In the worst pair found, {row_name(pair.worse_row)} scores worse than {row_name(pair.better_row)}, by "
            f"more than the metric allows, which is {allowed}."
        )
    if exact and result.claimant_pairs:
        yield claimant(record, result.claimant_pairs)
    for comparison in result.comparisons[:2]:
        by, groups = f"By {label(comparison.protected)},", large_groups(comparison, disclosure.fewest)
        if exact and result.violating_pairs:
            within, across = (
                violating(kind) + f" ({share(kind.violating_pairs, kind.pairs)})" * bool(kind.pairs)
                for kind in (comparison.within, comparison.across)
            )
            yield f"{by} violating pairs number {within} within groups and {across} across them."
        if wide := [group.name for group in groups if group.earthmover and group.earthmover.exceeded]:
            yield (
                f"{by} the gap in mean score between {names(wide, most=2)} and the rest is wider than any model that "
                "met the metric could produce."
            )
    if exact and result.best_classifier:
        yield cost(result.best_classifier)


def metric_line(metric: Metric, most: int = 8) -> str:
    """The metric as the end of a sentence, with up to ``most`` of its weights."""
    if metric.function:
        return f"the Python function {shown(metric.function, brief=True)}."
    terms = [f"{weight_text(term.value, 6)} × {label(term.column)}" for term in metric.weights[:most]]
    terms += [count(len(metric.weights) - most, "more column")] if metric.weights[most:] else []
    discounted = f", with {count(len(metric.discounts), 'direction')} discounted" * bool(metric.discounts)
    return f"the differences between two rows, added up as {' + '.join(terms)}{discounted}."


def claimant(record: Record, pairs: ClaimantPairs) -> str:
    settings, rows = record.settings, count(pairs.rows_better_off, "row") if pairs.rows_better_off else "No row"
    name = shown(settings.claimant, brief=True) if settings.claimant else f"row {settings.claimant_row}"
    return f"{rows} did better than the claimant ({name}) by more than the metric allows."


def cost(best: BestClassifier) -> str:
    """What it would cost to meet the metric."""
    if best.accuracy is not None:
        own = {"decisions": best.decision_accuracy, "scores read as chances": best.model_accuracy}
        against = listed(f"{percent(value)} for the model’s {name}" for name, value in own.items() if value is not None)
        claim = f"the best classifier that meets the metric has an expected accuracy of {percent(best.accuracy)}"
        claim += f", against {against}." if against else "."
    elif best.mean_change:
        claim = f"the scores would have to move by {amount(best.mean_change)} on average to meet the metric."
    else:
        claim = "no score would have to move to meet the metric."
    return capitalised(f"on a sample of {best.rows:,} of {count(best.rows_eligible, 'row')}, " * best.sampled + claim)


def violating(found: Individual | PairCount) -> str:
    """The number of violating pairs, which says so if it is an estimate."""
    return f"{'an estimated ' * bool(found.interval)}{found.violating_pairs:,}"


def row_name(number: int) -> str:
    return f"row\u00a0{number}"


def weight_text(weight: float, digits: int = 12) -> str:
    """A weight written without an exponent, unless the zeros would be too many to count."""
    text = f"{weight:.{digits}g}"
    return f"{Decimal(text):f}" if 1e-9 <= weight < 1e12 else text


def pair_kinds(result: Individual) -> list[tuple[str, Individual | PairCount]]:
    kinds: list[tuple[str, Individual | PairCount]] = [("All pairs", result)]
    for comparison in result.comparisons:
        name = shown(comparison.protected, brief=True)
        kinds += [(f"Same {name}", comparison.within), (f"Different {name}", comparison.across)]
        if comparison.unknown.pairs:
            kinds.append((f"A row has no {name}", comparison.unknown))
    return kinds


def violating_shares(kinds: Iterable[tuple[str, Individual | PairCount]]) -> list[tuple[str, float]]:
    return [(name, counted.violating_pairs / counted.pairs) for name, counted in kinds if counted.pairs]


def large_groups(comparison: GroupComparison, fewest: int = FEWEST_PEOPLE) -> list[GroupTreatment]:
    """The groups large enough to report. A gap against the rest is rounded if it would give away a few people."""
    known = sum(group.rows for group in comparison.groups)
    large = [group for group in comparison.groups if group.rows >= fewest]
    few = 0 < known - sum(group.rows for group in large) < fewest

    def given(group: GroupTreatment) -> GroupTreatment:
        if not group.earthmover or known - group.rows < fewest:
            return replace(group, earthmover=None)
        rounded = replace(group.earthmover, score_gap=float(f"{group.earthmover.score_gap:.1g}"))
        return replace(group, earthmover=rounded) if few else group

    return list(map(given, large))


def worse_off_shares(comparison: GroupComparison) -> list[tuple[str, float]]:
    return [(_label(comparison, group), (group.rows_worse_off or 0) / group.rows) for group in large_groups(comparison)]


def percent_bars(shares: Iterable[tuple[str, float | None]]) -> list[Bar]:
    return [Bar(name, 100 * share, percent(share)) for name, share in shares if share is not None]


def earthmovers(result: Individual) -> list[tuple[str, Earthmover]]:
    return [
        (_label(comparison, group), group.earthmover)
        for comparison in result.comparisons
        for group in large_groups(comparison)
        if group.earthmover
    ]


def distance_text(found: Earthmover) -> str:
    return amount(found.distance) if found.method == "exact" else interval(found.distance_low, found.distance)


def gap_bars(measured: Iterable[tuple[str, Earthmover]]) -> list[Bar]:
    bars = []
    for name, found in measured:
        whisker = (found.distance_low, found.distance) if found.method == "bracket" else None
        bars.append(Bar(name, abs(found.score_gap), amount(abs(found.score_gap))))
        bars.append(Bar("its distance from the rest", found.distance, distance_text(found), whisker, solid=False))
    return bars


def part_text(part: Coefficient) -> str:
    return f"{shown(part.column, brief=True)} ({amount(part.value)})"


def entries(discount: Discount, most: int | None = None) -> str:
    """The entries of a discounted direction, largest first."""
    terms = sorted(discount.direction, key=lambda term: -abs(term.value))[:most]
    levels = {term: "" if term.level is None else f" = {shown(term.level) or 'missing'}" for term in terms}
    return "; ".join(f"{label(term.column, brief=False)}{levels[term]}: {term.value:+.3g}" for term in terms)


def _label(comparison: GroupComparison, group: GroupTreatment) -> str:
    """A group's name with its characteristic, unless the group is a band that already names it."""
    name = shown(group.name, brief=True)
    return name if comparison.protected in group.name.split() else f"{shown(comparison.protected, brief=True)}: {name}"


def outline(record: Record) -> Outline:
    options = stored(record.individual).settings
    return analysis_outline(
        "Individual fairness report",
        "Similar people, compared within and across",
        statements,
        _TEMPLATES,
        body=map(_TEMPLATES.sections, ("metric.html", "pairs.html", "bounds.html")),
        annexes=(_TEMPLATES.sections("counting.html"), methods_annex(SHARED, lambda _: options)),
    )
