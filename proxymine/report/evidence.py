"""A finding's evidence, as facts and pictures for its entry in the annex. A public copy has no such entries.

A link is a rule's tie to a protected group. The "eligible" side can meet the rule, and the "barred" side hardly does.
The comparator is what people are given in place of the criterion, to test its use.
"""

import math
from collections.abc import Iterator, Sequence
from datetime import date
from typing import TYPE_CHECKING

from proxymine.capacity.results import Capacity
from proxymine.record.record import Finding, Record
from proxymine.report import numbers, phrases
from proxymine.report.charts import INK, RULE, TINT, Bar, Point, Series, chart, line_chart
from proxymine.report.disclosure import Disclosure
from proxymine.report.law import Proxy, readings
from proxymine.report.numbers import at_least, change, count, percent, share, significant
from proxymine.report.phrases import clipped, in_words, label, listed, message, names, replacement, shown, value_label
from proxymine.report.selection import context_columns, directions, variations
from proxymine.report.statement import Fact, Rows
from proxymine.report.wording import for_rules, graded_link, use_name
from proxymine.use.results import Curve, CurvePoint, Direction, Histogram, Use

PRESPECIFIED = (
    "A rule given by the user is corrected only for the number of rules given, and not for a search. Its bound holds "
    "only if the rule was chosen before seeing the data."
)
_UNFLAGGED = {
    "says-no-more": "It has no flag of its own, since it says no more than its cause does already.",
    "minor": "It has no flag, since its link is only statistical and it moves the gap little.",
}
MOST_COUNTERPARTS = 6
if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LEVELS = 12
_DATE_TICKS = 5


def finding_facts(finding: Finding, record: Record, outcomes: Disclosure) -> list[Fact]:
    """A finding's labelled facts. ``outcomes`` says how exactly the decisions on record may be given."""
    return [
        ("Link", f"{graded_link(finding, record)}. {strength(finding)} {_graded_apart(finding)}"),
        ("For the expert", _measures(finding)),
        ("Given by the user", PRESPECIFIED * (finding.origin == "user")),
        *(_use_facts(finding, record) if record.use else ()),
        ("On record", _observed(finding.use, outcomes)),
        ("Among similar people", among_similar(finding, record, outcomes)),
        *readings(finding, record),
    ]


def contingency(rule: Proxy, record: Record) -> Rows:
    """The table of records by criterion and group. A row whose total is hidden hides its zeros too."""
    cells, disclosure = rule.contingency, for_rules(record)
    meeting, rest = [cells.covered_group, cells.covered_others], [cells.uncovered_group, cells.uncovered_others]
    counts = {"meet the criterion": meeting, "do not": rest, "Total": [meeting[0] + rest[0], meeting[1] + rest[1]]}
    totals = {name: sum(row) for name, row in counts.items()}
    if disclosure.is_public:
        meeting[rule.link == "only"] = disclosure.exceptions(rule, record)
    rows = (
        (name, *(disclosure.cell(max(people, disclosure.hides(totals[name]))) for people in (*row, totals[name])))
        for name, row in counts.items()
    )
    sides = (phrases.membership(rule, inside=inside, record=record) for inside in (True, False))
    return Rows("Records by criterion and group", ("Records that", *sides, "Total"), tuple(rows))


def strength(rule: Proxy) -> str:
    chance = f"allowing for chance, it is at least {at_least(rule.strength_bound)}"
    bound = chance if rule.strength_bound > 0 else "chance alone cannot be ruled out"
    return f"Its strength is {at_least(rule.strength)}, where 0 is chance and 1 is no exception; {bound}."


def _graded_apart(finding: Finding) -> str:
    """The people behind the bound, if they are not the whole table."""
    sample, cells = finding.sample, finding.contingency
    met = f"{sample.covered:,} met the criterion, with {count(sample.exceptions, 'exception')}"
    if finding.held_out:
        return f"Half of the people chose the set of values, and these figures are of the other half: {met}."
    whole = sample.total == finding.rows + cells.uncovered_group + cells.uncovered_others
    return "" if whole else f"The bound rests on {count(sample.total, 'person', 'people')}, of whom {met}."


def applied(use: Use) -> str:
    """Says if the model applies only one of the rule's conditions."""
    if not use.applied:
        return ""
    weaker = ", which is less closely linked" * (not use.applied.close)
    remark = weaker if use.applied.linked else ", which alone has no link with the group"
    return f"The model applies only the condition on {names(use.applied.columns, most=3)}{remark}."


def counterparts(use: Use) -> str:
    """What the people across the protected line have instead of the criterion."""
    found = use.comparator.counterparts if use.comparator else ()
    named = [f"{in_words(entry.text)} ({percent(entry.share)})" for entry in found[:MOST_COUNTERPARTS]]
    named += [f"{len(found) - MOST_COUNTERPARTS} more in findings.json"] * (len(found) > MOST_COUNTERPARTS)
    rest = " The rest take other values outside the criterion." * (sum(entry.share for entry in found) < 0.995)
    return f"{'; '.join(named)}.{rest}" if found else ""


def among_similar(proxy: Proxy, record: Record, outcomes: Disclosure) -> str:
    """How those who meet the criterion fared on record, beside others who are otherwise alike."""
    sides = (within.group, within.others) if (within := proxy.use.correspondence) else ()
    fewest = min(sum(side.meeting for side in sides), sum(side.not_meeting for side in sides))
    if not (seen := proxy.use.among_similar) or (sides and fewest < outcomes.fewest):
        return ""
    if seen.difference is None or seen.interval is None:
        return "Too few people who are otherwise alike differ in this criterion to compare their recorded outcomes."

    def size(value: float) -> str:
        return numbers.decimal(100 * value, 1) if record.decisions else numbers.amount(value)

    low, high = seen.interval
    return (
        f"Alike in {names(seen.alike_in, most=4)}, those who meet the criterion did {size(abs(seen.difference))}"
        f"{' percentage points' * bool(record.decisions)} {'worse' if seen.difference < 0 else 'better'} on record "
        f"(the difference lies from {size(low)} to {size(high)}){', which chance could explain' * (low <= 0 <= high)}. "
        "This is least squares in up to 20,000 people: it does not show that the criterion was applied, and no flag "
        "rests on it."
    )


def _measures(finding: Finding) -> str:
    measures = [f"Mutual information {significant(finding.mutual_information)} nats"]
    measures += [f"cross-validated AUC of its columns {at_least(finding.prediction.auc)}"] if finding.prediction else []
    measures.append(f"share of alpha {numbers.power_of_ten(finding.log_alpha / math.log(10))}")
    for name, chance in (("Holm", finding.holm_p_value), ("permutation", finding.permutation_p_value)):
        if chance is not None:
            measures.append(f"{name} p-value {significant(chance) if chance else 'too small to represent'}")
    return "; ".join(measures) + "."


def _use_facts(finding: Finding, record: Record) -> Iterator[Fact]:
    """The labelled facts on the test of use: the verdict, what was changed, to what, and with what effect."""
    use = finding.use
    unsettled = "Use is not ruled out." * (use.inconclusive and not use.responds)
    unflagged = _UNFLAGGED[finding.lowered] if finding.lowered else applied(use)
    if finding.lowered == "minor" and use.basis:  # an older record
        unflagged = f"{unflagged[:-1]}, or no more than chance in fitting could."
    yield "Use by the model", " ".join(filter(None, (f"{use_name(use)}.", message(use.reason), unsettled, unflagged)))
    for name, kind in (("Changed", "criterion"), ("Context, not changed", "context")):
        yield (
            name,
            listed(f"{label(role.column, brief=False)} ({shown(role.why)})" for role in use.roles if role.role == kind),
        )
    yield "Changed with it", names(use.linked, most=4)
    yield "Restates it, but was left as context", names(use.held)
    yield "Comparator", message(use.comparator.description) if use.comparator else ""
    yield "Level", f"The verdict and the tests are for those whose {in_words(use.level)}." if use.level else ""
    yield "Counterparts", counterparts(use)
    for name, test in directions(use, "Taken out", "Put in"):
        people = (
            phrases.eligible(finding, record)
            if test is use.taken_out
            else f"comparable {phrases.barred(finding, record)}"
        )
        yield name, _tested(test, people)


def _tested(test: Direction, people: str) -> str:
    """Who was tested, what they were given, and what that did."""
    drawn = f", drawn at random from {test.available:,}" * (test.available > test.people)
    given = [f"{replacement(entry.text)} ({share(entry.people, test.people)})" for entry in test.replacements[:3]]
    given += ["other values"] * (0 < sum(entry.people for entry in test.replacements[:3]) < test.people)
    said = [
        f"{test.people:,} {people}{drawn}{', were given ' * bool(given)}{listed(given, 'or')}.",
        f"For {test.approximate:,}, a limited search may have missed a nearer match." * bool(test.approximate),
        f"Meeting the criterion has the effect {numbers.change(test.effect.value)} ({numbers.range_of(test.effect)}).",
    ]
    if decisions := test.decisions:
        net = numbers.range_of(decisions.net_share, 100)
        said.append(
            f"By it, {decisions.lost:,} lose the favourable decision and {decisions.gained:,} gain it (net gain per "
            f"100: {net})."
        )
    said.append(f"{share(test.unseen_categories, test.people)} became a mix of categories that is not in the table.")
    return " ".join(filter(None, said))


def _observed(use: Use, outcomes: Disclosure) -> str:
    """Says how often those who meet the criterion, and those who do not, got the favourable decision on record."""
    if not (seen := use.observed) or min(seen.meeting.rows, seen.not_meeting.rows) < outcomes.fewest:
        return ""
    cells = seen.group_meeting, seen.others_meeting, seen.group_not_meeting, seen.others_not_meeting
    careful = Disclosure(outcomes.min_cell, outcomes.coarse or any(0 < cell.rows < outcomes.fewest for cell in cells))
    meeting, rest = (careful.part(side.favourable, side.rows) for side in (seen.meeting, seen.not_meeting))
    within = f", within the condition on {names(context_columns(use), most=3)}" * bool(context_columns(use))
    return (
        f"Favourable for {meeting} of those who meet it, and {rest} of those who do not{within}. This is observation "
        "only: the people compared may differ in other ways."
    )


def share_bars(rule: Capacity) -> list[Bar]:
    """The group's share of the records that meet the rule, and of the others."""
    cells = rule.contingency
    rows = (
        ("Records that meet the criterion", cells.covered_group, rule.rows),
        ("Records that do not", cells.uncovered_group, cells.uncovered_group + cells.uncovered_others),
    )
    return [Bar(name, 100 * inside / (total or 1), share(inside, total)) for name, inside, total in rows]


def effect_bars(use: Use) -> list[Bar]:
    """The effect in each test, with its range, and then under the other comparisons."""
    bars = []
    for name, test in directions(use, "Taken out of the criterion", "Put into the criterion"):
        effect = test.effect
        reach = None if effect.low is None or effect.high is None else (effect.low, effect.high)
        bars.append(Bar(name, effect.value, change(effect.value), reach))
    others = [Bar(name, other.effect, change(other.effect), solid=False) for name, other in variations(use)]
    return bars and bars + others


def is_line(curve: Curve) -> bool:
    """Whether its values can be placed along an axis."""
    try:
        for point in curve.points:
            _place(point)
    except ValueError:
        return False
    return curve.kind == "ice"


def point_bars(curve: Curve) -> list[Bar]:
    """A bar for each point of a line or, of many levels, for the criterion's own and some to compare them with."""
    meeting = [point for point in curve.points if point.meets][: _MOST_LEVELS // 2]
    levels = meeting + [point for point in curve.points if not point.meets][: _MOST_LEVELS - len(meeting)]

    def bar(point: CurvePoint) -> Bar:
        value = "(blank)" if point.value is None else point.value
        name = "● " * point.meets + (value_label(curve.column, value) or shown(value, brief=True))
        return Bar(name, point.change, change(point.change), (point.change_low, point.change_high), point.meets)

    return list(map(bar, curve.points if is_line(curve) else levels))


def curve_chart(curve: Curve, title: str) -> str:
    """The change in the score along a number or a date."""
    filled = [point for point in curve.points if point.value is not None]
    points = [Point(_place(p), p.change, (p.change_low, p.change_high), p.meets) for p in filled]
    ticks = None
    if filled and isinstance(filled[0].value, str):
        first, last = points[0].x, points[-1].x
        days = {round(first + (last - first) * step / (_DATE_TICKS - 1)) for step in range(_DATE_TICKS)}
        ticks = [(float(day), date.fromordinal(day).isoformat()) for day in sorted(days)]
    return line_chart([Series("", points)], x_title=label(curve.column), y_title=title, x_ticks=ticks)


def _place(point: CurvePoint) -> float:
    return date.fromisoformat(point.value[:10]).toordinal() if isinstance(point.value, str) else float(point.value or 0)


def distribution_chart(histogram: Histogram, key: Sequence[str], title: str) -> str:
    """How a group and the rest are spread along a computed proxy."""

    def draw(axes: "Axes") -> None:
        edges, drawn = range(len(histogram.others) + 1), []
        for counts, look in ((histogram.others, {"fill": True, "color": TINT}), (histogram.in_group, {"color": INK})):
            shares = [100 * count / max(sum(counts), 1) for count in counts]
            drawn.append(axes.stairs(shares, edges, linewidth=2, **look))
        axes.axvline(histogram.bins_below, color=RULE, dashes=(4, 3))
        axes.legend(drawn[::-1], [clipped(text, 22) for text in key], loc=(0.1, 1), ncols=2, frameon=False)
        axes.set_xticks([2, histogram.bins_below, len(edges) - 3], ["less favourable", "cut", "more favourable"])
        axes.set(xlabel=clipped(title, 48), xlim=(0, len(edges) - 1))
        axes.figure.text(0, 1, "% of side", verticalalignment="top")

    return chart(draw, height=120, top=28)
