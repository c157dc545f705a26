"""The threshold that costs and benefits imply, and each group's risks and errors."""

from collections.abc import Callable, Iterator, Sequence

from proxymine.analyses.tradeoffs.results import GroupRisk, Rates, Tradeoffs
from proxymine.record.record import Record
from proxymine.report.charts import Point, Series, line_chart
from proxymine.report.document import Block, Callout, Figure, Heading, Paragraph, Row, Section, Strong, Table
from proxymine.report.numbers import percent, tally
from proxymine.report.phrases import group_name, shown
from proxymine.report.sections.tradeoff_phrases import (
    MOST_DRAWN,
    confidence,
    current_rule,
    hidden,
    in_words,
    rate,
    tradeoffs_of,
    unless_few,
    whom,
)

_INFRAMARGINALITY = (
    "An error rate averages over everyone in a group, including people far from the threshold, so it reflects how "
    "the group’s risks are spread as well as how it is treated. This is called inframarginality. When risks differ, "
    "the rates differ even under an ideal rule, and making them equal means holding people with the same risk to "
    "different standards. Equal rates are no proof of fair treatment either."
)


def risks(record: Record) -> Section:
    tradeoffs = tradeoffs_of(record)
    groups, threshold = tradeoffs.groups, percent(tradeoffs.threshold)
    bounds = f"Brackets hold {confidence(record)} intervals. "
    meanings = "False positives are the share of the unqualified who are selected; false negatives, of the qualified "
    blocks: list[Block] = [
        Paragraph(
            f"A person counts as qualified if {in_words(tradeoffs.qualified)}, and their risk is the chance of that. "
            f"{threshold_sentence(tradeoffs)}"
        ),
        Table(
            "Risk by group",
            ("Group", "Records", "Qualified", "Mean risk"),
            "tnnn",
            tuple(
                Row((whom(one.protected, one.group), tally(one.rows), rate(one.qualified), rate(one.mean_risk)))
                for one in groups
            ),
            f"{bounds}Where the last two columns differ, the model misjudges that group’s risk.",
        ),
        *_distributions(tradeoffs),
        Heading("Selection and errors"),
        _rates(f"Now: {current_rule(record)}", groups, lambda one: one.current, f"{bounds}{meanings}who are not."),
    ]
    if any(one.current != one.at_threshold for one in groups):
        blocks.append(_rates(f"At the threshold: a risk of {threshold} or more", groups, lambda one: one.at_threshold))
    blocks += [
        Callout((Strong("Unequal error rates alone do not show unequal treatment. "), _INFRAMARGINALITY)),
        _rates(
            f"Under an ideal rule: exactly right risks, and one threshold of {threshold} for all",
            groups,
            lambda one: one.ideal,
            "Every gap here comes from the spread of the model’s risks alone. If those are biased, so is this table.",
        ),
    ]
    return Section("Risk, the threshold and error rates", "risks", tuple(blocks), new_page=tradeoffs.refits is not None)


def threshold_sentence(tradeoffs: Tradeoffs) -> str:
    cost, benefit, threshold = tradeoffs.settings.cost, tradeoffs.settings.benefit, percent(tradeoffs.threshold)
    if cost is None or benefit is None:
        return (
            f"No costs were given. The current decisions change at a risk of {threshold}, so utility takes the cost of "
            f"selecting a person to be {threshold} of the benefit, and the benefit to be 1."
        )
    return (
        f"Selecting a person costs {cost:,.10g}, and yields {benefit:,.10g} if they are qualified, so it pays from a "
        f"risk of {threshold} upwards, in every group alike."
    )


def _rates(caption: str, groups: Sequence[GroupRisk], pick: Callable[[GroupRisk], Rates], note: str = "") -> Table:
    rows = []
    for one in groups:
        rates = pick(one)
        cells = map(rate, (rates.selected, rates.false_positives, rates.false_negatives))
        rows.append(Row((whom(one.protected, one.group), *unless_few(one.rows, *cells))))
    return Table(caption, ("Group", "Selected", "False positives", "False negatives"), "tnnn", tuple(rows), note)


def _distributions(tradeoffs: Tradeoffs) -> Iterator[Figure]:
    for protected in dict.fromkeys(one.protected for one in tradeoffs.groups):
        own = [one for one in tradeoffs.groups if one.protected == protected]
        open_to_view = (one for one in own if not hidden(*(part.share for part in one.distribution)))
        drawn = sorted(open_to_view, key=lambda one: -one.rows)[:MOST_DRAWN]
        if not drawn:
            continue
        half = drawn[0].distribution[1].threshold / 2
        series = [
            Series(
                group_name(protected, one.group, brief=True),
                [Point(100 * (part.threshold + half), 100 * part.share) for part in one.distribution],
            )
            for one in drawn
        ]
        some = f" Only the largest groups are drawn: {len(drawn)} of {len(own)}." if len(drawn) < len(own) else ""
        yield Figure(
            f"How risk is spread, by {shown(protected, brief=True)}. The threshold is {percent(tradeoffs.threshold)}. "
            f"The last point includes all higher risks.{some}",
            line_chart(series, x_title=f"Risk, in % (bands of {200 * half:g} points)", y_title="% of the group"),
            "Mean risk: " + "; ".join(f"{whom(protected, one.group)} {rate(one.mean_risk)}" for one in drawn),
        )
