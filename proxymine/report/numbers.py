"""Numbers as the report prints them. Rounding never turns "nearly all" into "all", or raises a lower bound."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

from proxymine.report.blurred import Coarse, Hidden, Rounded, Withheld
from proxymine.use.results import Estimate


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if is_one(number) else plural or noun + 's'}"


def apart_from(words: str, number: int) -> str:
    """What goes between them, or "at least 12, 412 belong" would read as one number."""
    return "a total of" if number and words[-1:].isdigit() and f"{number:,}"[0].isdigit() else ""


def is_one(number: int) -> bool:
    return number == 1 and not isinstance(number, Hidden)


def tally(people: int) -> str:
    """A count of people in a table's cell."""
    return f"<{people.limit:,}" if isinstance(people, Hidden) else f"{int(people):,}"


def percent(share: float, *, cell: bool = False) -> str:
    """One decimal place, and more if that would print 0% or 100% for a share that is neither."""
    if isinstance(share, Withheld):
        return f"{share}"
    if isinstance(share, Coarse):
        return f"{'≈' if cell else 'about '}{min(share, 1):.{int(share.step < 0.01)}%}"
    if share in (0, 1):
        return f"{share:.0%}"
    for places in range(1, 7):
        text = f"{100 * share:.{places}f}"
        if abs(float(text)) not in (0, 100):
            return _signed(f"{text}%")
    return "over 99.999999%" if share > 0.5 else "under 0.000001%"


def share(part: int, whole: int) -> str:
    if not whole:
        return "–"
    if isinstance(whole, Hidden):
        return "hidden"
    if isinstance(part, Hidden):
        return f"about {min(math.ceil(100 * part.limit / whole), 100)}% at most"
    return percent(Coarse(part / whole, 0.01) if isinstance(part, Rounded) else part / whole)


def whole_percent(ratio: float) -> str:
    return f"{'about ' if isinstance(ratio, Coarse) else ''}{ratio:.0%}"


def roughly(people: int) -> int:
    """An estimate, to two figures. It is rounded down, so that it cannot exceed the people of whom it is a part."""
    return people if isinstance(people, Hidden | Rounded) else people - people % 10 ** max(len(str(people)) - 2, 0)


def chosen_percent(setting: float) -> str:
    """A share that the user set, with all its digits."""
    return f"{100 * setting:.10g}%"


def at_least(value: float) -> str:
    """A strength, a lower bound or an AUC, rounded down so that it never seems to reach a mark that it misses."""
    return _blurred(value) or _to_places(value, 3, ROUND_FLOOR)


def amount(value: float) -> str:
    """A quantity on an unknown scale, such as a score, to three significant figures or the nearest whole number."""
    return _blurred(value) or _signed(f"{value + 0.0:.3g}" if _tiny(value) else f"{value:,.{_places(value)}f}")


def score_points(effect: float) -> str:
    """The size of an effect on a scorecard's total: "14 points"."""
    size = amount(abs(effect))
    size = size.rstrip("0").rstrip(".") if "." in size and "e" not in size else size
    return f"{size} point{'s' * (size != '1')}"


def amounts_apart(first: float, second: float) -> tuple[str, str]:
    """Two scores, with the figures that it takes to tell them apart."""
    pairs = [(amount(first), amount(second))]
    pairs += [(_signed(f"{first:,.{figures}g}"), _signed(f"{second:,.{figures}g}")) for figures in range(6, 13)]
    return next((pair for pair in pairs if pair[0] != pair[1]), pairs[0])


def change(value: float) -> str:
    return _blurred(value, "+" if value > 0 else "") or ("+" if value > 0 else "") + amount(value)


def interval(low: float, high: float) -> str:
    """Rounded outwards."""
    if isinstance(low, Withheld):
        return f"{low}"
    places = max(_places(low), _places(high)) if low and high else _places(low or high or 1)
    return f"{_to_places(low, places, ROUND_FLOOR)} to {_to_places(high, places, ROUND_CEILING)}"


def range_of(estimate: Estimate, scale: float = 1) -> str:
    if estimate.low is None or estimate.high is None:
        return "too few to say"
    if isinstance(estimate.low, Withheld):
        return f"{estimate.low}"
    return interval(scale * estimate.low, scale * estimate.high)


def decimal(value: float | None, places: int = 3) -> str:
    if value is None:
        return "–"
    if blurred := _blurred(value):
        return blurred
    text = f"{value:.{places}f}"
    if abs(float(text)) == 1 and abs(round(value, 12)) < 1:
        text = f"{math.copysign(1 - 10**-places, value):.{places}f}"
    return _signed(text if float(text) else text.lstrip("-"))


def power_of_ten(exponent: float) -> str:
    """A number given by its logarithm, which may be beyond the range of a float."""
    if 0 <= exponent < 6:
        return f"{10**exponent:,.0f}"
    mantissa, carry = f"{10 ** (exponent % 1):.1e}".split("e")
    power = str(math.floor(exponent) + int(carry)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return f"{mantissa}\u00a0×\u00a010{power}"


def significant(value: float) -> str:
    """Three figures, with an exponent if need be: for a p-value or another measure that only an expert reads."""
    return f"{value:.3g}"


def p_value(value: float) -> str:
    """Rounded up, so that it never seems to pass a level that it misses."""
    return "<0.001" if value < 0.001 else _to_places(value, 3, ROUND_CEILING)


def tick_text(value: float) -> str:
    return f"{value:,.10g}".replace("-", "−")


def _blurred(value: float, sign: str = "") -> str:
    if isinstance(value, Coarse):
        places = max(-math.floor(math.log10(value.step) + 1e-9), 0)
        return "≈" + sign + _signed(f"{value:,.{places}f}")
    return f"{value}" if isinstance(value, Withheld) else ""


def _tiny(value: float) -> bool:
    return abs(value) < 1e-6


def _places(value: float) -> int:
    return min(max(2 - math.floor(math.log10(abs(float(f"{value:.3g}")))), 0), 12)


def _to_places(value: float, places: int, rounding: str) -> str:
    # Fourteen figures drop the error of float arithmetic, so that 1 - 0.05 is not floored to 0.949.
    scaled = Decimal(f"{value:.14g}").scaleb(places).to_integral_value(rounding)
    return _signed(f"{(scaled + 0).scaleb(-places):,.{places}f}")


def _signed(text: str) -> str:
    return "−" + text[1:] if text.startswith("-") else text
