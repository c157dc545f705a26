"""How many pairs violate the metric, who is on the losing side, and the worst of them."""

from collections.abc import Iterator, Sequence

from proxymine.analyses.individual.results import GroupComparison, Pair, PairCount
from proxymine.record.record import Record
from proxymine.report.charts import Bar, bar_chart
from proxymine.report.document import Block, Figure, Paragraph, Row, Section, Table
from proxymine.report.numbers import amount, amounts_apart, percent, share, tally
from proxymine.report.phrases import listed, names, shown
from proxymine.report.sections.likeness_wording import (
    claimant_sentence,
    estimated,
    group_name,
    pair_count,
    results,
    row_name,
)
from proxymine.report.suppression import limit_of

_MOST_BARS = 24


def pairs(record: Record) -> Section:
    found = results(record)
    total = PairCount(pairs=found.pairs, violating_pairs=found.violating_pairs, interval=found.interval, worst=())
    kinds = [("All pairs", total), *(kind for one in found.comparisons for kind in _kinds(one))]
    blocks: list[Block] = [
        Paragraph(
            "Violations within a group show arbitrary treatment that a comparison of groups would miss. More of them "
            "across groups than within may mean that the score follows the characteristic, or something tied to it. "
            "Shares also depend on how many pairs are close at all."
        ),
        _counts(record, kinds),
    ]
    if found.violating_pairs and not limit_of(record):
        rates = [(name, one.violating_pairs / one.pairs) for name, one in kinds if one.pairs]
        blocks.append(_figure("The share of pairs that violate the metric", "per cent of pairs", rates))
    for one in found.comparisons:
        blocks += _groups(record, one)
    return Section("Pairs that violate the metric", "pairs", tuple(blocks))


def worst_pairs(record: Record) -> Section | None:
    found = results(record)
    if limit_of(record) or not found.worst:
        return None
    blocks: list[Block] = [
        Paragraph(
            "Pairs are ranked by their excess: the difference in score less the distance. A row is listed once in a "
            "table as the worse off, with its worst comparison. Row 1 is the first below the header. No cell is "
            "shown, but anyone who holds the table can look the rows up."
        )
    ]
    if found.metric.discounts:
        blocks.append(Paragraph("Discounting can move part of a distance to columns in which the rows agree.", "note"))
    tables = [
        (f"The worst pairs {side} groups of {shown(one.protected)}", part.worst)
        for one in found.comparisons
        for side, part in (("within", one.within), ("across", one.across))
    ]
    if not set(found.worst) <= {pair for _, worst in tables for pair in worst}:
        tables.insert(0, ("The worst pairs of all, with or without a protected value", found.worst))
    blocks += (_listing(caption, worst) for caption, worst in tables if worst)
    return Section("The worst pairs", "worst", tuple(blocks))


def claimant(record: Record) -> Section | None:
    own = results(record).claimant_pairs
    if own is None:
        return None
    listing = [_listing("The claimant’s worst comparisons", own.worst)] if own.worst and not limit_of(record) else []
    return Section("The claimant", "claimant", (Paragraph(claimant_sentence(record)), *listing))


def _kinds(comparison: GroupComparison) -> Iterator[tuple[str, PairCount]]:
    name = shown(comparison.protected, brief=True)
    yield f"Same {name}", comparison.within
    yield f"Different {name}", comparison.across
    if comparison.unknown.pairs:
        yield f"A row has no {name}", comparison.unknown


def _counts(record: Record, kinds: Sequence[tuple[str, PairCount]]) -> Table:
    header, rows = ["Pairs", "Violating"], [[name, estimated(one)] for name, one in kinds]
    if not limit_of(record):
        header += ["Out of", "Share"]
        for row, (_, one) in zip(rows, kinds, strict=True):
            row += [f"{one.pairs:,}", share(one.violating_pairs, one.pairs)]
    if not results(record).exact:
        header.append("Interval")
        for row, (_, one) in zip(rows, kinds, strict=True):
            row.append(" to ".join(map(pair_count, one.interval or ())))
    layout = "t" + "nnnw"[: len(header) - 1]
    return Table("Violating pairs", tuple(header), layout, tuple(Row(tuple(row)) for row in rows))


def _groups(record: Record, comparison: GroupComparison) -> Iterator[Block]:
    rows = tuple(
        Row(
            (
                shown(group.name),
                tally(group.rows),
                amount(group.mean_score),
                "–" if group.selection_rate is None else percent(group.selection_rate, cell=True),
                *(
                    "–" if n is None else share(n, group.rows)
                    for n in (group.rows_worse_off, group.rows_worse_off_across)
                ),
            )
        )
        for group in comparison.groups
    )
    yield Table(
        f"Who is on the losing side, by {shown(comparison.protected)}",
        ("Group", "Rows", "Mean score", "Favoured", "Worse off", "Worse off, across"),
        "tnnnnn",
        rows,
        "Favoured: given the favourable decision, if the model makes one. Worse off: the less favoured row of some "
        "violating pair. In the last column, the other row is in another group. Those two need an exact count.",
    )
    shares = [(group_name(comparison, g), (g.rows_worse_off or 0) / g.rows) for g in comparison.groups]
    if any(part for _, part in shares) and not limit_of(record):
        yield _figure(
            f"Rows that are worse off than a similar row, by {shown(comparison.protected)}",
            "per cent of the group",
            shares,
        )


def _figure(caption: str, title: str, shares: Sequence[tuple[str, float]]) -> Figure:
    bars = [Bar(name, 100 * part, percent(part)) for name, part in shares[:_MOST_BARS]]
    caption += f" (the first {_MOST_BARS})" if len(shares) > _MOST_BARS else ""
    return Figure(caption, bar_chart(bars, title=title), "; ".join(f"{bar.label}: {bar.text}" for bar in bars))


def _listing(caption: str, worst: Sequence[Pair]) -> Table:
    rows = (
        Row(
            (
                row_name(pair.worse_row, pair.worse_id),
                row_name(pair.better_row, pair.better_id),
                "\u00a0and\u00a0".join(amounts_apart(pair.worse_score, pair.better_score)),
                amount(pair.distance) if pair.distance else "0",
                amount(pair.excess),
                _account(pair),
            )
        )
        for pair in worst
    )
    header = ("Worse off", "Better off", "Scores", "Distance", "Excess", "Where they differ")
    return Table(caption, header, "wwwnnt", tuple(rows))


def _account(pair: Pair) -> str:
    parts = listed([f"{shown(term.column, brief=True)} ({amount(term.value)})" for term in pair.parts], most=3)
    outside = names(pair.other_differences, most=8)
    if parts or not pair.distance:
        inside = f"In the metric: {parts or 'nowhere'}."
        return f"{inside} Outside it: {outside}." if outside else inside
    return outside
