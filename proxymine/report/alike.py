"""What is said of a gap among people who are alike: in the controls, or in the one column that accounts for it.

Controls are the columns that the user says may fairly affect the outcome, and ``model`` is the regression on them. A
gap is "shown" if chance does not explain it. A public copy is a report whose figures are blurred for privacy.
"""

import math
import re

from proxymine.harm.results import Adjusted, Stratified
from proxymine.report import numbers
from proxymine.report.gaps import Gap
from proxymine.report.phrases import capitalised, clipped, label, message, names

ROUNDED = " The figures are rounded for privacy."
FINE = 10
"""A range of so many steps of rounding is given with its middle, which tells no more than its ends."""


def lean(model: Adjusted) -> float | None:
    """The group's effect in this regression, below 0 if it fares worse. None if there is no figure."""
    if model.difference_range:
        return sum(model.difference_range) / 2
    return model.odds_ratio - 1 if model.odds_ratio is not None else model.difference


def is_shown(model: Adjusted) -> bool | None:
    """Whether a gap remains beyond chance, or None if there are too few to say. Old records go by the interval."""
    ends = model.difference_range or model.interval
    if model.shown is None and lean(model) is not None and ends:
        return not ends[0] <= (0 if model.odds_ratio is None else 1) <= ends[1]
    return model.shown


def must_round(gap: Gap) -> bool:
    """Whether an exact estimate, beside other figures of the report, could give the outcome of a few people."""
    model, found = gap.real.adjusted, gap.real.confounder
    return gap.disclosure.coarse or bool(model.tells_of_few == "estimate" if model else found and found.tells_of_few)


def _rounded_range(model: Adjusted, gap: Gap, *, inverted: bool = False) -> str:
    """The interval in words, rounded outwards to the gap's step. One of an odds ratio may be ``inverted``."""
    real, ends = gap.real, model.difference_range or model.interval or (0, 0)
    if model.odds_ratio is not None:
        variance = min(rate * (1 - rate) for rate in (real.rate or 0, real.reference_rate or 0))
        low, high = numbers.outwards((math.log(ends[0]), math.log(ends[1])), gap.step(1 / max(variance, 0.05)))
        low, high = (-high, -low) if inverted else (low, high)
        least, most = numbers.rough_ends(math.exp(low), math.exp(high))
        return f"{least if low else 'over 1'} to {most if high else 'under 1'}"
    if model.percent_interval and real.reference_mean_score:
        low, high = numbers.outwards(model.percent_interval, step := gap.step(100 / real.reference_mean_score))
        if high - low >= FINE * step and low > -100 and 0 not in (low, high):
            return numbers.more_or_less(math.sqrt((100 + low) * (100 + high)) - 100, (low, high), rough=True)
        return numbers.worse_by((numbers.plain(max(low, -100)), numbers.plain(high)), "%", "less", "more")
    low, high = (gap.scale * end for end in numbers.outwards(ends, gap.step()))
    return numbers.worse_by((numbers.plain(low), numbers.plain(high)), " points" * (not gap.words.amount))


def _has_figure(model: Adjusted, gap: Gap) -> bool:
    """Whether the estimate may be printed. A public copy hides a wide odds ratio, which betrays a small cell."""
    wide = model.odds_ratio is not None and model.interval is not None and model.interval[1] > 4 * model.interval[0]
    return not (gap.only_direction or (wide and gap.disclosure.is_public))


def _direction(model: Adjusted) -> str:
    size = lean(model)
    return "" if size is None else "worse" if size < 0 else "better" if size else "the same"


def model_cell(model: Adjusted, gap: Gap) -> str:
    """What a regression leaves of a gap, for a table. An odds ratio is of the favourable decision."""
    if not _has_figure(model, gap) or lean(model) is None:
        return _direction(model) or "too few to say"
    if must_round(gap):
        return "odds ratio " * (model.odds_ratio is not None) + _rounded_range(model, gap)
    rough = gap.disclosure.is_public
    if model.odds_ratio is not None and model.interval:
        return f"odds ratio {numbers.odds(model.odds_ratio, model.interval, rough=rough)}"
    if model.percent is not None:
        return numbers.more_or_less(model.percent, model.percent_interval, rough=rough)
    reach = " to ".join(gap.ends_in_units(model.difference_range or model.interval))
    return reach if model.difference is None else f"{gap.in_units(model.difference)} ({reach})"


def _figure(model: Adjusted, gap: Gap) -> str:
    """What follows the group in a sentence, as in "have 4.0 times the odds (3.7 to 4.3)"."""
    rough, decision = gap.disclosure.is_public, "unfavourable" if gap.words.adverse else "favourable"
    if must_round(gap) and _has_figure(model, gap) and lean(model) is not None:
        reach = _rounded_range(model, gap, inverted=gap.words.adverse)
        if model.odds_ratio is not None:
            return f"have {reach} times the odds of the {decision} decision"
        return f"{'get' if '%' in reach else 'fare'} {reach}"
    if not _has_figure(model, gap) or model.difference == 0 or must_round(gap):
        return _direction(model) and f"fare {_direction(model)}"
    if model.difference_range:
        return f"fare {numbers.worse_by(gap.ends_in_units(model.difference_range), gap.words.unit)}"
    if model.percent is not None:
        return f"get {numbers.more_or_less(model.percent, model.percent_interval, rough=rough)}"
    if model.difference is not None:
        size = gap.in_units(abs(model.difference)) + " points" * (not gap.words.amount)
        reach = numbers.worse_by(gap.ends_in_units(model.interval), "") if model.interval else ""
        how = f"{size} {_direction(model)}" if re.search("[1-9]", size) else "about the same"
        return f"fare {how}{f' ({reach})' * bool(reach)}"
    found = _by_strata(model) or model
    if not found.odds_ratio or not found.interval:
        return ""
    ratio, (low, high) = found.odds_ratio, found.interval
    ratio, ends = (1 / ratio, (1 / high, 1 / low)) if gap.words.adverse else (ratio, (low, high))
    method = "" if found is model else " (Mantel–Haenszel)"
    return f"have {numbers.odds(ratio, ends, ' times the odds', rough=rough)} of the {decision} decision{method}"


def _by_strata(model: Adjusted) -> Stratified | None:
    """Mantel and Haenszel's odds ratio, if the regression holds just the same strata alike and has the same verdict."""
    strata, terms = model.stratified, model.form.terms if model.form else ()
    shapes = [basis.shape for term in terms for basis in term]
    if not strata or not strata.interval or len(model.controls) > 1 or shapes != ["levels"]:
        return None
    shown = not strata.interval[0] <= 1 <= strata.interval[1]
    return strata if model.odds_ratio is None or model.shown == shown else None


def among_alike(gap: Gap, *, with_points: bool = True) -> str:
    """What the controls leave of the gap, by both ways of allowing for them if those disagree."""
    if not (model := gap.real.adjusted):
        return ""

    def finding(model: Adjusted) -> str:
        shown = ", and that gap is shown" + ", so pooling reverses the result" * model.reverses
        ending = shown if is_shown(model) else ": no gap is shown"
        return f"{gap.group.people} {figure}{ending}" if (figure := _figure(model, gap)) else ""

    # An odds ratio beside a ratio of rates invites a false comparison, so the points come first.
    found = ", and ".join(filter(None, (_points_left(model, gap) * with_points, finding(model))))
    found = found or "there are too few to say"
    if model.models_disagree and model.linear:
        found = (
            "two ways of allowing for the controls disagree. If a control’s effect may bend or depend on another, "
            f"which fits the table best, {found}. If each adds a steady effect, as is usual, {finding(model.linear)}"
        )
    rounded = ROUNDED * (must_round(gap) and lean(model) is not None and _has_figure(model, gap))
    return f"Among people alike in {clipped(names(model.controls, most=3), 45)}, {found}.{rounded}"


def _points_left(model: Adjusted, gap: Gap) -> str:
    """What Peters and Belson's method leaves of a gap in rates, if that agrees with the estimate."""
    left, given = model.unexplained, gap.has_size and _has_figure(model, gap) and not model.tells_of_few
    if left is None or gap.words.amount or model.reverses or not given:
        return ""
    agrees = left * gap.real.gap > 0 if is_shown(model) else abs(left) < 0.0005
    return f"{gap.in_units(abs(left))} points remain of the gap of {gap.size}" * agrees


def not_compared(gap: Gap) -> str:
    """Why a gap has no adjusted figure, or how many people it leaves out."""
    real, disclosure = gap.real, gap.disclosure
    if not (model := real.adjusted):
        return ""
    if model.shown is None and model.interval is None and model.notes:
        return disclosure.prose(message(model.notes[0]))
    if model.unmatched > (real.rows + real.reference_rows) / 50:
        return capitalised(f"{disclosure.people(model.unmatched)} had nobody of the other group to be compared with.")
    return ""


def confounder_sentence(gap: Gap) -> str:
    """Says that one column, not named as a control, accounts for the gap, and asks if it may be weighed."""
    if not (found := gap.real.confounder):
        return ""
    name, same_way = label(found.column), found.remaining * gap.real.gap > 0
    left = "a smaller gap remains" if same_way else "the gap points the other way"
    figure = _figure(Adjusted(controls=(found.column,), difference=found.remaining, interval=found.interval), gap)
    return (
        f"One column, {name}, accounts for {'most' if same_way else 'all'} of the gap. Among people alike in it, "
        f"{left if found.shown else 'no gap is shown'}: {gap.group.people} {figure}.{ROUNDED * must_round(gap)} May "
        f"{name} be weighed? The table cannot say: it may be a sound reason, a part of the outcome, or the means by "
        "which the group is held back."
    )
