"""Page one of the report on similar people."""

from proxymine.record.record import Record
from proxymine.report.document import Block, Bullets, Facts, Heading, Paragraph, Strong
from proxymine.report.numbers import count
from proxymine.report.phrases import capitalised, clipped, message, shown
from proxymine.report.sections.likeness_wording import findings, metric_line, results, verdict
from proxymine.report.suppression import limit_of, notice

_MOST_WARNINGS = 3
_LIMITS = Bullets(
    (
        (
            Strong("It is only as good as the metric. "),
            "Who counts as similar is a value judgement, made by whoever ran this test. Another metric would give "
            "another result.",
        ),
        (
            Strong("It clears nothing. "),
            "A model can meet a metric and treat everybody badly, or follow a bias that the metric shares.",
        ),
        (Strong("No proxies were searched for. "), "That is the work of “proxymine audit”."),
        (Strong("It reaches no legal conclusion. "), "A violating pair does not show why the scores differ."),
    )
)


def front(record: Record) -> tuple[Block, ...]:
    blocks: list[Block] = [Paragraph(Strong(verdict(record)), "lead"), Heading("What was examined"), _examined(record)]
    if found := tuple(findings(record)):
        blocks += [Heading("What was found"), Bullets(found)]
    blocks += [Heading("What this does not show"), _LIMITS]
    if record.warnings:
        cautions = [clipped(message(warning), 110) for warning in record.warnings[:_MOST_WARNINGS]]
        if len(record.warnings) > _MOST_WARNINGS:
            cautions.append(f"The methods annex gives {count(len(record.warnings), 'caution')} in full.")
        blocks += [Heading("Cautions about this run"), Bullets(tuple(cautions))]
    return (*blocks, *_notice(record))


def brief(record: Record) -> tuple[Block, ...]:
    lines = (f"Metric: {metric_line(record)}", *findings(record), *map(message, record.warnings))
    more = Paragraph(".record.individual has the figures, and .save(folder) writes the full report.", "note")
    return (Paragraph(Strong(verdict(record))), Bullets(lines), *_notice(record), more)


def _notice(record: Record) -> list[Block]:
    pairs = " Counts of pairs have one significant figure, and no row is listed."
    return [Paragraph(notice(record) + pairs, "note")] if limit_of(record) else []


def _examined(record: Record) -> Facts:
    better = "higher" if results(record).higher_is_favourable else "lower"
    model = f"{clipped(shown(record.model.description), 60)}. " if record.model else ""
    score = f"The score is {shown(record.model.score, brief=True)}, and" if record.model else "For the score,"
    return Facts(
        (
            ("Table", f"{shown(record.data.name, brief=True)}, with {count(record.rows, 'row')}."),
            ("Model", f"{model}{score} {better} is better."),
            (
                "Test",
                "A metric gives each pair of rows a distance, which is the most by which their scores may differ. A "
                "pair whose scores differ by more violates it.",
            ),
            ("Metric", capitalised(metric_line(record, most=6))),
        )
    )
