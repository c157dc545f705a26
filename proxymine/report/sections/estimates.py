"""An estimate with its interval, as the causal sections print it."""

import math
from dataclasses import replace
from typing import Any

from proxymine.analyses.causal.results import Counterfactual, Effects, PathEffects, Shift
from proxymine.report.blurred import Coarse, Withheld
from proxymine.report.numbers import amount, change, interval
from proxymine.use.results import Estimate


def scores(found: Estimate | None, *, signed: bool = True) -> str:
    if found is None:
        return "–"
    text = (change if signed else amount)(found.value)
    if isinstance(found.value, Withheld) or found.low == found.high == found.value:
        return text
    return (
        f"{text} (too few for a range)"
        if found.low is None or found.high is None
        else f"{text} ({interval(found.low, found.high)})"
    )


def points(found: Estimate | None, *, bare: bool = False, signed: bool = True) -> str:
    """A share, per 100 people."""
    if found is None:
        return "–"
    if isinstance(found.value, Withheld):
        return f"{found.value}"
    value = 100 * found.value
    text = f"≈{value:+.0f}" if isinstance(found.value, Coarse) else f"{value:{'+' if signed and value else ''}.1f}"
    if not bare and found.low is not None and found.high is not None:
        text += f" ({100 * found.low:.1f} to {100 * found.high:.1f})"
    return text.replace("-", "−")


def on_own_scale(result: Counterfactual) -> Counterfactual:
    """Suppression rounds these changes as if scores ran from 0 to 1. On a wider scale that would give counts away."""
    spread = result.score_spread

    def coarser(value: Any, rounding: Any) -> Any:
        if not isinstance(value, Coarse) or isinstance(spread, Withheld):
            return value if value is None else Withheld()
        step = value.step * 10 ** math.ceil(math.log10(max(3 * spread, 1)))
        return value if step == value.step else Coarse(rounding(value / step) * step, step)

    def shift(one: Shift) -> Shift:
        found = one.change
        low, high = coarser(found.low, math.floor), coarser(found.high, math.ceil)
        return replace(one, change=Estimate(value=coarser(found.value, round), low=low, high=high))

    def effects(one: Effects) -> Effects:
        groups, moves = tuple(map(shift, one.groups)), tuple(map(shift, one.moves))
        return replace(one, overall=shift(one.overall), groups=groups, moves=moves)

    paths = result.paths
    return replace(
        result,
        worlds=tuple(replace(world, total=effects(world.total)) for world in result.worlds),
        paths=paths and PathEffects(acceptable=effects(paths.acceptable), remaining=effects(paths.remaining)),
    )
