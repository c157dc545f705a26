"""What is said of how the groups compare.

A gap is "shown" if chance does not explain it, and "estimated" if membership of the groups is only a probability.
"""

from collections.abc import Sequence

from proxymine.record.record import Record
from proxymine.report.alike import contrary, is_shown
from proxymine.report.disclosure import HIDDEN, Disclosure
from proxymine.report.gaps import Gap, Side, can_be_given
from proxymine.report.numbers import chosen_percent, count, more_or_less, worse_by
from proxymine.report.phrases import distinct, label, listed

MOST_OTHERS = 3
CONVENTIONAL_DEVIATIONS = 2


def gap_sentence(gap: Gap, place: str = "") -> str:
    """The gap in the headline's measure. ``place`` opens the sentence, instead of its source."""
    group, reference, words = gap.group, gap.reference, gap.words
    if gap.real.too_weak:
        return (
            "The probabilities vary too little from person to person, and are too weak to estimate a gap between "
            f"{group.people} and {reference.people}."
        )
    opening = place or ("By the model" if gap.real.source == "model" else "On record")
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
    if unsure:
        named = listed((_with_figure(gap, gap.group) for gap in unsure), most=2)
        far = all((gap.real.standard_deviations or 0) >= CONVENTIONAL_DEVIATIONS for gap in unsure)
        mark = "two standard deviations" + " or the four-fifths mark" * (not far)
        why = " once every comparison is allowed for: among many groups, some differ by chance"
        sentences.append(
            f"The evidence is weaker for {named}. There the gap passes {mark}, but is not shown"
            f"{why * any(gap.real.comparisons > 1 for gap in unsure)}."
        )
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
