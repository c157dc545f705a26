"""What the gate judges: rules, computed proxies, and use of a protected column itself.

A cause is a set of findings that tell one story. An alias is another rule for the people of a finding.
"""

from typing import Annotated

from pydantic import Field

from proxymine.findings.flags import flag_for
from proxymine.record.causes import Cause
from proxymine.record.record import Alias, Record, Tested
from proxymine.settings.thresholds import FEWEST_CHANGED
from proxymine.use.results import ComputedProxy, DirectTest, Estimate, Flag

Subject = Tested | DirectTest | ComputedProxy
Reason = Annotated[str, Field(pattern=r"\S")]
Size = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Sizes = list[tuple[float, float]]
"""Effects, each as its absolute size and the least that its bounds allow."""


def subjects(cause: Cause, record: Record) -> list[tuple[str, Subject]]:
    """A cause's tests with their IDs: D1 and so on for direct use, and a finding's ID for it and its aliases."""
    direct = enumerate(record.use.direct if record.use and cause.kind == "input" else (), start=1)
    findings = (record.findings[place] for place in cause.findings)
    return [
        *([(cause.id, cause.computed)] if cause.computed else []),
        *((f"D{number}", test) for number, test in direct if test.protected == cause.protected),
        *((finding.id, rule) for finding in findings for rule in (finding, *finding.aliases)),
    ]


def members(cause: Cause, record: Record) -> list[Subject]:
    """A cause's tests, less the aliases that cover only a part of a finding's rows."""
    return [subject for _, subject in subjects(cause, record) if not is_part(subject)]


def close_rules(cause: Cause, record: Record) -> list[Tested]:
    """Its tested rules that have next to no exceptions, however few people they cover."""
    rules = (rule for _, rule in subjects(cause, record) if isinstance(rule, Tested) and rule.use.taken_out)
    return [rule for rule in rules if rule.grade in ("near-deterministic", "too-few-rows")]


def flag_of(subject: Subject) -> Flag:
    return subject.flag if isinstance(subject, Tested) else flag_for(subject.grade, subject.use)


def is_part(subject: Subject) -> bool:
    """Whether it is an alias for only some of a finding's rows. Which of those are listed varies by sample."""
    return isinstance(subject, Alias) and subject.relation == "part"


def is_unsettled(subject: Subject) -> bool:
    """Whether this is a confirmed proxy whose use could not be tested or settled, and so may be a red flag."""
    confirmed = isinstance(subject, Tested) and subject.grade == "near-deterministic"
    return confirmed and (subject.use.verdict == "not-tested" or subject.use.inconclusive)


def is_used_by_few(subject: Subject) -> bool:
    """Whether the model uses a link that looks close, but that too few people have for it to be confirmed as red."""
    unconfirmed = isinstance(subject, Tested) and subject.grade == "too-few-rows"
    return unconfirmed and flag_for(subject.grade, subject.use) == "amber"


def is_open(subject: Subject) -> bool:
    """Whether there is anything to review."""
    return flag_of(subject) != "none" or is_unsettled(subject) or is_used_by_few(subject)


def effects(subject: Subject, record: Record) -> Sizes:
    """The effect in each direction, in standard deviations of the score."""
    spread, use = record.use.score_spread if record.use else 0, subject.use
    return [effect_size(test.effect, spread) for test in (use.taken_out, use.put_in) if test and spread]


def percents(subject: Subject) -> Sizes:
    """The effect in each direction, in percent of a person's amount. Empty for other scores."""
    tests = (subject.use.taken_out, subject.use.put_in)
    return [effect_size(test.relative_effect, 0.01) for test in tests if test and test.relative_effect]


def decisions(subject: Subject, *, same_people: bool = False) -> Sizes:
    """The net share of the covered people whose decision turns on it, in percent. Empty without decisions.

    Among the ``same_people`` a count needs no bound, and only a handful of changes are excused.
    """
    if not (test := subject.use.taken_out) or not test.decisions:
        return []
    size, least = effect_size(test.decisions.net_share, 0.01)
    return [
        (size, size - 100 * (FEWEST_CHANGED - 1) / test.people if same_people and test.decisions.counted else least)
    ]


def effect_size(estimate: Estimate, unit: float) -> tuple[float, float]:
    """An estimate's absolute size, and the least that its bounds allow, as multiples of ``unit``."""
    least = 0.0 if estimate.low is None or estimate.high is None else max(estimate.low, -estimate.high, 0.0)
    return abs(estimate.value) / unit, least / unit
