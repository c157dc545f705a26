"""One verdict from a rule's several tests: the mildest among a level's counterparts, and the worst among its levels."""

from collections.abc import Sequence
from dataclasses import replace

from proxymine.use.results import Comparison, Use

_VERDICTS = ("not-shown", "mixed", "shown")


def combine(uses: Sequence[Use]) -> Use:
    if len(uses) == 1:
        return uses[0]
    levels = by_level(uses)
    worst = max(levels, key=_seriousness)
    cases = [use.claimant for use in levels if use.claimant]
    cases = cases or [use.claimant for use in uses if use.claimant]
    return replace(
        worst,
        reason=f"Level by level, the most serious result is for {worst.level}. {worst.reason}"
        if worst.level
        else worst.reason,
        comparisons=tuple(map(_comparison, uses)),
        curves=uses[0].curves,
        claimant=max(cases, key=lambda case: case.disadvantage, default=None),
    )


def by_level(uses: Sequence[Use]) -> list[Use]:
    """The table cannot say which of several counterparts is the right one, so use must be shown against each."""
    chosen = []
    for level in dict.fromkeys(use.level for use in uses):
        own = [use for use in uses if use.level == level]
        mildest = min(own, key=_seriousness)
        other = next((use for use in own if use.harmed and use.harmed != mildest.harmed), None)
        if other and mildest.harmed:
            reason = (
                f"Who loses depends on the counterpart: {_against(mildest)} and {_against(other)} point opposite ways."
            )
            mildest = replace(mildest, verdict="mixed", harmed=None, reason=reason)
        elif other:
            aside = (
                f" That is against {_against(mildest)}, but against {_against(other)} the effect is material. "
                "If you know which is the counterpart, name it with --comparator."
            )
            mildest = replace(mildest, reason=mildest.reason + aside, inconclusive=mildest.verdict == "not-shown")
        chosen.append(mildest)
    return chosen


def _seriousness(use: Use) -> tuple[int, bool, float, int]:
    assert use.taken_out
    size = abs(use.taken_out.effect.value)
    return _VERDICTS.index(use.verdict), use.inconclusive and size > 0, size, use.taken_out.people


def _against(use: Use) -> str:
    counterparts = use.comparator.counterparts if use.comparator else ()
    return counterparts[0].text if len(counterparts) == 1 and counterparts[0].share == 1 else "several values"


def _comparison(use: Use) -> Comparison:
    assert use.taken_out
    test = use.taken_out
    return Comparison(
        level=use.level, against=_against(use), people=test.people, effect=test.effect.value, verdict=use.verdict
    )
