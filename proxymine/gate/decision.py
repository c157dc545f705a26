"""From a record and a baseline to the gate's outcome.

A cause is a set of findings that tell one story. Its subjects are its rules, computed proxy or direct tests. A standing
says how a cause compares with its entry in the baseline.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from proxymine.capacity.results import GroupSummary
from proxymine.gate.baseline import Baseline
from proxymine.gate.causes import (
    EDITED,
    CauseEntry,
    Subject,
    changed_close_rules,
    flag_of,
    is_open,
    is_part,
    is_unsettled,
    is_used_by_few,
    members,
    subjects,
    worsenings,
)
from proxymine.gate.comparison import Comparison
from proxymine.gate.config import GateOptions
from proxymine.gate.finding_entry import FindingEntry
from proxymine.gate.gaps import GapChange, GapEntry, GapFailure, drives_more, gap_changes, gap_failures, why_worse
from proxymine.record.causes import Cause
from proxymine.record.record import Record, Tested, is_broken, is_incomplete
from proxymine.rules.rule import LOWER_OPS, UPPER_OPS
from proxymine.rules.text import parse_rule
from proxymine.use.results import FLAGS, ComputedProxy, Flag

Entry = CauseEntry | FindingEntry
Status = Literal["passed", "failed", "inconclusive"]
Standing = Literal["new", "worse", "expired", "accepted", "steady"]
"""Steady: it was not flagged when the model was reviewed, but the model uses it no more than it did then."""
_BEST_FIRST = ("accepted", "steady", "expired", "worse", "new")


@dataclass(frozen=True, kw_only=True)
class Item:
    """A cause that the gate will not pass unless it has been reviewed, under the rule that speaks for it."""

    id: str
    rule: Subject
    flagged: bool
    """Its flag reaches ``fail-on``, or is amber only for want of rows. Otherwise its use is unsettled."""
    standing: Standing
    cause: Cause
    entry: Entry | None = None
    worse: tuple[str, ...] = ()

    @property
    def status(self) -> Status:
        return "passed" if self.standing in ("accepted", "steady") else "failed" if self.flagged else "inconclusive"


@dataclass(frozen=True)
class CheckResult:
    """All that the gate concluded of a record's causes and gaps. ``status`` sums it up."""

    record: Record
    options: GateOptions
    comparison: Comparison
    items: Sequence[Item]
    unused: Sequence[Entry] = ()
    """The reviews that excused nothing."""
    gaps: Sequence[GapChange] = ()
    against: Sequence[GapChange] = ()
    """The changes from the model in service. ``gaps`` holds those from the baseline."""
    uncompared: Sequence[GapEntry] = ()
    gap_failures: Sequence[GapFailure] = ()

    @property
    def status(self) -> Status:
        if self.having("failed") or self.gap_failures:
            return "failed"
        doubts = is_incomplete(self.record), self.too_small, self.lacks_ratios, self.lost_gaps
        return "inconclusive" if any(doubts) or self.having("inconclusive") else "passed"

    @property
    def too_small(self) -> list[str]:
        """The characteristics for which no rule at all could have been confirmed."""
        confirmed = {finding.protected for finding in self.record.findings if finding.grade == "near-deterministic"}
        others = (summary for summary in self.record.characteristics if summary.name not in confirmed)
        return [summary.name for summary in others if not any(map(has_power, summary.groups))]

    @property
    def lacks_ratios(self) -> bool:
        """Whether a limit on ratios is set that cannot be judged: no decisions, only one, or groups too uncertain."""
        use, weak = self.record.use, any(gap.too_weak for gap in self.record.disparity)
        limited = self.options.min_ratio is not None or self.options.max_ratio_drop is not None
        return limited and use is not None and (use.selection_rate in (None, 0, 1) or weak)

    @property
    def lost_gaps(self) -> list[GapEntry]:
        """The held gaps that this run did not measure, apart from bands and periods, which differ by table."""
        by = self.record.settings.by
        return [gap for gap in self.uncompared if not (gap.column in by and _is_band(gap))]

    def having(self, status: Status) -> list[Item]:
        return [item for item in self.items if item.status == status]


def decide(
    record: Record, options: GateOptions, baseline: Baseline, today: date, comparison: Comparison | None = None
) -> CheckResult:
    """Judge each cause and gap of a record against the baseline and the limits."""
    items, used, comparison = [], set[Entry | None](), comparison or Comparison()
    unmoved = set[str]().union(*comparison.fingerprints.values())
    held = [old if unmoved.isdisjoint(old.fingerprints) else replace(old, tolerance=EDITED) for old in baseline.causes]
    baseline = replace(baseline, causes=tuple(held))
    # What a broken model earned, such as amber for want of a test, is no news about the model that was meant.
    for cause in () if is_broken(record) else record.causes:
        judged = _review_items(cause, record, baseline, options.fail_on, today)
        items += sorted(judged, key=lambda item: ("failed", "inconclusive", "passed").index(item.status))[:1]
        used.update(item.entry for item in judged)
        used.update(_entries_for(cause, baseline, record) if cause.flag != "none" else ())
        for subject in (subject for _, subject in subjects(cause, record) if is_open(subject)):
            used.update(entry for entry in _entries_of_rule(subject, baseline, record) if not _expired(entry, today))
    if is_incomplete(record):
        return CheckResult(record, options, comparison, items)
    reviews: list[Entry] = [*baseline.causes, *baseline.findings]
    unused = [entry for entry in reviews if entry.reason and entry not in used]
    # An input that moved scores but no decision drove no gap, and still is not new.
    inputs = {name for entry in baseline.causes if entry.effect for name in entry.columns}
    gaps = gap_changes(baseline.gaps, record, comparison.with_baseline, inputs)
    against = gap_changes(comparison.in_service, record, comparison.with_in_service)
    compared = [change.then for change in (*gaps, *against)]
    uncompared = [gap for gap in (*baseline.gaps, *comparison.in_service) if gap not in compared]
    failures = list(gap_failures(record, _gaps_to_judge(gaps, against, options), options))
    return CheckResult(record, options, comparison, items, unused, gaps, against, uncompared, failures)


def _gaps_to_judge(gaps: Sequence[GapChange], against: Sequence[GapChange], limits: GateOptions) -> list[GapChange]:
    """One change for each gap: from the model in service if that fails unaccepted, or else from the baseline."""
    reviewed = (change for change in gaps if change.then.reason)
    accepted = {change.then.key for change in reviewed if abs(change.now.gap) <= abs(change.then.gap)}
    worse = (change for change in against if why_worse(change, limits))
    failing = {change.then.key: change for change in worse if change.then.key not in accepted}
    return [*failing.values(), *(change for change in gaps if change.then.key not in failing)]


def _is_band(entry: GapEntry) -> bool:
    return parse_rule(entry.segment or "").conditions[0].op in (*LOWER_OPS, *UPPER_OPS)


def _reaches(flag: Flag, fail_on: str) -> bool:
    """Whether the flag is at least as serious as ``fail_on``."""
    return FLAGS.index(flag) <= ("red", "amber").index(fail_on)


def _entries_for(cause: Cause, baseline: Baseline, record: Record, red: Collection[str] = ()) -> list[CauseEntry]:
    """The baseline's entries for this cause. There are none if it, or its ``red`` rule, uses a new column."""
    own = (entry for entry in baseline.causes if entry.protected == cause.protected)
    candidates = [entry for entry in own if (entry.kind == "input") == (cause.kind == "input")]
    known = {name for entry in candidates for name in (*entry.columns, *entry.also)}
    one_hot = (variable for variable in record.data.variables if variable.kind == "one-hot")
    known |= {variable.name for variable in one_hot if not known.isdisjoint(variable.columns)}
    # The columns of a computed proxy are chosen on a sample, so a few may come and go.
    if len({*cause.columns, *red} - known) > (len(cause.columns) // 5 if cause.computed else 0):
        return []
    leading = cause.columns if cause.computed else cause.columns[:1]
    same = [entry for entry in candidates if not set(entry.columns).isdisjoint(leading)]
    return same or [entry for entry in candidates if not {*entry.columns, *entry.also}.isdisjoint(cause.columns)]


def _review_items(cause: Cause, record: Record, baseline: Baseline, fail_on: str, today: date) -> list[Item]:
    """An item for each of the cause's rules that needs a review, with the best standing that it can claim."""

    def is_flagged(subject: Subject) -> bool:
        return _reaches(flag_of(subject), fail_on) or is_used_by_few(subject)

    def best(name: str, subject: Subject) -> Item:
        new = Item(id=name, rule=subject, flagged=is_flagged(subject), standing="new", cause=cause)
        standings = [*_standings(new, record, baseline, fail_on, today), new]
        return min(standings, key=lambda item: _BEST_FIRST.index(item.standing))

    # A part of a finding is judged only if the baseline shows that it has changed.
    changed = any(changed_close_rules(entry, cause, record) for entry in _entries_for(cause, baseline, record))
    judged = [(name, rule) for name, rule in subjects(cause, record) if changed or not is_part(rule)]
    items = [best(name, rule) for name, rule in judged if is_flagged(rule) or (record.use and is_unsettled(rule))]
    rules = [item for item in items if not isinstance(item.rule, ComputedProxy)]
    one_by_one = rules and all(item.standing == "accepted" and isinstance(item.entry, FindingEntry) for item in rules)
    return rules if one_by_one else items


def _standings(item: Item, record: Record, baseline: Baseline, fail_on: str, today: date) -> Iterator[Item]:
    """The item once for each standing, other than "new", that the baseline gives it."""
    cause, use = item.cause, item.rule.use
    is_red = isinstance(item.rule, Tested) and item.rule.flag == "red"
    criterion = use.applied.columns if use.applied else use.criterion
    entries = _entries_for(cause, baseline, record, criterion if is_red else ())
    waiting = [entry for entry in entries if not entry.reason and (_reaches(entry.flag, fail_on) or entry.unsettled)]
    reviewed = [entry for entry in entries if entry.reason]
    # Which loose links the search lists varies from sample to sample, and so does which of a rule's columns is changed.
    # What the model does with those columns does not.
    loose = all(member.grade != "near-deterministic" for member in members(cause, record))
    # The sample behind the drivers can miss a rare rule.
    changed = (entry.size == 0 or changed_close_rules(entry, cause, record) for entry in entries)
    taken_up = is_used_by_few(item.rule) and any(changed)
    steady = loose and not taken_up and not drives_more(cause, baseline.gaps, record)
    for entry in reviewed:
        excused = steady and len({*cause.columns, *entry.columns}) > 1 and not cause.computed
        yield _under_review(item, entry, () if excused else worsenings(entry, cause, record), today)
    for review in _entries_of_rule(item.rule, baseline, record):
        yield _under_review(item, review, review.worsenings(item.rule, record), today)
    if waiting and not reviewed:
        return
    seen = (entry for entry in entries if not reviewed and not _is_newly_red(entry, cause))
    if any(not worsenings(entry, cause, record) for entry in seen):
        yield replace(item, standing="steady")
    own_review = any(not set(entry.columns).isdisjoint(cause.columns) for entry in (*reviewed, *waiting))
    if steady and not own_review:
        yield replace(item, standing="steady")


def _under_review(item: Item, entry: Entry, worse: Iterable[str], today: date) -> Item:
    """The item as it stands to a review, given the ways in which it is now ``worse``."""
    worse = tuple(worse)
    standing: Standing = "worse" if worse else "expired" if _expired(entry, today) else "accepted"
    return replace(item, standing=standing, entry=entry, worse=worse)


def _entries_of_rule(subject: Subject, baseline: Baseline, record: Record) -> list[FindingEntry]:
    """The reviews of single rules that cover this one. Its own, if it has one, displaces those of similar rules."""
    covering = [entry for entry in baseline.findings if entry.covers(subject, record)]
    return [entry for entry in covering if isinstance(subject, Tested) and entry.rule == subject.text] or covering


def _is_newly_red(entry: CauseEntry, cause: Cause) -> bool:
    """Whether the cause is red on columns that the entry only mentioned beside others."""
    return cause.flag == "red" and (entry.kind != cause.kind or set(entry.columns).isdisjoint(cause.columns))


def _expired(entry: Entry, today: date) -> bool:
    return entry.expires is not None and entry.expires < today


def has_power(group: GroupSummary) -> bool:
    """Whether the table is large enough for some rule to be confirmed as a close proxy for the group."""
    return any(link.shortest_rule is not None for link in group.sensitivity)
