"""Builds the findings from the proxies and their verdicts, most serious first."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from proxymine.capacity.results import GRADES, Capacity, Proxy
from proxymine.findings.causes import cluster_rules, make_causes, redundant_rules
from proxymine.findings.flags import amber_kind, flag_for
from proxymine.record.causes import Cause
from proxymine.record.record import Alias, Finding, Tested
from proxymine.use.results import FLAGS, MOST_DESCRIBED, Flag, Lowered, Use

if TYPE_CHECKING:
    from proxymine.findings.search_result import SearchResult
    from proxymine.use.summary import UseResult


@dataclass(frozen=True)
class _Listed:
    """A rule that becomes a finding, with the aliases that are listed under it."""

    capacity: Capacity
    aliases: Sequence[Proxy] = ()
    aliases_unlisted: int = 0
    restates: Capacity | None = None


def make_findings(search: "SearchResult", verdicts: "UseResult") -> tuple[tuple[Finding, ...], tuple[Cause, ...]]:
    """Flag each proxy and alias, number the findings from the most serious, and group them into causes."""
    uses, direct = verdicts.uses, verdicts.summary.direct if verdicts.summary else ()
    listed = sorted(_listed(search.proxies, uses), key=lambda entry: _seriousness(entry.capacity, uses))
    alone = [Tested(**_tested(entry.capacity, uses)) for entry in listed]
    clusters = cluster_rules(alone, verdicts.computed, search)
    lowered = redundant_rules(clusters)

    order = sorted(range(len(listed)), key=lambda place: _seriousness(listed[place].capacity, uses, lowered.get(place)))
    ids = {listed[place].capacity: f"F{number}" for number, place in enumerate(order, start=1)}
    explanations = {rule: explanation.text for explanation in search.explanations for rule in explanation.fits}

    def finding(entry: _Listed, why: Lowered | None) -> Finding:
        aliases = (
            Alias(**_tested(alias.capacity, uses, why), relation=alias.relation, overlap=alias.overlap)
            for alias in entry.aliases
        )
        return Finding(
            **_tested(entry.capacity, uses, why),
            id=ids[entry.capacity],
            aliases=tuple(aliases),
            aliases_unlisted=entry.aliases_unlisted,
            restates=ids[entry.restates] if entry.restates else None,
            explanation=explanations.get(entry.capacity.text),
            lowered=why,
        )

    findings = {place: finding(listed[place], lowered.get(place)) for place in order}
    return tuple(findings.values()), make_causes(clusters, findings, direct, search)


def capacity_of(rule: Tested) -> Capacity:
    """A finding or an alias without its use: the key under which results for its rule are kept."""
    return Capacity(**{field.name: getattr(rule, field.name) for field in fields(Capacity)})


def worth_describing(proxies: Sequence[Proxy], uses: Mapping[Capacity, Use]) -> list[Capacity]:
    """The tested rules as a reader needs them: the user's, the red, then the plainest on each set of columns."""

    def priority(rule: Capacity) -> tuple[float, ...]:
        flag, close = FLAGS.index(flag_for(rule.grade, uses[rule])), rule.grade == "near-deterministic"
        return rule.origin != "user", flag, not close, len(rule.parts), -round(rule.mutual_information, 12)

    ranked = sorted((proxy.capacity for proxy in proxies if proxy.capacity in uses), key=priority)
    first = {(rule.protected, rule.rule.columns): rule for rule in reversed(ranked)}.values()
    return sorted(ranked, key=lambda rule: rule not in first and rule not in ranked[: MOST_DESCRIBED // 2])


def seriousness(rule: Capacity, flag: Flag) -> tuple[Any, ...]:
    """The key that sorts findings: by flag, grade and strength, and then by name so that nothing ties."""
    by_evidence = FLAGS.index(flag), GRADES.index(rule.grade), -round(rule.strength_bound, 9)
    return *by_evidence, rule.protected, str(rule.group), rule.link, rule.text


def _seriousness(rule: Capacity, uses: Mapping[Capacity, Use], lowered: Lowered | None = None) -> tuple[Any, ...]:
    """The key that sorts a rule among the findings, by the flag that its use earns."""
    return seriousness(rule, flag_for(rule.grade, uses[rule], lowered))


def _listed(proxies: Sequence[Proxy], uses: Mapping[Capacity, Use]) -> Iterator[_Listed]:
    """Each proxy, and its most serious alias if that earns a graver flag. Under the proxy, that flag would be lost."""

    def rank(proxy: Proxy) -> int:
        return FLAGS.index(flag_for(proxy.capacity.grade, uses[proxy.capacity]))

    for proxy in proxies:
        graver = [alias for alias in proxy.aliases if rank(alias) < rank(proxy)]
        raised = min(graver, key=lambda alias: _seriousness(alias.capacity, uses), default=None)
        yield _Listed(proxy.capacity, [alias for alias in proxy.aliases if alias is not raised], proxy.aliases_unlisted)
        if raised:
            yield _Listed(raised.capacity, restates=proxy.capacity)


def _tested(rule: Capacity, uses: Mapping[Capacity, Use], lowered: Lowered | None = None) -> dict[str, Any]:
    """The fields that a finding and an alias share: the rule's capacity, its use and its flag."""
    flag = flag_for(rule.grade, uses[rule], lowered)
    return {**vars(rule), "use": uses[rule], "flag": flag, "amber": amber_kind(flag, rule.grade, uses[rule])}
