"""The labelled rows of the individual fairness report's charts, which its tables share."""

from collections.abc import Iterable

from proxymine.record.individual.results import Earthmover, GroupComparison, GroupTreatment, Individual, PairCount
from proxymine.report.blurred import Withheld
from proxymine.report.charts import Bar
from proxymine.report.numbers import amount, interval, percent
from proxymine.report.phrases import shown


def pair_kinds(result: Individual) -> list[tuple[str, Individual | PairCount]]:
    kinds: list[tuple[str, Individual | PairCount]] = [("All pairs", result)]
    for one in result.comparisons:
        name = shown(one.protected, brief=True)
        kinds += [(f"Same {name}", one.within), (f"Different {name}", one.across)]
        if one.unknown.pairs:
            kinds.append((f"A row has no {name}", one.unknown))
    return kinds


def violating_shares(kinds: Iterable[tuple[str, Individual | PairCount]]) -> list[tuple[str, float]]:
    return [(name, one.violating_pairs / one.pairs) for name, one in kinds if one.pairs]


def worse_off_shares(comparison: GroupComparison) -> list[tuple[str, float]]:
    return [(_label(comparison, group), (group.rows_worse_off or 0) / group.rows) for group in comparison.groups]


def percent_bars(shares: Iterable[tuple[str, float | None]]) -> list[Bar]:
    return [
        Bar(name, 100 * share, percent(share))
        for name, share in shares
        if share is not None and not isinstance(share, Withheld)
    ]


def earthmovers(result: Individual) -> list[tuple[str, Earthmover]]:
    return [
        (_label(one, group), group.earthmover) for one in result.comparisons for group in one.groups if group.earthmover
    ]


def distance_text(found: Earthmover) -> str:
    return amount(found.distance) if found.method == "exact" else interval(found.distance_low, found.distance)


def gap_bars(measured: Iterable[tuple[str, Earthmover]]) -> list[Bar]:
    bars = []
    for name, one in measured:
        whisker = (one.distance_low, one.distance) if one.method == "bracket" else None
        bars.append(Bar(name, abs(one.score_gap), amount(abs(one.score_gap))))
        bars.append(Bar("its distance from the rest", one.distance, distance_text(one), whisker, solid=False))
    return bars


def _label(comparison: GroupComparison, group: GroupTreatment) -> str:
    """With the characteristic, unless the group is a band that already names it."""
    name = shown(group.name, brief=True)
    return name if comparison.protected in group.name.split() else f"{shown(comparison.protected, brief=True)}: {name}"
