"""Reads a ``[[finding]]`` of a baseline of format 1 as a cause whose review goes no further than that one rule."""

from dataclasses import dataclass
from datetime import date

from proxymine.errors import InputError
from proxymine.gate.accepted import CauseEntry
from proxymine.gate.scope import Scope, Size
from proxymine.rules.rule import Link, Scalar
from proxymine.rules.text import parse_rule
from proxymine.use.results import Flag, Harmed, UseVerdict


@dataclass(frozen=True, kw_only=True)
class FindingEntry:
    protected: str
    group: Scalar
    link: Link = "only"
    rule: str | None = None
    direct: bool | None = None
    flag: Flag
    use: UseVerdict = "shown"
    harmed: Harmed | None = None
    share: Size | None = None
    effect: Size | None = None
    decisions: Size | None = None
    reason: str
    reviewed: date | None = None
    expires: date | None = None


def as_cause(old: FindingEntry) -> CauseEntry:
    if (old.rule is not None) == bool(old.direct):
        raise InputError("Give it either a rule, or direct = true for use of the protected column itself.")
    rule = None if old.rule is None else parse_rule(old.rule)
    return CauseEntry(
        protected=old.protected,
        columns=rule.columns if rule else (old.protected,),
        kind="rule" if rule else "input",
        rule=old.rule,
        flag=old.flag,
        reason=old.reason,
        reviewed=old.reviewed,
        expires=old.expires,
        scope=Scope(rule, old.group, old.link, old.flag, old.use, old.harmed, old.share, old.effect, old.decisions),
    )
