"""What is said of who is worse off, and by how much.

A gap is "shown" if chance does not explain it, and "estimated" if membership of the groups is only a probability.
"""

from collections.abc import Sequence

from proxymine.record.record import Record
from proxymine.report.alike import is_shown
from proxymine.report.disclosure import HIDDEN, Disclosure
from proxymine.report.gaps import Gap, can_be_given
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
    """The sentence on the leading gap, with a caveat if it is not shown. One may be ``in_segment`` all the same."""
    if gap.shown or gap.real.too_weak:
        return gap_sentence(gap)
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
        return "Chance does not explain this." * gap.shown
    confidence = chosen_percent(1 - gap.record.settings.alpha)
    low, high = (end.lstrip("−") for end in gap.ends[:: gap.direction or 1])
    return f"Chance does not explain this: with {confidence} confidence, the gap is {low} to {high}{gap.words.unit}."


def other_gaps(gaps: Sequence[Gap]) -> str:
    """Names the groups that are shown to be worse off, and then those that only meet a convention for it."""

    def described(gap: Gap) -> str:
        bare = gap.real.estimated or HIDDEN in (gap.group.stated, gap.reference.stated)
        levels = "against" if bare else f"{gap.group.stated}, against {gap.reference.stated} for"
        same = gap.reference.name if gap.reference.people.endswith("”") else gap.reference.people
        return f"{gap.group.people} ({levels} {same})"

    def named(some: Sequence[Gap]) -> str:
        rest = [count(len(some) - MOST_OTHERS, "more group")] * (len(some) > MOST_OTHERS)
        return listed([*map(described, some[:MOST_OTHERS]), *rest])

    shown, unsure = [gap for gap in gaps if gap.shown], [gap for gap in gaps if not gap.shown]
    pairs = max((gap.real.comparisons for gap in unsure), default=0)
    why = f" once every comparison is allowed for ({pairs:,} pairs of groups could have been compared)" * (pairs > 1)
    far = all((gap.real.standard_deviations or 0) >= CONVENTIONAL_DEVIATIONS for gap in unsure)
    doubt = f"For {named(unsure)}, the gap {'passes two standard deviations, but ' * far}is not shown{why}." * bool(
        unsure
    )
    return f"Also worse off: {named(shown)}. {doubt}".strip() if shown else doubt


def too_small(record: Record) -> str:
    """Says that some gaps are not given, so that their absence is no all-clear."""
    disclosure = Disclosure.of(record)
    names = distinct(label(gap.protected) for gap in record.disparity if not can_be_given(gap, record))
    remedy = "" if disclosure.is_public else " It can be given for a group that is named as the one whose case it is."
    return (
        f"By {listed(names, most=3)}, there is a group of fewer than {disclosure.fewest:,} people. That is too few "
        f"to say how they fare without telling of each, so its gap is not given, and it may be wide.{remedy}"
    ) * bool(names)
