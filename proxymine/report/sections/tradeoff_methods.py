"""The annex on how trade-offs were measured."""

import json
from dataclasses import fields

from proxymine.analyses.tradeoffs.results import Refits, Tradeoffs
from proxymine.record.record import Record
from proxymine.report.document import Block, Code, Paragraph, Row, Section, Table
from proxymine.report.numbers import chosen_percent, count
from proxymine.report.phrases import shown, visible
from proxymine.report.sections.tradeoff_phrases import confidence, tradeoffs_of

_RISK = {
    "score": "The scores lie between 0 and 1, and were read as probabilities.",
    "fitted": "Risks were fitted to the scores by isotonic regression, over all groups together.",
}


def tradeoff_methods(record: Record) -> Section:
    tradeoffs = tradeoffs_of(record)
    options = tradeoffs.settings
    unit = f"Rows with the same {shown(record.settings.id)}" if record.settings.id else "Each row"
    weights = "No survey weights were given."
    if options.weights:
        weights = (
            f"Shares and means are weighted by {shown(options.weights)}; counts and the audit’s findings are not. "
            "The intervals allow for unequal weights, but not for a survey’s strata or clusters."
        )
    blocks: list[Block] = [
        Paragraph(
            f"The trade-offs rest on {count(tradeoffs.rows, 'row')}. Left out were {tradeoffs.rows_without_outcome:,} "
            f"with no outcome and {tradeoffs.rows_without_weight:,} with a weight of 0. {_RISK[tradeoffs.risk]} Risks, "
            "error rates and frontiers describe the model as supplied, so they flatter it if it was trained on these "
            f"rows. {weights}"
        ),
        Paragraph(
            f"Each {confidence(record)} interval holds on its own, with no correction for their number. Variances are "
            f"by linearisation, and a share has Wilson’s interval at its effective sample size. {unit} counted as one "
            "person. A frontier spends the budget exactly, goes down each side’s ranking, and draws lots among equal "
            "scores. Its points have no intervals."
        ),
    ]
    if tradeoffs.refits:
        blocks.append(Paragraph(_refits(tradeoffs, tradeoffs.refits)))
    if tradeoffs.label_bias:
        blocks.append(
            Paragraph(
                "A gap at equal scores is the coefficient of membership in a least-squares regression that also has a "
                "broken line in the score, with knots at every twentieth of the table."
            )
        )
    rows = tuple(
        Row((item.name, Code(visible(json.dumps(getattr(options, item.name), ensure_ascii=False)))))
        for item in fields(options)
    )
    table = Table("", ("Setting", "Value"), "wt", rows)
    return Section("How the trade-offs were measured", "tradeoff-methods", (*blocks, table), new_page=True)


def _refits(tradeoffs: Tradeoffs, refits: Refits) -> str:
    return (
        f"A seeded draw held out about {chosen_percent(tradeoffs.settings.held_out)} of the people. Every refit is a "
        f"clone of the estimator, fitted {'with' if refits.weighted_fit else 'without'} weights on the same other "
        "rows. Differences are paired by person. Their intervals cover the choice of held-out people, not the luck of "
        "one training run. A dropped column was set to one value, and merged levels took the value that the test of "
        "use most often put in their place. Each refit was then given the test of use on the whole table, for every "
        "rule and alias of the one search."
    )
