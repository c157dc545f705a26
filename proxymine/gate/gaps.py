"""Gaps as a baseline holds them, and those that break a limit of the configuration."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field

from proxymine.gate.accepted import Size, rounded
from proxymine.gate.options import Limits
from proxymine.harm.estimate import critical_value
from proxymine.harm.impact import LowRatio, low_ratios
from proxymine.harm.results import Disparity, Segment
from proxymine.record.record import Record
from proxymine.rules.rule import Scalar
from proxymine.rules.text import parse_rule

Number = Annotated[float, Field(allow_inf_nan=False)]
TOLERANCES = {"rate": 0.02, "score": 0.07}
FEWEST_HELD = 20
"""A baseline holds no gap of a smaller group, which the next sample may well lack."""


@dataclass(frozen=True, kw_only=True)
class GapEntry:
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
        size = (
            f"{100 * abs(self.gap):.1f} points" if self.unit == "rate" else f"{abs(self.gap):.2f} standard deviations"
        )
        return f"{size} {'worse' if self.gap < 0 else 'better'}"


def gap_entries(record: Record, fewest: int = 0) -> list[GapEntry]:
    """The gaps of the focus and of groups of at least so many, the clearest first and those of segments last."""
    large = (gap for gap in _model_gaps(record) if gap.focus or min(gap.rows, gap.reference_rows) >= fewest)
    ranked = sorted(large, key=lambda gap: (isinstance(gap, Segment), -(gap.standard_deviations or 0)))
    return [_entry(_at_worse_end(gap), record) for gap in ranked]


def below_min_ratio(record: Record, limits: Limits) -> list[tuple[str, LowRatio]]:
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
