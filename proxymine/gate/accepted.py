"""Causes and gaps as a baseline holds them, and whether today's are worse.

A model that is trained again on a new sample moves its cuts, and fits other noise. That is no news. So a cause is
compared by its size, and only the part of any growth that chance cannot explain counts.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Literal

from pydantic import Field
from scipy.special import ndtri

from proxymine.harm.results import Cause, Disparity
from proxymine.record.record import Finding, Record
from proxymine.rules.rule import Scalar
from proxymine.use.results import ComputedProxy, DirectTest, Estimate, Flag

Size = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Number = Annotated[float, Field(allow_inf_nan=False)]
GROWTH, SIZE_TOLERANCE, EFFECT_TOLERANCE = 1.3, 0.08, 0.4
"""A cause is worse past this multiple of its size, and by at least so many standard deviations of the score."""
RATE_TOLERANCE, SCORE_TOLERANCE = 0.015, 0.05
FIRST_ERRORS, OTHER_ERRORS, DRIVER_ERRORS = 1.96, 3.3, 3.5
"""Standard errors that a change must pass: for the clearest gap, for each other, and for a driver."""


@dataclass(frozen=True, kw_only=True)
class CauseEntry:
    """One with no reason was only seen, and has not been accepted."""

    protected: str
    columns: tuple[str, ...]
    kind: Literal["rule", "computed", "input"] = "rule"
    rule: str | None = None
    """Its simplest rule, for the reader."""
    flag: Flag
    unsettled: bool | None = None
    harmed: tuple[Scalar, ...] = ()
    size: Size | None = None
    """How far it sets the groups' scores apart, in standard deviations. A size that is left out sets no limit."""
    effect: Size | None = None
    """How far it moves the score of one person whom it concerns."""
    also: tuple[str, ...] = ()
    """The other columns of its rules."""
    ignored: tuple[str, ...] = ()
    """Its near-deterministic rules to which the model did not respond at all."""
    reason: str | None = None
    reviewed: date | None = None
    expires: date | None = None

    @property
    def key(self) -> tuple[object, ...]:
        return self.protected, self.kind, self.columns


@dataclass(frozen=True, kw_only=True)
class GapEntry:
    protected: str
    group: Scalar
    reference: Scalar
    gap: Number
    """In rates or, with no ratio or rate, in standard deviations of the score."""
    error: Size
    ratio: Size | None = None
    tolerance: Size
    """How much wider it may get, besides what a new sample would explain."""
    table: str = ""
    """The start of the table's hash. On the same table, nothing is put down to sampling."""
    drivers: dict[str, tuple[Number, Size]] | None = None
    """For each column, its variable's part and the standard error of that."""

    @property
    def key(self) -> tuple[object, ...]:
        return self.protected, frozenset({str(self.group), str(self.reference)})


def members(cause: Cause, record: Record) -> list[Finding | ComputedProxy | DirectTest]:
    if cause.kind == "input":
        return [test for test in (record.use.direct if record.use else ()) if test.protected == cause.protected]
    return [*filter(None, [cause.computed]), *(record.findings[place] for place in cause.findings)]


def cause_entry(cause: Cause, record: Record, *, unsettled: bool) -> CauseEntry:
    own = members(cause, record)
    rules = [one for one in own if isinstance(one, Finding)]
    close = [one for one in own if one.grade == "near-deterministic"]
    columns = {name for one in rules for name in (*(c.column for c in one.conditions), *one.use.linked)}
    return CauseEntry(
        protected=cause.protected,
        columns=cause.columns,
        kind=cause.kind,
        rule=rules[0].text if cause.kind == "rule" else None,
        flag=cause.flag,
        unsettled=unsettled or None,
        harmed=cause.harmed,
        size=_rounded(max(_apart(one) * _effect(one, record)[0] for one in own)),
        effect=_rounded(max(_effect(one, record)[0] for one in close or own)),
        also=tuple(sorted(columns.difference(cause.columns))),
        ignored=tuple(one.text for one in rules if one in close and one.use.taken_out and not _effect(one, record)[0]),
    )


def worsenings(entry: CauseEntry, cause: Cause, record: Record) -> Iterator[str]:
    used = [one for one in members(cause, record) if one.use.verdict in ("shown", "mixed")]
    if newly := [one.text for one in used if isinstance(one, Finding) and one.text in entry.ignored]:
        yield f"the model now uses {newly[0]}"
    elif used and entry.size == 0:
        yield "the model did not respond to it and now does"
    turned = bool(entry.harmed and cause.harmed and {*map(str, entry.harmed)}.isdisjoint(map(str, cause.harmed)))
    sizes = [tuple(_apart(one) * end for end in _effect(one, record)) for one in used]
    effects = [_effect(one, record) for one in used if one.grade == "near-deterministic"]
    for name, then, now, tolerance in (
        ("the gap in scores that it makes", entry.size, sizes, SIZE_TOLERANCE),
        ("its effect on a person's score", entry.effect, effects, EFFECT_TOLERANCE),
    ):
        if then and (grown := [size for size, least in now if least > _limit(0 if turned else then, tolerance)]):
            change = f"{name} grew from {then:.2f} to {max(grown):.2f} standard deviations"
            yield "the harm now falls on the other side" if turned else change
            return


def gap_entries(record: Record) -> list[GapEntry]:
    """The model's gaps, the clearest first."""
    entries = []
    for gap in sorted(model_gaps(record), key=lambda one: -(one.standard_deviations or 0)):
        unit = _unit(gap, record)
        drivers = {
            name: (_rounded(one.part / unit), _rounded(_error(one.interval, record) / unit))
            for one in gap.drivers
            for name in one.columns
            if one.part
        }
        entry = GapEntry(
            protected=gap.protected,
            group=gap.group,
            reference=gap.reference,
            gap=_rounded(gap.gap / unit),
            error=_rounded(_error(gap.gap_interval, record) / unit),
            ratio=gap.ratio and _rounded(gap.ratio),
            tolerance=SCORE_TOLERANCE if gap.rate is None else RATE_TOLERANCE,
            table=record.data.sha256[:12],
            drivers=drivers if gap.drivers else None,
        )
        entries.append(entry)
    return entries


def model_gaps(record: Record) -> list[Disparity]:
    return [gap for gap in record.disparity if gap.source == "model" and gap.gap_interval]


@dataclass(frozen=True)
class GapChange:
    then: GapEntry
    gap: float
    ratio: float | None
    error: float
    """Of the change."""
    errors_needed: float

    @property
    def widened(self) -> bool:
        growth = abs(self.gap) - abs(self.then.gap)
        return growth > max(self.then.tolerance, self.errors_needed * self.error)


def gap_changes(entries: Sequence[GapEntry], record: Record) -> Iterator[GapChange]:
    """The same two groups are compared, even if another is the best treated today."""
    for place, entry in enumerate(entries):
        gaps = {str(gap.group): gap for gap in model_gaps(record) if gap.protected == entry.protected}
        reference = next((str(gap.reference) for gap in gaps.values()), None)
        pair = [gaps.get(str(name)) for name in (entry.group, entry.reference)]
        if not gaps or any(
            one is None and str(name) != reference
            for one, name in zip(pair, (entry.group, entry.reference), strict=True)
        ):
            continue
        sample = next(filter(None, pair))
        own, other = (0.0 if one is None else one.gap for one in pair)
        rates = [sample.reference_rate if one is None else one.rate for one in pair]
        errors = (_error(one.gap_interval, record) / _unit(sample, record) for one in filter(None, pair))
        error = 0.0 if entry.table == record.data.sha256[:12] else math.hypot(entry.error, *errors)
        ratio = rates[0] / rates[1] if rates[0] is not None and rates[1] else None
        yield GapChange(
            entry, (own - other) / _unit(sample, record), ratio, error, OTHER_ERRORS if place else FIRST_ERRORS
        )


def drives_more(cause: Cause, entries: Sequence[GapEntry], record: Record) -> bool:
    """Whether its columns carry more of some gap than they did. True if the baseline cannot say."""
    grown = []
    for entry, now in ((entry, now) for entry in entries for now in gap_entries(record)):
        if entry.key == now.key and now.protected == cause.protected and entry.drivers is not None and now.drivers:
            for name in set(cause.columns) & now.drivers.keys():
                (before, error), (after, other) = entry.drivers.get(name, (0, 0)), now.drivers[name]
                margin = max(entry.tolerance, DRIVER_ERRORS * math.hypot(error, other))
                grown.append(name not in entry.drivers or abs(after) - abs(before) > margin)
    known = any(entry.protected == cause.protected and entry.drivers is not None for entry in entries)
    return any(grown) or not known


def _limit(size: float, tolerance: float) -> float:
    return max(GROWTH * size, size + tolerance)


def _apart(member: Finding | ComputedProxy | DirectTest) -> float:
    return 1.0 if isinstance(member, DirectTest) else member.contingency.apart


def _effect(member: Finding | ComputedProxy | DirectTest, record: Record) -> tuple[float, float]:
    """How large its effect is in standard deviations, whatever its sign, and the least that its bounds allow."""
    spread = record.use.score_spread if record.use else 0
    tests = [test for test in (member.use.taken_out, member.use.put_in) if test and spread]
    return max((effect_size(test.effect, spread) for test in tests), default=(0.0, 0.0))


def effect_size(estimate: Estimate, unit: float) -> tuple[float, float]:
    least = 0.0 if estimate.low is None or estimate.high is None else max(estimate.low, -estimate.high, 0.0)
    return abs(estimate.value) / unit, least / unit


def _unit(gap: Disparity, record: Record) -> float:
    return (record.use.score_spread or 1) if gap.rate is None and record.use else 1


def _error(interval: tuple[float, float] | None, record: Record) -> float:
    return (interval[1] - interval[0]) / (-2 * float(ndtri(record.settings.alpha / 2))) if interval else 0.0


def _rounded(size: float) -> float:
    return float(f"{size:.3g}")
