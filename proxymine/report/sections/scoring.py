"""Within the methods annex: where the scores came from, when it was not simply from calling the model."""

from proxymine.models.results import ModelSummary
from proxymine.record.record import Exchange, Record
from proxymine.report.document import Block, Bullets, Code, Facts, Paragraph
from proxymine.report.numbers import count
from proxymine.report.phrases import message, visible


def scoring(record: Record) -> list[Block]:
    text = " ".join(_sentences(record.model)) if record.model else ""
    return [*([Paragraph(text)] if text else []), *(_exchange(record.exchange) if record.exchange else [])]


def _sentences(model: ModelSummary) -> list[str]:
    sentences = []
    if model.scoring == "compiled":
        sentences.append("For speed, the scores came from a compiled copy of the model.")
    if model.scoring_reason:
        sentences.append(message(model.scoring_reason))
    if model.largest_difference is not None:
        sentences.append(
            f"The copy and the model both scored {count(model.rows_checked, 'row')}, and the largest difference was "
            f"{model.largest_difference:.3g}."
        )
    if model.queries is not None:
        sentences.append(f"The endpoint was sent {count(model.queries, 'row')}, retries included.")
    return sentences


def _exchange(exchange: Exchange) -> list[Block]:
    blocks: list[Block] = [
        Paragraph(
            f"The auditor never ran the model. Its holder scored a file of {count(exchange.rows, 'row')}, which "
            f"included {count(exchange.controls, 'unchanged row')} and {count(exchange.repeats, 'repeat')} as checks. "
            "The results are only as good as the holder’s word that the scores are the model’s."
        ),
        Facts(
            (
                ("Sent: SHA-256", Code(visible(exchange.queries_sha256))),
                ("Returned: SHA-256", Code(visible(exchange.returned_sha256))),
            )
        ),
    ]
    return [*blocks, Bullets(tuple(map(message, exchange.notes)))] if exchange.notes else blocks
