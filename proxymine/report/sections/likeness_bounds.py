"""What the metric implies: how far apart groups may be, and how accurate a classifier that meets it can be."""

from proxymine.analyses.individual.results import BestClassifier, Earthmover
from proxymine.record.record import Record
from proxymine.report.blurred import Withheld
from proxymine.report.charts import Bar, bar_chart
from proxymine.report.document import Block, Figure, Paragraph, Row, Section, Table
from proxymine.report.numbers import amount, change, count, interval, percent
from proxymine.report.sections.likeness_wording import cost_sentence, group_name, results
from proxymine.report.sections.tradeoff_phrases import in_words
from proxymine.report.suppression import limit_of

_MOST_GROUPS = 8


def groups_apart(record: Record) -> Section:
    found = results(record)
    measured = [(group_name(one, g), g.earthmover) for one in found.comparisons for g in one.groups if g.earthmover]
    blocks: list[Block] = [
        Paragraph(
            "Pair the people of a group with everybody else, as closely as can be done. The average distance within "
            "those pairs is the earthmover distance. A model that meets the metric cannot put the two sides’ mean "
            "scores further apart than that. So where it is small, treating similar people alike forces near parity. "
            "Where it is large, the metric itself permits a disparity."
        )
    ]
    if not measured:
        blocks.append(
            Paragraph("It was not measured in this run. The annex on how pairs were counted gives the limits.")
        )
        return Section("How far apart the groups are", "earthmover", tuple(blocks))
    rows = tuple(
        Row((name, _distance(one), amount(one.parity_bound), change(one.score_gap), _exceeded(one)))
        for name, one in measured
    )
    note = "The parity bound is a limit on the gap in rates of selection, for any classifier that meets the metric."
    if any(one.method == "bracket" for _, one in measured):
        note += (
            f" With over {found.settings.earthmover_rows:,} distinct rows, no best pairing was sought. A range is "
            "given. It comes from all the rows and is certain: the upper end is the cost of an actual pairing, and the "
            "lower end is what the columns cost one by one."
        )
    header = ("Group, against the rest", "Earthmover distance", "Parity bound", "Gap in mean score", "Bound exceeded")
    blocks.append(Table("The distance between groups, and the gap that the model makes", header, "tnnnw", rows, note))
    if not limit_of(record):
        bars = [bar for name, one in measured[:_MOST_GROUPS] for bar in _gap_bars(name, one)]
        blocks.append(_figure("Each gap in mean score (solid), and the earthmover distance (pale)", "score", bars))
    return Section("How far apart the groups are", "earthmover", tuple(blocks))


def best_classifier(record: Record) -> Section | None:
    best = results(record).best_classifier
    if best is None:
        return None
    blocks: list[Block] = [Paragraph(cost_sentence(best) or "These figures are hidden along with the small counts.")]
    if best.outcome_rule is None:
        blocks.append(
            Paragraph(
                "No true outcome was given, so the model’s own scores were the target. A linear program found the "
                "smallest average change to them that leaves no violating pair. Name the outcome with --outcome to "
                "see the cost in accuracy."
            )
        )
    else:
        blocks += _accuracy(best)
    if best.sampled:
        blocks.append(
            Paragraph(
                f"The program is limited to {results(record).settings.program_rows:,} distinct rows, so it was solved "
                f"for a random sample of {count(best.rows, 'row')}. A sample has fewer close pairs to satisfy, so "
                "meeting the metric on the whole table is likely to cost more."
            )
        )
    return Section("What it would cost to meet the metric", "cost", tuple(blocks))


def _accuracy(best: BestClassifier) -> list[Block]:
    blocks: list[Block] = [
        Paragraph(
            f"The favourable outcome is that {in_words(best.outcome_rule or '')}. A linear program gave each of "
            f"{count(best.rows, 'row')} a chance of the favourable decision, so as to be right most often with no "
            "violating pair. It saw the outcomes of those very rows, so its accuracy is a ceiling, which a model for "
            "new people would not reach."
        )
    ]
    if best.accuracy_cost is not None and not isinstance(best.accuracy_cost, Withheld):
        cost = (
            f"On these rows, meeting the metric costs {amount(100 * best.accuracy_cost)} percentage points or more"
            if best.accuracy_cost > 1e-7
            else "On these rows, meeting the metric need cost no accuracy"
        )
        blocks.append(Paragraph(f"{cost}, with the model’s scores read as chances of the favourable decision."))
        if best.decision_accuracy is not None and best.accuracy is not None:
            lost = 100 * (best.decision_accuracy - best.accuracy)
            against = f"it costs {amount(lost)} percentage points or more" if lost > 1e-5 else "it need cost nothing"
            blocks.append(Paragraph(f"Against the model’s yes-or-no decisions, {against}."))
    figures = (
        ("Best that meets the metric", best.accuracy),
        ("The model’s scores, as chances", best.model_accuracy),
        ("The model’s decisions", best.decision_accuracy),
        ("One decision for everybody", best.constant_accuracy),
    )
    bars = [Bar(name, 100 * x, percent(x)) for name, x in figures if x is not None and not isinstance(x, Withheld)]
    return [*blocks, _figure("Expected accuracy on the same rows", "per cent correct", bars)] if bars else blocks


def _distance(found: Earthmover) -> str:
    return amount(found.distance) if found.method == "exact" else interval(found.distance_low, found.distance)


def _exceeded(found: Earthmover) -> str:
    return "yes" if found.exceeded else "no" if found.method == "exact" else "not shown"


def _gap_bars(name: str, found: Earthmover) -> tuple[Bar, Bar]:
    whisker = (found.distance_low, found.distance) if found.method == "bracket" else None
    gap = Bar(name, abs(found.score_gap), amount(abs(found.score_gap)))
    return gap, Bar("its distance from the rest", found.distance, _distance(found), whisker, solid=False)


def _figure(caption: str, title: str, bars: list[Bar]) -> Figure:
    return Figure(caption, bar_chart(bars, title=title), "; ".join(f"{bar.label}: {bar.text}" for bar in bars))
