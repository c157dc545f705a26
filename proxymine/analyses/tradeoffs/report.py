"""The report on trade-offs: the choices first, then the audit that they start from."""

import json
from dataclasses import asdict

from proxymine.analyses.causal.report import AUDIT_SECTIONS
from proxymine.analyses.tradeoffs import figures
from proxymine.errors import InputError
from proxymine.record.record import Record
from proxymine.record.tradeoffs.options import SHARED
from proxymine.record.tradeoffs.results import Frontier, LabelBias, LabelGap, Reaudit, Retest, Tradeoffs
from proxymine.report import audit, charts, wording
from proxymine.report.blurred import Hidden, Withheld
from proxymine.report.document import Block
from proxymine.report.outline import Outline
from proxymine.report.templating import Templates


def result_of(record: Record) -> Tradeoffs:
    if record.tradeoffs is None:
        raise InputError("The record is of 'proxymine tradeoffs' but holds no trade-offs. Restore it, or run again.")
    return record.tradeoffs


def verdict(record: Record) -> str:
    tried = _TEMPLATES.sentence("summary.html", "remedies_tried", result_of(record))
    found = _TEMPLATES.sentence("summary.html", "alternative_sentence", record)
    return f"{wording.verdict(record)} {found or tried}"


def highlights(record: Record) -> tuple[str, ...]:
    return _TEMPLATES.lines("summary.html", "highlights", record)


def featured_frontiers(result: Tradeoffs) -> list[Frontier]:
    """The smaller of two groups, or the largest few of many."""
    sizes = {(one.protected, one.group): one.rows for one in result.groups}
    chosen = []
    for protected in dict.fromkeys(one.protected for one in result.frontiers):
        own = [one for one in result.frontiers if one.protected == protected]
        own.sort(key=lambda one: -sizes[one.protected, one.group])
        chosen += own[1:] if len(own) == 2 else own[: figures.MOST_DRAWN]
    return [one for one in chosen if not isinstance(sizes[one.protected, one.group], Hidden)]


def largest_parity_gain(result: Tradeoffs) -> tuple[Frontier, float, float] | None:
    """The group that parity would give most to, with its share of places under one threshold and under parity."""
    found = []
    for one in featured_frontiers(result):
        shares = {policy.name: policy.share for policy in one.policies if not isinstance(policy.share, Withheld)}
        if {"one-threshold", "demographic-parity"} <= shares.keys():
            found.append((one, shares["one-threshold"], shares["demographic-parity"]))
    return max(found, key=lambda entry: entry[2] - entry[1], default=None)


def clearest_gap(bias: LabelBias) -> LabelGap | None:
    """The group whose interval lies furthest from zero. Of two that mirror each other, the smaller."""
    gaps = [(one.gap, one) for one in bias.groups if one.gap and not isinstance(one.gap.value, Withheld)]
    ranked = [(round(max(gap.low or 0, -(gap.high or 0)), 9), -one.rows, one) for gap, one in gaps]
    return max(ranked, key=lambda entry: entry[:2])[2] if ranked else None


def targeted_first(reaudit: Reaudit) -> list[Retest]:
    return sorted(reaudit.rules, key=lambda rule: (not rule.targeted, rule.flag != "red", not rule.took_over))


def options_as_json(result: Tradeoffs) -> dict[str, str]:
    return {name: json.dumps(value, ensure_ascii=False) for name, value in asdict(result.settings).items()}


def _front(record: Record) -> tuple[Block, ...]:
    return _TEMPLATES.blocks("front.html", record=record, lead=verdict(record), highlights=highlights(record))


_TEMPLATES = Templates(
    "proxymine.analyses.tradeoffs",
    charts,
    figures,
    clearest_gap,
    featured_frontiers,
    largest_parity_gain,
    options_as_json,
    result_of,
    targeted_first,
    wording.harmed,
    wording.warnings,
    POLICY_LETTERS=figures.POLICY_LETTERS,
)


def outline(record: Record) -> Outline:
    methods = audit.methods_annex(SHARED, lambda record: result_of(record).settings)
    audited = audit.outline_with(record, AUDIT_SECTIONS, methods)
    return Outline(
        title="Trade-off report",
        subject="Remedies and their costs, by",
        verdict=verdict,
        brief=lambda record: audit.analysis_brief(record, verdict(record), highlights(record)),
        front=_front,
        body=(
            *map(
                _TEMPLATES.sections,
                ("alternatives.html", "remedies.html", "risks.html", "frontier.html", "label_bias.html"),
            ),
            *audited.body,
        ),
        annexes=(_TEMPLATES.sections("measurement.html"), *audited.annexes),
    )
