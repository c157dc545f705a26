"""What each remedy costs, whom it moves, and what the model does afterwards."""

from collections.abc import Iterator, Sequence

from proxymine.analyses.tradeoffs.results import Nearness, Reaudit, Refits, Remedy
from proxymine.record.record import Record
from proxymine.report.charts import Bar, Point, Series, bar_chart, line_chart
from proxymine.report.document import Block, Callout, Figure, Heading, Paragraph, Ref, Row, Section, Table
from proxymine.report.numbers import amount, change, count, decimal, percent, tally
from proxymine.report.phrases import listed, message, names
from proxymine.report.sections.listing import SHORT_BADGES
from proxymine.report.sections.tradeoff_phrases import (
    confidence,
    difference,
    hidden,
    in_words,
    per_thousand,
    points,
    rate,
    remedy_name,
    tradeoffs_of,
    unless_few,
    utility_change,
    whom,
)

_TITLE = "What a remedy costs"
_MOST_RULES = 8


def remedies(record: Record) -> Section:
    tradeoffs = tradeoffs_of(record)
    refits = tradeoffs.refits
    if refits is None:
        why = f"No remedy was tried. {message(tradeoffs.why_no_refits or '')} That is no sign that none exists."
        return Section(_TITLE, "remedies", (Paragraph(why),), new_page=True)
    blocks: tuple[Block, ...] = (
        Paragraph(
            f"The estimator was fitted again on {count(refits.training_rows, 'record')}: once unchanged, which is the "
            f"baseline, and once with each remedy. The fits were compared on {count(refits.rows, 'other record')}. "
            f"The baseline agrees with the model as supplied on {percent(refits.agreement.share.value)} of those "
            f"decisions. Brackets hold {confidence(record)} intervals. {_left_out(refits, record)}".strip()
        ),
        _overview(refits),
        *_cost_figure(refits, record),
        _baseline(refits),
        *(_remedy(refits, remedy, f"R{place}") for place, remedy in enumerate(refits.remedies, start=1)),
    )
    return Section(_TITLE, "remedies", blocks, new_page=True)


def afterwards(audit: Reaudit, baseline: Reaudit) -> str:
    """What the audit of a refitted model found."""
    text = f"Audited again, it has {_flags(audit)} (before: {_flags(baseline)})."
    if heirs := [rule for rule in audit.rules if rule.took_over]:
        under = listed(list(dict.fromkeys(rule.finding for rule in heirs)), most=4)
        text += f" It makes more use than before of {count(len(heirs), 'other rule')}, listed under {under}."
    return text


def _flags(audit: Reaudit) -> str:
    red, amber = (sum(rule.flag == flag for rule in audit.rules) for flag in ("red", "amber"))
    direct = f", and direct use of {names(audit.direct, most=3)}" if audit.direct else ""
    return f"{red} red and {count(amber, 'amber rule')}{direct}"


def _left_out(refits: Refits, record: Record) -> str:
    sentences = []
    if refits.beyond_limit:
        limit = tradeoffs_of(record).settings.max_remedied
        left = listed(refits.beyond_limit, most=8)
        sentences.append(f"Remedies were limited to {count(limit, 'criterion', 'criteria')}, which left out {left}.")
    if refits.not_inputs:
        sentences.append(f"The model takes no column that could be changed for {listed(refits.not_inputs, most=8)}.")
    return " ".join(sentences)


def _overview(refits: Refits) -> Table:
    base = refits.baseline[0]
    figures = decimal(base.auc.value if base.auc else None, 4), amount(per_thousand(base.utility.value))
    rows = [Row(("", "Baseline", *figures, "–", _flags(refits.audit)))]
    for place, one in enumerate(refits.remedies, start=1):
        cells = ("–", "–", "–", "no result")
        if one.changes and one.audit:
            auc, utility = difference(one.changes[0].auc), utility_change(one.changes[0].utility)
            cells = auc, utility, rate(one.changed, bounds=False), _flags(one.audit)
        rows.append(Row((Ref(f"R{place}", f"R{place}"), remedy_name(one), *cells)))
    return Table(
        "Each remedy, as a change from the baseline",
        ("No.", "Model", "AUC", "Utility per 1,000 people", "Decisions changed", "Audit"),
        "wtttnt",
        tuple(rows),
        "AUC is how often a qualified person outscores one who is not. The count of rules includes aliases.",
    )


def _cost_figure(refits: Refits, record: Record) -> Iterator[Figure]:
    bars = []
    for place, one in enumerate(refits.remedies, start=1):
        if one.changes and (auc := one.changes[0].auc) and not hidden(auc.value):
            whisker = None if auc.low is None or auc.high is None else (auc.low, auc.high)
            label, text = f"R{place} {remedy_name(one)}", difference(auc).partition(" ")[0]
            bars.append(Bar(label, auc.value, text, whisker, solid=False))
    if bars:
        yield Figure(
            f"The change in AUC, with its {confidence(record)} interval. Where a line crosses 0, chance could explain "
            "the change.",
            bar_chart(bars, title="Change in AUC"),
            "; ".join(f"{bar.label}: {bar.text}" for bar in bars),
        )


def _baseline(refits: Refits) -> Table:
    rows = tuple(
        Row(
            (
                whom(one.protected, one.group),
                tally(one.rows),
                *unless_few(one.rows, decimal(one.auc.value if one.auc else None)),
                percent(one.accuracy.value, cell=True),
                percent(one.selection_rate.value, cell=True),
                points(one.calibration),
                amount(per_thousand(one.utility.value)),
            )
        )
        for one in refits.baseline
    )
    header = ("Group", "Records", "AUC", "Accuracy", "Selected", "Calibration (points)", "Utility")
    note = "Calibration is the mean risk minus the share who are qualified, so 0 is best. Utility is per 1,000."
    return Table("The baseline on the held-out records", header, "tnnnnnn", rows, note)


def _remedy(refits: Refits, remedy: Remedy, label: str) -> Section:
    if remedy.audit is None or remedy.changed is None:
        why = Callout(f"This remedy gave no result. {message(remedy.failure or '')}", "amber")
        return Section(remedy_name(remedy), label, (why,), label=label)
    everyone = remedy.changes[0]
    aim = f"Aimed at {listed(remedy.findings, most=8)}. " if remedy.findings else ""
    if remedy.method == "include":
        aim = "This shows what leaving the characteristic out costs. To decide on it may be unlawful. "
    near = ""
    if remedy.nearness and not hidden(remedy.nearness.median):
        near = (
            f" Half of these people had a risk within {amount(100 * remedy.nearness.median)} points of the threshold; "
            f"for everyone the figure is {amount(100 * refits.nearness.median)}."
        )
    blocks: list[Block] = [
        Paragraph(
            f"{aim}It changes {percent(remedy.changed.share.value)} of decisions: {count(everyone.gained, 'record')} "
            f"gained the favourable one and {everyone.lost:,} lost it.{near}"
        ),
        *_changes(remedy),
        *_nearness_figure(remedy.nearness, refits.nearness),
        Heading("The audit of the refitted model"),
        Paragraph(afterwards(remedy.audit, refits.audit)),
        *_retests(remedy.audit),
    ]
    return Section(remedy_name(remedy), label, tuple(blocks), label=label)


def _changes(remedy: Remedy) -> Sequence[Table]:
    accuracy, effects = [], []
    for one in remedy.changes:
        name = whom(one.protected, one.group)
        accuracy.append(Row((name, points(one.accuracy), difference(one.brier), points(one.calibration))))
        moved = unless_few(one.rows, tally(one.gained), tally(one.lost))
        effects.append(Row((name, *moved, points(one.selection_rate), utility_change(one.utility))))
    return (
        Table(
            "Change in accuracy and calibration",
            ("Group", "Accuracy (points)", "Brier score (lower is better)", "Calibration (points)"),
            "tnnn",
            tuple(accuracy),
        ),
        Table(
            "Change in who is selected, and in utility",
            ("Group", "Gained", "Lost", "Selected (points)", "Utility per 1,000 people"),
            "tnnnn",
            tuple(effects),
        ),
    )


def _nearness_figure(changed: Nearness | None, everyone: Nearness) -> Iterator[Figure]:
    if changed is None or hidden(*(one.share for one in (*changed.within, *everyone.within))):
        return
    series = [
        Series(label, [Point(place, 100 * one.share) for place, one in enumerate(near.within)])
        for label, near in (("People whose decision changed", changed), ("Everyone held out", everyone))
    ]
    ticks = [(float(place), f"{100 * one.threshold:g}") for place, one in enumerate(changed.within)]
    yield Figure(
        "How near the threshold people were. The nearer, the less the decision was worth either way.",
        line_chart(
            series, x_title="Distance from the threshold, in points of risk", y_title="% within it", x_ticks=ticks
        ),
        "Of those whose decision changed: "
        + "; ".join(f"{percent(one.share)} within {100 * one.threshold:g} points" for one in changed.within),
    )


def _retests(audit: Reaudit) -> Iterator[Table]:
    telling = sorted(audit.rules, key=lambda rule: (not rule.targeted, rule.flag != "red", not rule.took_over))
    rows = tuple(
        Row(
            (
                Ref(rule.finding, rule.finding),
                in_words(rule.text),
                *(SHORT_BADGES[flag] for flag in (rule.baseline_flag, rule.flag)),
                *("–" if effect is None else change(effect) for effect in (rule.baseline_effect, rule.effect)),
                ", ".join(
                    word
                    for word, holds in (
                        ("targeted", rule.targeted),
                        ("used more", rule.took_over),
                        ("inconclusive", rule.inconclusive),
                    )
                    if holds
                ),
            )
        )
        for rule in telling[:_MOST_RULES]
    )
    more = f" findings.json lists {count(len(telling) - len(rows), 'more rule')}." if len(telling) > len(rows) else ""
    if rows:
        header = ("Under", "Rule", "Flag before", "Flag after", "Effect before", "Effect after", "Note")
        note = f"“Before” is the baseline. The effect is that of meeting the criterion on the score.{more}"
        yield Table("Rules that were targeted, or are flagged afterwards", header, "wtwwnnw", rows, note)
