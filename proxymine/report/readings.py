"""How one proxy's counts bear on the law of the jurisdiction."""

from proxymine.findings.flags import is_penalty
from proxymine.record.record import Finding, Record
from proxymine.report.phrases import barred, eligible, label, names, quoted
from proxymine.report.selection import context_columns, is_supported
from proxymine.report.statement import Fact
from proxymine.report.wording import for_rules, harmed
from proxymine.use.results import ComputedProxy

Proxy = Finding | ComputedProxy


def readings(proxy: Proxy, record: Record) -> list[Fact]:
    return [*_of_the_law(proxy, record), ("But-for explanation", _but_for(proxy))]


def _of_the_law(proxy: Proxy, record: Record) -> list[Fact]:
    """The UK and EU readings are about the side that loses, so without one there is nothing to read."""
    where, close = record.settings.jurisdiction, proxy.grade == "near-deterministic"
    losers = f"For {harmed(proxy, record)}," if proxy.use.harmed else ""
    if where == "us":
        impact = f"{losers} this identifies a practice that may have a disparate impact."
        unshown = "A criterion bears on disparate impact only once it is shown to be applied."
        treatment = "Disparate treatment needs intent or an explicit classification, which counts cannot show."
        return [("US reading", f"{impact if losers else unshown} {treatment}")]
    both = where == "eu-uk"
    title = "UK and EU readings" if both else f"{where.upper()} reading"
    if not losers:
        text = f"{'The readings apply' if both else 'It applies'} only once a disadvantaged side is known."
        return [(title, text + f" In any case, {_short_of_direct(proxy)}" * (not close))]
    if not close:
        return [(title, f"{losers} {'neither applies' if both else 'it does not apply'}: {_short_of_direct(proxy)}")]
    uk = _uk_penalty(proxy, record) if is_penalty(proxy) else _uk_benefit(proxy, record)
    found = {"uk": ("UK: exact correspondence", uk), "eu": ("EU: broader reading", _eu(proxy, record))}
    return [(name, f"{losers} {text}") for place, (name, text) in found.items() if place in where]


def _going_without(proxy: Proxy) -> int:
    """Records on the side that can meet the criterion which do not, counted within its context if that was done."""
    only, cells = proxy.link == "only", proxy.contingency
    if within := proxy.use.correspondence:
        return (within.group if only else within.others).not_meeting
    return cells.uncovered_group if only else cells.uncovered_others


def _uk_penalty(proxy: Proxy, record: Record) -> str:
    disclosure = for_rules(record)
    if not (exceptions := disclosure.exceptions(proxy, record)):
        return "the counts fit it: nobody else meets the criterion."
    counted = disclosure.count(exceptions, "exception")
    if disclosure.hides(exceptions):
        return f"there are {counted}. The counts fit it only if there are none, or each is a recording error."
    each = "that" if exceptions == 1 else "each"
    return (
        f"the counts do not strictly fit it, because of {counted}. They would if {each} proved to be a recording error."
    )


def _uk_benefit(proxy: Proxy, record: Record) -> str:
    """When meeting the criterion is rewarded, the disadvantaged are all who do not meet it, on either side."""
    disclosure, missed, context = for_rules(record), _going_without(proxy), context_columns(proxy.use)
    within = context and proxy.use.correspondence
    scope = f"among those who meet the condition on {names(context, most=3)}" if within else "over the whole table"
    opening = "the loss lies in not meeting the criterion."
    if not missed:
        return f"{opening} All who do not meet it are {barred(proxy, record)}, {scope}, so the counts fit it."
    included = f"{disclosure.count(missed, 'record')} of {eligible(proxy, record)}"
    return f"{opening} Those who do not meet it include {included}, {scope}, so the counts do not fit it."


def _eu(proxy: Proxy, record: Record) -> str:
    disclosure = for_rules(record)
    counted = disclosure.count(exceptions := disclosure.exceptions(proxy, record), "exception")
    if is_penalty(proxy):
        return f"the counts fit it{', since it allows that some others may be caught as well' * bool(exceptions)}."
    closed = f"the advantage is closed to them{f', with {counted}' * bool(exceptions)}"
    if _going_without(proxy):
        return f"{closed}. Whether that suffices, when others also go without it, is for counsel."
    return f"the counts fit it: {closed}."


def _short_of_direct(proxy: Proxy) -> str:
    if proxy.grade == "too-few-rows":
        return "the pattern looks close, but it rests on too few records to rely on."
    if is_supported(proxy):
        return "the link is merely statistical, and so bears on indirect rather than direct discrimination."
    return "no link is confirmed."


def _but_for(proxy: Proxy) -> str:
    if isinstance(proxy, Finding) and proxy.explanation:
        return f"Supplied by the user, and not tested: {quoted(proxy.explanation)}"
    return (
        f"Open question: would a person’s {label(proxy.protected)}, had it been different, have changed whether they "
        "meet the criterion? Counts cannot answer this. It needs evidence of a definition, rule or practice behind the "
        "link."
    )
