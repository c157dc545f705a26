"""A ``[[finding]]`` in a baseline of format 1: the review of one rule, as that rule then stood."""

import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

from proxymine.gate.causes import Reason, Size, Sizes, Subject, effect_size, effects, flag_of
from proxymine.record.record import Record, Tested
from proxymine.rules.rule import LOWER_OPS, UPPER_OPS, Condition, Link, Rule, Scalar
from proxymine.rules.text import parse_rule
from proxymine.use.results import FLAGS, DirectTest, Flag, Harmed, UseVerdict

GROWTH, REACH_GROWTH = 1.25, 1.5
"""The rule is worse past these multiples of its effect, and of its share of the table."""
NARROWEST, WIDEST = 0.5, 1.25
"""A rule whose cut or levels moved is still the same rule between these multiples of its share."""


@dataclass(frozen=True, kw_only=True)
class FindingEntry:
    """The keys of one stored review. A size that is None sets no limit."""

    protected: str
    group: Scalar
    link: Link = "only"
    rule: str | None = None
    """None for the use of the protected column itself, which ``direct`` marks."""
    direct: bool | None = None
    flag: Flag
    use: UseVerdict = "shown"
    harmed: Harmed | None = None
    share: Size | None = None
    effect: Size | None = None
    """In standard deviations of the score."""
    decisions: Size | None = None
    reason: Reason
    reviewed: date | None = None
    expires: date | None = None

    def __post_init__(self) -> None:
        if (self.rule is not None) == bool(self.direct):
            raise ValueError("give either a rule, or direct = true for use of the protected column itself")
        if self.rule is not None:
            parse_rule(self.rule)

    def covers(self, today: Subject, record: Record) -> bool:
        """Whether today's rule is the reviewed one, allowing for a cut or levels that moved a little."""
        if today.protected != self.protected:
            return False
        if isinstance(today, DirectTest):
            return self.rule is None and str(self.group) == str(today.group)
        if self.rule is None or not isinstance(today, Tested) or not self._excludes_same_group(today, record):
            return False
        then = Rule(tuple(_on_variable(condition, record) for condition in parse_rule(self.rule).conditions))
        inside, around = _implies(today.rule, then), _implies(then, today.rule)
        if set(then.columns) != set(today.rule.columns) or not (inside or around):
            return False
        if inside and around:
            return True
        # Of two nested rules, the shares say how far they overlap, and how far the people whom they leave out do.
        was, now = self.share or 0, today.rows / _table_rows(today)
        return NARROWEST * was <= now <= WIDEST * was and 1 - max(was, now) >= NARROWEST * (1 - min(was, now))

    def worsenings(self, today: Subject, record: Record) -> Iterator[str]:
        """Each way in which the rule is worse than when it was reviewed, beyond sampling error."""
        if FLAGS.index(flag_of(today)) < FLAGS.index(self.flag):
            yield f"it was {'not flagged' if self.flag == 'none' else self.flag} and is now {flag_of(today)}"
        elif today.use.verdict == "shown" != self.use:
            yield "use was not shown and now is"
        sides = self.harmed, today.use.harmed
        if all(sides) and (self.harmed == today.use.harmed) != (self.link == today.link):
            yield "the harm now falls on the other side"
        if now := _size_beyond_limit(self.effect, effects(today, record), record.settings.material_score):
            yield f"the effect on the score grew from {self.effect:.2f} to {now:.2f} standard deviations"
        tests = filter(None, (today.use.taken_out, today.use.put_in))
        changed = [effect_size(test.decisions.net_share, 1) for test in tests if test.decisions]
        if now := _size_beyond_limit(self.decisions, changed, record.settings.material_decisions):
            yield f"the net share of decisions changed grew from {self.decisions:.1%} to {now:.1%}"
        if isinstance(today, Tested) and self.share is not None:
            rows, total = today.rows, _table_rows(today)
            if rows - 3 * math.sqrt(rows) > REACH_GROWTH * self.share * total:
                yield f"it covered {self.share:.1%} of the table and now covers {rows / total:.1%}"

    def _excludes_same_group(self, today: Tested, record: Record) -> bool:
        """Whether both rules shut out the same group. Of two groups, "only A" is "never B"."""
        own = (summary for summary in record.characteristics if summary.name == self.protected)
        groups = {str(group.name) for summary in own for group in summary.groups}
        named = {str(self.group), str(today.group)}
        return len(named) == 1 if self.link == today.link else len(named) == 2 and named == groups


def _size_beyond_limit(reviewed: float | None, sizes: Sizes, material: float) -> float | None:
    limit = math.inf if reviewed is None else max(GROWTH * reviewed, reviewed + material)
    return max((size for size, least in sizes if least > limit), default=None)


def _table_rows(rule: Tested) -> int:
    return rule.rows + rule.contingency.uncovered_group + rule.contingency.uncovered_others


def _on_variable(condition: Condition, record: Record) -> Condition:
    """Rewrite a condition on a dummy column: ``club_rowing == 1`` becomes ``club == "rowing"``."""
    for variable in record.data.variables:
        for level in variable.levels:
            if level.on == (condition.column,) and condition.op == "==" and condition.value in (0, 1):
                return Condition(variable.name, "==" if condition.value else "!=", level.name)
    return condition


def _implies(narrow: Rule, wide: Rule) -> bool:
    return all(any(_entails(own, other) for own in narrow.on(other.column).conditions) for other in wide.conditions)


def _entails(narrow: Condition, wide: Condition) -> bool:
    """Whether a value that meets ``narrow`` meets ``wide``. Sets that each table chooses anew match loosely."""
    first: Any = narrow.value
    second: Any = wide.value
    for ops, beyond in ((LOWER_OPS, operator.gt), (UPPER_OPS, operator.lt)):
        if narrow.op in ops and wide.op in ops and isinstance(first, str) == isinstance(second, str):
            return beyond(first, second) or (first == second and (narrow.op, wide.op) != ops[::-1])
    first, second = ({*map(str, value if isinstance(value, tuple) else [value])} for value in (first, second))
    for ops, within in ((("==", "in"), operator.le), (("!=", "not in"), operator.ge)):
        if narrow.op in ops and wide.op in ops:
            return bool(within(first, second))
    if narrow.words and wide.op == "contains any":  # each table chooses a slightly different set
        return 2 * len(first & second) > len(first)
    return narrow == wide or narrow.op == wide.op == "among"  # each table has such a set of its own
