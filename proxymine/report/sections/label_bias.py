"""Whether groups with equal scores differ on a second outcome."""

from collections.abc import Iterator

from proxymine.analyses.tradeoffs.results import LabelBias
from proxymine.record.record import Record
from proxymine.report.charts import Point, Series, line_chart
from proxymine.report.document import Block, Figure, Paragraph, Row, Section, Table
from proxymine.report.numbers import amount, count, tally
from proxymine.report.phrases import group_name, shown
from proxymine.report.sections.tradeoff_phrases import (
    MOST_DRAWN,
    confidence,
    hidden,
    points,
    quantity,
    tradeoffs_of,
    whom,
)


def label_bias(record: Record) -> Section | None:
    bias = tradeoffs_of(record).label_bias
    if bias is None:
        return None
    second = shown(bias.second_outcome, brief=True)
    blank = f" It is blank in {count(bias.rows_left_out, 'record')}, left out here." if bias.rows_left_out else ""
    rows = tuple(
        Row(
            (
                whom(one.protected, one.group),
                tally(one.rows),
                quantity(one.gap),
                points(one.qualified_gap) if one.qualified_gap else "–",
            )
        )
        for one in bias.groups
    )
    blocks: tuple[Block, ...] = (
        Paragraph(
            "A model can predict its outcome equally well for every group and still mislead, if that outcome is a "
            f"biased stand-in for what matters. Here people with equal scores are compared on {second}.{blank} A gap "
            "means that one score stands for different things in different groups. It does not say why: a predictor "
            "that the model lacks leaves a gap too, usually on both outcomes."
        ),
        Table(
            "Each group minus everyone else, at equal scores",
            ("Group", "Records", f"Gap in {second}", "Gap in the share qualified (points)"),
            "tnnn",
            rows,
            f"Brackets hold {confidence(record)} intervals. A dash means that the scores hardly overlap.",
        ),
        *_figures(bias),
    )
    return Section("Label bias", "label-bias", blocks)


def _figures(bias: LabelBias) -> Iterator[Figure]:
    second = shown(bias.second_outcome, brief=True)
    for protected in dict.fromkeys(one.protected for one in bias.groups):
        own = sorted((one for one in bias.groups if one.protected == protected), key=lambda one: -one.rows)
        series = [
            Series(group_name(protected, one.group, brief=True), [Point(band.name, band.mean) for band in one.bands])
            for one in own[:MOST_DRAWN]
            if one.bands and not hidden(*(band.mean for band in one.bands))
        ]
        if series:
            yield Figure(
                f"The mean of {second} in each tenth of the scores, by {shown(protected, brief=True)}.",
                line_chart(
                    series,
                    x_title="Tenth of the scores, from the least favourable",
                    y_title=second,
                    x_ticks=[(tenth, str(tenth)) for tenth in range(1, 11)],
                ),
                "; ".join(f"{one.label}: {', '.join(amount(point.y) for point in one.points)}" for one in series),
            )
