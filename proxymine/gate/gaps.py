"""The gate's limits on gaps: those in the configuration, and the widths that the baseline holds."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from proxymine.gate.accepted import GapChange, model_gaps
from proxymine.gate.options import Limits
from proxymine.record.record import Record


@dataclass(frozen=True)
class GapFailure:
    name: str
    """The same from run to run."""
    why: str
    acceptable: bool
    """Whether ``accept`` can excuse it. A limit in the configuration must be changed there."""


def gap_name(protected: str, group: object, reference: object) -> str:
    return f"the gap for {protected}: {group} against {reference}"


def gap_failures(record: Record, changes: Sequence[GapChange], limits: Limits) -> Iterator[GapFailure]:
    """A limit is broken only if the whole interval is beyond it."""
    for gap in model_gaps(record):
        if limits.min_ratio and gap.ratio_interval and gap.ratio_interval[1] < limits.min_ratio:
            why = f"Its impact ratio is {gap.ratio:.2f}, clearly below the min-ratio of {limits.min_ratio:g}."
            yield GapFailure(gap_name(gap.protected, gap.group, gap.reference), why, acceptable=False)
    for change in changes:
        then = change.then
        name = gap_name(then.protected, then.group, then.reference)
        if change.widened:
            yield GapFailure(name, f"It widened from {width(then.gap, change)} to {width(change.gap, change)}.", True)
        elif limits.max_ratio_drop is not None and then.ratio is not None and change.ratio is not None:
            reference_rate = change.gap / (change.ratio - 1) if change.ratio != 1 else math.inf
            if then.ratio - change.ratio - change.errors_needed * change.error / reference_rate > limits.max_ratio_drop:
                why = f"Its impact ratio fell from {then.ratio:.2f} to {change.ratio:.2f}, by more than max-ratio-drop."
                yield GapFailure(name, why, True)


def doubtful_ratios(record: Record, limits: Limits) -> Iterator[str]:
    if limits.min_ratio and any(gap.rate is None for gap in model_gaps(record)):
        yield "min-ratio could not be judged, because the model makes no decisions. Set threshold."
    for gap in model_gaps(record):
        if limits.min_ratio and gap.ratio_interval and (gap.ratio or 0) < limits.min_ratio <= gap.ratio_interval[1]:
            name = gap_name(gap.protected, gap.group, gap.reference)
            yield f"In {name}, the impact ratio of {gap.ratio:.2f} is below min-ratio, but chance could explain that."


def width(gap: float, change: GapChange) -> str:
    in_rates = change.ratio is not None or change.then.ratio is not None
    return f"{100 * abs(gap):.1f} points" if in_rates else f"{abs(gap):.2f} standard deviations"
