"""What is said of a gap: overall, and among people alike in the controls, the true outcome, or one telling column.

Controls are the columns that the user says may fairly affect the outcome, and ``model`` is the regression on them. A
gap is "shown" if chance does not explain it, and "estimated" if membership of the groups is only a probability. A
public copy is a report whose figures are blurred for privacy.
"""

import math
import re
from collections.abc import Sequence

from proxymine.harm.results import Adjusted, Confounder, Stratified
from proxymine.record.record import Record
from proxymine.report import numbers
from proxymine.report.disclosure import HIDDEN, Disclosure
from proxymine.report.gaps import Gap, Side, can_be_given
from proxymine.report.numbers import chosen_percent, count, more_or_less, worse_by
from proxymine.report.phrases import clipped, distinct, label, listed, message, names

MOST_OTHERS = 3
CONVENTIONAL_DEVIATIONS = 2
FINE = 10
"""A range of so many steps of rounding is given with its middle, which tells no more than its ends."""


def gap_sentence(gap: Gap, place: str = "") -> str:
    """The gap in the headline's measure. ``place`` opens the sentence, instead of its source."""
    group, reference, words = gap.group, gap.reference, gap.words
    if gap.real.too_weak:
        return (
            "The probabilities vary too little from person to person, and are too weak to estimate a gap between "
            f"{group.people} and {reference.people}."
        )
    opening = place or ("By the model" if gap.real.source == "model" else "On record")
    if opening == "On record" and gap.record.settings.top:
        opening = "Ranked by their recorded scores"
    if gap.real.estimated:
        return f"{opening}, {_of_estimates(gap)}."
    levels = "" if HIDDEN in (group.stated, reference.stated) else f": {group.stated} against {reference.stated}"
    if not words.amount:
        return f"{opening}, {_of_rates(gap, levels)}."
    less, change = (gap.direction < 0) == words.higher_is_favourable, gap.real.median_percent_gap
    size = gap.relative or f"{gap.size} {'less' if less else 'more'}".strip()
    compared = f"{size} than" if gap.direction else "the same as"
    median = f" The median is {more_or_less(change)}." if change and gap.disclosure.is_exact and not place else ""
    subject = f"{opening}, the mean {words.amount} for {group.people}"
    return f"{subject} is {compared} for {reference.people}{levels}.{median}"


def _of_rates(gap: Gap, levels: str) -> str:
    """A gap in decisions, in the table's own words for them. ``levels`` gives the two shares."""
    group, reference, words = gap.group, gap.reference, gap.words
    relative, verb = gap.relative * bool(gap.direction), "would be" if gap.real.source == "model" else "are"
    more = (gap.direction < 0) == words.adverse
    if words.participle and words.participle.startswith("not "):
        # "Not hired more often" would be heard as a denial.
        if relative or not gap.direction:
            likely = f"{relative}{' times' * bool(relative and '%' not in relative)} as likely as".strip()
        else:
            likely = "more likely than" if more else "less likely than"
        return f"{group.people} {verb} {likely} {reference.people} not to be {words.participle[4:]}{levels}"
    if words.participle or not words.clause:
        does = f"{verb} {words.participle}" if words.participle else f"get {words.noun}"
        happens, other = f"{group.people} {does}", reference.people
    elif relative:
        # The shares come first here, so that a band's last number does not run into the ratio.
        shares = f"{group.stated} of {group.people}, against {reference.stated} of {reference.people}"
        return f"{words.clause} for {shares}: {relative} {'of the rate' if '%' in relative else 'times as often'}"
    else:
        happens, other = f"{words.clause} for {group.people}", f"for {reference.people}"
    if relative:
        how = f"at {relative} of the rate for" if "%" in relative else f"{relative} times as often as"
    elif gap.direction:
        how = "more often than" if more else "less often than"
    else:
        how = "as often as"
    return f"{happens} {how} {other}{levels}"


def _of_estimates(gap: Gap) -> str:
    """A clause with the range of a gap between estimated groups, and the ratio of their rates if there is one."""
    words, direction = gap.words, ("worse", "no worse", "better")[gap.direction + 1]
    size = worse_by(gap.ends, " points" * (not words.amount)) if gap.ends else direction
    text = f"{gap.group.people} fare, by estimate, {size} than {gap.reference.people}"
    if words.amount or not gap.relative:
        return text + f" in mean {words.amount}" * bool(words.amount)
    if words.participle and words.participle.startswith("not "):
        return f"{text}: they are {gap.relative}{' times' * words.adverse} as likely not to be {words.participle[4:]}"
    happens = f"they are {words.participle}" if words.participle else words.clause or f"they get {words.noun}"
    return f"{text}: {happens} at {gap.relative} {'times' if words.adverse else 'of'} the rate"


def headline(gap: Gap, *, in_segment: bool) -> str:
    """The sentence on the leading gap, with whatever tells against it. One may be shown ``in_segment`` alone."""
    if gap.shown or gap.real.too_weak:
        return f"{gap_sentence(gap)} {contrary(gap)}".strip()
    scope = " among the groups that can be given" * bool(too_small(gap.record))
    among_alike = bool(gap.real.adjusted and is_shown(gap.real.adjusted))
    if places := ["among people who are alike"] * among_alike + ["in part of the table"] * in_segment:
        return f"A gap is shown {listed(places)}, though not overall. {gap_sentence(gap)}"
    chance = f" Chance could explain that gap{', among so many groups' * (gap.real.comparisons > 1)}."
    return f"No gap is shown{scope}. " * (not gap.real.estimated) + gap_sentence(gap) + chance * bool(gap.direction)


def how_sure(gap: Gap) -> str:
    """The range of a gap that is shown, or the premises of one that is estimated."""
    if gap.real.estimated:
        return (
            f"Nobody’s {label(gap.real.protected)} is known. The range spans two estimates from probabilities, each "
            "with its margin for chance, and the truth lies inside it only on premises that the table cannot test."
        ) * (not gap.real.too_weak)
    if not gap.shown or not gap.ends or gap.ends[0].startswith("−") != gap.ends[1].startswith("−"):
        return "The overall gap is statistically significant." * gap.shown
    confidence, what = (
        chosen_percent(1 - gap.record.settings.alpha),
        "the means differ by" if gap.words.amount else "it is",
    )
    low, high = (end.lstrip("−") for end in gap.ends[:: gap.direction or 1])
    reach = f"{low} to {high}{gap.words.unit}"
    return f"The overall gap is statistically significant: with {confidence} confidence, {what} {reach}."


def other_gaps(gaps: Sequence[Gap]) -> str:
    """Names more groups that are shown to be behind, and then those that only meet a convention for it."""
    shown, unsure = [gap for gap in gaps if gap.shown], [gap for gap in gaps if not gap.shown]
    sentences = []
    for reference in distinct(gap.reference for gap in shown[:MOST_OTHERS]):
        first, *others = (gap for gap in shown[:MOST_OTHERS] if gap.reference == reference)
        groups = [_with_figure(first, first.group), *(_with_figure(gap, gap.group, again=True) for gap in others)]
        against = _with_figure(first, reference, again=True)
        sentences.append(f"There is a separate, significant gap for {listed(groups)}, against {against}.")
    if rest := shown[MOST_OTHERS:]:
        sentences.append(f"The annex has {count(len(rest), 'more significant gap')}.")
    far = [gap for gap in unsure if (gap.real.standard_deviations or 0) >= CONVENTIONAL_DEVIATIONS]
    why = "chance could explain it"
    if any(gap.real.comparisons > 1 for gap in far):
        why = "is not shown once every comparison is allowed for: among many groups, one may pass by chance"
    for which, remark in (
        (far, f"the gap passes the usual test of two standard deviations, but {why}"),
        ([gap for gap in unsure if gap not in far], "the four-fifths mark is missed, but chance could explain that"),
    ):
        for gap in which[:2]:
            pair = f"{_with_figure(gap, gap.group)}, against {_with_figure(gap, gap.reference, again=True)}"
            opening = f"The evidence is weaker for {pair}. There {remark}."
            sentences.append(opening if gap is which[0] else f"The same goes for {pair}.")
        if which[2:]:
            sentences.append(f"The annex has {count(len(which) - 2, 'more such gap')}.")
    return " ".join(sentences)


def _with_figure(gap: Gap, side: Side, *, again: bool = False) -> str:
    """A group and its rate or mean. Once the characteristic has been named, its value alone will do ``again``."""
    name = side.name if again and side.people.startswith("people whose") else side.people
    return name if gap.real.estimated or side.stated == HIDDEN else f"{name} ({side.stated})"


def too_small(record: Record) -> str:
    """Says that some gaps are not given, so that their absence is no all-clear."""
    disclosure = Disclosure.of(record)
    names = distinct(label(gap.protected) for gap in record.disparity if not can_be_given(gap, record))
    remedy = "" if disclosure.is_public else " It can be given for a group that is named as the one whose case it is."
    return (
        f"By {listed(names, most=3)}, there is a group of fewer than {disclosure.fewest:,} people. That is too few "
        f"to say how they fare without telling of each, so its gap is not given, and it may be wide.{remedy}"
    ) * bool(names)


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
    model, column = gap.real.adjusted, _one_column(gap)
    return gap.disclosure.coarse or bool(model.tells_of_few == "estimate" if model else column and column.tells_of_few)


def _one_column(gap: Gap) -> Confounder | None:
    """Without controls, the gap at an equal true outcome, or else with the column that accounts for it held alike."""
    return None if gap.real.adjusted else gap.real.at_equal_outcome or gap.real.confounder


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
            return more_or_less(math.sqrt((100 + low) * (100 + high)) - 100, (low, high), rough=True)
        return worse_by((numbers.plain(max(low, -100)), numbers.plain(high)), "%", "less", "more")
    low, high = (gap.scale * end for end in numbers.outwards(ends, gap.step()))
    return worse_by((numbers.plain(low), numbers.plain(high)), " points" * (not gap.words.amount))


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
        return more_or_less(model.percent, model.percent_interval, rough=rough)
    reach = " to ".join(gap.ends_in_units(model.difference_range or model.interval))
    return reach if model.difference is None else f"{gap.in_units(model.difference)} ({reach})"


def _figure(model: Adjusted, gap: Gap) -> str:
    """What follows the group in a sentence, as in "have 4.0 times the odds (3.7 to 4.3)"."""
    rough, words = gap.disclosure.is_public, gap.words
    decision = f"the {'unfavourable' if words.adverse else 'favourable'} decision"
    decision = f"being {words.participle}" if words.participle and "not " not in words.participle else decision
    if must_round(gap) and _has_figure(model, gap) and lean(model) is not None:
        reach = _rounded_range(model, gap, inverted=gap.words.adverse)
        if model.odds_ratio is not None:
            return f"have {reach} times the odds of {decision}"
        return f"{'get' if '%' in reach else 'fare'} {reach}"
    if not _has_figure(model, gap) or model.difference == 0 or must_round(gap):
        return _direction(model) and f"fare {_direction(model)}"
    if model.difference_range:
        return f"fare {worse_by(gap.ends_in_units(model.difference_range), gap.words.unit)}"
    if model.percent is not None:
        return f"get {more_or_less(model.percent, model.percent_interval, rough=rough)}"
    if model.difference is not None:
        verb, below, above = ("get", "less", "more") if words.amount else ("fare", "worse", "better")
        below, above = (below, above) if words.higher_is_favourable else (above, below)
        size, unit = gap.in_units(abs(model.difference)), " points" * (not words.amount)
        how = (
            f"{size}{unit} {below if model.difference < 0 else above}" if re.search("[1-9]", size) else "about the same"
        )
        reach = worse_by(gap.ends_in_units(model.interval), "", below, above) if model.interval else ""
        mean = f" in mean {words.amount}" * bool(words.amount)
        return f"{verb} {how}{f' ({reach})' * bool(reach)}{mean}"
    found = by_strata(model) or model
    if not found.odds_ratio or not found.interval:
        return ""
    ratio, (low, high) = found.odds_ratio, found.interval
    ratio, ends = (1 / ratio, (1 / high, 1 / low)) if gap.words.adverse else (ratio, (low, high))
    method = "" if found is model else " (a Mantel–Haenszel estimate)"
    return f"have {numbers.odds(ratio, ends, ' times the odds', rough=rough)} of {decision}{method}"


def by_strata(model: Adjusted) -> Stratified | None:
    """Mantel and Haenszel's odds ratio, if the regression holds just the same strata alike and has the same verdict."""
    strata, terms = model.stratified, model.form.terms if model.form else ()
    shapes = [basis.shape for term in terms for basis in term]
    if not strata or not strata.interval or len(model.controls) > 1 or shapes != ["levels"]:
        return None
    shown = not strata.interval[0] <= 1 <= strata.interval[1]
    return strata if model.odds_ratio is None or model.shown == shown else None


def among_alike(gap: Gap) -> str:
    """What the controls leave of the gap, by both ways of allowing for them if those disagree."""
    if not (model := gap.real.adjusted):
        return ""
    opening = f"Among people alike in {clipped(names(model.controls, most=3), 45)}"
    if model.models_disagree and model.linear:
        extra = "combinations of these" if model.form and model.form != model.form.additive() else "curved effects"
        return (
            f"{opening}, the answer depends on the regression. By the usual one, {_finding(model.linear, gap)}. By a "
            f"more flexible one, which also allows for {extra}, {_finding(model, gap)}."
        )
    return f"{opening}, {_finding(model, gap)}."


def _finding(model: Adjusted, gap: Gap) -> str:
    """A clause with a regression's figure, and whether it is beyond chance."""
    if not (figure := _figure(model, gap)):
        return "there are too few to say"
    verdict = ", which is statistically significant" if is_shown(model) else ": no gap is shown"
    return f"{gap.group.people} {figure}{verdict}"


def like_for_like(gap: Gap) -> str:
    """Page one's answer on people who are alike: in the controls, or else in one column. Empty if there is neither."""
    if model := gap.real.adjusted:
        return f"{among_alike(gap)} {'' if model.odds_ratio else _points_left(model, gap)}".strip()
    if not (found := _one_column(gap)):
        return ""
    model = Adjusted(controls=(found.column,), difference=found.remaining, interval=found.interval, shown=found.shown)
    name, finding = label(found.column), _finding(model, gap)
    if found is gap.real.at_equal_outcome:
        reverse = gap.real.at_equal_score
        both = " That is a different test, and does not undo the finding among people with the same score."
        seems_to_clear = bool(reverse and reverse.shown and not found.shown)
        sentence = f"Among people with the same {name}, which was named as the true outcome, {finding}."
        return sentence + both if seems_to_clear else sentence
    return (
        f"Of the other columns, {name} accounts for the most. Among people alike in it, {finding}. May {name} be "
        "weighed? The table cannot say: it may be a sound reason, or allowing for it may hide part of the gap."
    )


def contrary(gap: Gap) -> str:
    """For the headline: says what tells against the gap, among people who are alike."""
    if (model := gap.real.adjusted) and model.reverses:
        return f"Among people alike in {clipped(names(model.controls, most=3), 45)}, it is reversed."
    found = _one_column(gap)
    if found and found.shown and found.remaining * gap.real.gap < 0:
        return f"Among people alike in {label(found.column)}, it is reversed."
    if found and not found.shown and found is gap.real.confounder:
        return f"Among people alike in {label(found.column)}, no gap is shown on average."
    return ""


def at_equal_score(gap: Gap) -> str:
    """Says whose true outcome is higher among people with the same score, and so whom the score understates."""
    if not (found := gap.real.at_equal_score) or not (truth := gap.real.at_equal_outcome):
        return ""
    score, outcome = label(found.column), label(truth.column)
    if not found.shown:
        return f"At the same {score}, the groups are not shown to differ in {outcome}."
    higher, lower = (gap.group, gap.reference) if found.remaining > 0 else (gap.reference, gap.group)
    size = f"{numbers.amount(abs(found.remaining))} " * (gap.disclosure.is_exact and not found.tells_of_few)
    return (
        f"For {higher.people}, {score} understates the true outcome, {outcome}. At the same {score}, their "
        f"{outcome} is on average {size}higher than that of {lower.people}, which is statistically significant."
    )


def _points_left(model: Adjusted, gap: Gap) -> str:
    """What Peters and Belson's method leaves of a gap in rates, if that agrees with the estimate."""
    left, given = model.unexplained, gap.has_size and _has_figure(model, gap) and not model.tells_of_few
    if left is None or gap.words.amount or model.reverses or model.models_disagree or not given:
        return ""
    agrees = left * gap.real.gap > 0 if is_shown(model) else abs(left) < 0.0005
    return f"In rates, {gap.in_units(abs(left))} points remain of the gap of {gap.size}." * agrees


def remarks(gap: Gap) -> str:
    """Small print on people alike: why there is no figure or whom it leaves out, and whether it is rounded."""
    real, disclosure, model = gap.real, gap.disclosure, gap.real.adjusted
    if model and model.shown is None and model.interval is None and model.notes:
        return disclosure.prose(message(model.notes[0]))
    said = []
    if model and model.unmatched > (real.rows + real.reference_rows) / 50:
        whom = disclosure.people(model.unmatched)
        said.append(f"This includes {whom}, from either group, who have no close match in the other group.")
    if must_round(gap) and _one_column(gap):  # with controls, the annex says so
        said.append("What is left of the gap is rounded for privacy.")
    return " ".join(said)
