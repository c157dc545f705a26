"""The outcome as a case states it: the rarer of the two decisions or the amount, in the table's own words."""

import re
from dataclasses import dataclass, replace

from proxymine.data.names import leading_name
from proxymine.record.record import Record
from proxymine.report.phrases import criterion, label, quoted, relabelled, shown, value_label
from proxymine.rules.rule import Condition, Op, Rule

_PARTICIPLE = re.compile(r"(?i)(?:(?:is|was|got)[_ ])?([a-z]{2,}ed|paid|held|chosen|withdrawn)")
_YES, _NO = {"yes", "y", "true", "1"}, {"no", "n", "false", "0"}
_OPPOSITES: dict[Op, Op] = {"==": "!=", "in": "not in", "<": ">=", "<=": ">", "missing": "not missing"}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}


@dataclass(frozen=True)
class OutcomeWords:
    amount: str | None = None
    """The name of the amount or score. None for decisions, which have the other fields instead."""
    higher_is_favourable: bool = True
    adverse: bool = False
    """Gaps are stated on the unfavourable decision. Beside a common outcome, a ratio of rates is always near 1."""
    participle: str | None = None
    """As in "women are checked"."""
    clause: str | None = None
    """Failing that, as in "action is 3 or 4"."""
    noun: str = ""
    """Failing both, what people are given."""

    @property
    def unit(self) -> str:
        return "" if self.amount else " percentage points"

    @property
    def title(self) -> str:
        if self.amount:
            return f"Mean {self.amount}"
        return f"Share {self.participle or (f'for whom {self.clause}' if self.clause else f'given {self.noun}')}"

    def stated(self, rate: float) -> float:
        """The rate that the report states, given that of the favourable decision: itself, or 1 less it."""
        return 1 - rate if self.adverse else rate


def outcome_words(source: str, record: Record) -> OutcomeWords:
    """The words for the outcome of the model or on record, chosen once so that all its gaps read alike."""
    gaps = [gap for gap in record.disparity if gap.source == source]
    if gaps[0].rate is None:
        column = column_named(record.settings.on_record, record)
        higher = all(gap.gap * ((gap.mean_score or 0) - (gap.reference_mean_score or 0)) >= 0 for gap in gaps)
        return OutcomeWords(label(column) if column and source == "decisions" else _score(source, record), higher)
    largest = max(gaps, key=lambda gap: gap.rows + gap.reference_rows)
    favoured = (largest.rate or 0) * largest.rows + (largest.reference_rate or 0) * largest.reference_rows
    adverse = favoured > (largest.rows + largest.reference_rows) / 2
    reproduced = record.use and record.use.agreement and record.use.agreement.reproduces
    conditions = _conditions(record, adverse=adverse) if source != "model" or reproduced else ()
    return OutcomeWords(
        adverse=adverse,
        participle=_participle(conditions),
        clause=criterion(Rule(conditions), brief=True) if conditions else None,
        noun=_noun(source, record, adverse=adverse),
    )


def favourable_on_record(record: Record) -> str:
    """When the recorded decision counts as favourable, as in "if hired is 1"."""
    assert record.decisions
    if conditions := _conditions(record, adverse=False):
        return f"if {criterion(Rule(conditions), brief=True)}"
    return f"if {relabelled(record.decisions.decision_rule, [record.decisions.column])}"


def _conditions(record: Record, *, adverse: bool) -> tuple[Condition, ...]:
    """The conditions that give the favourable or the ``adverse`` decision on record, if they are known."""
    if not (recorded := record.decisions):
        return ()
    own, other = (recorded.adverse_values, recorded.favourable_values)[:: 1 if adverse else -1]
    if own or len(other) != 1 or other[0].op not in _OPPOSITES:
        return own
    return (replace(other[0], op=_OPPOSITES[other[0].op]),)


def _participle(conditions: tuple[Condition, ...]) -> str | None:
    """A word such as "hired" or "not hired", if the column or its value is one."""
    if len(conditions) != 1 or (only := conditions[0]).op not in ("==", "!="):
        return None
    value = value_label(only.column, str(only.value)) or str(only.value)
    answer = value.casefold() in _YES | _NO
    if not (found := _PARTICIPLE.fullmatch(label(only.column) if answer else value)):
        return None
    return "not " * ((only.op == "!=") != (value.casefold() in _NO)) + found[1].lower()


def _noun(source: str, record: Record, *, adverse: bool) -> str:
    """What people are given, as in "the favourable decision"."""
    use, wanted = record.use if source == "model" else None, record.settings.favourable
    named = use and use.threshold is None and wanted and wanted not in ("high", "low") and "," not in wanted
    if not adverse:
        bare = str(wanted).casefold() in _YES | _NO
        return f"the answer {quoted(str(wanted), brief=True)}" if named and not bare else "the favourable decision"
    if use and use.threshold is not None:
        reach = "below {:g}" if use.higher_is_favourable else "of {:g} or more"
        return f"the unfavourable decision (a {_score(source, record)} {shown(reach.format(use.threshold))})"
    return f"an answer other than {quoted(str(wanted), brief=True)}" if named else "the unfavourable decision"


def _score(source: str, record: Record) -> str:
    return "points total" if source == "model" and record.model and record.model.points else "score"


def column_named(setting: str | None, record: Record) -> str | None:
    """The column with which a setting such as ``hired=yes`` begins, if the table has one."""
    return leading_name(setting or "", [column.name for column in record.data.columns])
