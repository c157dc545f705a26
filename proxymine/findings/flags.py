"""Capacity and use together: the flag, and who is harmed."""

from typing import Protocol

from proxymine.capacity.results import CharacteristicSummary, Grade
from proxymine.rules.rule import Link, Scalar
from proxymine.use.results import Direction, Flag, Use


class Judged(Protocol):
    """A rule, a computed proxy or a protected column, with its use."""

    @property
    def protected(self) -> str: ...
    @property
    def group(self) -> Scalar: ...
    @property
    def link(self) -> Link: ...
    @property
    def grade(self) -> Grade: ...
    @property
    def use(self) -> Use: ...


def flag_for(judged: Judged) -> Flag:
    return flag_of_use(judged.grade, judged.use)


def flag_of_use(grade: Grade, use: Use) -> Flag:
    """If the model applies only some of a rule's conditions, the flag is the one that those earn."""
    if use.applied and not use.applied.linked:
        return "none"
    if grade == "near-deterministic" and (use.applied is None or use.applied.close):
        if use.verdict == "shown" and use.basis != "noise":
            return "red"
        return "none" if use.verdict == "not-shown" else "amber"
    return "amber" if use.verdict == "shown" else "none"


def is_penalty(judged: Judged) -> bool:
    """Whether the harm that was shown lies in meeting the criterion, rather than in being unable to."""
    return (judged.use.harmed == "group") == (judged.link == "only")


def telling_direction(judged: Judged) -> Direction | None:
    """The test made on the harmed people themselves, unless only the other one bears the harm out."""
    sign = -1 if is_penalty(judged) else 1
    tests = [test for test in (judged.use.taken_out, judged.use.put_in)[::-sign] if test]
    for test in tests:
        estimates = [test.effect, *([test.decisions.net_share] if test.decisions else [])]
        if any(e.low is not None and e.high is not None and min(sign * e.low, sign * e.high) > 0 for e in estimates):
            return test
    return max(tests, key=lambda test: sign * test.effect.value, default=None)


def harmed_groups(judged: Judged, characteristic: CharacteristicSummary | None) -> tuple[Scalar, ...]:
    if judged.use.harmed != "others":
        return (judged.group,) if judged.use.harmed else ()
    name, groups = str(judged.group), [group.name for group in (characteristic.groups if characteristic else ())]
    if groups and not str(groups[0]).startswith(f"{judged.protected} < "):
        return tuple(group for group in groups if group != judged.group)
    opposite = name.replace(" < ", " >= ") if " < " in name else name.replace(" >= ", " < ")
    return (opposite if name.startswith(f"{judged.protected} ") else f"not {name}",)
