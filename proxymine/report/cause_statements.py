"""What is said of a cause: its line on page one, and its own page.

A cause is a set of findings that tell one story, or a protected column that the model reads (kind "input"). Its
``lead`` is the rule or computed proxy that stands for it. A link is a rule's tie to a protected group.
"""

import math
from collections.abc import Iterator

from proxymine.findings.flags import decisive_direction, harmed_groups
from proxymine.models.results import CardLine
from proxymine.record.causal import OutcomeVerdict
from proxymine.record.causes import Cause
from proxymine.record.record import Finding, Record
from proxymine.report import evidence, selection, wording
from proxymine.report.gaps import Gap, disclosures_of, is_established, leading_gaps, variable_names
from proxymine.report.law import Proxy, readings
from proxymine.report.numbers import to_places
from proxymine.report.parts import driver_parts
from proxymine.report.phrases import (
    capitalised,
    clipped,
    criterion,
    distinct,
    label,
    listed,
    names,
    people_in,
    quoted,
    replacement,
)
from proxymine.report.statement import Fact, Statement
from proxymine.report.wording import for_rules
from proxymine.use.results import ComputedProxy, Use, Variation

_BASES = {
    "size": "The effect is larger than a learner gives so many people by chance.",
    "outcomes": "The true outcomes point the same way, so the model has learnt this.",
    "scorecard": "The scorecard states this weight.",
    "noise": "A learner could give so few people this weight by chance, so the flag is not red.",
}
"""The words of older records."""
_HOW_COMPUTED = (
    "The model’s score was taken as a function of these columns alone. Half of the people chose them and the cut, and "
    "the counts are of other people. To test its use, people were given these columns from their nearest match across "
    "the cut."
)
_HOW_COUNTED = (
    "That many more in this table would get it if their side met the criterion at the other side’s rate, and the "
    "effect were as it was in the test. Of several flagged rules, it is for the one that harms the most."
)
_BY_ORIGIN = {
    "predicts-outcome": "predicts the recorded outcome in the same direction, beyond the rest of the score",
    "not-shown-to-predict": (
        "is not shown to predict the recorded outcome in that direction, beyond the rest of the score"
    ),
}
_BY_VERDICT: dict[OutcomeVerdict, str] = {
    "still-predicts": "predicts the recorded outcome, also among people of one group",
    "vanishes": "predicts the recorded outcome only through the group",
    "no-link": "is not shown to predict the recorded outcome",
    "inconclusive": "may or may not predict the recorded outcome",
    "inseparable": "cannot be told from the group as a predictor of the outcome",
}


def cause_statement(cause: Cause, record: Record, rank: int = 0) -> Statement:
    """A cause's line on page one."""
    opening, lead = "", selection.lead_of(cause, record)
    if lead and cause.kind != "input":
        kind = "close" if lead.grade == "near-deterministic" else "possible" if selection.is_close(lead) else "partial"
        opening = f"A {kind} proxy for {label(cause.protected)}:"
        if kind == "close" and lead.link == "never":  # it says who someone is not, and may say little else
            opening = f"A close proxy for {label(cause.protected)}, since it all but rules one group out:"
        if not record.use and selection.restates(lead, cause.protected, record):
            opening = f"A column that spells out {label(cause.protected)}:"
        text = f"{_short_link(lead, record)}. {_use(cause, lead, record)}".strip()
    else:
        text = _direct_use(cause, record)
    return Statement(text, rank, "item", opening, cause.flag, cause.amber if record.use else None, cause.id)


def cause_summary(cause: Cause, record: Record) -> str:
    return str(cause_statement(cause, record))


def finding_statement(finding: Finding, record: Record, rank: int) -> Statement:
    """Page one's line for a finding that has no flag: its link, and what is known of its use."""
    opening = "A criterion that was named:" if finding.origin == "user" else f"Linked to {label(finding.protected)}:"
    return Statement(wording.link_and_use(finding, record, after_colon=True), rank, "item", opening)


def proxy_answer(record: Record) -> str:
    """The first words of the answer to "Is any of that a proxy?"."""
    gap, flagged = leading_gaps(record)[0], selection.flagged_causes(record)
    if not (record.use and flagged):
        return f"{wording.proxies_found(record)} {wording.amber_at_most(record)}".strip()
    if carrying := [cause for cause in flagged if selection.carries(cause, gap, record)]:
        text = "Yes." if any(cause.kind != "input" for cause in carrying) else "The model needs none."
    elif is_established(gap, record):
        text = f"What is flagged for {label(gap.protected)} is not shown to carry much of that gap."
        if gap.protected not in (concerned := distinct(cause.protected for cause in flagged)):
            text = f"No input is flagged as a proxy for {label(gap.protected)}. The flags concern {names(concerned)}."
    else:
        text = "No gap is shown overall, but a proxy can still harm some people."
    return f"{text} {wording.amber_at_most(record)}".strip()


def justification(record: Record) -> str:
    """Whether the criteria that are used predict the outcome, and whether a fairer model was sought."""
    leads = {cause: selection.lead_of(cause, record) for cause in selection.stated_causes(record)}
    used = {cause: _predicts(lead) for cause, lead in leads.items() if lead and lead.use.harmed}
    found = [f"{variable_names(cause.columns, record, 2)} {how}" for cause, how in used.items() if how]
    untested = "Whether these criteria predict the true outcome was not tested. " * bool(used)
    predicts = f"The criterion on {'; that on '.join(found[:2])}. " if found else untested
    return f"{predicts}A less discriminatory model was not sought."


def cause_heading(cause: Cause, record: Record) -> tuple[str, str]:
    """The title of a cause's page, and the sentence under it."""
    lead, name = selection.lead_of(cause, record), label(cause.protected)
    columns = variable_names(cause.columns, record)
    if cause.kind == "input" or not lead:
        return f"{columns} itself", _direct_use(cause, record)
    if isinstance(lead, Finding):
        return f"{columns}, as a proxy for {name}", wording.link_and_use(lead, record)
    sentence = f"It is a proxy for {name}: {_short_link(lead, record)}. {wording.use_of(lead, record)}"
    return f"{selection.computed_from(lead, record)}, as a proxy for {name}", sentence


def _direct_use(cause: Cause, record: Record) -> str:
    """Says what the model does with the protected column itself, and whom that harms."""
    test = next(test for test in (record.use.direct if record.use else ()) if test.protected == cause.protected)
    if test.use.harmed:
        on_the_card = _card_lines(cause, record)
        return f"{wording.direct_sentence(test, record, tested=not _is_counted(cause, record))} {on_the_card}".strip()
    return f"The model responds to {label(cause.protected)} itself: some people gain by it and others lose."


def _short_link(rule: Proxy, record: Record) -> str:
    """A clause on how the rule or computed proxy is tied to the group, cut to fit page one."""
    if isinstance(rule, ComputedProxy):
        return wording.computed_link(rule, clipped(selection.computed_from(rule, record), 75), record)
    text = wording.link(rule, _word_set(rule) or clipped(criterion(rule.rule, brief=True), 100), record)
    absent = selection.is_close(rule) and rule.link == "never"
    return text + f", who are {wording.share_of_all(rule, record)} of the table" * absent


def _word_set(rule: Finding) -> str:
    """A rule that is one set of words, by their kind and a few examples. Empty for any other rule."""
    condition, swap = rule.conditions[0], rule.use.swap
    if len(rule.conditions) > 1 or not swap or len(condition.words) <= len(swap.words):
        return ""
    kind = "first names" if swap.first_names else f"words {swap.setting or ''}".strip()
    examples = listed(map(quoted, swap.words), "or")
    return f"{label(condition.column)} has one of {len(condition.words):,} {kind}, such as {examples}"


def _swap(use: Use, record: Record) -> str:
    """What changing the words does to the score, what the placebo does, and a passage before and after."""
    swap, test, disclosure = use.swap, use.taken_out, for_rules(record)
    if not (swap and swap.before and test and record.use) or disclosure.is_public or test.people < disclosure.fewest:
        return ""
    sign = -1 if record.use.higher_is_favourable else 1
    doing = "Swapping it for the other side’s" if swap.mirrors else "Deleting it"
    passage = f"{quoted(swap.before)} becomes {quoted(swap.after)}"
    placebos, keeps = [other for other in use.alternatives if other.placebo], swap.placebo_keeps_word
    # Taking "her" out does nothing while "she" stays, and then the evidence is what putting it in does.
    if (
        (put_in := use.put_in)
        and put_in.people >= disclosure.fewest
        and abs(put_in.effect.value) > 2 * abs(test.effect.value)
    ):
        test, sign = put_in, -sign
        doing, keeps = "Putting it into the other side’s texts", False
        passage, placebos = f"{quoted(swap.after)} becomes {quoted(swap.before)}", placebos[1:]
    change = test.effect.value * sign
    digits = max(1 - math.floor(math.log10(abs(change) or 1)), 0)
    text = f"{doing} ({passage}) {'raises' if change > 0 else 'lowers'} the average score by {abs(change):,.{digits}f}"
    if placebos:
        how = "which keeps the word" if keeps else "a word from the same side"
        moved = round(placebos[0].effect * sign, digits)
        text += f"; the placebo, {how if swap.mirrors else 'with as many ordinary words'}, "
        text += f"{'moves' if not moved else 'raises' if moved > 0 else 'lowers'} it by {abs(moved):,.{digits}f}"
    return f"{text}." + f" It changes in {names(use.linked)} too, which may be where it is read." * bool(use.linked)


def _use(cause: Cause, lead: Proxy, record: Record) -> str:
    """Whom the model harms by a proxy, and at what cost."""
    use = lead.use
    if not use.harmed:
        untested = "Its use could not be tested." * bool(record.use)
        return wording.unshown_use(use, "this") if use.verdict == "mixed" else untested
    usual = wording.usual_comparator(use) if selection.is_close(lead) and not (cause.computed or use.swap) else ""
    ahead = any(selection.runs_against(gap, cause, record) for gap in leading_gaps(record)[:1])
    (entry,) = (entry for entry in record.characteristics if entry.name == cause.protected)
    named = harmed_groups(lead, entry)
    also = [group for group in cause.harmed if group not in named] if len(entry.groups) > 2 else []
    said = [
        f"The model uses this{wording.at_level(use)} to the disadvantage of {wording.harmed(lead, record)}"
        f"{f' (compared with {clipped(usual, 30)})' * bool(usual)}{', though they fare better overall' * ahead}.",
        f"Related criteria work against {people_in(cause.protected, also, record)}." if also else "",
        _card_lines(cause, record),
        _swap(use, record),
        "A whole text or name has no placebo, so this may be its length."
        * bool(use.comparator and use.comparator.whole_text),
        _people_harmed(cause, record) * (cause.flag == "red"),
        "So small an effect could be an accident of how the model was fitted." * (use.basis == "noise"),
    ]
    return " ".join(filter(None, said))


def _lines_of(cause: Cause, record: Record) -> list[CardLine]:
    """For each term of the scorecard that bears on the cause, its costliest line. The costliest of all is first."""
    lead, card = selection.lead_of(cause, record), record.use.card if record.use else ()
    if isinstance(lead, Finding):
        lines = [line for line in card if lead.text in line.rules and set(line.columns) & set(lead.use.criterion)]
    else:
        lines = [line for line in card if not lead and cause.protected in line.columns]
    by_term: dict[int, CardLine] = {}
    for line in sorted(lines, key=lambda line: (line.lose or 0, line.lose_without or 0), reverse=True):
        by_term.setdefault(line.term, line)
    return list(by_term.values())


def _is_counted(cause: Cause, record: Record) -> bool:
    """Whether one line's count is the cause's whole cost. A slope has no count, and several lines act together."""
    lines = _lines_of(cause, record)
    return len(lines) == 1 and lines[0].lose is not None


def _card_lines(cause: Cause, record: Record) -> str:
    """Quotes the scorecard's lines for a cause and, for a single line, counts whom it affects in the whole table."""
    lines, disclosure = _lines_of(cause, record), for_rules(record)
    if len(lines) != 1:
        return f"The card’s lines are {listed((quoted(line.text) for line in lines), most=2)}." if lines else ""
    (line,) = lines
    text = f"The card’s line {quoted(line.text)} applies to {disclosure.people(line.rows)}"
    if line.lose and line.rows >= disclosure.fewest:
        return f"{text}, and costs {disclosure.count(line.lose)} of them the favourable decision."
    if line.lose_without:
        others = disclosure.count(line.lose_without, "other")
        return f"{text}. With it, {others} would have had the favourable decision."
    return f"{text}."


def _people_harmed(cause: Cause, record: Record) -> str:
    """Says how many people the cause denies the favourable decision. A public copy does not."""
    harmed, findings = cause.people_harmed, selection.findings_of(cause, record)
    if (
        not (harmed and record.use and record.use.decision_rule)
        or _is_counted(cause, record)
        or for_rules(record).is_public
    ):
        return ""
    rules: list[Proxy] = [*findings, *filter(None, [cause.computed])]
    directions = (decisive_direction(rule) for rule in rules if rule.use.harmed)
    tests = [test.decisions for test in directions if test and test.decisions]
    if any(test.counted and test.lost - test.gained == harmed for test in tests):
        people = f"{harmed:,}"
    else:  # Two figures, rounded down so that it cannot exceed the people of whom it is a part.
        people = f"An estimated {harmed - harmed % 10 ** max(len(str(harmed)) - 2, 0):,}"
    related = " or a related rule" * (not cause.computed and sum(rule.flag == cause.flag for rule in findings) > 1)
    return f"{people} {'is' if harmed == 1 else 'are'} denied the favourable decision because of it{related}."


def _predicts(lead: Proxy) -> str:
    """Whether the criterion predicts the true outcome, as the end of a sentence. Empty if that was not tested."""
    by_origin = next((words for origin, words in _BY_ORIGIN.items() if origin in lead.use.origin), "")
    link = lead.cause.outcome if isinstance(lead, Finding) and lead.cause else None
    return by_origin or (_BY_VERDICT[link.verdict] if link else "")


def _origin(use: Use) -> Fact:
    """What is known of how the model came to use the criterion."""
    if use.basis or not use.harmed:
        return "Chance in fitting", _BASES.get(use.basis or "", "")
    unknown = "How the model came to use this is unknown: a learner gives any input some weight."
    said = ["The scorecard states this weight." if "scorecard" in use.origin else unknown]
    said += [f"The criterion {words}." for origin, words in _BY_ORIGIN.items() if origin in use.origin]
    said.append("The flag shows no intent, and does not depend on the origin. Dropping the input ends this use.")
    return "Origin", " ".join(said)


def cause_facts(cause: Cause, record: Record) -> Iterator[Fact]:
    """The labelled facts under the heading of a cause's page. One that does not apply has an empty text."""
    lead, exact = selection.lead_of(cause, record), not for_rules(record).is_public
    yield "Evidence", "In the full report, the annex on direct use has each test." * (cause.kind == "input")
    if isinstance(lead, ComputedProxy):
        yield "Columns", variable_names(cause.columns, record, 40)
        yield "How it was found", _HOW_COMPUTED
    if lead:
        yield "The link", f"{wording.grade_name(lead)}. {evidence.strength(lead) * exact} {evidence.applied(lead.use)}"
        yield "The words", _swap(lead.use, record)
        yield _origin(lead.use)
        yield "Counterparts", evidence.counterparts(lead.use) * exact
        opposite = selection.reversals(lead) if isinstance(lead, Finding) else []
        if other := next((other for other, _ in opposite if isinstance(other, Variation)), None):
            reversal = f"against {replacement(other.text, brief=True)}, the effect is reversed"
            yield "Other comparisons", f"Who loses depends on the comparison: {reversal}."
        yield "On the scorecard", _card_lines(cause, record)
        yield "People harmed", (people := _people_harmed(cause, record)) and f"{people} {_HOW_COUNTED}"
    yield "Part of the gap", _part_of_the_gap(cause, record)
    if lead:
        yield "Among similar people", evidence.among_similar(lead, record, disclosures_of(record).elsewhere) * exact
        yield from readings(lead, record)


def _part_of_the_gap(cause: Cause, record: Record) -> str:
    """What its columns add to the gap that it bears on most, of those that were split among the inputs."""
    split = [gap for gap in leading_gaps(record) if gap.protected == cause.protected and gap.drivers]
    disclosure = disclosures_of(record)[cause.protected]
    if not split or not disclosure.is_exact:
        return ""
    gap = Gap(real := min(split, key=lambda gap: gap.group not in cause.harmed), record, disclosure)
    parts = [part for part in driver_parts(gap) if set(part.columns) & set(cause.columns)]
    effects = (
        f"{part.name} {'narrows' if part.printed < 0 else 'widens'} it by {to_places(abs(part.printed), gap.places)}"
        for part in parts
    )
    text = (
        f"{capitalised(gap.group.people)} fare {gap.size}{gap.words.unit} {'worse' if real.gap < 0 else 'better'} than "
        f"{gap.reference.people}. Over all its values, {listed(effects)}."
    )
    harms, size = real.group in cause.harmed, sum(part.size for part in parts)
    if size and harms != (real.reference in cause.harmed) and harms != (size < 0):
        text += (
            " So the flag and the gap point opposite ways, and both can be true. The flag compares the same person "
            "with and without the criterion. The gap also counts how often each group holds every other value of the "
            "variable."
        )
    return text * bool(parts)
