"""Proxies and their uses as flagged findings, most serious first."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from proxymine.capacity.proxy import Proxy
from proxymine.capacity.results import GRADES, Capacity
from proxymine.findings.causes import Backdrop, gather_causes
from proxymine.findings.flags import flag_of_use
from proxymine.record.causes import Cause
from proxymine.record.record import Alias, Finding, Tested
from proxymine.use.results import FLAGS, MOST_DESCRIBED, ComputedProxy, DirectTest, Use


def make_findings(proxies: Sequence[Proxy], uses: Mapping[Capacity, Use]) -> tuple[Finding, ...]:
    """Flag each proxy and alias, and number the findings from the most serious."""
    findings: list[Finding] = []
    for place, proxy in enumerate(proxies):
        finding = as_finding(proxy, uses, id=str(place))
        # A model may use a restatement and not the finding itself. Buried as an alias, that would pass for no flag.
        worse = [alias for alias in finding.aliases if FLAGS.index(alias.flag) < FLAGS.index(finding.flag)]
        raised = min(worse, key=_seriousness, default=None)
        findings.append(replace(finding, aliases=tuple(alias for alias in finding.aliases if alias is not raised)))
        if raised:
            own = as_finding(Proxy(capacity_of(raised)), uses, id=f"{place}+")
            findings.append(replace(own, restates=finding.id))
    return numbered(findings)


def numbered(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    findings = sorted(findings, key=_seriousness)
    ids = {finding.id: f"F{place}" for place, finding in enumerate(findings, start=1)}
    return tuple(replace(item, id=ids[item.id], restates=ids.get(item.restates or "")) for item in findings)


def in_causes(
    findings: Sequence[Finding], computed: Sequence[ComputedProxy], direct: Sequence[DirectTest], backdrop: Backdrop
) -> tuple[tuple[Finding, ...], tuple[Cause, ...]]:
    """Gather the findings into causes. Some lose their flags by it, so they are numbered again."""
    lowered, causes = gather_causes(findings, computed, direct, backdrop)
    places = {old: new for new, old in enumerate(sorted(range(len(lowered)), key=lambda at: _seriousness(lowered[at])))}
    causes = [
        replace(cause, id=f"C{number}", findings=tuple(places[old] for old in cause.findings))
        for number, cause in enumerate(causes, start=1)
    ]
    return numbered(lowered), tuple(causes)


def as_finding(proxy: Proxy, uses: Mapping[Capacity, Use], id: str = "") -> Finding:
    def tested(capacity: Capacity) -> dict[str, Any]:
        return {**vars(capacity), "use": uses[capacity], "flag": flag_of_use(capacity.grade, uses[capacity])}

    aliases = (Alias(**tested(one.capacity), relation=one.relation, overlap=one.overlap) for one in proxy.aliases)
    return Finding(**tested(proxy.capacity), id=id, aliases=tuple(aliases), aliases_unlisted=proxy.aliases_unlisted)


def capacity_of(rule: Tested) -> Capacity:
    """A finding or an alias without its use: the key under which results for its rule are kept."""
    return Capacity(**{field.name: getattr(rule, field.name) for field in fields(Capacity)})


def worth_describing(proxies: Sequence[Proxy], uses: Mapping[Capacity, Use]) -> list[Capacity]:
    """The user's own rules and the red flags, then the plainest rule on each set of columns, most serious first."""

    def seriousness(rule: Capacity) -> tuple[float, ...]:
        flag, close = FLAGS.index(flag_of_use(rule.grade, uses[rule])), rule.grade == "near-deterministic"
        return rule.origin != "user", flag, not close, len(rule.parts), -round(rule.mutual_information, 12)

    ranked = sorted((proxy.capacity for proxy in proxies if proxy.capacity in uses), key=seriousness)
    first = {(rule.protected, rule.rule.columns): rule for rule in reversed(ranked)}.values()
    return sorted(ranked, key=lambda rule: rule not in first and rule not in ranked[: MOST_DESCRIBED // 2])


def code_warnings(proxies: Sequence[Proxy]) -> list[str]:
    """Many narrow ranges of one column of whole numbers suggest that its order means nothing."""
    narrow = Counter(
        (item.rule.columns[0], item.protected, item.group, item.link)
        for item in (proxy.capacity for proxy in proxies)
        if len(item.rule.columns) == 1
        and all(type(condition.value) is int for condition in item.conditions)
        and [condition.op for condition in item.conditions] == [">=", "<="]
    )
    return [
        f"Several separate ranges of {column!r} were found. If its numbers are codes, say so with --categorical: "
        "only then are they searched as sets."
        for column in sorted({key[0] for key, count in narrow.items() if count >= 3})
    ]


def _seriousness(item: Tested) -> tuple[Any, ...]:
    by_evidence = FLAGS.index(item.flag), GRADES.index(item.grade), -round(item.strength_bound, 9)
    return *by_evidence, item.protected, str(item.group), item.link, item.text
