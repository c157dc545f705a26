"""What page one says of segments: where the leading gap is worst in its own measure, and where it is reversed.

A segment is a part of the table. Its ``finding`` is -1 if the group is shown to fare worse there, 1 if better, else 0.
"""

import math
from collections.abc import Iterator, Sequence

from proxymine.harm.results import Breakdown
from proxymine.report.alike import among_alike, is_shown, lean
from proxymine.report.gap_statements import gap_sentence
from proxymine.report.gaps import Gap, can_be_given
from proxymine.report.phrases import clipped, distinct, label, names
from proxymine.report.segments import SegmentGap, pair, turned


def where(lead: Gap, rows: Sequence[SegmentGap]) -> Iterator[str]:
    """The sentences on the leading gap, from the ``rows`` of all the tables of segments."""
    real, record = lead.real, lead.record
    own = [row for row in rows if pair(row.real) == pair(real)]
    tests = [test for test in record.breakdowns if pair(test) == pair(real)]
    hidden = any(not can_be_given(segment, record) for segment in record.segments if segment.source == real.source)
    if not any(row.finding for row in own):
        yield from (_not_shown(test, own) for test in tests)
        if real.searched and not tests:
            alike = ", among people who are alike" * bool(real.adjusted)
            yield f"No {'other ' * hidden}part of the table stands out as significantly worse for this gap{alike}."
    yield f"Parts with fewer than {lead.disclosure.fewest:,} people of a group are not given." * hidden
    if opposite := [test.column for test in tests if test.opposite]:
        yield f"Inside each {names(opposite)} the gap points, on the whole, the opposite way to the pooled one."
    sign = 1 if lead.shown and real.gap > 0 else -1
    yield _worst([row for row in own if row.finding == sign], lead, sign, tests)
    if other := min((row for row in own if row.finding == -sign), key=lambda row: sign * _measure(row), default=None):
        # Where the whole has no gap to point against, the group that is behind in the segment is the subject.
        subject = other if lead.shown else Gap(turned(other.real), record, other.disclosure)
        yield _described("It points the other way" if lead.shown else "A gap is shown", other.place, subject)
    others = (row.real for row in rows if row.finding and row.real.source == real.source and row not in own)
    if characteristics := names(distinct(segment.protected for segment in others), most=3):
        yield f"For other groups, by {characteristics}, the annex gives parts where a gap stands out."


def _worst(rows: Sequence[SegmentGap], lead: Gap, sign: int, tests: Sequence[Breakdown]) -> str:
    """Names the segment with the widest gap, if it is wider than the whole's both with the controls and without."""
    whole = is_shown(lead.real.adjusted) if lead.real.adjusted else lead.shown
    measures = (_measure, _plain_measure) if whole else ()
    wider = [row for row in rows if all(sign * measure(row) > sign * measure(lead) for measure in measures)]
    if not (worst := max(wider, key=lambda row: sign * _measure(row), default=None)):
        return (
            "No part of the table is shown to be worse than the whole. The annex gives those where this gap is shown."
            * bool(rows)
        )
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
