"""The figures that stand beside a statement of law, and how a proxy's counts bear on the law of the jurisdiction.

The UK reading asks whether those who lose by a criterion are exactly the protected group. The EU's allows that others
lose too. A criterion is a penalty if meeting it is worse, and otherwise a benefit.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from proxymine.findings.flags import is_penalty
from proxymine.harm.impact import FOUR_FIFTHS, LowRatio, SelectionRate, low_ratios
from proxymine.harm.results import Disparity, Segment
from proxymine.record.record import Finding, Record
from proxymine.report.disclosure import Disclosure
from proxymine.report.gaps import beside, can_be_given
from proxymine.report.numbers import count, decimal
from proxymine.report.phrases import barred, eligible, group_name, label, listed, names, people_of, quoted
from proxymine.report.selection import context_columns, is_supported
from proxymine.report.statement import Fact
from proxymine.report.wording import for_rules, harmed
from proxymine.rules.rule import Scalar
from proxymine.use.results import ComputedProxy

Proxy = Finding | ComputedProxy
EU_PAY_GAP = 5
"""Percent, in Article 10 of Directive 2023/970."""


@dataclass(frozen=True)
class Binomial:
    """Of the people of two groups who got the rarer decision, how many are of the first."""

    adverse: bool
    total: int
    observed: int
    expected: float
    standard_deviations: float


def under_four_fifths(gaps: Sequence[Disparity], record: Record) -> list[LowRatio]:
    """The groups whose rate is under four-fifths of the best, among those large enough to be given."""
    return low_ratios([gap for gap in gaps if can_be_given(gap, record)], FOUR_FIFTHS, record.settings.alpha)


def four_fifths(gap: Disparity, record: Record, disclosure: Disclosure, *, briefly: bool = False) -> str:
    """Which groups beside the gap are under four-fifths of the best rate and, unless ``briefly``, how surely."""
    gaps, most = beside(gap, record), 3 if briefly else 6
    lows = under_four_fifths(gaps, record)
    scope = ", of the groups that are given" * (not all(can_be_given(gap, record) for gap in gaps))
    if not lows:
        known = not any(gap.too_weak for gap in gaps) and any(can_be_given(gap, record) for gap in gaps)
        return f"No group’s rate is under four-fifths of the best-treated group’s{scope}." * known

    def name(side: SelectionRate) -> str:
        text = group_name(gap.protected, side.group)
        return text if text.startswith("“") else f"people with {text} in the column {label(gap.protected)}"

    def described(low: LowRatio) -> str:
        text = name(low.own)
        known = all(disclosure.share(side.rate, side.people).value is not None for side in (low.own, low.best))
        if known and not disclosure.coarse:
            text += f" at {'about ' * (not disclosure.is_exact)}{decimal(low.ratio, 3 if low.ratio >= 0.795 else 2)}"
        if low.shown_against and low.shown_against != low.best:
            return f"{text} (beyond chance only against {name(low.shown_against)})"
        return text

    best = lows[0].best
    named = [*map(described, lows[:most]), *[count(len(lows) - most, "more group")] * (len(lows) > most)]
    unsure = listed(name(low.own) for low in lows[:most] if not low.shown_against)
    worse = " Each is the worse of the two estimates." * gaps[0].estimated
    beyond = f" For {unsure}, the margin for chance reaches above four-fifths." * bool(unsure and not briefly)
    return (
        f"The four-fifths convention compares rates of the favourable outcome. By {label(gap.protected)}{scope}, the "
        f"highest is that of {name(best)} ({disclosure.people(best.people)}). Under four-fifths of that rate: "
        f"{'; '.join(named)}.{worse}{beyond}"
    )


def castaneda(gap: Disparity, record: Record) -> Binomial | None:
    """The binomial test of Castaneda v. Partida on the two groups. None unless the figures are plain counts."""
    complex_sample = record.settings.surveyed or record.settings.cluster or (gap.records or 0) > gap.rows
    if gap.rate is None or gap.reference_rate is None or gap.sampled or gap.estimated or complex_sample:
        return None
    observed, others = round(gap.rate * gap.rows), round(gap.reference_rate * gap.reference_rows)
    if adverse := observed + others > (gap.rows + gap.reference_rows) / 2:
        observed, others = gap.rows - observed, gap.reference_rows - others
    if not (total := observed + others):
        return None
    share = gap.rows / (gap.rows + gap.reference_rows)
    deviations = abs(observed - total * share) / math.sqrt(total * share * (1 - share))
    return Binomial(adverse, total, observed, total * share, deviations)


def reaches_eu_pay_gap(segment: Segment, record: Record) -> bool:
    """Whether women's and men's mean pay on record differ by 5% of men's, in a category that the user named.

    If the reference is a third group, both are measured against it, and the women's row takes the mark.
    """

    def name(group: Scalar) -> str:
        return people_of(segment.protected, group, record).casefold()

    def category(gap: Segment) -> tuple[object, ...]:
        return gap.source, gap.origin, gap.protected, gap.reference, gap.conditions

    applies = "eu" in record.settings.jurisdiction and (segment.source, segment.origin) == ("decisions", "named")
    marked = "men" if name(segment.reference) == "women" else "women"
    if not applies or segment.estimated or name(segment.group) != marked:
        return False
    percents = {name(segment.reference): 0.0}
    for gap in record.segments:
        # Where the signs differ, less is better, so it is not pay.
        if category(gap) == category(segment) and gap.percent_gap is not None and gap.percent_gap * gap.gap >= 0:
            percents[name(gap.group)] = gap.percent_gap
    if not {"women", "men"} <= percents.keys():
        return False
    women, men = percents["women"], percents["men"]
    return abs(women - men) >= EU_PAY_GAP * (1 + men / 100) - 1e-9


def readings(proxy: Proxy, record: Record) -> list[Fact]:
    """What the counts mean under the jurisdiction's law, and the question that they cannot answer."""
    return [*_of_the_law(proxy, record), ("But-for explanation", _but_for(proxy))]


def _of_the_law(proxy: Proxy, record: Record) -> list[Fact]:
    """How the proxy reads under US, UK or EU law, as labelled facts. The last two need a side that loses."""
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
    """The UK reading of a rewarded criterion: it fits only if all who go without it are on one side."""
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
