"""What an alternative leaves behind, and which of those harms rule it out however much it narrows the gap."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from proxymine.analyses.metrics import mean_of
from proxymine.analyses.tradeoffs.candidates import Gap
from proxymine.analyses.tradeoffs.split import Split, among
from proxymine.data.table import Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.harm.results import Disparity
from proxymine.harm.side import Side
from proxymine.record.causes import Cause
from proxymine.record.record import Record, Tested, is_incomplete
from proxymine.record.tradeoffs.results import Aftermath, GroupChange, Objection
from proxymine.use.results import FLAGS, Use

FEWEST = 10
"""Held-out people in a group, for its rate to be compared."""
MOVED = 0.02
"""The share of the original gap by which a variable's part must clearly grow."""
GROWTH, LEAST_GROWTH = 1.25, 0.05
"""A cause is worse past this multiple of its effect, and by at least so many standard deviations of the score."""
WIDER = 0.005
"""Another gap may widen by this much."""
RuleKey = tuple[object, ...]


def worse_causes(before: Record, after: Record) -> Iterator[Objection]:
    """An objection for each red flag that the original's audit lacks, and each flagged rule whose effect has grown."""
    if is_incomplete(after):
        yield Objection(why="not-audited")
        return
    for cause in after.causes:
        if cause.flag == "red" and _is_graver(cause, before):
            yield Objection(why="new-red", protected=cause.protected, columns=cause.columns)
    flagged = {key: _size(rule.use, before)[0] for key, rule in rules_of(before).items() if rule.flag != "none"}
    for key, rule in rules_of(after).items():
        if key in flagged and _size(rule.use, after)[1] > max(GROWTH * flagged[key], flagged[key] + LEAST_GROWTH):
            yield Objection(why="worse-cause", protected=rule.protected, columns=rule.use.criterion)


def wider_gaps(gaps: Sequence[Gap], before: Mask, now: Mask, *, counted: bool = False) -> Iterator[Objection]:
    """An objection for each gap that is clearly wider now or, if the table is only ``counted``, wider at all."""
    for gap in gaps:
        if gap.smaller_side >= FEWEST and abs(gap.value(now)) - abs(gap.value(before)) > WIDER:
            change, contrast = gap.change(before, now), gap.contrast
            if counted or (change.low or 0) * (change.high or 0) > 0:
                behind = contrast.group if gap.value(now) < 0 else contrast.reference
                yield Objection(why="other-gap", protected=contrast.protected, group=behind)


def rules_of(record: Record) -> dict[RuleKey, Tested]:
    """Every finding and alias of an audit."""
    return {key_of(rule): rule for finding in record.findings for rule in (finding, *finding.aliases)}


def key_of(rule: Tested) -> RuleKey:
    """What a rule is known by in every audit on one search."""
    return rule.protected, rule.group, rule.link, rule.text


def aftermath(gap: Disparity, before: Record, after: Record, split: Split, people: Side, change: Floats) -> Aftermath:
    """What an alternative's audit shows: its flags, the columns to which the proxy moved, and who is worse off.

    ``change`` is 1 for a row that only the alternative selects, and -1 for one that it loses.
    """
    flagged = [
        replace(cause, findings=(), computed=None, people_harmed=None) for cause in after.causes if cause.flag != "none"
    ]
    graver = [cause.columns for cause in flagged if cause.protected == gap.protected and _is_graver(cause, before)]
    then, now = _parts(gap, before), _parts(gap, after)
    growth = {columns: low - then.get(columns, (0, 0))[1] for columns, (low, _) in now.items()}
    grown = [columns for columns in growth if growth[columns] > MOVED * abs(gap.gap)]
    grown.sort(key=lambda columns: -growth[columns])
    return Aftermath(
        causes=tuple(flagged),
        moved_to=tuple(dict.fromkeys((*graver, *grown))),
        worse_off=tuple(_worse_off(gap, split, people, change)),
        failure=after.model_error,
    )


def _size(use: Use, record: Record) -> tuple[float, float]:
    """A rule's larger effect, and the least that its bounds allow, in standard deviations of the score."""
    effects = [test.effect for test in (use.taken_out, use.put_in) if test]
    spread = (record.use.score_spread if record.use else 0) or 1
    least = max((max(effect.low or 0, -(effect.high or 0), 0) for effect in effects), default=0)
    return max((abs(effect.value) for effect in effects), default=0) / spread, least / spread


def _is_graver(cause: Cause, before: Record) -> bool:
    """Whether its flag is graver than any that the earlier audit gave to its columns."""
    same = (old for old in before.causes if old.protected == cause.protected and {*old.columns} & {*cause.columns})
    return all(FLAGS.index(old.flag) > FLAGS.index(cause.flag) for old in same)


def _parts(gap: Disparity, record: Record) -> dict[tuple[str, ...], list[float]]:
    """The interval of each variable's part, signed so that above 0 it widens the original gap."""
    for other in record.disparity:
        same = other.protected == gap.protected and {other.group, other.reference} == {gap.group, gap.reference}
        if same and other.source == "model":
            way = np.sign(gap.gap) * (1 if other.group == gap.group else -1)
            return {driver.columns: sorted(way * end for end in driver.interval) for driver in other.drivers}
    return {}


def _worse_off(gap: Disparity, split: Split, tested: Side, change: Floats) -> Iterator[GroupChange]:
    """The groups that are clearly selected less often, besides the one that was ahead."""
    ahead = gap.protected, gap.reference if gap.gap < 0 else gap.group
    for members in split.groups():
        people = among(tested, members.inside)
        if (members.protected, members.group) != ahead and people.people >= FEWEST:
            found = mean_of(people, change, split.alpha, step=1)
            if found.high is not None and found.high < 0:
                yield GroupChange(
                    protected=members.protected, group=members.group, rows=len(people.rows), selection_rate=found
                )
