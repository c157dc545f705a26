"""Whether a finding is worse than its entry in a baseline of format 1."""

import math
from collections.abc import Iterator

from proxymine.gate.accepted import effect_size
from proxymine.gate.baseline import Entry
from proxymine.gate.subjects import Reviewed
from proxymine.record.record import Record, Tested
from proxymine.use.results import FLAGS, Direction

EFFECT_GROWTH = 1.25
REACH_GROWTH = 1.5
STANDARD_ERRORS = 3


def worsenings(entry: Entry, rule: Reviewed, record: Record) -> Iterator[str]:
    """Each way in which the rule is worse than its entry. Growth must be beyond what a new sample would explain."""
    if FLAGS.index(rule.flag) < FLAGS.index(entry.flag):
        yield f"it was {'not flagged' if entry.flag == 'none' else entry.flag} and is now {rule.flag}"
    elif rule.use.verdict == "shown" and entry.use != "shown":
        yield "use was not shown and now is"
    if entry.harmed and rule.use.harmed:
        # "Only A" may be worded as "never B" on other data, so compare which side of the rule is harmed.
        was_penalty = (entry.harmed == "group") == (entry.link == "only")
        if was_penalty != ((rule.use.harmed == "group") == (rule.link == "only")):
            yield "the harm now falls on the other side"
    if now := _grown(entry.effect, _effects(rule, record), record.settings.material_score):
        yield f"the effect on the score grew from {entry.effect:.2f} to {now:.2f} standard deviations"
    if now := _grown(entry.decisions, _decisions(rule), record.settings.material_decisions):
        yield f"the net share of decisions changed grew from {entry.decisions:.1%} to {now:.1%}"
    if isinstance(rule, Tested) and entry.share is not None:
        assured = (rule.rows - STANDARD_ERRORS * math.sqrt(rule.rows)) / _total(rule)
        if assured > REACH_GROWTH * entry.share:
            yield f"it covered {entry.share:.1%} of the table and now covers {rule.rows / _total(rule):.1%}"


def _grown(reviewed: float | None, sizes: list[tuple[float, float]], material: float) -> float | None:
    if reviewed is None:
        return None
    limit = max(EFFECT_GROWTH * reviewed, reviewed + material)
    return max((size for size, least in sizes if least > limit), default=None)


def _effects(rule: Reviewed, record: Record) -> list[tuple[float, float]]:
    spread = record.use.score_spread if record.use else 0
    return [effect_size(test.effect, spread) for test in _tests(rule)] if spread else []


def _decisions(rule: Reviewed) -> list[tuple[float, float]]:
    return [effect_size(test.decisions.net_share, 1) for test in _tests(rule) if test.decisions]


def _tests(rule: Reviewed) -> list[Direction]:
    return [test for test in (rule.use.taken_out, rule.use.put_in) if test]


def _total(rule: Tested) -> int:
    return rule.rows + rule.contingency.uncovered_group + rule.contingency.uncovered_others
