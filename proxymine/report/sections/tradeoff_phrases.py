"""The words and figures that the sections on trade-offs share."""

from proxymine.analyses.tradeoffs.results import PolicyName, Proportion, Remedy, Tradeoffs
from proxymine.errors import InputError
from proxymine.record.record import Record
from proxymine.report.blurred import Coarse, Hidden, Withheld
from proxymine.report.numbers import change, chosen_percent, decimal, interval, percent
from proxymine.report.phrases import criterion, group_name, names, quoted, shown
from proxymine.rules.rule import Scalar
from proxymine.rules.text import parse_rule
from proxymine.use.results import Estimate

POLICIES: dict[PolicyName, str] = {
    "current": "Current policy",
    "recorded": "Recorded decisions",
    "one-threshold": "One threshold for all",
    "demographic-parity": "Demographic parity",
    "equal-false-positives": "Equal false-positive rates",
    "equal-false-negatives": "Equal false-negative rates",
}
MOST_DRAWN = 6
"""Groups in one picture: there are no more ways to dash a line."""


def tradeoffs_of(record: Record) -> Tradeoffs:
    if record.tradeoffs is None:
        raise InputError("The record is of 'proxymine tradeoffs' but holds no trade-offs. Restore it, or run again.")
    return record.tradeoffs


def hidden(*values: float) -> bool:
    return any(isinstance(value, Withheld) for value in values)


def unless_few(rows: int, *cells: str) -> tuple[str, ...]:
    """Even a dash tells on a handful of people: it means that all had the same outcome."""
    return ("hidden",) * len(cells) if isinstance(rows, Hidden) else cells


def whom(protected: str | None, group: Scalar | None) -> str:
    if protected is None or group is None:
        return "Everyone"
    return f"{shown(protected, brief=True)}: {group_name(protected, group, brief=True)}"


def in_words(rule: str) -> str:
    return criterion(parse_rule(rule), brief=True)


def confidence(record: Record) -> str:
    return chosen_percent(1 - record.settings.alpha)


def rate(proportion: Proportion | None, *, bounds: bool = True) -> str:
    if proportion is None:
        return "–"
    share = proportion.share
    text = percent(share.value, cell=True)
    return text + _bounds(share, 100, 1) if bounds else text


def points(estimate: Estimate) -> str:
    """A difference of two shares, in percentage points."""
    if hidden(estimate.value):
        return "hidden"
    about = "≈" if isinstance(estimate.value, Coarse) else ""
    return about + _signed(100 * estimate.value, 2) + _bounds(estimate, 100, 2)


def difference(estimate: Estimate | None, places: int = 4) -> str:
    if estimate is None or hidden(estimate.value):
        return "hidden" if estimate else "–"
    if isinstance(estimate.value, Coarse):
        return change(estimate.value)
    return _signed(estimate.value, places) + _bounds(estimate, 1, places)


def quantity(estimate: Estimate | None) -> str:
    """On a scale of the user's own."""
    if estimate is None or hidden(estimate.value):
        return "hidden" if estimate else "–"
    text = change(estimate.value)
    return (
        text if estimate.low is None or estimate.high is None else f"{text} ({interval(estimate.low, estimate.high)})"
    )


def per_thousand(utility: float) -> float:
    """Utility per person is mostly zeros after the point."""
    return utility if hidden(utility) else round(1000 * utility, 9)


def utility_change(estimate: Estimate) -> str:
    low, high = (None if end is None else per_thousand(end) for end in (estimate.low, estimate.high))
    return quantity(Estimate(value=per_thousand(estimate.value), low=low, high=high))


def remedy_name(remedy: Remedy) -> str:
    columns = names(remedy.columns, most=3)
    if remedy.rule is None:
        verb = {"drop": "Drop", "blind": "Blind the model to", "include": "Let the model use"}.get(remedy.method, "")
        return f"{verb} {columns}" + (", for comparison" if remedy.method == "include" else "")
    conditions = parse_rule(remedy.rule).conditions
    column = shown(remedy.columns[0], brief=True)
    if remedy.into is None:
        return f"Delete {names([quoted(str(one.value), brief=True) for one in conditions], most=3)} from {column}"
    if len(conditions) == 1 and conditions[0].op == "==":
        return (
            f"Merge {quoted(str(conditions[0].value), brief=True)} with {quoted(remedy.into, brief=True)} in {column}"
        )
    return f"Where {in_words(remedy.rule)}, make it {quoted(remedy.into, brief=True)}"


def current_rule(record: Record) -> str:
    tradeoffs = tradeoffs_of(record)
    if tradeoffs.current == "costs":
        return f"a risk of {percent(tradeoffs.threshold)} or more"
    if tradeoffs.current == "budget":
        return (
            f"the most favourable {chosen_percent(tradeoffs.settings.budget or 0)} of scores, less any tied at the line"
        )
    rule = record.use.decision_rule if record.use else None
    return shown(rule, brief=True) if rule else "the model’s own favourable decision"


def _signed(value: float, places: int) -> str:
    return ("+" if round(value, places) > 0 else "") + decimal(value, places)


def _bounds(estimate: Estimate, scale: float, places: int) -> str:
    if estimate.low is None or estimate.high is None or isinstance(estimate.low, Withheld | Coarse):
        return ""
    return f" ({decimal(scale * estimate.low, places)} to {decimal(scale * estimate.high, places)})"
