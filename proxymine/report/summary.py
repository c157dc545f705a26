"""The summary of an audit: each statement once, with its figures, already chosen and already suppressed.

Page one, a notebook and the terminal print its answers, and the annexes of gaps print its tables.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from proxymine.data.names import leading_name
from proxymine.findings.causes import cluster_rules, make_causes
from proxymine.models.results import CardLine
from proxymine.record.causes import Cause
from proxymine.record.record import Finding, Record
from proxymine.report import gap_statements, groups, law, selection, wording
from proxymine.report.cause_statements import cause_statement, finding_statement, justification, proxy_answer
from proxymine.report.claimant import worst_result
from proxymine.report.disclosure import FEWEST_PEOPLE, Disclosure, Disclosures
from proxymine.report.gaps import Gap, beside, can_be_given, disclosures_of, leading_gaps, recorded_outcome
from proxymine.report.numbers import amount, count
from proxymine.report.parts import carriers
from proxymine.report.phrases import clipped, distinct, label, labelled, listed, message, names, quoted, shown
from proxymine.report.segments import SegmentTable, segment_tables, where
from proxymine.report.selection import lead_of, reversals, stated_causes
from proxymine.report.statement import Answer, Rows, Statement, answer

MOST_STATED, MOST_UNTESTED, MOST_WARNINGS, MOST_LEFT_OUT = 8, 3, 3, 4
_LEGEND = "Red: the model uses the characteristic or a close proxy. Amber: a looser link, or use that is less sure."
_NO_CONTROLS = "No controls were named, so other differences between the groups could explain it."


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
        more = {cause.flag for cause in self.causes if cause.id in stated}
        return [count(rest[flag], f"{'more ' * (flag in more)}{flag} flag") for flag in ("red", "amber") if rest[flag]]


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
        yield answer("Is the practice needed?", Statement(justification(record), 2, on_screen=False))
    if record.use and record.use.claimant:
        yield answer("What happened to the claimant?", Statement(worst_result(record), 1, opening="Claimant:"))
    yield answer("What was examined?", *_examined(record))
    yield answer("What this does not show", *_limits(record))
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
    bold, raw = gap_statements.headline(lead, in_segment=in_segment), ""
    if lead.real.at_equal_score and lead.real.at_equal_score.shown:
        bold, raw = (
            gap_statements.at_equal_score(lead),
            f"The scores can also be compared by themselves, with no regard to the true outcome. {bold}",
        )
    yield answer(
        "How do the groups compare?",
        Statement(bold, role="lead"),
        Statement(raw),
        Statement(gap_statements.how_sure(lead), 2, on_screen=lead.real.estimated),
        Statement(gap_statements.other_gaps(list(filter(is_named, gaps[1:]))), 2),
        Statement(gap_statements.too_small(record), 1),
        Statement("") if parts.picture else groups.side_by_side(gaps),
        Statement(_comparisons(record), 4, "note", on_screen=False),
        Statement(law.four_fifths(lead.real, record, lead.disclosure, briefly=True) if cited else "", 4, "note"),
    )
    why = "The model scored only a sample of people. " * lead.real.sampled
    unmeasured = f"{why}This was not measured for the gap in bold, although controls were named."
    yield answer(
        "What is left among people who are alike?",
        Statement(gap_statements.like_for_like(lead), 1),
        Statement(unmeasured * bool(record.settings.controls and not lead.real.adjusted), 7, on_screen=False),
        Statement(groups.true_outcomes(lead), 2),
        Statement("" if (calibration := gap_statements.at_equal_score(lead)) in bold else calibration, 2),
        Statement(gap_statements.remarks(lead), 3, "note"),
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
    ranks = (1, 1) if plain and not cautions[2:] else (1, 4, 6)  # with no pointer to the annex, neither may go
    for place, text in enumerate(cautions[:MOST_WARNINGS]):
        yield Statement(clipped(text, 110 if plain else 160), ranks[place], "warning")
    if cautions[2:] or any(clipped(text, 110) != text for text in cautions):
        text = f"The methods annex gives {count(len(cautions), 'caution')} in full."
        yield Statement(text, role="note", on_screen=False)


def left_off(summary: Summary, kept: Sequence[Answer], record: Record) -> str:
    """For a terminal: what only the report has."""
    warnings = len(wording.cautions(with_causes_shown(record))) - sum(len(answer.having("warning")) for answer in kept)
    more = {"more warning": warnings, "inconclusive test": sum(finding.use.inconclusive for finding in record.findings)}
    rest = [*summary.flags_left_off(kept), *(count(number, noun) for noun, number in more.items() if number)]
    return f"The report has {listed(rest)}. It clears nothing." if rest else ""


def _examined(record: Record) -> Iterator[Statement]:
    """The pool, the practice, and how the groups were compared."""
    settings, gaps, disclosure = record.settings, leading_gaps(record), Disclosure.of(record)

    def note(text: str, rank: int | None = None) -> Statement:
        return Statement(text, rank or 0, "note", on_screen=rank is not None)

    yield note(pool(record), 2 if settings.where else None)
    yield note(_practice(record))
    if record.decisions and record.decisions.read_as_adverse:
        refusals = listed((quoted(value, brief=True) for value in record.decisions.read_as_adverse), most=8)
        yield note(f"On record, these count as unfavourable: {refusals}.", 3)
    yield note(_reproduced(record, disclosure), 2)
    if gaps and settings.surveyed:
        yield note("The groups’ rates and gaps use survey weights. Counts of people or records do not.")
    if gaps and (ties := names(filter(None, (settings.id, settings.cluster)), "or")):
        yield note(f"The ranges allow for rows with the same {ties}.")
    if lacking := [f"{disclosure.count(rows, 'record')} with no {name}" for name, rows in _left_out(record) if rows]:
        others = " The methods annex gives the others." * (len(lacking) > MOST_LEFT_OUT)
        text = f"Left out where the value was needed: {'; '.join(lacking[:MOST_LEFT_OUT])}.{others}"
        yield note(text, 2 if gaps else None)
    yield note(disclosure.notice)


def _comparisons(record: Record) -> str:
    """Says how the leading gap and the references were chosen, if there was more than one gap."""
    gaps, settings = leading_gaps(record), record.settings
    which = "concerns the group that was named beforehand" if gaps[0].focus else "has the strongest evidence"
    chosen = not (settings.references or (record.exchange and gaps[0].sampled))
    usual = not settings.surveyed and all(gap.reference_rows >= record.rows / 10 for gap in gaps)
    large = "group, of those with at least a tenth of the people" if usual else "of the larger groups"
    against = f" Each is measured against the best-faring {large}." * chosen
    return f"Of the {len(gaps)} gaps measured, the one in bold {which}.{against}" * (len(gaps) > 1)


def pool(record: Record) -> str:
    """Says how many records or people were examined, and how many ``--where`` left out."""
    disclosure, nouns = Disclosure.of(record), ("person", "people") if record.settings.counted_by else ("record", None)
    size = disclosure.count(record.rows, *nouns)
    if not (where := record.settings.where):
        return f"The pool is the whole table: {size}."
    outside = disclosure.count(record.data.outside_pool, *nouns)
    return f"The pool is limited to {shown(where)}, which leaves out {outside} and keeps {size}."


def _practice(record: Record) -> str:
    """The model or the recorded column, and which way is favourable."""
    if record.model:
        text = f"The practice is the model: {clipped(shown(record.model.description.split(' (')[0]), 45)}."
        if not (use := record.use):
            return text
        if use.decision_rule:
            return f"{text} The favourable decision is taken to be {shown(use.decision_rule, brief=True)}."
        return f"{text} A {'higher' if use.higher_is_favourable else 'lower'} score is better."
    return recorded_outcome(record) if record.decisions or record.disparity else "No decision or model was examined."


def _reproduced(record: Record, disclosure: Disclosure) -> str:
    """How far the model gives the scores and decisions that are on record."""
    if not record.use or not (found := record.use.agreement):
        return ""
    kinds = {"score": found.same_scores, "decision": found.same_decisions}
    same = [f"the recorded {kind} in {disclosure.count(rows)}" for kind, rows in kinds.items() if rows is not None]
    text = f"Of {disclosure.count(found.rows, 'record')}, the model reproduces {listed(same)}." * bool(same)
    if found.largest_difference and found.recorded_higher is not None and not disclosure.is_public:
        higher, largest = found.recorded_higher, amount(found.largest_difference)
        text += f" Of the other scores, {higher:,} are higher on record; the largest difference is {largest}."
        text += _where_scores_differ(record.use.card, found.rows - (found.same_scores or 0), record)
    return text


def _where_scores_differ(lines: Sequence[CardLine], differing: int, record: Record) -> str:
    """The card's line on which the differences gather most, by Fisher's exact test with Bonferroni's correction."""
    if not lines or differing < FEWEST_PEOPLE:
        return ""
    from scipy.stats import hypergeom

    chances = {line: hypergeom.sf((line.differing or 0) - 1, record.rows, line.rows, differing) for line in lines}
    line = min(lines, key=chances.__getitem__)
    if chances[line] * len(lines) >= record.settings.alpha:
        return " They do not gather on any line of the card."
    return (
        f" {line.differing:,} of the {differing:,} are among the {line.rows:,} on the card’s line {quoted(line.text)}."
    )


def _left_out(record: Record) -> list[tuple[str, int]]:
    """Each needed value that records may lack, such as the true outcome, with the number that lack it."""
    missing, settings = {column.name: column.missing for column in record.data.columns}, record.settings
    decision, outcome = (leading_name(text or "", missing) for text in (settings.on_record, settings.outcome))
    by_design = any(rates.known_for for rates in record.error_rates)
    lacking = [
        ("decision on record", record.decisions.missing if record.decisions else missing[decision] if decision else 0),
        ("true outcome", missing[outcome] if outcome and not by_design else 0),
    ]
    groups = [(f"value for {label(entry.name)}", entry.rows_left_out) for entry in record.characteristics]
    groups = [(name, rows) for name, rows in groups if rows]
    return [*groups[:2], *lacking, *groups[2:]]


def _limits(record: Record) -> Iterator[Statement]:
    """What the report does not show. Every line here takes room from the findings."""
    gaps, uses = leading_gaps(record), [finding.use for finding in record.findings]
    leads = [lead for cause in stated_causes(record) if isinstance(lead := lead_of(cause, record), Finding)]

    def limit(opening: str, text: str, rank: int = 0) -> Statement:
        return Statement(text, rank, "item", opening, on_screen=False)

    if gaps and gaps[0].source == "decisions":
        compared = gaps[0].adjusted or gaps[0].confounder or gaps[0].at_equal_outcome
        why = "People who were compared may differ in other ways." if compared else _NO_CONTROLS
        yield limit("It does not show the cause of any gap.", why)
    yield limit(
        "It clears nothing, and reaches no legal conclusion.",
        f"A {'gap or a ' * bool(gaps)}criterion may have a justification, and a proxy can be missed.",
    )
    if any(lead.grade == "near-deterministic" and lead.use.harmed and not lead.explanation for lead in leads):
        yield limit("It does not show why a proxy goes with a group.", "That takes evidence from outside the table.", 4)
    if reversed_in := distinct(column for lead in leads if reversals(lead) for column in lead.use.criterion):
        yield limit(
            "Who loses depends on the comparison.",
            f"For {names(reversed_in, most=3)}, the flag rests on the nearest counterpart. Against some other value, "
            "the effect is reversed.",
        )
    unflagged = "The flags may not be complete."
    if unsettled := sum(use.inconclusive for use in uses):
        yield limit(unflagged, f"The annex lists {count(unsettled, 'test')} that could not tell either way.")
    elif any(use.responds for use in uses):
        yield limit(unflagged, "The model uses some other criteria, though only slightly.")
    if broken := distinct(name for finding in record.findings if finding.flag != "none" for name in finding.use.broken):
        text = f"A changed value contradicted the person’s {names(broken, most=3)}, so they may mislead."
        yield limit("Some tests used impossible cases.", text)
    computed = {cause.protected for cause in record.causes if cause.computed}
    diffuse = distinct(entry.protected for entry in record.predictions if entry.diffuse)
    if (diffuse := [name for name in diffuse if name not in computed]) and (record.use or not gaps):
        text = f"Together they reveal more of {names(diffuse, most=4)} than any criterion that was found."
        yield limit("Several columns together may be a proxy.", text, 6)
