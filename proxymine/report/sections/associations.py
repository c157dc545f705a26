"""The annex of simple associations: each whole column against each protected column."""

from proxymine.capacity.results import Association
from proxymine.record.record import Record
from proxymine.report.document import Block, Heading, Paragraph, Row, Section, Table
from proxymine.report.numbers import count, decimal, tally
from proxymine.report.phrases import shown

_MOST_COLUMNS = 50
_MOST_TABLES = 3
_MOST_LEVELS = 50
_CLASSES_ACROSS = 6


def associations(record: Record) -> Section | None:
    if not record.associations:
        return None
    blocks: list[Block] = [
        Paragraph(
            "These tables compare one whole column at a time with a protected column. They are background: in a large "
            "table nearly every column shows some association, and nothing here allows for chance. A column with a low "
            "figure can still hold a rare value that only one group has."
        ),
        Paragraph(
            "Mutual information is how much the column reveals about the protected one, in nats. Normalised, it runs "
            "from 0 (nothing) to 1 (everything), as does Cramér’s V. The Pearson and Spearman correlations run from −1 "
            "to 1, and apply only where both columns have an order or two values.",
            "note",
        ),
    ]
    for protected in dict.fromkeys(pair.protected for pair in record.associations):
        pairs = [pair for pair in record.associations if pair.protected == protected]
        blocks += _characteristic(protected, sorted(pairs, key=lambda pair: -pair.mutual_information))
    return Section("Column-by-column associations", "associations", tuple(blocks), new_page=True)


def _characteristic(protected: str, pairs: list[Association]) -> list[Block]:
    blocks: list[Block] = [Heading(f"Associations with {shown(protected)}"), _measures(protected, pairs)]
    for pair in pairs[:_MOST_TABLES]:
        blocks += (_crosstab(pair, start) for start in range(0, len(pair.contingency.classes), _CLASSES_ACROSS))
    if len(pairs) > _MOST_TABLES:
        weaker = count(len(pairs) - _MOST_TABLES, "weaker association")
        blocks.append(Paragraph(f"findings.json also holds the counts for {weaker}.", "note"))
    return blocks


def _measures(protected: str, pairs: list[Association]) -> Table:
    rows = tuple(
        Row(
            (
                shown(pair.column) + (" (grouped)" if pair.binned else ""),
                decimal(pair.mutual_information, 5),
                *map(decimal, (pair.normalised_mutual_information, pair.cramers_v, pair.pearson, pair.spearman)),
            )
        )
        for pair in pairs[:_MOST_COLUMNS]
    )
    left_off = len(pairs) - len(rows)
    return Table(
        f"Columns by what they reveal about {shown(protected)}, most first",
        ("Column", "Mutual information", "Normalised", "Cramér’s V", "Pearson", "Spearman"),
        "tnnnnn",
        rows,
        f"findings.json also holds {count(left_off, 'weaker association')}." if left_off else "",
    )


def _crosstab(pair: Association, start: int) -> Table:
    across = slice(start, start + _CLASSES_ACROSS)
    classes = pair.contingency.classes[across]
    counts = [line[across] for line in pair.contingency.counts]
    lines = list(zip(map(shown, pair.contingency.levels), counts, strict=True))
    if len(lines) > _MOST_LEVELS:
        rest = counts[_MOST_LEVELS - 1 :]
        lines[_MOST_LEVELS - 1 :] = [(f"({len(rest):,} more values)", tuple(map(sum, zip(*rest, strict=True))))]
    return Table(
        f"Records by {shown(pair.column)} and {shown(pair.protected)}{', continued' if start else ''}",
        (shown(pair.column), *map(shown, classes)),
        "t" + "n" * len(classes),
        tuple(Row((level, *(tally(cell) for cell in line))) for level, line in lines),
    )
