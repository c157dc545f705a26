"""Gaps as a baseline holds them, whether today's are wider or break a limit, and which inputs did it."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field

from proxymine.gate.causes import Size, rounded
from proxymine.gate.config import GateOptions
from proxymine.harm.estimate import critical_value
from proxymine.harm.impact import LowRatio, low_ratios
from proxymine.harm.results import Disparity, Segment
from proxymine.record.causes import Cause
from proxymine.record.record import Record
from proxymine.rules.rule import Scalar
from proxymine.rules.text import parse_rule
from proxymine.settings.thresholds import FEWEST_CHANGED

Number = Annotated[float, Field(allow_inf_nan=False)]
TOLERANCES = {"rate": 0.02, "score": 0.07}
FEWEST_HELD = 20
"""A baseline holds no gap of a smaller group, which the next sample may well lack."""
FALL = 0.15
"""A ratio may fall by this share of itself."""
CLEAR = 3
"""A gap of so many standard errors is clear, so an input that narrows it is a remedy."""
MOST_BLAMED = 3
REFIT_ERRORS = 3
"""Training trees again moves people a leaf at a time, so a gap in scores varies by about so many paired errors."""


@dataclass(frozen=True, kw_only=True)
class GapEntry:
    """A group's gap to its reference, as the baseline holds it."""

    protected: str
    group: Scalar
    reference: Scalar
    segment: str | None = None
    """The rule of a segment that ``by`` named."""
    unit: Literal["rate", "score"] = "rate"
    """Rates of the favourable decision, or standard deviations of the score."""
    gap: Number
    error: Size
    ratio: Size | None = None
    ratio_error: Size | None = None
    worse_end: bool | None = None
    """The groups are estimated, and the ratio is the worse of the two estimates."""
    tolerance: Size
    """Widening up to this always passes."""
    table: str = ""
    """The start of the table's hash."""
    decisions: str | None = None
    """The name under which the baseline keeps each row's decision."""
    batches: tuple[Number, ...] | None = None
    """For scores, the gap in each of a few batches of the table's people. Nobody's own score is kept."""
    drivers: dict[str, tuple[Number, Size]] | None = None
    """For each column, its variable's part and the standard error of that."""
    reason: str | None = None

    @property
    def key(self) -> tuple[object, ...]:
        return self.protected, frozenset({str(self.group), str(self.reference)}), self.segment

    @property
    def column(self) -> str | None:
        """The column that defines its segment. None for a gap of the whole table."""
        return parse_rule(self.segment).columns[0] if self.segment else None

    @property
    def name(self) -> str:
        """As in "sex: F against M", which is the same from run to run."""
        where = f" where {self.segment}" if self.segment else ""
        return f"{self.protected}: {self.group} against {self.reference}{where}"

    @property
    def width(self) -> str:
        """Its size in words, as in "3.1 points worse"."""
        size, side = abs(self.gap), "worse" if self.gap < 0 else "better"
        return f"{100 * size:.1f} points {side}" if self.unit == "rate" else f"{size:.2f} standard deviations {side}"


def gap_entries(record: Record, fewest: int = 0) -> list[GapEntry]:
    """The gaps of the focus and of groups of at least so many, the clearest first and those of segments last."""
    large = (gap for gap in _model_gaps(record) if gap.focus or min(gap.rows, gap.reference_rows) >= fewest)
    ranked = sorted(large, key=lambda gap: (isinstance(gap, Segment), -(gap.standard_deviations or 0)))
    return [_entry(_at_worse_end(gap), record) for gap in ranked]


def below_min_ratio(record: Record, limits: GateOptions) -> list[tuple[str, LowRatio]]:
    """The groups whose impact ratio under the model is below ``min-ratio``, each with the name of its comparison."""
    lows = low_ratios(_model_gaps(record), limits.min_ratio, record.settings.alpha) if limits.min_ratio else []
    return [(_entry(replace(low.gap, group=low.own.group, reference=low.best.group), record).name, low) for low in lows]


def _model_gaps(record: Record) -> list[Disparity]:
    gaps = (*record.disparity, *(segment for segment in record.segments if segment.origin == "named"))
    return [gap for gap in gaps if gap.source == "model" and gap.gap_interval and not (gap.within or gap.too_weak)]


def _at_worse_end(gap: Disparity) -> Disparity:
    """The gap with the worse of an estimated group's two ratios, since weighting would hide a fall."""
    if not (gap.ratio_range and gap.regression_interval and gap.regression_gap) or gap.ratio_range[0] == gap.ratio:
        return gap
    ratio, (low, high) = gap.ratio_range[0], gap.regression_interval
    margin = (high - low) / 2 * abs((1 - ratio) / gap.regression_gap)
    return replace(gap, ratio=ratio, ratio_interval=(ratio - margin, ratio + margin))


def _entry(gap: Disparity, record: Record) -> GapEntry:
    """A gap as a baseline holds it: rounded, with standard errors, and in standard deviations if it is of scores."""
    unit: Literal["rate", "score"] = "score" if gap.rate is None else "rate"
    scale = (record.use.score_spread or 1) if unit == "score" and record.use else 1

    def error(interval: tuple[float, float] | None) -> float:
        width = interval[1] - interval[0] if interval else 0
        return rounded(width / (2 * critical_value(record.settings.alpha)) / scale)

    parts = {name: (rounded(own.part / scale), error(own.interval)) for own in gap.drivers for name in own.columns}
    return GapEntry(
        protected=gap.protected,
        group=gap.group,
        reference=gap.reference,
        segment=gap.text if isinstance(gap, Segment) else None,
        unit=unit,
        worse_end=gap.estimated or None,
        gap=rounded(gap.gap / scale),
        error=error(gap.gap_interval),
        ratio=gap.ratio and rounded(gap.ratio),
        ratio_error=gap.ratio_interval and error(gap.ratio_interval),
        tolerance=TOLERANCES[unit],
        table=record.data.sha256[:12],
        drivers={name: part for name, part in parts.items() if part[0]} if parts else None,
    )


@dataclass(frozen=True)
class Shift:
    """How a gap changed between two models, on the same people."""

    gap_errors: float
    """How many standard errors the group's outcome moved, beside the reference's. Below 0 it fell."""
    ratio_errors: float = 0
    """For decisions, the same for the ratio of the two rates."""
    moves: tuple[tuple[int, int], ...] = ()
    """For decisions, how many lost and how many gained the favourable one, in the group and in the reference."""
    fewer: float = 0
    """For decisions, the people on the smaller of the two sides."""

    def could_be_refit(self, critical: float) -> bool:
        """Whether it looks like training again: decisions changed both ways, or scores moved with much scatter."""
        if not self.moves:
            return abs(self.gap_errors) <= REFIT_ERRORS * critical
        return any(lost for lost, _ in self.moves) and any(gained for _, gained in self.moves)


@dataclass(frozen=True)
class Blamed:
    """An input that sets the groups further apart than it did, in the direction in which their gap moved."""

    columns: tuple[str, ...]
    new: bool
    growth: float = 0
    error: float = 0


@dataclass(frozen=True)
class GapChange:
    """A gap then and now. A change counts if it is beyond the tolerance, and is shown at the level ``alpha``."""

    then: GapEntry
    now: GapEntry
    alpha: float
    shift: Shift | None = None
    blamed: tuple[Blamed, ...] = ()

    @property
    def widened(self) -> bool:
        """Whether the gap grew beyond its tolerance and beyond chance.

        One that has turned round counts from 0. One that was not clear excuses nothing that an input adds.
        """
        then, now = self.then, self.now
        growth = abs(now.gap) - abs(then.gap) * (now.gap * then.gap > 0)
        if abs(then.gap) < CLEAR * then.error:
            growth = max(growth, min(abs(now.gap - then.gap), sum(variable.growth for variable in self.blamed)))
        paired = self.shift.gap_errors if self.shift else None
        return growth > then.tolerance and self._is_shown(now.gap - then.gap, then.error, now.error, paired)

    @property
    def added(self) -> bool:
        """Whether a new input moves the decisions of one group beyond chance, however little the gap moves.

        Its part must be worth a few decisions on the smaller side, since a few changes on the larger one are chance.
        """
        return self.shift is not None and any(part * self.shift.fewer >= FEWEST_CHANGED for part in self._new_parts)

    @property
    def _new_parts(self) -> list[float]:
        """What each new input adds to the gap, if that is beyond chance."""
        critical = critical_value(self.alpha)
        return [blamed.growth for blamed in self.blamed if blamed.new and blamed.growth > critical * blamed.error]

    def fell(self, limits: GateOptions) -> bool:
        """Whether the ratio fell for whichever of the two fares worse now, by ``max-ratio-drop`` if that is set."""
        then, now = self.then, self.now
        if then.ratio is None or now.ratio is None or then.worse_end != now.worse_end:
            return False
        before, after = (min(then.ratio, 1), now.ratio) if now.ratio <= 1 else (1 / max(then.ratio, 1), 1 / now.ratio)
        if before - after <= (FALL * before if limits.max_ratio_drop is None else limits.max_ratio_drop):
            return False
        paired = self.shift.ratio_errors if self.shift else None
        # Unpaired, the part of the fall beyond a limit that was set must itself be shown.
        beyond = 1 if self.shift else 1 - (limits.max_ratio_drop or 0) / (before - after)
        return self._is_shown(beyond * (now.ratio - then.ratio), then.ratio_error or 0, now.ratio_error or 0, paired)

    def _is_shown(self, change: float, error_then: float, error_now: float, paired: float | None) -> bool:
        """Whether a change is beyond chance: by the ``paired`` test's standard errors, or else by the two errors."""
        critical = critical_value(self.alpha)
        if paired is None and self.then.table == self.now.table:
            return abs(change) > critical_value(2 * self.alpha) * error_now
        if paired is None:
            return abs(change) > critical * (error_then + error_now)
        # Training again adds no input, so a new input's own part is tested without the noise of the rest.
        if self._new_parts:
            return True
        # A paired test takes both fits as given, but each is about as uncertain as a sample of the table's size.
        small = abs(change) <= critical * math.hypot(error_then, error_now)
        if small and self.shift and self.shift.could_be_refit(critical):
            return False
        return paired * math.copysign(1, change) > critical


@dataclass(frozen=True)
class GapFailure:
    name: str
    why: str
    acceptable: bool
    """Whether ``accept`` can excuse it. A limit in the configuration must be changed there."""
    blamed: tuple[Blamed, ...] = ()


def gap_changes(
    entries: Sequence[GapEntry], record: Record, shifts: Mapping[str, Shift], inputs: Collection[str] = ()
) -> list[GapChange]:
    """Pairs each held gap with today's, at a Bonferroni level except for the focus. ``shifts`` are by gap's name."""
    today, alpha = gap_entries(record), record.settings.alpha
    focus = {(gap.protected, str(gap.group), None) for gap in record.disparity if gap.focus}
    known = {name for entry in entries for name in entry.drivers or ()}
    known |= set(inputs) if known else set()
    changes = []
    for then in entries:
        if now := _same_pair(then, today):
            level = alpha if (then.protected, str(then.group), then.segment) in focus else alpha / len(entries)
            changes.append(GapChange(then, now, level, shifts.get(then.name), _blamed(then, now, known, today)))
    return changes


def gap_failures(record: Record, changes: Sequence[GapChange], limits: GateOptions) -> Iterator[GapFailure]:
    """The gaps that fail: those whose whole interval is below ``min-ratio``, and those that have got worse."""
    for name, low in below_min_ratio(record, limits):
        if rival := low.shown_against:
            why = f"Its impact ratio is {low.ratio:.2f}"
            if rival != low.best:
                why += f". Even against {rival.group} it is {low.own.rate / rival.rate:.2f}"
            yield GapFailure(name, f"{why}, clearly below the min-ratio of {limits.min_ratio:g}.", acceptable=False)
    for change in changes:
        if why := why_worse(change, limits):
            yield GapFailure(change.then.name, why, acceptable=True, blamed=change.blamed)


def why_worse(change: GapChange, limits: GateOptions) -> str:
    """Says how the gap widened, its ratio fell or a new input moved it. Empty if it passes."""
    then, now = change.then, change.now
    verb = "widened" if abs(now.gap) > abs(then.gap) else "moved"
    said = [f"It {verb} from {then.width} to {now.width}."] if change.widened else []
    if change.fell(limits):
        forbidden = "" if limits.max_ratio_drop is None else ", which max-ratio-drop forbids"
        said.append(f"Its ratio went from {then.ratio:.2f} to {now.ratio:.2f}{forbidden}.")
    if change.added and not said:
        said.append(f"It {verb} from {then.width} to {now.width}, by a new input and beyond chance.")
    return " ".join(said)


def drives_more(cause: Cause, entries: Sequence[GapEntry], record: Record) -> bool:
    """Whether its columns carry more of some gap than they did. True if the baseline cannot say."""
    today = {now.key: now for now in gap_entries(record) if now.protected == cause.protected}
    grown, critical = [], critical_value(record.settings.alpha / max(len(entries), 1))
    for then in entries:
        if then.drivers is not None and (now := today.get(then.key)) and now.drivers and now.unit == then.unit:
            for name in cause.columns:
                (before, error), (after, other) = (parts.get(name, (0, 0)) for parts in (then.drivers, now.drivers))
                margin = max(then.tolerance, critical * (error + other)) if before else 0
                grown.append(abs(after) - abs(before) > margin)
    return any(grown) or not grown


def _blamed(then: GapEntry, now: GapEntry, known: set[str], today: Sequence[GapEntry]) -> tuple[Blamed, ...]:
    """The inputs behind a change: those not ``known`` to the old model, then those that carry a tenth of it."""
    if then.drivers is None or now.drivers is None:
        added = sorted({name for gap in today for name in gap.drivers or ()} - known) if known else []
        return (Blamed(tuple(added), new=True),) if added else ()
    variables: dict[tuple[float, float], list[str]] = {}
    for name, estimate in now.drivers.items():
        variables.setdefault(estimate, []).append(name)  # the columns of one variable share its part
    sign, found = math.copysign(1, now.gap - then.gap), []
    for (part, error), names in variables.items():
        growth, new = sign * part - max(sign * then.drivers.get(names[0], (0, 0))[0], 0), known.isdisjoint(names)
        if growth > (0 if new else abs(now.gap - then.gap) / 10):
            found.append(Blamed(tuple(names), new, growth, error))
    if any(variable.new for variable in found):  # a new input shifts the parts of the others a little
        found = [variable for variable in found if variable.new or variable.growth > variable.error]
    return tuple(sorted(found, key=lambda variable: (not variable.new, -variable.growth))[:MOST_BLAMED])


def _same_pair(then: GapEntry, today: Sequence[GapEntry]) -> GapEntry | None:
    """Today's gap between the same two groups, even if another is now the reference."""
    place = then.protected, then.unit, then.segment
    alike = [now for now in today if (now.protected, now.unit, now.segment) == place]
    gaps = {str(now.group): now for now in alike}
    for now in alike[:1]:
        gaps[str(now.reference)] = replace(now, gap=0, error=0, ratio=1, ratio_error=0)
    own, other = gaps.get(str(then.group)), gaps.get(str(then.reference))
    if not own or not other:
        return None
    now = replace(then, table=own.table, worse_end=own.worse_end, drivers=None, ratio=None, ratio_error=None)
    now = replace(now, gap=rounded(own.gap - other.gap), error=rounded(math.hypot(own.error, other.error)))
    for same in (gap for gap in alike if gap.key == then.key and gap.drivers):
        sign = 1 if str(same.group) == str(then.group) else -1
        now = replace(now, drivers={name: (sign * part, error) for name, (part, error) in (same.drivers or {}).items()})
    if own.ratio is None or not other.ratio:
        return now
    ratio = own.ratio / other.ratio
    error = math.hypot(own.ratio_error or 0, ratio * (other.ratio_error or 0)) / other.ratio
    return replace(now, ratio=rounded(ratio), ratio_error=rounded(error))
