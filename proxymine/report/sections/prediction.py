"""Predictive capacity: how well columns, taken together, give a group away."""

from proxymine.capacity.results import Prediction
from proxymine.record.record import Record
from proxymine.report.document import Block, Callout, Paragraph, Row, Section, Strong, Table
from proxymine.report.numbers import at_least, percent, tally
from proxymine.report.phrases import group_label, listed, names, shown


def prediction(record: Record) -> Section | None:
    predictions = [entry for entry in record.predictions if entry.scope != "finding"]
    if not predictions:
        return None
    blocks: list[Block] = [
        Paragraph(
            "Many weak clues can add up to a strong one. To measure that, a predictor was trained to guess each group "
            "from the other columns, and tried on records that it had not seen. The AUC is how often it ranks a member "
            "of the group above a non-member: 0.5 is guesswork and 1 is always."
        ),
        _table(predictions),
    ]
    if diffuse := [group_label(entry.protected, entry.group) for entry in predictions if entry.diffuse]:
        text = (
            f"The columns together predict {listed(diffuse, most=8)} well, and no listed criterion accounts for that. "
            "The proxy is spread over many columns, and its use by a model was not tested."
        )
        blocks.append(Callout((Strong("A diffuse proxy. "), text)))
    return Section("What the columns reveal together", "prediction", tuple(blocks))


def _table(predictions: list[Prediction]) -> Table:
    rows = tuple(
        Row(
            (
                group_label(entry.protected, entry.group),
                f"all {len(entry.columns):,} columns" if entry.scope == "all" else names(entry.columns),
                at_least(entry.auc),
                percent(entry.balanced_error),
                tally(entry.rows),
            )
        )
        for entry in predictions
    )
    methods = list(dict.fromkeys(f"{shown(entry.learner)}, in {entry.folds} folds" for entry in predictions))
    return Table(
        "",
        ("Group", "Guessed from", "AUC", "Balanced error", "Records used"),
        "ttnnn",
        rows,
        "Balanced error averages the mistakes made on members and on non-members; guesswork gives 50%. "
        f"Cross-validated predictor: {'; '.join(methods)}.",
    )
