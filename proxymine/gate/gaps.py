"""Gaps as a baseline holds them, and whether today's are wider, or beyond the configuration's limits."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field
from scipy.special import ndtri

from proxymine.gate.accepted import Size, rounded
from proxymine.gate.options import Limits
from proxymine.harm.results import Disparity
from proxymine.record.causes import Cause
from proxymine.record.record import Record
from proxymine.rules.rule import Scalar

Number = Annotated[float, Field(allow_inf_nan=False)]
TOLERANCES = {"rate": 0.017, "score": 0.05}
FIRST_ERRORS, OTHER_ERRORS, DRIVER_ERRORS = 1.96, 3.3, 3.5
"""Standard errors that a change must pass: for the clearest gap, for each other, and for a driver."""
SAME_TABLE = 0.6
"""The share of a standard error that is left on the same table: the people stay, but training again moves some."""


@dataclass(frozen=True, kw_only=True)
class GapEntry:
    protected: str
    group: Scalar
    reference: Scalar
    unit: Literal["rate", "score"] = "rate"
    """Rates of the favourable decision, or standard deviations of the score."""
    gap: Number
    error: Size
    ratio: Size | None = None
    ratio_error: Size | None = None
    tolerance: Size
    """Widening up to this always passes."""
    table: str = ""
    """The start of the table's hash."""
    drivers: dict[str, tuple[Number, Size]] | None = None
    """For each column, its variable's part and the standard error of that."""
    reason: str | None = None

    @property
    def key(self) -> tuple[object, ...]:
        return self.protected, frozenset({str(self.group), str(self.reference)})

    @property
    def name(self) -> str:
        """The same from run to run."""
        return f"{self.protected}: {self.group} against {self.reference}"

    @property
    def width(self) -> str:
        size = (
            f"{100 * abs(self.gap):.1f} points" if self.unit == "rate" else f"{abs(self.gap):.2f} standard deviations"
        )
        return f"{size} {'worse' if self.gap < 0 else 'better'}"


@dataclass(frozen=True)
class GapChange:
    then: GapEntry
    now: GapEntry
    errors: float
    """How many standard errors chance may explain."""

    @property
    def widened(self) -> bool:
        """A gap that has turned round is new from 0."""
        growth = abs(self.now.gap) - abs(self.then.gap) * (self.now.gap * self.then.gap > 0)
        return growth > max(self.then.tolerance, self.errors * math.hypot(self.then.error, self.now.error))

    @property
    def least_ratio_drop(self) -> float:
        """For whichever of the two fares worse now."""
        then, now = self.then.ratio, self.now.ratio
        if then is None or now is None:
            return 0
        error = self.errors * math.hypot(self.then.ratio_error or 0, self.now.ratio_error or 0)
        return min(then, 1) - now - error if now <= 1 else 1 / max(then, 1) - 1 / now - error / now**2


@dataclass(frozen=True)
class GapFailure:
    name: str
    why: str
    acceptable: bool
    """Whether ``accept`` can excuse it. A limit in the configuration must be changed there."""


def gap_entries(record: Record) -> list[GapEntry]:
    """The model's gaps, the clearest first."""
    return [_entry(gap, record) for gap in sorted(_model_gaps(record), key=lambda one: -(one.standard_deviations or 0))]


def gap_changes(entries: Sequence[GapEntry], record: Record) -> Iterator[GapChange]:
    """For the entries that can be compared. The clearest gap gets the keenest test, so many groups do not blunt it."""
    today, clearest = (
        gap_entries(record),
        max(entries, key=lambda one: abs(one.gap) / (one.error or math.inf), default=None),
    )
    for then in entries:
        if now := _same_pair(then, today):
            errors = FIRST_ERRORS if then is clearest else OTHER_ERRORS
            yield GapChange(then, now, errors * (SAME_TABLE if then.table == now.table else 1))


def gap_failures(record: Record, changes: Sequence[GapChange], limits: Limits) -> Iterator[GapFailure]:
    """A limit is broken only if the whole interval is beyond it."""
    for gap, clearly in low_ratios(record, limits):
        if clearly:
            why = f"Its impact ratio is {gap.ratio:.2f}, clearly below the min-ratio of {limits.min_ratio:g}."
            yield GapFailure(gap.name, why, acceptable=False)
    for change in changes:
        then, now = change.then, change.now
        if change.widened:
            yield GapFailure(then.name, f"It widened from {then.width} to {now.width}.", acceptable=True)
        elif limits.max_ratio_drop is not None and change.least_ratio_drop > limits.max_ratio_drop:
            why = f"Its impact ratio went from {then.ratio:.2f} to {now.ratio:.2f}, which max-ratio-drop forbids."
            yield GapFailure(then.name, why, acceptable=True)


def low_ratios(record: Record, limits: Limits) -> Iterator[tuple[GapEntry, bool]]:
    """The gaps below ``min-ratio``, each with whether its whole interval is."""
    for gap in map(_at_worse_end, _model_gaps(record)):
        if limits.min_ratio and gap.ratio_interval and (gap.ratio or 0) < limits.min_ratio:
            yield _entry(gap, record), gap.ratio_interval[1] < limits.min_ratio


def _at_worse_end(gap: Disparity) -> Disparity:
    """Of an estimated group's two ratios. Weighting understates a gap, and would pass what breaks the limit."""
    if not (gap.ratio_range and gap.regression_interval and gap.regression_gap) or gap.ratio_range[0] == gap.ratio:
        return gap
    ratio, (low, high) = gap.ratio_range[0], gap.regression_interval
    margin = (high - low) / 2 * abs((1 - ratio) / gap.regression_gap)
    return replace(gap, ratio=ratio, ratio_interval=(ratio - margin, ratio + margin))


def drives_more(cause: Cause, entries: Sequence[GapEntry], record: Record) -> bool:
    """Whether its columns carry more of some gap than they did. True if the baseline cannot say."""
    today = {now.key: now for now in gap_entries(record) if now.protected == cause.protected}
    grown = []
    for then in entries:
        if then.drivers is not None and (now := today.get(then.key)) and now.drivers and now.unit == then.unit:
            for name in cause.columns:
                (before, error), (after, other) = (one.get(name, (0, 0)) for one in (then.drivers, now.drivers))
                margin = max(then.tolerance, DRIVER_ERRORS * math.hypot(error, other)) if before else 0
                grown.append(abs(after) - abs(before) > margin)
    return any(grown) or not grown


def _model_gaps(record: Record) -> list[Disparity]:
    return [gap for gap in record.disparity if gap.source == "model" and gap.gap_interval and not gap.within]


def _entry(gap: Disparity, record: Record) -> GapEntry:
    unit: Literal["rate", "score"] = "score" if gap.rate is None else "rate"
    scale = (record.use.score_spread or 1) if unit == "score" and record.use else 1

    def error(interval: tuple[float, float] | None) -> float:
        width = interval[1] - interval[0] if interval else 0
        return rounded(width / (-2 * float(ndtri(record.settings.alpha / 2))) / scale)

    parts = {name: (rounded(one.part / scale), error(one.interval)) for one in gap.drivers for name in one.columns}
    return GapEntry(
        protected=gap.protected,
        group=gap.group,
        reference=gap.reference,
        unit=unit,
        gap=rounded(gap.gap / scale),
        error=error(gap.gap_interval),
        ratio=gap.ratio and rounded(gap.ratio),
        ratio_error=gap.ratio_interval and error(gap.ratio_interval),
        tolerance=TOLERANCES[unit],
        table=record.data.sha256[:12],
        drivers={name: part for name, part in parts.items() if part[0]} if parts else None,
    )


def _same_pair(then: GapEntry, today: Sequence[GapEntry]) -> GapEntry | None:
    """Today's gap between the same two groups, even if another is now the reference."""
    gaps = {str(now.group): now for now in today if (now.protected, now.unit) == (then.protected, then.unit)}
    for now in list(gaps.values())[:1]:
        gaps[str(now.reference)] = replace(now, gap=0, error=0, ratio=1, ratio_error=0)
    own, other = gaps.get(str(then.group)), gaps.get(str(then.reference))
    if not own or not other:
        return None
    gap, error = rounded(own.gap - other.gap), rounded(math.hypot(own.error, other.error))
    drivers = next((now.drivers for now in today if now.key == then.key), None)
    now = replace(then, gap=gap, error=error, table=own.table, drivers=drivers, ratio=None, ratio_error=None)
    if own.ratio is None or not other.ratio:
        return now
    ratio = own.ratio / other.ratio
    error = math.hypot(own.ratio_error or 0, ratio * (other.ratio_error or 0)) / other.ratio
    return replace(now, ratio=rounded(ratio), ratio_error=rounded(error))
