"""What page one says was examined, and what it says that the report does not show."""

from collections.abc import Iterator, Sequence

from proxymine.data.names import leading_name
from proxymine.models.results import CardLine
from proxymine.record.record import Finding, Record
from proxymine.report.disclosure import FEWEST_PEOPLE, Disclosure
from proxymine.report.gaps import leading_gaps
from proxymine.report.numbers import amount, count
from proxymine.report.outcome_words import favourable_on_record, outcome_words
from proxymine.report.phrases import clipped, distinct, label, listed, names, quoted, shown
from proxymine.report.selection import lead_of, reversals, stated_causes
from proxymine.report.statement import Statement

MOST_LEFT_OUT = 4
_NO_CONTROLS = "No controls were named, so other differences between the groups could explain it."


def examined(record: Record) -> Iterator[Statement]:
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
        yield note(
            f"Left out where the value was needed: {'; '.join(lacking[:MOST_LEFT_OUT])}.{others}", 2 if gaps else None
        )
    yield note(disclosure.notice)


def comparisons(record: Record) -> str:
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
    if record.decisions:
        return f"The recorded outcome is taken as favourable {clipped(favourable_on_record(record), 40)}."
    if not record.disparity:
        return "No decision or model was examined."
    words = outcome_words(record.disparity[0].source, record)
    better = "higher" if words.higher_is_favourable else "lower"
    return f"The outcome is the recorded column {words.amount}, where {better} is taken to be better."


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


def limits(record: Record) -> Iterator[Statement]:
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
    unflagged = "A criterion with no flag may still be used."
    if unsettled := sum(use.inconclusive for use in uses):
        which = count(unsettled, "criterion counts", "criteria count")
        yield limit(unflagged, f"The tests could not settle whether {which} enough to matter.")
    elif any(use.responds for use in uses):
        yield limit(unflagged, "The model uses some, though only slightly.")
    if broken := distinct(name for finding in record.findings if finding.flag != "none" for name in finding.use.broken):
        text = f"A changed value contradicted the person’s {names(broken, most=3)}, so they may mislead."
        yield limit("Some tests used impossible cases.", text)
    computed = {cause.protected for cause in record.causes if cause.computed}
    diffuse = distinct(entry.protected for entry in record.predictions if entry.diffuse)
    if (diffuse := [name for name in diffuse if name not in computed]) and (record.use or not gaps):
        text = f"Together they reveal more of {names(diffuse, most=4)} than any criterion that was found."
        yield limit("Several columns together may be a proxy.", text, 6)
