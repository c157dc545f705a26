"""From a record and a baseline to the gate's outcome."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

from proxymine.capacity.results import CharacteristicSummary, GroupSummary
from proxymine.gate.baseline import Entry
from proxymine.gate.severity import worsenings
from proxymine.gate.subjects import Subject, is_open, is_unsettled, subjects
from proxymine.record.record import Record, Tested
from proxymine.rules.text import parse_rule
from proxymine.use.results import FLAGS

Status = Literal["passed", "failed", "inconclusive"]
Standing = Literal["new", "worse", "expired", "accepted"]
Match = Callable[[Subject], Sequence[Entry]]


@dataclass(frozen=True, kw_only=True)
class Item:
    """Something that the gate will not pass unless it has been reviewed."""

    id: str
    rule: Subject
    flagged: bool
    """Its flag reaches ``fail-on``. Otherwise it is here because its use is unsettled."""
    standing: Standing
    entry: Entry | None = None
    worse: tuple[str, ...] = ()

    @property
    def status(self) -> Status:
        return "passed" if self.standing == "accepted" else "failed" if self.flagged else "inconclusive"


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    record: Record
    fail_on: str
    items: tuple[Item, ...]
    blind: tuple[CharacteristicSummary, ...]
    """Characteristics for which no rule at all could have been confirmed."""
    small_groups: tuple[tuple[str, GroupSummary], ...]
    """Groups of which that is true, beside others of which it is not."""
    unused: tuple[Entry, ...]

    @property
    def status(self) -> Status:
        if self.having("failed"):
            return "failed"
        return "inconclusive" if self.record.use is None or self.blind or self.having("inconclusive") else "passed"

    def having(self, status: Status) -> list[Item]:
        return [item for item in self.items if item.status == status]


def decide(record: Record, fail_on: str, entries: Sequence[Entry], match: Match, today: date) -> CheckResult:
    items, used = [], set()
    # When the model fails, every proxy turns amber for want of a test. That is no news about the model.
    for name, family in ({} if record.model_error else subjects(record)).items():
        for rule in family:
            flagged = FLAGS.index(rule.flag) <= ("red", "amber").index(fail_on)
            matches = match(rule) if is_open(rule) else ()
            used |= {entry for entry in matches if not _expired(entry, today)}
            if _judged(rule) and (flagged or (record.use and is_unsettled(rule))):
                items.append(_item(name, rule, flagged, matches, record, today))
    used |= {item.entry for item in items if item.entry}
    confirmed = {finding.protected for finding in record.findings if finding.grade == "near-deterministic"}
    blind = [item for item in record.characteristics if item.name not in confirmed and _is_blind(item)]
    return CheckResult(
        record=record,
        fail_on=fail_on,
        items=tuple(items),
        blind=tuple(blind),
        small_groups=tuple(_small_groups([item for item in record.characteristics if item not in blind])),
        unused=() if record.use is None else tuple(entry for entry in entries if entry not in used),
    )


def _judged(rule: Subject) -> bool:
    """Which parts of a finding the search lists varies by sample, and one with a graver flag is a finding itself."""
    return getattr(rule, "relation", "same") == "same"


def _item(name: str, rule: Subject, flagged: bool, matches: Sequence[Entry], record: Record, today: date) -> Item:
    def against(entry: Entry) -> Item:
        worse = tuple(worsenings(entry, rule, record))
        standing: Standing = "worse" if worse else "expired" if _expired(entry, today) else "accepted"
        return Item(id=name, rule=rule, flagged=flagged, standing=standing, entry=entry, worse=worse)

    # The rule's own entry decides, so that a neighbour's cannot outlast its expiry or loosen its limits.
    own = [entry for entry in matches if entry.rule == rule.text]
    columns = {condition.column for condition in rule.conditions} if isinstance(rule, Tested) else set()
    alike = [entry for entry in matches if entry.rule and set(parse_rule(entry.rule).columns) == columns]
    candidates = [against(entry) for entry in own or alike or matches]
    new = Item(id=name, rule=rule, flagged=flagged, standing="new")
    return min(candidates, key=lambda item: ("accepted", "expired", "worse").index(item.standing), default=new)


def _expired(entry: Entry, today: date) -> bool:
    return entry.expires is not None and entry.expires < today


def _within_reach(group: GroupSummary) -> bool:
    return any(link.shortest_rule is not None for link in group.sensitivity)


def _is_blind(characteristic: CharacteristicSummary) -> bool:
    return not any(map(_within_reach, characteristic.groups))


def _small_groups(characteristics: Sequence[CharacteristicSummary]) -> Iterator[tuple[str, GroupSummary]]:
    for characteristic in characteristics:
        for group in characteristic.groups:
            if group.sensitivity and not _within_reach(group):
                yield characteristic.name, group
