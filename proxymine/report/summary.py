"""The summary of an audit: each statement once, with its figures, already chosen and already suppressed.

Page one, a notebook and the terminal print its answers, and the annexes of gaps print its tables.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from proxymine.findings.causes import cluster_rules, make_causes
from proxymine.record.causes import Cause
from proxymine.record.record import Record
from proxymine.report import alike, gap_statements, groups, law, scope, selection, wording
from proxymine.report.cause_statements import cause_statement, finding_statement, justification, proxy_answer
from proxymine.report.claimant import worst_result
from proxymine.report.disclosure import Disclosures
from proxymine.report.gaps import Gap, beside, can_be_given, disclosures_of, leading_gaps
from proxymine.report.numbers import count
from proxymine.report.parts import carriers
from proxymine.report.phrases import clipped, labelled, listed, message
from proxymine.report.segments import SegmentTable, segment_tables
from proxymine.report.statement import Answer, Rows, Statement, answer
from proxymine.report.worst import where

MOST_STATED, MOST_UNTESTED, MOST_WARNINGS = 8, 3, 3
_LEGEND = "Red: the model uses the characteristic or a close proxy. Amber: a looser link, or use that is less sure."


@dataclass(frozen=True)
class Summary:
    answers: tuple[Answer, ...]
    """All that page one could say. Each front leaves off what it has no room for."""
    causes: tuple[Cause, ...]
    """Those that are flagged, in the reader's order."""
    leading: tuple[Gap, ...]
    """The gaps of page one, the headline's first."""
    gaps: tuple[tuple[Gap, ...], ...]
    """A table for each characteristic and source."""
    segments: tuple[SegmentTable, ...]
    overall: tuple[Rows, ...]
    errors: tuple[Rows, ...]
    disclosures: Disclosures

    def flags_left_off(self, kept: Sequence[Answer]) -> list[str]:
        """The flags that the answers which were ``kept`` do not state, as in "2 more red flags"."""
        stated = {statement.cause for answer in kept for statement in answer.statements}
        rest = Counter[str](cause.flag for cause in self.causes if cause.id not in stated)
        return [count(rest[flag], f"more {flag} flag") for flag in ("red", "amber") if rest[flag]]


def summarise(record: Record, *, plain: bool = True) -> Summary:
    """Chooses and words all that is said of a run. Unless ``plain``, its warnings name the command's flags."""
    record = with_causes_shown(record)
    disclosures, tables = disclosures_of(record), dict[tuple[str, str], list[Gap]]()
    with labelled(record):
        given = (real for real in record.disparity if can_be_given(real, record))
        gaps = {real: Gap(real, record, disclosures[real.protected]) for real in given}
        for real, gap in gaps.items():
            tables.setdefault((real.source, real.protected), []).append(gap)
        leading = tuple(gaps[real] for real in leading_gaps(record))
        segments = tuple(segment_tables(record, disclosures))
        return Summary(
            answers=tuple(_answers(record, leading, segments, plain)),
            causes=tuple(selection.flagged_causes(record)),
            leading=leading,
            gaps=tuple(map(tuple, tables.values())),
            segments=segments,
            overall=() if record.disparity else tuple(groups.overall_tables(record, disclosures.elsewhere)),
            errors=tuple(groups.error_tables(record, disclosures)),
            disclosures=disclosures,
        )


def with_causes_shown(record: Record) -> Record:
    """The record with causes. One of the first release has none, so they are gathered, and its flags stay."""
    if record.causes or record.disparity or record.search is None:
        return record
    clusters, direct = cluster_rules(record.findings, (), record), record.use.direct if record.use else ()
    return replace(record, causes=make_causes(clusters, dict(enumerate(record.findings)), direct, record))


def _answers(record: Record, gaps: Sequence[Gap], segments: Sequence[SegmentTable], plain: bool) -> Iterator[Answer]:
    """Page one's questions in their order, each with all the statements that could answer it."""
    fault = record.model_error or (record.use and record.use.unfinished)
    why = clipped(wording.for_rules(record).prose(message(fault)), 110) if fault else ""
    yield answer(
        "",
        Statement(why, role="alert", opening="The model could not be tested." * bool(fault)),
        Statement("", role="alert", opening=wording.direct_use_found(record) * bool(gaps)),
    )
    if gaps:
        yield from _of_the_gaps(gaps, segments, record)
        redundant = bool(record.use and selection.flagged_causes(record))
        opening = Statement(proxy_answer(record), on_screen=not redundant)
        yield answer(f"Is any {'of that' if record.use else 'other column'} a proxy?", opening, *_proxies(record))
    else:
        leads = gap_statements.too_small(record), wording.verdict(record)
        yield answer("", *(Statement(text, role="lead") for text in leads))
        yield answer("What was found?", *_proxies(record))
    if record.use:  # A recorded outcome, such as an illness or an income, may be nobody's practice.
        yield answer("Is the practice needed?", Statement(justification(record), 3, on_screen=False))
    if record.use and record.use.claimant:
        yield answer("What happened to the claimant?", Statement(worst_result(record), 1, opening="Claimant:"))
    yield answer("What was examined?", *scope.examined(record))
    yield answer("What this does not show", *scope.limits(record))
    yield answer("Cautions about this run", *_warnings(record, plain))


def _of_the_gaps(gaps: Sequence[Gap], segments: Sequence[SegmentTable], record: Record) -> Iterator[Answer]:
    """The answers on the gaps: how the groups compare, what is left among people alike, where, and what carries it."""
    lead, low = gaps[0], law.under_four_fifths([gap.real for gap in gaps], record)
    under = {(ratio.gap.protected, ratio.own.group) for ratio in low}

    def is_named(gap: Gap) -> bool:
        """Whether the group is shown to be behind, or meets one of the conventions that the report cites."""
        real, far = gap.real, (gap.real.standard_deviations or 0) >= gap_statements.CONVENTIONAL_DEVIATIONS
        conventional = far or ((real.protected, real.group) in under and not real.within)
        return real.gap < 0 and not real.too_weak and (gap.shown or conventional)

    # Between two groups, a headline on the favourable decision is the ratio of the rule already.
    differs = lead.real.protected in dict(under) and (lead.words.adverse or len(beside(lead.real, record)) > 1)
    cited = differs and record.settings.jurisdiction == "us"
    parts, rows = carriers(lead), [row for table in segments for row in table.rows]
    in_segment = any(row.finding for row in rows if row.real.source == lead.real.source)
    bold = gap_statements.headline(lead, in_segment=in_segment)
    yield answer(
        "How do the groups compare?",
        Statement(bold, role="lead"),
        Statement(gap_statements.how_sure(lead), 2, on_screen=lead.real.estimated),
        Statement(gap_statements.other_gaps(list(filter(is_named, gaps[1:]))), 2),
        Statement(gap_statements.too_small(record), 1),
        Statement("") if parts.picture else groups.side_by_side(gaps),
        Statement(scope.comparisons(record), 0, "note", on_screen=False),
        Statement(law.four_fifths(lead.real, record, lead.disclosure, briefly=True) if cited else "", 4, "note"),
    )
    why = "The model scored only a sample of people. " * lead.real.sampled
    unmeasured = f"{why}This was not measured for the gap in bold, although controls were named."
    yield answer(
        "What is left among people who are alike?",
        Statement(alike.like_for_like(lead), 1),
        Statement(unmeasured * bool(record.settings.controls and not lead.real.adjusted), 7, on_screen=False),
        Statement(groups.true_outcomes(lead), 2),
        Statement("" if (calibration := alike.at_equal_score(lead)) in bold else calibration, 2),
        Statement(alike.remarks(lead), 3, "note"),
    )
    yield answer("Where is it worst, or reversed?", Statement(" ".join(filter(None, where(lead, rows))), 3))
    yield answer("What carries it?", parts)


def _proxies(record: Record) -> Iterator[Statement]:
    """The flagged causes, any findings to be stated beside them, and what the flags mean."""
    stated = selection.stated_causes(record)[: MOST_STATED if record.use else MOST_UNTESTED]
    for place, cause in enumerate(stated):
        ranks = (0, 2, 2, 3) if cause.flag == "red" else (0, 2, 5, 5)
        yield cause_statement(cause, record, ranks[min(place, 3)])
    for place, finding in enumerate(selection.stated_findings(record)):
        yield finding_statement(finding, record, 2 if finding.origin == "user" else 4 + 2 * place)
    fewest = min(filter(None, selection.shortest_rules(record)), default=0)
    if stated:
        legend = _LEGEND if record.use else "Amber marks a close link in the table. It is no finding of wrongdoing."
        yield Statement(legend, role="note", on_screen=False)
    elif fewest and not (record.findings or record.disparity) and not wording.for_rules(record).is_public:
        text = f"A criterion met by fewer than {fewest:,} people could not have been confirmed as a close proxy."
        yield Statement(text, 4, on_screen=False)


def _warnings(record: Record, plain: bool) -> Iterator[Statement]:
    """The first few cautions, cut short."""
    if not plain:
        yield Statement(next(filter(None, (wording.caution(finding.use) for finding in record.findings)), ""), 1)
    cautions = wording.cautions(record, plain=plain)
    for place, text in enumerate(cautions[:MOST_WARNINGS]):
        yield Statement(
            clipped(text, 110 if plain else 160), (1, 1, 6)[place] if plain else (1, 4, 6)[place], "warning"
        )
    if cautions[2:] or any(clipped(text, 110) != text for text in cautions):
        text = f"The methods annex gives {count(len(cautions), 'caution')} in full."
        yield Statement(text, role="note", on_screen=False)


def left_off(summary: Summary, kept: Sequence[Answer], record: Record) -> str:
    """For a terminal: what only the report has."""
    warnings = len(wording.cautions(with_causes_shown(record))) - sum(len(answer.having("warning")) for answer in kept)
    more = {"more warning": warnings, "inconclusive test": sum(finding.use.inconclusive for finding in record.findings)}
    rest = [*summary.flags_left_off(kept), *(count(number, noun) for noun, number in more.items() if number)]
    return f"The report has {listed(rest)}. It clears nothing." if rest else ""
