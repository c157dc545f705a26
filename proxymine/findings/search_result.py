"""All that an audit knows before it asks a model anything."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from proxymine.capacity.results import Association, Capacity, CharacteristicSummary, Prediction, Proxy, SearchSummary
from proxymine.data.results import DataSummary
from proxymine.data.store import Store
from proxymine.harm.gaps import Gaps
from proxymine.harm.results import RecordedDecisions
from proxymine.notices import Notice
from proxymine.record.record import Command
from proxymine.rules.cover import overlap
from proxymine.rules.rule import Rule
from proxymine.rules.text import format_rule
from proxymine.settings.declared import Settings

SAME_ROWS = 0.9  # Jaccard overlap: the user's cut need not be the search's to the digit


@dataclass(frozen=True)
class Explanation:
    """The user's account of why a rule goes with a group, which statistics cannot supply."""

    rule: str
    text: str
    fits: tuple[str, ...]
    """The rules, among findings and aliases, that cover the same rows."""


@dataclass(frozen=True, kw_only=True)
class SearchResult:
    """The graded proxies of one table, and its other measurements. Any number of models can be tested on it."""

    command: Command
    settings: Settings
    rows: int
    data: DataSummary
    proxies: tuple[Proxy, ...]
    characteristics: tuple[CharacteristicSummary, ...]
    search: SearchSummary
    associations: tuple[Association, ...]
    predictions: tuple[Prediction, ...]
    explanations: tuple[Explanation, ...]
    decisions: RecordedDecisions | None
    gaps: Gaps
    """In the recorded decisions."""
    warnings: tuple[str, ...]

    @property
    def rules(self) -> list[Capacity]:
        """Each proxy's own rule, followed by its aliases."""
        return [rule for proxy in self.proxies for rule in proxy.rules]


def match_explanations(store: Store, proxies: Sequence[Proxy], texts: dict[Rule, str]) -> tuple[Explanation, ...]:
    """For each rule that the user explained, find the listed rules that cover nearly the same rows."""
    matched = []
    for rule, text in texts.items():
        fits = []
        for found in (rule for proxy in proxies for rule in proxy.rules):
            if set(found.rule.columns) == set(rule.columns):
                both, either = overlap(store, rule, found.rule)
                if both >= SAME_ROWS * either:
                    fits.append(found.text)
        matched.append(Explanation(format_rule(rule), text, tuple(fits)))
    return tuple(matched)


def code_warnings(proxies: Sequence[Proxy]) -> list[str]:
    """A warning for each column of whole numbers with many narrow ranges, which suggest that its numbers are codes."""
    narrow = Counter(
        (rule.rule.columns[0], rule.protected, rule.group, rule.link)
        for rule in (proxy.capacity for proxy in proxies)
        if len(rule.rule.columns) == 1
        and all(type(condition.value) is int for condition in rule.conditions)
        and [condition.op for condition in rule.conditions] == [">=", "<="]
    )
    return [
        Notice(
            f"Several separate ranges of {column!r} were found.",
            "If its numbers are codes, say so with {categorical}: only then are they searched as sets.",
        )
        for column in sorted({key[0] for key, count in narrow.items() if count >= 3})
    ]
