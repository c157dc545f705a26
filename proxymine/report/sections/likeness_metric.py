"""The metric in full, and the annex on how pairs were counted."""

from proxymine.analyses.individual.options import FUNCTION_ROWS
from proxymine.analyses.individual.results import Discount
from proxymine.record.record import Record
from proxymine.report.document import Block, Bullets, Code, Facts, Heading, Paragraph, Row, Section, Table
from proxymine.report.phrases import message, shown
from proxymine.report.sections.likeness_wording import results, weight_text
from proxymine.report.sections.scoring import scoring

_LARGEST = 4
_UNITS = {"number": "each unit of difference", "date": "each day of difference"}


def metric(record: Record) -> Section:
    found = results(record)
    stated, kinds = found.metric, {column.name: column.kind for column in record.data.columns}
    blocks: list[Block] = [
        Paragraph(
            "The metric says which differences between people justify a difference in score, and how large a one. It "
            "was supplied by whoever ran the test, and the data cannot confirm it. If scores are probabilities, two "
            "people at a distance of 0.05 may be five percentage points apart, and no more."
        )
    ]
    if stated.function:
        blocks.append(
            Paragraph(
                (
                    "Distances came from the Python function ",
                    Code(shown(stated.function)),
                    ". The record cannot hold its definition, which should be disclosed with this report.",
                )
            )
        )
    else:
        rows = (
            Row((shown(term.column), weight_text(term.value), _UNITS.get(kinds.get(term.column, ""), "any difference")))
            for term in stated.weights
        )
        note = "Columns are in their own units. Those that are not listed add nothing to a distance."
        blocks.append(
            Table("What each column adds to a distance", ("Column", "Weight", "Added for"), "tnt", tuple(rows), note)
        )
    if stated.discounts:
        blocks += [
            Paragraph(
                "The part of a weighted difference that lies along the directions below was removed before the sum "
                "was taken. People who differ only in those ways count as the same. Here are each "
                "direction’s largest entries; the annex on how pairs were counted has them all."
            ),
            Facts(tuple((shown(one.name), _direction(one, _LARGEST)) for one in stated.discounts)),
        ]
    if stated.notes:
        blocks += [Heading("Notes that came with the metric"), Bullets(tuple(map(message, stated.notes)))]
    return Section("Who counts as similar", "metric", tuple(blocks))


def counting(record: Record) -> Section:
    found = results(record)
    settings = found.settings
    limit = min(settings.exact_rows, FUNCTION_ROWS) if found.metric.function else settings.exact_rows
    how = f"The count is exact, as it is for up to {limit:,} rows."
    if not found.exact:
        near = "" if found.metric.function else " and among each row’s near neighbours"
        how = (
            f"The table has over {limit:,} rows, so {int(found.pairs_sampled or 0):,} pairs were drawn at random, with "
            "replacement. Each interval is exact (Clopper–Pearson) and holds on its own. The worst pairs were sought "
            f"among those{near}, so there may be worse. No estimate is below the number of violating pairs seen."
        )
    directions = tuple(Row((shown(one.name), _direction(one))) for one in found.metric.discounts)
    blocks = (
        Paragraph(
            "The test is the Lipschitz condition of Dwork and others (“Fairness Through Awareness”, 2012). Each "
            "unordered pair of rows counts once, whether or not its rows have a protected value. A pair exactly at "
            "its distance is no violation, and each score is allowed a rounding error of one part in a million "
            f"million. {how}"
        ),
        Paragraph(
            f"Linear programs were solved by HiGHS, for up to {settings.earthmover_rows:,} distinct rows in an "
            f"earthmover distance and {settings.program_rows:,} in the best classifier. Up to "
            f"{settings.worst_pairs:,} pairs of each kind are listed."
        ),
        *([Bullets(tuple(map(message, found.notes)))] if found.notes else []),
        *([Table("The discounted directions", ("Name", "Entries"), "wt", directions)] if directions else []),
        *scoring(record),
    )
    return Section("How pairs were counted", "counting", blocks)


def _direction(discount: Discount, most: int | None = None) -> str:
    terms = sorted(discount.direction, key=lambda term: -abs(term.value))[:most]
    levels = ("" if term.level is None else f" = {shown(term.level) or 'missing'}" for term in terms)
    return "; ".join(f"{shown(t.column)}{level}: {t.value:+.3g}" for t, level in zip(terms, levels, strict=True))
