"""The labelled rows of the charts and tables in the report on similar people."""

from collections.abc import Iterable
from dataclasses import replace

from proxymine.record.individual.results import (
    Coefficient,
    Discount,
    Earthmover,
    GroupComparison,
    GroupTreatment,
    Individual,
    PairCount,
)
from proxymine.report.charts import Bar
from proxymine.report.disclosure import FEWEST_PEOPLE
from proxymine.report.numbers import amount, interval, percent
from proxymine.report.phrases import label, shown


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
    levels = ["" if term.level is None else f" = {shown(term.level) or 'missing'}" for term in terms]
    return "; ".join(
        f"{label(term.column, brief=False)}{level}: {term.value:+.3g}"
        for term, level in zip(terms, levels, strict=True)
    )


def _label(comparison: GroupComparison, group: GroupTreatment) -> str:
    """A group's name with its characteristic, unless the group is a band that already names it."""
    name = shown(group.name, brief=True)
    return name if comparison.protected in group.name.split() else f"{shown(comparison.protected, brief=True)}: {name}"
