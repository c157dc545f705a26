"""Sentences about similar people, shared by page one, the sections and the terminal."""

import math
from collections.abc import Iterator
from decimal import Decimal

from proxymine.analyses.individual.results import (
    BestClassifier,
    GroupComparison,
    GroupTreatment,
    Individual,
    Pair,
    PairCount,
)
from proxymine.errors import InputError
from proxymine.record.record import Record
from proxymine.report.blurred import Hidden, Rounded, Withheld
from proxymine.report.numbers import amount, amounts_apart, chosen_percent, count, is_one, percent, share
from proxymine.report.phrases import capitalised, listed, shown
from proxymine.report.suppression import limit_of

_MOST_NAMED = 2


def results(record: Record) -> Individual:
    if record.individual is None:
        raise InputError("The record is of 'proxymine individual' but lacks its results. Restore it from a copy.")
    return record.individual


def verdict(record: Record) -> str:
    found = results(record)
    if not found.violating_pairs and found.interval:
        return (
            "No pair that was sampled has scores further apart than the metric allows. Among those that were not, up "
            f"to {pair_count(found.interval[1])} could."
        )
    if not found.violating_pairs:
        return "No two rows have scores further apart than the metric allows. That does not show the model to be fair."
    have = "pair of rows has" if is_one(found.violating_pairs) else "pairs of rows have"
    return (
        f"The model fails the test of treating similar people alike: {estimated(found)} {have} scores further apart "
        f"than the metric allows ({share(_blunt(found.violating_pairs), math.comb(record.rows, 2))} of all pairs)."
    )


def findings(record: Record) -> Iterator[str]:
    found = results(record)
    if found.interval and found.violating_pairs:
        yield f"The count is estimated from a sample of pairs. Its {interval_of(record, found.interval)}."
    if found.rows_worse_off:
        rows = f"{count(found.rows_worse_off, 'row')} ({share(found.rows_worse_off, record.rows)})"
        yield f"For {rows}, some other row has a better score than the difference between them justifies."
    if found.worst and not limit_of(record):
        yield _worst(found.worst[0])
    if found.claimant_pairs:
        yield claimant_sentence(record)
    for one in found.comparisons[:_MOST_NAMED]:
        name = shown(one.protected, brief=True)
        if found.violating_pairs:
            within, across = (_part(record, side) for side in (one.within, one.across))
            yield f"By {name}, violating pairs number {within} within groups and {across} across them."
        if wide := [shown(g.name, brief=True) for g in one.groups if g.earthmover and g.earthmover.exceeded]:
            yield (
                f"By {name}, the gap in mean score between {listed(wide, most=2)} and the "
                "rest is wider than any model that met the metric could produce."
            )
    if found.best_classifier and (sentence := cost_sentence(found.best_classifier)):
        yield sentence


def metric_line(record: Record, most: int = 8) -> str:
    metric = results(record).metric
    if metric.function:
        return f"the Python function {shown(metric.function, brief=True)}."
    terms = [f"{weight_text(term.value, 6)} × {shown(term.column, brief=True)}" for term in metric.weights]
    rest = f" + {count(len(terms) - most, 'more column')}" if len(terms) > most else ""
    less = f", with {count(len(metric.discounts), 'direction')} discounted" if metric.discounts else ""
    return f"the differences between two rows, added up as {' + '.join(terms[:most])}{rest}{less}."


def claimant_sentence(record: Record) -> str:
    pairs, settings = results(record).claimant_pairs, record.settings
    who = shown(settings.claimant, brief=True) if settings.claimant else f"row {settings.claimant_row}"
    rows = count(pairs.rows_better_off, "row") if pairs and pairs.rows_better_off else "no row"
    return capitalised(f"{rows} did better than the claimant ({who}) by more than the metric allows.")


def cost_sentence(best: BestClassifier) -> str:
    where = f"On a sample of {best.rows:,} of {count(best.rows_eligible, 'row')}, " if best.sampled else ""
    if isinstance(best.accuracy, Withheld) or isinstance(best.mean_change, Withheld):
        return ""
    if best.accuracy is None:
        change = f"by {amount(best.mean_change)} on average" if best.mean_change else ""
        need = f"the scores would have to move {change}" if change else "no score would have to move"
        return capitalised(f"{where}{need} to meet the metric.")
    rivals = (("decisions", best.decision_accuracy), ("scores read as chances", best.model_accuracy))
    said = listed([f"{percent(accuracy)} for the model’s {name}" for name, accuracy in rivals if accuracy is not None])
    own = f", against {said}" if said else ""
    return capitalised(
        f"{where}the best classifier that meets the metric has an expected accuracy of {percent(best.accuracy)}{own}."
    )


def weight_text(weight: float, figures: int = 12) -> str:
    """Without an exponent, unless the zeros would be too many to count."""
    text = f"{weight:.{figures}g}"
    return f"{Decimal(text):f}" if 1e-9 <= weight < 1e12 else text


def pair_count(pairs: int) -> str:
    return f"{_blunt(pairs):,}"


def estimated(found: Individual | PairCount) -> str:
    if found.interval and not isinstance(found.violating_pairs, Hidden | Rounded):
        return f"an estimated {found.violating_pairs:,}"
    return pair_count(found.violating_pairs)


def interval_of(record: Record, interval: tuple[int, int]) -> str:
    low, high = map(pair_count, interval)
    return f"{chosen_percent(1 - record.settings.alpha)} interval runs from {low} to {high}"


def row_name(row: int, id: str | None) -> str:
    return f"row\u00a0{row}" if id is None else f"{shown(id, brief=True)} (row\u00a0{row})"


def group_name(comparison: GroupComparison, group: GroupTreatment) -> str:
    name = shown(group.name, brief=True)
    return name if comparison.protected in group.name.split() else f"{shown(comparison.protected, brief=True)}: {name}"


def _blunt(pairs: int) -> int:
    """Pairs grow as the square of people, so a count of them that is merely rounded would give the people away."""
    return Rounded(int(float(f"{int(pairs):.1g}"))) if isinstance(pairs, Rounded) else pairs


def _part(record: Record, side: PairCount) -> str:
    rate = f" ({share(side.violating_pairs, side.pairs)})" if side.pairs and not limit_of(record) else ""
    return f"{estimated(side)}{rate}"


def _worst(pair: Pair) -> str:
    worse, better = amounts_apart(pair.worse_score, pair.better_score)
    allowed = f"a difference of {amount(pair.distance)}" if pair.distance else "no difference"
    return (
        f"In the worst pair found, {row_name(pair.worse_row, pair.worse_id)} scores {worse} and "
        f"{row_name(pair.better_row, pair.better_id)} scores {better}, where the metric allows {allowed}."
    )
