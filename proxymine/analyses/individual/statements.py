"""What the report on similar people says. Each statement is chosen here, once, and the templates print it."""

from collections.abc import Iterator
from decimal import Decimal

from proxymine.analyses.individual.figures import large_groups
from proxymine.analyses.reporting import stored
from proxymine.record.individual.results import BestClassifier, ClaimantPairs, Individual, Metric, PairCount
from proxymine.record.record import Record
from proxymine.report.disclosure import Disclosure
from proxymine.report.numbers import amount, chosen_percent, count, percent, share
from proxymine.report.phrases import capitalised, label, listed, names, shown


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
