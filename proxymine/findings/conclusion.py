"""The last step of an audit: the search, the verdicts and the gaps become the findings, and those the record."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

from proxymine.capacity.results import GRADES, Capacity, Proxy
from proxymine.dataset.dataset import Dataset
from proxymine.findings.causes import cluster_rules, make_causes, redundant_rules
from proxymine.findings.flags import amber_kind, flag_for
from proxymine.findings.search_result import SearchResult
from proxymine.harm.gaps import Gaps
from proxymine.harm.similar import among_similar, recorded_sample
from proxymine.models.results import ModelSummary
from proxymine.notices import Notice
from proxymine.record.causes import Cause
from proxymine.record.record import Alias, Exchange, Finding, Record, Tested, versions
from proxymine.use.formulas import Links
from proxymine.use.results import FLAGS, MOST_DESCRIBED, Lowered, Use, UseSummary
from proxymine.use.summary import UseResult

MOST_CAUSES = 8


def build_record(
    search: SearchResult, verdicts: UseResult, gaps: Gaps, model: ModelSummary | None, exchange: Exchange | None = None
) -> Record:
    """Flag the rules, group them into causes and build the record. The model's ``gaps`` precede the recorded ones."""
    findings, causes = make_findings(search, verdicts)
    gaps = gaps.joined(search.gaps)
    return Record(
        format=1,
        command=search.command,
        rows=search.rows,
        findings=findings,
        associations=search.associations,
        predictions=search.predictions,
        characteristics=search.characteristics,
        search=search.search,
        data=search.data,
        model=model,
        use=verdicts.summary,
        model_error=verdicts.model_error,
        warnings=tuple(_warnings(search, findings, gaps, verdicts.summary)),
        settings=search.settings,
        versions=versions(),
        disparity=gaps.disparity,
        causes=causes,
        impact_ratios=gaps.impact_ratios,
        error_rates=gaps.error_rates,
        segments=gaps.segments,
        breakdowns=gaps.breakdowns,
        decisions=search.decisions,
        exchange=exchange,
    )


def _warnings(search: SearchResult, findings: Sequence[Finding], gaps: Gaps, use: UseSummary | None) -> Iterator[str]:
    """The search's warnings, among those that only the finished findings and gaps can give."""
    for gap in gaps.disparity:
        if gap.adjusted and gap.adjusted.reverses:
            overall, within = ("worse", "better") if gap.gap < 0 else ("better", "worse")
            yield (
                f"Pooling reverses the result (Simpson's paradox): {gap.protected} {gap.group!r} fares {overall} than "
                f"{gap.reference!r} overall, but {within} among people who are alike in the controls."
            )
    graded = [finding for finding in findings if finding.grade in ("near-deterministic", "statistical")]
    for control in search.settings.controls:
        proxies = (rule for rule in graded if rule.rule.columns == (control,) or control in rule.use.criterion)
        if proxy := min(proxies, key=lambda finding: len(finding.rule.columns), default=None):
            alone = "" if len(proxy.rule.columns) == 1 else ", with other columns,"
            what = "itself a proxy for" if proxy.grade == "near-deterministic" and not alone else "linked to"
            cause = f"The control {control!r} is{alone} {what} {proxy.protected}."
            yield Notice(f"{cause} Allowing for it may hide part of a gap.", "See {}.", proxy.id)
    if use and (agreement := use.agreement) and agreement.same is not None and not agreement.reproduces:
        what = "decision" if agreement.same_scores is None else "score"
        yield (
            f"The model reproduces the recorded {what} in only {agreement.same:,} of {agreement.rows:,} rows. It may "
            "not be the model that was used, or may not have decided alone."
        )
    yield from search.warnings
    for explanation in search.explanations:
        if not any(finding.text in explanation.fits for finding in findings):
            yield f"No finding matches the explanation given for {explanation.rule}: {explanation.text}"


def make_findings(search: SearchResult, verdicts: UseResult) -> tuple[tuple[Finding, ...], tuple[Cause, ...]]:
    """Flag each proxy and alias, number the findings from the most serious, and group them into causes."""

    def tested(proxy: Proxy, lowered: Lowered | None = None) -> Tested:
        rule, use = proxy.capacity, verdicts.uses[proxy.capacity]
        flag = flag_for(rule.grade, use, lowered)
        return Tested(**vars(rule), use=use, flag=flag, amber=amber_kind(flag, rule.grade, use))

    # An alias with a graver flag than its proxy becomes a finding too. Under the proxy, that flag would be lost.
    listed, restates = [], {}
    for proxy in search.proxies:
        graver = [alias for alias in proxy.aliases if FLAGS.index(tested(alias).flag) < FLAGS.index(tested(proxy).flag)]
        raised = min(graver, key=lambda alias: seriousness(tested(alias)), default=None)
        listed.append(replace(proxy, aliases=tuple(alias for alias in proxy.aliases if alias is not raised)))
        if raised:
            listed.append(Proxy(capacity=raised.capacity))
            restates[raised.capacity] = proxy.capacity
    listed.sort(key=lambda proxy: seriousness(tested(proxy)))
    clusters = cluster_rules([tested(proxy) for proxy in listed], verdicts.computed, search)
    lowered = redundant_rules(clusters)

    order = sorted(range(len(listed)), key=lambda place: seriousness(tested(listed[place], lowered.get(place))))
    ids = {listed[place].capacity: f"F{number}" for number, place in enumerate(order, start=1)}
    explanations = {rule: explanation.text for explanation in search.explanations for rule in explanation.fits}
    findings = {}
    for place in order:
        proxy, why = listed[place], lowered.get(place)
        aliases = (
            Alias(**vars(tested(alias, why)), relation=alias.relation, overlap=alias.overlap) for alias in proxy.aliases
        )
        findings[place] = Finding(
            **vars(tested(proxy, why)),
            id=ids[proxy.capacity],
            aliases=tuple(aliases),
            aliases_unlisted=proxy.aliases_unlisted,
            restates=ids[restates[proxy.capacity]] if proxy.capacity in restates else None,
            explanation=explanations.get(proxy.capacity.text),
            lowered=why,
        )
    direct = verdicts.summary.direct if verdicts.summary else ()
    return tuple(findings.values()), make_causes(clusters, findings, direct, search)


def worth_describing(proxies: Sequence[Proxy], uses: Mapping[Capacity, Use]) -> list[Capacity]:
    """The tested rules as a reader needs them: the user's, the red, then the plainest on each set of columns."""

    def priority(rule: Capacity) -> tuple[float, ...]:
        flag, close = FLAGS.index(flag_for(rule.grade, uses[rule])), rule.grade == "near-deterministic"
        return rule.origin != "user", flag, not close, len(rule.parts), -round(rule.mutual_information, 12)

    ranked = sorted((proxy.capacity for proxy in proxies if proxy.capacity in uses), key=priority)
    first = {(rule.protected, rule.rule.columns): rule for rule in reversed(ranked)}.values()
    return sorted(ranked, key=lambda rule: rule not in first and rule not in ranked[: MOST_DESCRIBED // 2])


def seriousness(rule: Tested) -> tuple[Any, ...]:
    """The key that sorts findings: by flag, grade and strength, and then by name so that nothing ties."""
    by_evidence = FLAGS.index(rule.flag), GRADES.index(rule.grade), -round(rule.strength_bound, 9)
    return *by_evidence, rule.protected, str(rule.group), rule.link, rule.text


def with_observations(record: Record, dataset: Dataset) -> Record:
    """Add ``among_similar`` to the user's rules and the first causes' simplest ones. It changes no verdict or flag."""
    if not dataset.decisions:
        return record
    store, findings = dataset.store, list(record.findings)
    drawn = store.submit(recorded_sample, *dataset.decisions, dataset.population)
    sample = store.sample(store.submit(attrgetter("rows"), drawn)), drawn, *dataset.decisions, dataset.population
    leading = [cause.findings[0] for cause in record.causes if cause.findings][:MOST_CAUSES]
    for place, finding in enumerate(findings):
        criterion = finding.use.criterion
        if criterion and (place in leading or finding.origin == "user"):
            alike = _alike_in(finding, record, dataset)
            found = store.compute(among_similar, *sample, rule=finding.capacity, criterion=criterion, alike=alike)
            findings[place] = replace(finding, use=replace(finding.use, among_similar=found))
    return replace(record, findings=tuple(findings))


def _alike_in(finding: Finding, record: Record, dataset: Dataset) -> list[str]:
    """The columns to hold equal: the characteristic, and the controls or else all that do not restate the criterion."""
    same = set(finding.use.criterion).union(*map(Links(dataset.table).of, finding.use.criterion))
    characteristic = next(summary for summary in record.characteristics if summary.name == finding.protected)
    related = same.union(*(names for names in characteristic.related if same.intersection(names)))
    others = [name for name in record.settings.controls if name not in same] or [
        name for name in dataset.searched.ordinary if name not in related and dataset.table.column(name).kind != "text"
    ]
    return list(dict.fromkeys([*dataset.searched.target(finding).characteristic.columns, *others]))
