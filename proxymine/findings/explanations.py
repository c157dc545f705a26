"""The user's but-for explanations, which statistics cannot supply."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from proxymine.capacity.counts import overlap
from proxymine.capacity.proxy import Proxy
from proxymine.data.store import Store
from proxymine.record.record import Finding
from proxymine.rules.rule import Rule
from proxymine.rules.text import format_rule

SAME_ROWS = 0.9  # Jaccard overlap: the user's cut need not be the search's to the digit


@dataclass(frozen=True)
class Explanation:
    rule: str
    text: str
    fits: tuple[str, ...]
    """The rules, among findings and aliases, that cover the same rows."""


def match_explanations(store: Store, proxies: Sequence[Proxy], texts: dict[Rule, str]) -> tuple[Explanation, ...]:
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


def explain(findings: Sequence[Finding], explanations: Sequence[Explanation]) -> tuple[tuple[Finding, ...], list[str]]:
    """The findings with their explanations, and a warning for each explanation that fits none."""
    by_rule = {rule: one.text for one in explanations for rule in one.fits}
    warnings = [
        f"No finding matches the explanation given for {one.rule}: {one.text}"
        for one in explanations
        if not any(finding.text in one.fits for finding in findings)
    ]
    return tuple(replace(finding, explanation=by_rule.get(finding.text)) for finding in findings), warnings
