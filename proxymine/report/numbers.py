"""Numbers as the report prints them. Rounding never turns "nearly all" into "all", or raises a lower bound."""

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

from proxymine.use.results import Estimate

_ROUNDING_ERROR = 1e-12
"""A smaller amount is what float arithmetic leaves of 0."""


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    """A share as a percentage to one place, or to more if that would wrongly print 0% or 100%."""
    if share in (0, 1):
        return f"{share:.0%}"
    for places in range(1, 7):
        text = f"{100 * share:.{places}f}"
        if abs(float(text)) not in (0, 100):
            return _signed(f"{text}%")
    return "over 99.999999%" if share > 0.5 else "under 0.000001%"


def share(part: int, whole: int) -> str:
    return percent(part / whole) if whole else "–"


def about(value: float, rough: bool, exact: str, *, step: float = 0) -> str:
    """The ``exact`` text or, if ``rough``, two significant figures and no finer than ``step``. Only 0 prints as 0."""
    if not rough or not value:
        return exact
    rounded = float(f"{value:.2g}")
    return f"about {plain(rounded if abs(value) < step or not step else round(rounded / step) * step)}"


def plain(value: float) -> str:
    """A number with the digits that it has, up to ten, and no exponent."""
    return _signed(f"{Decimal(f'{value + 0.0:.10g}'):,f}")


def chosen_percent(setting: float) -> str:
    """A share that the user set, with all its digits."""
    return f"{100 * setting:.10g}%"


def at_least(value: float) -> str:
    """A strength, a lower bound or an AUC, rounded down so that it never seems to reach a mark that it misses."""
    return _to_places(value, 3, ROUND_FLOOR)


def amount(value: float) -> str:
    """A quantity on an unknown scale, such as a score, to three significant figures or the nearest whole number."""
    if _ROUNDING_ERROR <= abs(value) < 1e-6:
        return significant(value)
    return "0" if abs(value) < _ROUNDING_ERROR else _signed(f"{value:,.{places_of(value)}f}")


def amounts_apart(first: float, second: float) -> tuple[str, str]:
    """Two scores, with the figures that it takes to tell them apart."""
    pairs = [(amount(first), amount(second))]
    pairs += [(_signed(f"{first:,.{figures}g}"), _signed(f"{second:,.{figures}g}")) for figures in range(6, 13)]
    return next((pair for pair in pairs if pair[0] != pair[1]), pairs[0])


def change(value: float) -> str:
    return ("+" if value >= _ROUNDING_ERROR else "") + amount(value)


def ends(low: float, high: float, most_places: int = 99) -> tuple[str, str]:
    """The ends of a range, rounded outwards."""
    places = min(max(places_of(low or high or 1), places_of(high or low or 1)), most_places)
    return _to_places(low, places, ROUND_FLOOR), _to_places(high, places, ROUND_CEILING)


def rough_ends(low: float, high: float) -> tuple[str, str]:
    """Rounded outwards to two significant figures each, which keeps their signs."""

    def rounded(end: float, rounding: str) -> str:
        return _to_places(end, 1 - math.floor(math.log10(abs(end))), rounding) if end else "0"

    return rounded(low, ROUND_FLOOR), rounded(high, ROUND_CEILING)


def outwards(ends: tuple[float, float], step: float) -> tuple[float, float]:
    """The range widened to multiples of ``step``."""
    return round(math.floor(ends[0] / step) * step, 12), round(math.ceil(ends[1] / step) * step, 12)


def worse_by(ends: tuple[str, ...], unit: str, below: str = "worse", above: str = "better") -> str:
    """A range of gaps in words, with those for its parts ``below`` and ``above`` 0. An end may be 0 by rounding."""
    low, high = (end.lstrip("−") for end in ends)
    if not ends[0].startswith("−"):
        return f"{'up' if low == '0' else low} to {high}{unit} {above}"
    if ends[1].startswith("−") or high == "0":
        return f"{'up' if high == '0' else high} to {low}{unit} {below}"
    return f"from {low}{unit} {below} to {high}{unit * (unit == '%')} {above}"


def interval(low: float, high: float) -> str:
    return " to ".join(ends(low, high))


def range_of(estimate: Estimate, scale: float = 1) -> str:
    if estimate.low is None or estimate.high is None:
        return "too few to say"
    return interval(scale * estimate.low, scale * estimate.high)


def times(ratio: float) -> str:
    """A ratio as in "25", "6.2" or "1.04": the larger it is, the fewer places it has."""
    return f"{ratio:,.0f}" if ratio >= 20 else decimal(ratio, 1) if ratio >= 1.5 else factor(ratio)


def factor(ratio: float) -> str:
    """A ratio to two places or, under 0.1, to two significant figures."""
    return decimal(ratio, 1 - math.floor(math.log10(ratio)) if 1e-9 < ratio < 0.1 else 2)


def odds(ratio: float, interval: tuple[float, float], words: str = "", *, rough: bool = False) -> str:
    """An odds ratio, any words, and its interval."""
    form = times if interval[0] >= 1.5 else factor
    low, high = rough_ends(*interval) if rough else map(form, interval)
    return f"{about(ratio, rough, form(ratio))}{words} ({low} to {high})"


def more_or_less(change: float, interval: tuple[float, float] | None = None, *, rough: bool = False) -> str:
    """A change in percent, as in "1.6% less (0.8 to 2.5)"."""
    size = about(abs(change), rough, f"{abs(change):,.1f}" if abs(change) >= 0.05 or not change else "under 0.1")
    text = f"{size}% {'less' if change < 0 else 'more'}"
    if interval is None:
        return text
    low, high = (end.lstrip("−") for end in (rough_ends(*interval) if rough else (decimal(end, 1) for end in interval)))
    if interval[0] < 0 < interval[1]:
        return f"{text} (from {low}% less to {high}% more)"
    return f"{text} ({high} to {low})" if change < 0 else f"{text} ({low} to {high})"


def adding_up(parts: Sequence[float], places: int) -> list[float]:
    """The parts rounded so that they add up to their rounded sum, by the method of largest remainders."""
    scale = 10.0**places
    units = [math.floor(part * scale) for part in parts]
    by_remainder = sorted(range(len(parts)), key=lambda place: units[place] - parts[place] * scale)
    for place in by_remainder[: round(round(sum(parts), places) * scale) - sum(units)]:
        units[place] += 1
    return [unit / scale for unit in units]


def decimal(value: float | None, places: int = 3) -> str:
    """A number to so many places, but never rounded up to 1 from below. None prints as a dash."""
    if value is None:
        return "–"
    text = f"{value:.{places}f}"
    if abs(float(text)) == 1 and abs(round(value, 12)) < 1:
        text = f"{math.copysign(1 - 10**-places, value):.{places}f}"
    return _signed(text if float(text) else text.lstrip("-"))


def to_places(value: float, places: int) -> str:
    return _signed(f"{round(value, places) + 0.0:,.{places}f}")


def power_of_ten(exponent: float) -> str:
    """A number given by its logarithm, which may be beyond the range of a float."""
    if 0 <= exponent < 6:
        return f"{10**exponent:,.0f}"
    mantissa, carry = f"{10 ** (exponent % 1):.1e}".split("e")
    power = str(math.floor(exponent) + int(carry)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return f"{mantissa}\u00a0×\u00a010{power}"


def significant(value: float) -> str:
    """Three figures, for a measure that only an expert reads. One that is very small has a power of ten."""
    if 0 < abs(value) < 1e-4:
        return "−" * (value < 0) + power_of_ten(math.log10(abs(value)))
    return plain(float(f"{value:.3g}"))


def p_value(value: float) -> str:
    """A p-value to three places, rounded up so that it never seems to pass a level that it misses."""
    return "<0.001" if value < 0.001 else _to_places(value, 3, ROUND_CEILING)


def tick_text(value: float) -> str:
    return _signed(f"{value:,.10g}")


def places_of(value: float) -> int:
    """The decimal places that three significant figures take."""
    return min(max(2 - math.floor(math.log10(abs(float(f"{value:.3g}")) or 1)), 0), 12)


def _to_places(value: float, places: int, rounding: str) -> str:
    # Fourteen figures drop the error of float arithmetic, so that 1 - 0.05 is not floored to 0.949.
    scaled = Decimal(f"{value:.14g}").scaleb(places).to_integral_value(rounding)
    return _signed(f"{(scaled + 0).scaleb(-places):,.{max(places, 0)}f}")


def _signed(text: str) -> str:
    return "−" + text[1:] if text.startswith("-") else text
