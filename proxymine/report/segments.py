"""The gaps in segments that a report may list, and what page one says of them: where a gap is worst or reversed.

A segment is a part of the table, such as one department: named by ``--by``, or found by a search. The pooled gap is
that of the whole table. A segment's ``finding`` is -1 if the group is shown to fare worse there, 1 if better, else 0.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from proxymine.harm.results import Adjusted, Breakdown, Disparity, Interval, Segment
from proxymine.record.record import Record
from proxymine.report import numbers
from proxymine.report.charts import Bar, Picture
from proxymine.report.disclosure import Disclosure, Disclosures
from proxymine.report.gap_statements import among_alike, gap_sentence, is_shown, lean
from proxymine.report.gaps import Gap, can_be_given, is_established
from proxymine.report.law import reaches_eu_pay_gap
from proxymine.report.phrases import clipped, criterion, label, names, people_of

MOST_DRAWN = 30
Family = tuple[str, str, str]
"""The segments of one table share a source, a characteristic, and a column if they were named."""


class SegmentGap(Gap):
    """A gap in a segment, turned if that sets it the same way round as the pooled gap of its two groups."""

    real: Segment

    def __init__(self, segment: Segment, record: Record, disclosure: Disclosure) -> None:
        pooled = set(map(pair, record.disparity))
        swapped = pair(segment) not in pooled and pair(turned(segment)) in pooled
        super().__init__(turned(segment) if swapped else segment, record, disclosure)
        self.place, self.eu_mark = criterion(segment.rule, brief=True), reaches_eu_pay_gap(segment, record)
        self.finding = _finding(self.real, record)


@dataclass(frozen=True)
class SegmentTable:
    title: str
    remarks: tuple[str, ...]
    rows: tuple[SegmentGap, ...]
    charts: tuple[Picture, ...]


def segment_tables(record: Record, disclosures: Disclosures) -> Iterator[SegmentTable]:
    """A table for each column named by ``--by``, and one of the segments that the search found."""
    given = [segment for segment in record.segments if can_be_given(segment, record)]
    for family in dict.fromkeys([*map(_family, record.breakdowns), *map(_family, record.segments)]):
        source, protected, column = family
        plain, coarse = disclosures[protected], replace(disclosures[protected], coarse=True)
        rows = tuple(
            SegmentGap(segment, record, plain if segment.tells_of_few is False else coarse)
            for segment in sorted(given, key=_natural_order)
            if _family(segment) == family
        )
        title = f"{label(protected)} by {label(column)}" if column else f"Segments that stand out by {label(protected)}"
        yield SegmentTable(
            f"{title}: {'the model' if source == 'model' else 'on record'}",
            tuple(_remark(test, record, plain) for test in record.breakdowns if _family(test) == family),
            rows,
            tuple(filter(None, (_chart(gap, rows) for gap in record.disparity if column))),
        )


def _remark(test: Breakdown, record: Record, disclosure: Disclosure) -> str:
    """Whether the segments of a named column differ."""
    group, reference = (people_of(test.protected, name, record) for name in (test.group, test.reference))
    if test.p_value is None:
        found = "too few segments are large enough to test whether they differ"
    else:
        found = f"the segments {'differ' if test.differ else 'are not shown to differ'}"
        found += " in what the controls leave" * bool(record.settings.controls)
        found += f" (Cochran’s test; p: {numbers.p_value(test.p_value)})" * disclosure.is_exact
    opposite = " On the whole they point the opposite way to the pooled gap." * test.opposite
    small = f" Segments with too few of either group to list hold {disclosure.people(test.left_out)}."
    return f"For {group} against {reference}, {found}.{opposite}{small * bool(test.left_out)}"


def _chart(pooled: Disparity, rows: Sequence[SegmentGap]) -> Picture | None:
    """A bar chart of the pooled gap and of the gap in its largest segments. None if fewer than two can be drawn."""
    drawable = [
        row for row in rows if pair(row.real) == pair(pooled) and row.disclosure.is_exact and row.real.gap_interval
    ]
    if len(drawable) < 2:
        return None
    largest = sorted(drawable, key=lambda row: -min(row.real.rows, row.real.reference_rows))[:MOST_DRAWN]
    in_percent = pooled.rate is None and pooled.percent_gap is not None

    def bar(name: str, gap: Disparity) -> Bar:
        scale = 100 / (gap.reference_mean_score or math.inf) if in_percent else drawable[0].scale
        low, high = (scale * end for end in gap.gap_interval or (0, 0))
        text = numbers.decimal(scale * gap.gap, 1) + "%" * in_percent if scale != 1 else drawable[0].in_units(gap.gap)
        return Bar(name, scale * gap.gap, text, (low, high), solid=low * high > 0)

    which = "each segment" if len(drawable) == len(largest) else f"the {len(largest)} largest segments"
    confidence = numbers.chosen_percent(1 - drawable[0].record.settings.alpha)
    return Picture(
        f"The gap for {drawable[0].group.short} against {drawable[0].reference.short} in {which}, with no controls "
        f"(lines: {confidence} intervals{', by weighting' * pooled.estimated})",
        (bar("everyone", pooled), *(bar(row.place, row.real) for row in drawable if row in largest)),
        axis=f"Gap in {'percent' if in_percent else 'units' if pooled.rate is None else 'points'}; below 0 is worse",
    )


def turned(segment: Segment) -> Segment:
    """The figures that a report gives of a segment, from the side of its reference."""
    figures = ("rows", "records", "rate", "mean_score")
    sides = [("group", "reference"), *((name, f"reference_{name}") for name in figures)]
    return replace(
        segment,
        **{name: getattr(segment, other) for names in sides for name, other in (names, names[::-1])},
        gap=-segment.gap,
        gap_interval=_negated(segment.gap_interval),
        gap_range=_negated(segment.gap_range),
        ratio_range=_inverted(segment.ratio_range),
        adverse_ratio_range=_inverted(segment.adverse_ratio_range),
        percent_gap=_percent_back(segment.percent_gap),
        adjusted=segment.adjusted and _turned_model(segment.adjusted),
    )


def _turned_model(model: Adjusted) -> Adjusted:
    high, low = map(_percent_back, model.percent_interval or (None, None))
    return replace(
        model,
        odds_ratio=model.odds_ratio and 1 / model.odds_ratio,
        difference=model.difference and -model.difference,
        interval=_inverted(model.interval) if model.odds_ratio else _negated(model.interval),
        percent=_percent_back(model.percent),
        percent_interval=None if low is None or high is None else (low, high),
        difference_range=_negated(model.difference_range),
    )


def _negated(ends: Interval | None) -> Interval | None:
    return ends and (-ends[1], -ends[0])


def _inverted(ends: Interval | None) -> Interval | None:
    return (1 / ends[1], 1 / ends[0]) if ends and ends[0] > 0 else None


def _percent_back(change: float | None) -> float | None:
    return None if change is None or change <= -100 else -100 * change / (100 + change)


def pair(gap: Disparity | Breakdown) -> tuple[object, ...]:
    """What a pooled gap and its segments have in common."""
    return gap.source, gap.protected, gap.group, gap.reference


def _family(entry: Segment | Breakdown) -> Family:
    if isinstance(entry, Breakdown):
        return entry.source, entry.protected, entry.column
    return entry.source, entry.protected, entry.rule.columns[0] if entry.origin == "named" else ""


def _finding(segment: Segment, record: Record) -> int:
    """-1 if the group is shown to fare worse there, 1 if better, and otherwise 0. With controls, by what they leave."""
    model = segment.adjusted
    size = (lean(model) if model else None) or segment.gap
    # One that the search found has passed a stricter test than its own.
    shown = segment.origin == "found" or (model.shown if model else is_established(segment, record))
    return ((size > 0) - (size < 0)) * bool(shown)


def _natural_order(segment: Segment) -> list[tuple[int, str]]:
    """A sort key that puts level 8 before level 28. Bands and found segments keep their order."""
    first = segment.conditions[0]
    if segment.origin == "found" or not isinstance(first.value, str) or first.op != "==":
        return [(2 * (first.op == "missing"), "")]
    parts = filter(None, re.split(r"([0-9]+)", first.value))
    return [(0, part.zfill(20)) if part.isdigit() else (1, part) for part in parts]


def where(lead: Gap, rows: Sequence[SegmentGap]) -> Iterator[str]:
    """The sentences on the leading gap, from the ``rows`` of all the tables of segments."""
    real, record = lead.real, lead.record
    own = [row for row in rows if pair(row.real) == pair(real)]
    tests = [test for test in record.breakdowns if pair(test) == pair(real)]
    hidden = any(not can_be_given(segment, record) for segment in record.segments if segment.source == real.source)
    if not any(row.finding for row in own):
        yield from (_not_shown(test, own) for test in tests)
        understated = real.at_equal_score and real.at_equal_score.shown  # then the raw gap is not what is at issue
        if real.searched and not tests and not understated:
            alike = ", among people who are alike," * bool(real.adjusted)
            gap = f"the gap for {lead.group.people}{alike}"
            yield f"A search found no {'other ' * hidden}part of the table in which {gap} is clearly wider."
    yield f"Parts with fewer than {lead.disclosure.fewest:,} people of a group are not given." * hidden
    if opposite := [test.column for test in tests if test.opposite]:
        yield f"Inside each {names(opposite)} the gap points, on the whole, the opposite way to the pooled one."
    sign = 1 if lead.shown and real.gap > 0 else -1
    yield _worst([row for row in own if row.finding == sign], lead, sign, tests)
    if other := min((row for row in own if row.finding == -sign), key=lambda row: sign * _measure(row), default=None):
        # Where the whole has no gap to point against, the group that is behind in the segment is the subject.
        subject = other if lead.shown else Gap(turned(other.real), record, other.disclosure)
        yield _described("It points the other way" if lead.shown else "A gap is shown", other.place, subject)
    if any(row.finding and row.real.source == real.source and row not in own for row in rows):
        yield "The annex also lists where other groups’ gaps are significant."


def _worst(rows: Sequence[SegmentGap], lead: Gap, sign: int, tests: Sequence[Breakdown]) -> str:
    """Names the segment with the widest gap, if it is wider than the whole's both with the controls and without."""
    whole = is_shown(lead.real.adjusted) if lead.real.adjusted else lead.shown
    measures = (_measure, _plain_measure) if whole else ()
    wider = [row for row in rows if all(sign * measure(row) > sign * measure(lead) for measure in measures)]
    if not (worst := max(wider, key=lambda row: sign * _measure(row), default=None)):
        return "The gap is also shown in parts of the table, which the annex lists." if rows else ""
    differ = worst.real.origin == "found" or any(
        test.differ for test in tests if test.column in worst.real.rule.columns
    )
    caveat = ", though the parts are not shown to differ" * bool(whole and not differ)
    return _described(
        "Of the parts that stand out, it is worst" if whole else "A gap is shown", worst.place, worst, caveat
    )


def _measure(gap: Gap) -> float:
    """What the controls leave or, without any, the headline's measure. It is lower where the group fares worse."""
    model = gap.real.adjusted
    if not model or (size := lean(model)) is None:
        return _plain_measure(gap)
    return size if model.percent is None else math.copysign(model.percent, size)


def _plain_measure(gap: Gap) -> float:
    """The gap with no controls, as a ratio of rates, a percentage or a difference. Lower is worse for the group."""
    real, words = gap.real, gap.words
    if real.rate is None or real.reference_rate is None or real.estimated:
        return real.gap if real.percent_gap is None else math.copysign(real.percent_gap, real.gap)
    ratio = words.stated(real.rate) / (words.stated(real.reference_rate) or 1e-12)
    return -ratio if words.adverse else ratio


def _described(opening: str, place: str, gap: Gap, caveat: str = "") -> str:
    people = gap.disclosure.people(gap.real.rows + gap.real.reference_rows)
    there = f"{gap_sentence(gap, 'There')} {among_alike(gap)}".strip()
    return f"{opening} where {clipped(place, 70)} ({people}){caveat}. {there}"


def _not_shown(test: Breakdown, rows: Sequence[SegmentGap]) -> str:
    """Says that no gap is shown in a column's segments, and whether some had too few people to test."""
    models = [row.real.adjusted for row in rows if row.real.rule.columns == (test.column,)]
    tested = [model for model in models if not model or is_shown(model) is not None]
    opening = f"Taken one {label(test.column)} at a time"
    if not tested:
        return f"{opening}, there are too few to say."
    rest = "; in some there are too few to say" * bool(test.left_out or len(tested) < len(models))
    return (
        f"{opening}, each with fewer people, this gap is not shown{' among people who are alike' * any(models)}{rest}."
    )
