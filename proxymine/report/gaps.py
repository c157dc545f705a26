"""Each gap with its figures as they may be printed. Page one, the annexes and the pictures all take them from here.

A gap is stated as a case would state it: on the rarer of the two decisions or on the amount, in the table's own words.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isclose

from proxymine.data.names import leading_name
from proxymine.harm.results import Disparity, Interval, clearest_first
from proxymine.record.record import Record
from proxymine.report import numbers, phrases
from proxymine.report.disclosure import Disclosure, Disclosures, Quantity
from proxymine.report.phrases import criterion, distinct, label, names, quoted, shown, value_label
from proxymine.rules.rule import Condition, Op, Rule, Scalar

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


def recorded_outcome(record: Record) -> str:
    """Says which recorded decision or amount was examined, and what counts as favourable."""
    if not (recorded := record.decisions):
        words = outcome_words(record.disparity[0].source, record)
        better = "higher" if words.higher_is_favourable else "lower"
        return f"The outcome is the recorded column {words.amount}, where {better} is taken to be better."
    conditions = _conditions(record, adverse=False)
    when = (
        criterion(Rule(conditions), brief=True)
        if conditions
        else phrases.relabelled(recorded.decision_rule, [recorded.column])
    )
    return f"The recorded outcome is taken as favourable if {phrases.clipped(when, 40)}."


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
    if record.settings.top:  # nobody need have been given a decision yet
        return "no place at the top" if adverse else "a place at the top"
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


@dataclass(frozen=True)
class Side:
    """A group or its reference."""

    people: str
    """As in "women"."""
    short: str
    """For a picture."""
    name: str
    """The table's own value."""
    size: str
    level: Quantity
    """The share with the favourable decision, or the mean."""
    stated: Quantity
    """The same, but the share with the unfavourable decision if the gap is stated on that."""


class Gap:
    """The texts of a ``real`` gap's figures. One is empty where it does not apply, or may not be given."""

    def __init__(self, real: Disparity, record: Record, disclosure: Disclosure) -> None:
        self.real, self.record, self.disclosure = real, record, disclosure
        self.words, self.shown = outcome_words(real.source, record), is_established(real, record)
        self.direction = (real.gap > 0) - (real.gap < 0)
        # Rates are printed in points, to one place.
        self.scale, self.places = (1, numbers.places_of(real.gap)) if self.words.amount else (100, 1)
        self.group = self._side(real.group, real.records or real.rows, real.rate, real.mean_score)
        people = real.reference_records or real.reference_rows
        self.reference = self._side(real.reference, people, real.reference_rate, real.reference_mean_score)
        self.only_direction = disclosure.is_public and None in (self.group.level.value, self.reference.level.value)
        """A public copy gives only bounds for one side, so nothing that follows from its figure may be given."""
        self.has_size = not (self.only_direction or disclosure.coarse)

    def _side(self, name: Scalar, people: int, rate: float | None, mean: float | None) -> Side:
        """The name and the printable figures of the group or of its reference."""
        disclosure, protected = self.disclosure, self.real.protected
        if rate is None:
            level = stated = self._mean(mean or 0, people)
        else:
            level, stated = disclosure.share(rate, people), disclosure.share(self.words.stated(rate), people)
        long, short = (phrases.people_of(protected, name, self.record, short=short) for short in (False, True))
        return Side(long, short, phrases.group_name(protected, name), disclosure.cell(people), level, stated)

    def _mean(self, value: float, people: int) -> Quantity:
        """A printable mean. Where figures are blurred, that of a model that answers 0 or 1 is blurred as a share."""
        use = self.record.use if self.real.source == "model" and not self.disclosure.is_exact else None
        if use and 0 <= value <= 1 and isclose(use.score_spread**2, use.mean_score * (1 - use.mean_score), rel_tol=0.1):
            return self.disclosure.share(value, people)
        return self.disclosure.mean(value, people, self._spread)

    @property
    def _spread(self) -> float:
        """How far one person's outcome may be from another's: a whole decision, or the amounts' standard deviation."""
        real = self.real
        if real.rate is None and real.standardised_difference:
            return abs(real.gap / real.standardised_difference)
        return 1 if real.rate is not None else abs(real.mean_score or 1)

    def step(self, scale: float = 1) -> float:
        """The rounding that hides a few people's outcomes, for a figure in ``scale`` times the gap's units."""
        return self.disclosure.step(min(self.real.rows, self.real.reference_rows), scale * self._spread)

    def in_units(self, value: float) -> str:
        """A gap or a part of one, in points or in the amount's units. No part has more places than its gap."""
        text = numbers.to_places(self.scale * value, min(self.places, numbers.places_of(value)))
        step = 0 if self.words.amount else 0.1
        return numbers.about(self.scale * value, not self.disclosure.is_exact, text, step=step)

    def ends_in_units(self, ends: Interval | None) -> tuple[str, ...]:
        """The ends of a range, in the same way."""
        if ends is None:
            return ()
        low, high = (self.scale * end for end in ends)
        if not self.disclosure.is_exact:
            return numbers.rough_ends(low, high)
        return numbers.ends(low, high, self.places) if self.words.amount else tuple(map(self.in_units, ends))

    @property
    def size(self) -> str:
        """The gap without its sign, in points or in the amount's units."""
        return self.in_units(abs(self.real.gap)) * self.has_size

    @property
    def ends(self) -> tuple[str, ...]:
        """The ends of the gap's interval or, for estimated groups, of the range of both estimates."""
        ends = None if self.only_direction else self.real.gap_range or self.real.gap_interval
        return self.ends_in_units(numbers.outwards(ends, self.step()) if ends and self.disclosure.coarse else ends)

    @property
    def cell(self) -> str:
        """The gap and its range, for a table. A minus is worse."""
        if self.real.too_weak:
            return "too weak to estimate"
        reach = " to ".join(self.ends)
        if self.real.estimated or not self.has_size:
            return reach or ("worse", "none", "better")[self.direction + 1]
        return f"{self.in_units(self.real.gap)} ({reach or ('too few to say' if self.direction else 'no difference')})"

    @property
    def relative(self) -> str:
        """The headline's measure: "68%" of the rate, "6.2" times as often, or "5.3% less"."""
        real, words, rough = self.real, self.words, not self.disclosure.is_exact
        if not self.has_size:
            return ""
        if real.rate is None or real.reference_rate is None:
            return "" if real.percent_gap is None else numbers.more_or_less(real.percent_gap, rough=rough)
        form = numbers.times if words.adverse else "{:.0%}".format
        if real.estimated:
            return " to ".join(map(form, (real.adverse_ratio_range if words.adverse else real.ratio_range) or ()))
        base = words.stated(real.reference_rate)
        ratio = base and words.stated(real.rate) / base
        form = numbers.times if ratio >= 2 else form
        # A ratio that rounds to 1 would deny the gap, and one of 0 adds nothing to the rates.
        return "" if not ratio or (real.gap and form(ratio) == form(1)) else "about " * rough + form(ratio)

    @property
    def ratio(self) -> str:
        """The ratio of the rates of the favourable decision, with its interval if figures are exact."""
        real, exact = self.real, self.disclosure.is_exact
        if real.ratio is None or not self.has_size:
            return ""
        text = numbers.about(real.ratio, not exact, numbers.decimal(real.ratio, 2), step=0.01)
        reach = " to ".join(numbers.decimal(end, 2) for end in real.ratio_interval or ())
        return f"{text} ({reach})" if reach and exact else text

    @property
    def medians(self) -> list[str]:
        """The medians of the group and of the reference."""
        medians = (self.real.median, self.real.reference_median)
        return ["" if median is None or not self.disclosure.is_exact else numbers.amount(median) for median in medians]

    @property
    def deviations(self) -> str:
        """The gap in standard errors with its p-value or, for an amount, in standard deviations."""
        real = self.real
        if self.words.amount:
            return numbers.decimal(real.standardised_difference, 2) * self.disclosure.is_exact
        chance = "" if real.p_value is None else f" ({numbers.p_value(real.p_value)})"
        return (numbers.decimal(real.standard_deviations, 1) + chance) * self.disclosure.is_exact

    @property
    def shortfall(self) -> str:
        return f"{self.real.shortfall:,}" if self.disclosure.is_exact and (self.real.shortfall or 0) > 0 else ""


def variable_names(columns: Sequence[str], record: Record, most: int = 3) -> str:
    """The columns in a list, where dummies go by the name of their variable."""
    variables = (variable for variable in record.data.variables if variable.kind == "one-hot")
    one_hot = {name: variable.name for variable in variables for name in variable.columns}
    return names(distinct(one_hot.get(name, name) for name in columns), most=most)


def is_established(gap: Disparity, record: Record) -> bool:
    """Whether chance does not explain the gap. For an older record, the interval and the p-value decide."""
    if gap.shown is not None:
        return gap.shown
    clear = gap.gap_interval is not None and not gap.gap_interval[0] <= 0 <= gap.gap_interval[1]
    return clear and (gap.p_value or 0) <= record.settings.alpha


def can_be_given(gap: Disparity, record: Record) -> bool:
    """Whether both sides are large enough. The group whose case it is may be of any size, except in a public copy."""
    disclosure = Disclosure.of(record)
    exempt = gap.focus and not disclosure.is_public
    return gap.reference_rows >= disclosure.fewest and (exempt or gap.rows >= disclosure.fewest)


def leading_gaps(record: Record) -> list[Disparity]:
    """The gaps for page one: the model's, or else those on record. The focus group leads, then the clearest harm."""
    gaps = [gap for gap in record.disparity if gap.source == record.disparity[0].source and can_be_given(gap, record)]
    return sorted(gaps, key=clearest_first)


def disclosures_of(record: Record) -> Disclosures:
    """How exactly each characteristic's figures may be given. Those of the leading gaps have the better claim."""
    return Disclosures.of(record, first=[gap.protected for gap in leading_gaps(record)])


def beside(gap: Disparity, record: Record) -> list[Disparity]:
    """All the gaps of its characteristic and source."""
    return [other for other in record.disparity if (other.source, other.protected) == (gap.source, gap.protected)]
