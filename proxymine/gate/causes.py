"""The causes that the gate judges, as a baseline holds them, and whether today's are worse.

A cause is a set of findings that tell one story. Its subjects are its rules, its computed proxy, or the tests of a
protected column itself. Its close rules are those with next to no exceptions.

A model that is trained again moves its cuts and its weights a little. So a cause is matched by its columns, and has
grown if the lower bound on its size is beyond a tolerance.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import Annotated, Literal

from pydantic import Field

from proxymine.findings.flags import flag_for
from proxymine.record.causes import Cause
from proxymine.record.record import Alias, Record, Tested
from proxymine.rules.rule import Scalar
from proxymine.settings.thresholds import FEWEST_CHANGED, MATERIAL_AMOUNT
from proxymine.use.results import ComputedProxy, DirectTest, Estimate, Flag

Subject = Tested | DirectTest | ComputedProxy
Reason = Annotated[str, Field(pattern=r"\S")]
Size = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Sizes = list[tuple[float, float]]
"""Effects, each as its absolute size and the least that its bounds allow."""
RETRAINED, EDITED = 0.2, 0.01
"""The tolerance of a cause: by default, and if the model is seen to have been edited and not trained again."""
WELL_FITTED = 200
"""The default tolerance is two standard errors of the change in a weight that was fitted twice to so many people, if
outcomes vary about as much as scores do. For a rule that fewer people meet, it widens as that error does."""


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
    counted = same_people and test.decisions.counted
    return [(size, size - 100 * (FEWEST_CHANGED - 1) / test.people if counted else least)]


def effect_size(estimate: Estimate, unit: float) -> tuple[float, float]:
    """An estimate's absolute size, and the least that its bounds allow, as multiples of ``unit``."""
    least = 0.0 if estimate.low is None or estimate.high is None else max(estimate.low, -estimate.high, 0.0)
    return abs(estimate.value) / unit, least / unit


@dataclass(frozen=True, kw_only=True)
class CauseEntry:
    """A cause as the baseline holds it. An entry with no reason was only seen, and has not been accepted."""

    protected: str
    columns: tuple[str, ...]
    kind: Literal["rule", "computed", "input"] = "rule"
    rule: str | None = None
    """Its simplest rule, for the reader."""
    flag: Flag
    unsettled: bool | None = None
    harmed: tuple[Scalar, ...] = ()
    size: Size | None = None
    """How far it sets the groups' scores apart, in standard deviations. A size that is left out sets no limit."""
    effect: Size | None = None
    """How far it moves the score of one person whom it concerns."""
    percent: Size | None = None
    """If the scores are amounts, such as prices: that effect in percent of the person's own amount."""
    also: tuple[str, ...] = ()
    """The other columns of the rules that the model used."""
    ignored: tuple[str, ...] = ()
    """Its close rules to which the model did not respond at all."""
    effects: dict[str, Size] = field(default_factory=dict, hash=False)
    """The ``effect`` of each other close rule by itself, so that a heavy one cannot hide the growth of another."""
    percents: dict[str, Size] = field(default_factory=dict, hash=False)
    decisions: dict[str, Size] = field(default_factory=dict, hash=False)
    """For each close rule, the percent of its people whose decision turns on it. A cap can raise this alone."""
    tolerance: Size | None = None
    """The effect may grow by this share of itself, or by so many standard deviations. The size gets half as many."""
    fingerprints: tuple[str, ...] = ()
    """A hash of the standardised scores on each side of its close rules. Training again changes them all."""
    reason: Reason | None = None
    reviewed: date | None = None
    expires: date | None = None

    @property
    def key(self) -> tuple[object, ...]:
        return self.protected, self.kind, self.columns


def cause_entry(cause: Cause, record: Record) -> CauseEntry:
    """The cause as it stands today, with no review."""
    evidence, tested_close = members(cause, record), close_rules(cause, record)
    rules = [member for member in evidence if isinstance(member, Tested)]
    close = [member for member in evidence if member.grade == "near-deterministic"] or evidence
    used = (rule for rule in rules if rule.use.verdict != "not-shown" or rule.use.inconclusive)
    columns = {name for rule in used for name in (*rule.rule.columns, *rule.use.linked)}
    # One rule may be tested for several groups, each with its own comparators.
    by_text = {rule.text: [same for same in tested_close if same.text == rule.text] for rule in tested_close}
    responding = {text: same for text, same in by_text.items() if any(_responds(rule, record) for rule in same)}
    in_percent = {text: _largest(map(percents, same)) for text, same in responding.items()}
    decided = {text: _largest(map(decisions, same)) for text, same in responding.items()}
    return CauseEntry(
        protected=cause.protected,
        columns=cause.columns,
        kind=cause.kind,
        rule=rules[0].text if cause.kind == "rule" else None,
        flag=cause.flag,
        unsettled=any(map(is_unsettled, rules)) or None,
        harmed=cause.harmed,
        size=_largest(_between_groups(member, record) for member in evidence) or 0.0,
        effect=_largest(effects(member, record) for member in close) or 0.0,
        percent=_largest(map(percents, close)),
        also=tuple(sorted(columns.difference(cause.columns))),
        ignored=tuple(text for text in by_text if text not in responding),
        effects={text: _largest(effects(rule, record) for rule in same) or 0.0 for text, same in responding.items()},
        percents={text: size for text, size in in_percent.items() if size is not None},
        decisions={text: size for text, size in decided.items() if size is not None},
    )


def worsenings(entry: CauseEntry, cause: Cause, record: Record) -> list[str]:
    """Each way in which a cause is worse than its baseline entry, as a clause for the reader."""
    if changed := changed_close_rules(entry, cause, record):
        return changed
    used = [member for member in members(cause, record) if member.use.verdict in ("shown", "mixed")]
    if entry.size == 0 and _largest(_between_groups(member, record) for member in used):
        return ["the model did not respond to it and now does"]
    turned = bool(entry.harmed and cause.harmed and {*map(str, entry.harmed)}.isdisjoint(map(str, cause.harmed)))
    close = [member for member in used if member.grade == "near-deterministic"]
    for name, then, sizes, measure in (
        ("its effect on a person's amount", entry.percent, map(percents, close), _PERCENT),
        ("the gap in scores that it makes", entry.size, (_between_groups(member, record) for member in used), _GAP),
        ("its effect on a person's score", entry.effect, (effects(member, record) for member in close), _EFFECT),
    ):
        if growth := measure.growth(0 if turned and then else then, sizes, entry.tolerance):
            return ["the harm now falls on the other side" if turned else f"{name} {growth}"]
    for rule in _flagged_close_rules(cause, record):
        decided = decisions(rule, same_people=entry.tolerance == EDITED)
        if growth := _DECIDED.growth(entry.decisions.get(rule.text), [decided], _tolerance(entry, rule)):
            return [f"the effect of {rule.text} {growth}"]
    return []


def _flagged_close_rules(cause: Cause, record: Record) -> list[Tested]:
    """The cause's close rules that would earn a flag by themselves."""
    return [rule for rule in close_rules(cause, record) if flag_for(rule.grade, rule.use) != "none"]


def _tolerance(entry: CauseEntry, rule: Tested) -> float:
    """The entry's own tolerance, or else the default, widened for a rule that few people meet."""
    return RETRAINED * math.sqrt(max(WELL_FITTED / rule.rows, 1)) if entry.tolerance is None else entry.tolerance


def changed_close_rules(entry: CauseEntry, cause: Cause, record: Record) -> list[str]:
    """A clause on the first of the cause's close rules that the model has taken up, or uses more than it did."""
    for rule in _flagged_close_rules(cause, record):
        ignored = rule.text in entry.ignored
        if ignored and flag_for(rule.grade, rule.use) == "red":
            return [f"the model now uses {rule.text}"]
        tolerance = entry.tolerance if ignored else _tolerance(entry, rule)
        unlisted = 0 if ignored else None
        in_percent = _PERCENT.growth(entry.percents.get(rule.text, unlisted), [percents(rule)], tolerance)
        in_scores = _EFFECT.growth(entry.effects.get(rule.text, unlisted), [effects(rule, record)], tolerance)
        if growth := in_percent or in_scores:
            return [f"the effect of {rule.text} {growth}"]
    return []


@dataclass(frozen=True)
class _Measure:
    """A way to measure a cause's size, for judging whether it has grown."""

    unit: str
    floor: float
    """A tolerance is a share of the old size, or of this if that is larger."""

    def growth(self, then: float | None, now: Iterable[Sizes], tolerance: float | None) -> str | None:
        """A phrase if the lower bound on any of today's sizes is beyond the tolerance."""
        if then is None:
            return None
        limit = then + (RETRAINED if tolerance is None else tolerance) * max(self.floor, then)
        grown = [size for sizes in now for size, least in sizes if least > limit]
        return f"grew from {then:.2f} to {max(grown):.2f} {self.unit}" if grown else None


_EFFECT, _GAP = _Measure("standard deviations", 1), _Measure("standard deviations", 0.5)
_PERCENT = _Measure("percent", 100 * MATERIAL_AMOUNT / RETRAINED)
"""By default, an amount may grow by as much as is material."""
_DECIDED = _Measure("percent of its people’s decisions", 40)
"""A shift of one standard deviation takes at most this percent of normal scores across a cut."""


def _responds(rule: Tested, record: Record) -> bool:
    return not rule.use.scored_like and (rule.use.verdict == "shown" or bool(_largest([effects(rule, record)])))


def _between_groups(member: Subject, record: Record) -> Sizes:
    """The effects, times how far apart the groups are in meeting the rule."""
    apart_in_meeting = 1.0 if isinstance(member, DirectTest) else member.contingency.apart
    return [(apart_in_meeting * size, apart_in_meeting * least) for size, least in effects(member, record)]


def _largest(every: Iterable[Sizes]) -> float | None:
    return max((rounded(size) for sizes in every for size, _ in sizes), default=None)


def rounded(size: float) -> float:
    return float(f"{size:.3g}")
