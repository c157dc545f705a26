"""Capacity and use together: the flag, and who is harmed."""

from proxymine.capacity.results import CharacteristicSummary, Grade
from proxymine.record.record import Tested
from proxymine.rules.rule import Scalar
from proxymine.use.results import Amber, ComputedProxy, Direction, DirectTest, Flag, Lowered, Use

Judged = Tested | ComputedProxy | DirectTest
"""A rule, a computed proxy or a protected column, with its use."""


def flag_for(grade: Grade, use: Use, lowered: Lowered | None = None) -> Flag:
    """The flag of a rule, a computed proxy or a protected column. Every flag is made here.

    Red is a close proxy whose use is shown, whatever its origin. Amber is a close proxy whose use is mixed or untested,
    or a looser one whose use is shown. If the model applies only some of a rule's conditions, the flag is the one that
    those earn. A rule that is ``lowered``, because it adds nothing to its cause, has none. A test that exchanges whole
    texts does not settle what is used, so it is amber at most.
    """
    if lowered or (use.applied and not use.applied.linked):
        return "none"
    if grade == "near-deterministic" and (use.applied is None or use.applied.close):
        if _is_settled(use):
            return "red"
        return "none" if use.verdict == "not-shown" else "amber"
    return "amber" if use.verdict == "shown" else "none"


def _is_settled(use: Use) -> bool:
    return use.verdict == "shown" and not (use.comparator and use.comparator.whole_text)


def amber_kind(flag: Flag, grade: Grade, use: Use) -> Amber | None:
    """What keeps an amber flag from being red: the use, or else the link."""
    if flag != "amber":
        return None
    if use.verdict != "shown" or (grade == "near-deterministic" and not _is_settled(use)):
        return "unsettled-use"
    return "unconfirmed-link" if grade == "too-few-rows" else "loose-link"


def is_penalty(judged: Judged) -> bool:
    """Whether the harm that was shown lies in meeting the criterion, rather than in being unable to."""
    return (judged.use.harmed == "group") == (judged.link == "only")


def decisive_direction(judged: Judged) -> Direction | None:
    """The test made on the harmed people themselves, unless only the other one bears the harm out."""
    sign = -1 if is_penalty(judged) else 1
    tests = [test for test in (judged.use.taken_out, judged.use.put_in)[::-sign] if test]
    for test in tests:
        if test.decisions and test.decisions.counted and sign * test.decisions.net_share.value > 0:
            return test
        estimates = filter(
            None, (test.effect, test.relative_effect, test.decisions.net_share if test.decisions else None)
        )
        if any(min(sign * (estimate.low or 0), sign * (estimate.high or 0)) > 0 for estimate in estimates):
            return test
    return max(tests, key=lambda test: sign * test.effect.value, default=None)


def harmed_groups(judged: Judged, characteristic: CharacteristicSummary | None) -> tuple[Scalar, ...]:
    """The names of the groups that its use is shown to harm. Empty if it is not shown."""
    if judged.use.harmed_groups:
        return judged.use.harmed_groups
    if judged.use.harmed != "others":
        return (judged.group,) if judged.use.harmed else ()
    name, groups = str(judged.group), [group.name for group in (characteristic.groups if characteristic else ())]
    if groups and not str(groups[0]).startswith(f"{judged.protected} < "):
        return tuple(group for group in groups if group != judged.group)
    opposite = name.replace(" < ", " >= ") if " < " in name else name.replace(" >= ", " < ")
    return (opposite if name.startswith(f"{judged.protected} ") else f"not {name}",)
