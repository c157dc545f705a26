"""Whether today's gaps are wider than those of the baseline or of the model in service, and which inputs did it."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from proxymine.gate.accepted import rounded
from proxymine.gate.gaps import GapEntry, below_min_ratio, gap_entries
from proxymine.gate.options import Limits
from proxymine.gate.paired import Shift
from proxymine.harm.estimate import critical_value
from proxymine.record.causes import Cause
from proxymine.record.record import Record
from proxymine.settings.thresholds import FEWEST_CHANGED

FALL = 0.15
"""A ratio may fall by this share of itself."""
CLEAR = 3
"""A gap of so many standard errors is clear, so an input that narrows it is a remedy."""
MOST_BLAMED = 3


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
        critical, fewer = critical_value(self.alpha), self.shift.fewer if self.shift else 0
        return any(
            variable.new and variable.growth > critical * variable.error and variable.growth * fewer >= FEWEST_CHANGED
            for variable in self.blamed
        )

    def fell(self, limits: Limits) -> bool:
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
        if any(variable.new and variable.growth > critical * variable.error for variable in self.blamed):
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
    entries: Sequence[GapEntry], record: Record, shifts: Mapping[str, Shift] | None = None, inputs: Collection[str] = ()
) -> list[GapChange]:
    """Pairs each held gap with today's, at a Bonferroni level except for the focus. ``shifts`` are by gap's name."""
    today, alpha = gap_entries(record), record.settings.alpha
    focus = {(gap.protected, str(gap.group), None) for gap in record.disparity if gap.focus}
    known = {name for entry in entries for name in entry.drivers or ()}
    known |= set(inputs) if known else set()
    return [
        GapChange(
            then,
            now,
            alpha if (then.protected, str(then.group), then.segment) in focus else alpha / len(entries),
            (shifts or {}).get(then.name),
            _blamed(then, now, known, today),
        )
        for then in entries
        if (now := _same_pair(then, today))
    ]


def gap_failures(record: Record, changes: Sequence[GapChange], limits: Limits) -> Iterator[GapFailure]:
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


def why_worse(change: GapChange, limits: Limits) -> str:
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
    alike = [
        now for now in today if (now.protected, now.unit, now.segment) == (then.protected, then.unit, then.segment)
    ]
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
