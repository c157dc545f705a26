"""The names and sentences that sum up a finding or a run. The report, the terminal and the gate share them.

Those that are given the record hide what its ``min_cell`` hides.

A link is a rule's tie to a protected group: "only" if mainly the group meets it, "never" if the group hardly does. It
is close if it has almost no exceptions. A comparator is what people are given in place of the criterion.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace

from proxymine.capacity.results import Capacity, Grade
from proxymine.findings.flags import Judged, decisive_direction, is_penalty
from proxymine.notices import Notice, stored
from proxymine.record.record import Finding, Record, Tested
from proxymine.report import numbers, phrases
from proxymine.report.disclosure import EXACT, Disclosure, Quantity
from proxymine.report.gaps import column_named
from proxymine.report.numbers import amount, count, percent
from proxymine.report.phrases import criterion, distinct, group_name, label, listed, message, names, replacement, side
from proxymine.report.selection import (
    direct_tests,
    is_close,
    is_loose,
    is_supported,
    is_unsettled,
    restates,
    shortest_rules,
)
from proxymine.use.results import ComputedProxy, Direction, DirectTest, Use

GRADE_NAMES: dict[Grade, str] = {
    "near-deterministic": "Near-deterministic",
    "too-few-rows": "Too few rows",
    "statistical": "Statistical",
    "unsupported": "Unsupported",
}
VERDICT_NAMES = {"shown": "Shown", "mixed": "Mixed", "not-shown": "Not shown", "not-tested": "Not tested"}
LOOSE = "Linked, below the grades"
BELOW, SIZE_UNSETTLED = "Used, below materiality", "Used, size unsettled"
_FOLLOW_UPS = {
    "offered": "This audit is not complete. A second query file has been prepared, for the verdicts that are still "
    "open and for any proxy that the model works out from several columns.",
    "no-table": Notice(
        "Proxies that the model works out from several columns were not looked for. That takes a second "
        "query file, which needs the table:",
        "finish again with {data}.",
    ),
}


def for_rules(record: Record | None) -> Disclosure:
    """How exactly a rule's counts may be given. They are no outcomes, so only a public copy blurs them."""
    disclosure = Disclosure.of(record) if record else EXACT
    return replace(disclosure, coarse=disclosure.is_public)


def grade_name(rule: Capacity | ComputedProxy) -> str:
    return LOOSE if is_loose(rule) else GRADE_NAMES[rule.grade]


def use_name(use: Use) -> str:
    if use.responds:
        return SIZE_UNSETTLED if use.inconclusive else BELOW
    return "Inconclusive" if is_unsettled(use) else VERDICT_NAMES[use.verdict]


def graded_link(rule: Capacity, record: Record) -> str:
    """A table's cell, such as "Statistical (sex: more often “F”)". Only a close link gets "only" or "never"."""
    only = rule.link == "only"
    how: str
    if is_close(rule):
        how = ("nearly all" if only else "almost never") if for_rules(record).exceptions(rule, record) else rule.link
    else:
        how = ("more often" if only else "less often") if is_supported(rule) else f"tested as {rule.link}"
    return f"{grade_name(rule)} ({label(rule.protected)}: {how} {group_name(rule.protected, rule.group, brief=True)})"


def harmed(finding: Judged, record: Record | None = None, *, recorded: bool = False) -> str:
    """Who is worse off. Only for a finding whose use is shown."""
    if groups := finding.use.harmed_groups:
        return phrases.people_in(finding.protected, groups, record)
    return side(finding, record, inside=finding.use.harmed == "group", recorded=recorded)


def headline(finding: Tested, record: Record | None = None) -> str:
    """The link and the use, with any caution, for someone who can run the command again."""
    return f"{link_and_use(finding, record)} {caution(finding.use)}".strip()


def link_and_use(finding: Tested, record: Record | None, *, after_colon: bool = False) -> str:
    """The criterion and its counts, then what the model does with it. With the record, the far side is named."""
    words = criterion(finding.rule, brief=True)
    if not finding.rows:
        return f"There is no record where {words}. {use_of(finding, record)}".strip()
    remarks = {
        f"; that group makes up {share_of_all(finding, record)} of the table": is_close(finding),
        f"; the column is a copy of {label(finding.protected)}": finding.copy,
        "; this link is only statistical": finding.grade == "statistical",
    }
    text = link(finding, words, record) + "".join(remark for remark, applies in remarks.items() if applies)
    if not after_colon:  # a column's name keeps its case, so it cannot open a sentence
        text = phrases.capitalised(text) if is_close(finding) else f"In the table, {text}"
    said = [f"{text}."]
    if finding.grade == "unsupported":
        said.append("It is linked, but too loosely to be graded." if is_loose(finding) else "No link is confirmed.")
    return " ".join([*said, use_of(finding, record)]).strip()


def link(rule: Capacity, words: str, record: Record | None) -> str:
    """A clause with a close link's counts, or else the share of each side that meets the criterion in ``words``."""
    cells, disclosure = rule.contingency, for_rules(record)
    if is_close(rule):
        meeting = "the " * (not disclosure.is_public) + disclosure.count(rule.rows, "record")
        few = "; that is too few records to confirm the link" * (rule.grade == "too-few-rows")
        return f"of {meeting} where {words}, {_belonging(rule, record)}{few}"
    inside = disclosure.part(cells.covered_group, cells.covered_group + cells.uncovered_group)
    outside = disclosure.part(cells.covered_others, cells.covered_others + cells.uncovered_others)
    others = side(rule, record, inside=False)
    rest = "the rest" if others.startswith("people whose") else others
    return f"{words} for {inside} of {side(rule, record, inside=True)}, against {outside} of {rest}"


def computed_link(proxy: ComputedProxy, words: str, record: Record) -> str:
    """A clause on a computed proxy: what that part of the score comes from, and who is at its one end."""
    disclosure, end = for_rules(record), "well" if proxy.favoured else "badly"
    share, group = disclosure.part(proxy.contingency.covered_group, proxy.rows), side(proxy, record, inside=True)
    loose = f"{share} belong to {group}, against {share_of_all(proxy, record)} of everyone"
    return (
        f"{words}, as the model scores them. Of a sample of {disclosure.count(proxy.rows, 'record')} that score {end} "
        f"on them, {_belonging(proxy, record) if is_close(proxy) else loose}"
    )


def share_of_all(rule: Capacity | ComputedProxy, record: Record | None) -> Quantity:
    cells = rule.contingency
    total = rule.rows + cells.uncovered_group + cells.uncovered_others
    return for_rules(record).part(cells.covered_group + cells.uncovered_group, total)


def _belonging(rule: Capacity | ComputedProxy, record: Record | None) -> str:
    """For a close link: "all but 1 belong to men"."""
    disclosure, group = for_rules(record), side(rule, record, inside=True)
    exceptions = disclosure.exceptions(rule, record) if record else rule.exceptions
    number = disclosure.count(exceptions)
    if rule.link == "only" and disclosure.hides(exceptions):
        return f"all or nearly all belong to {group}"
    if rule.link == "only":
        return f"all{f' but {number}' * bool(exceptions)} belong to {group}"
    if not exceptions:
        return f"none belongs to {group}"
    return f"{'only ' * (not disclosure.hides(exceptions))}{number} belong{'s' * (number == '1')} to {group}"


def use_of(finding: Tested | ComputedProxy, record: Record | None) -> str:
    """What the model does with the criterion, with the figures of the test."""
    use = finding.use
    if use.verdict != "shown":
        return unshown_use(use, f"this criterion{at_level(use)}")
    text = f"The model uses this criterion{at_level(use)} to the disadvantage of {harmed(finding, record)}"
    if not is_penalty(finding) and is_close(finding):
        exceptions = for_rules(record).exceptions(finding, record) if record else finding.exceptions
        text += ", who almost never meet it" if exceptions else ", who never meet it in this table"
    elif not is_penalty(finding):
        text += f", who {'meet' if finding.strength > 0 else 'were expected to meet'} it less often"
    return f"{text}{_as_tested(finding, 'meeting it', record)}."


def at_level(use: Use) -> str:
    return f" (where {phrases.in_words(use.level)})" if use.level else ""


def usual_comparator(use: Use) -> str:
    """The replacement value, in words, that gives over half of the test's effect. Empty if none does."""
    if not (test := use.taken_out):
        return ""
    parts = {given.text: given.share for given in test.replacements}
    for other in use.alternatives if len(parts) > 1 and test.effect.value else ():
        if other.text in parts:
            parts[other.text] *= other.effect / test.effect.value
    usual = max(parts, key=lambda text: parts[text], default=None)
    return replacement(usual, brief=True) if usual and parts[usual] > 0.5 else ""


def unshown_use(use: Use, this: str) -> str:
    """What can be said of the use of ``this`` when nobody is shown to be harmed. Empty if it was not tested."""
    if use.verdict == "mixed":
        return f"The model responds to {this}, but some people gain by it and others lose."
    if use.responds and use.inconclusive:
        enough = f"the effect reaches {use.limit}" if use.limit else "by enough to matter"
        return f"The model uses {this}, but the test could not settle whether {enough}."
    if use.responds:
        little = f"the effect is below {use.limit}" if use.limit else "too little to matter"
        return f"The model uses {this}, but {little}."
    if use.inconclusive:
        return f"The test could not settle whether the model uses {this}."
    return f"The test did not show that the model uses {this}." * (use.verdict == "not-shown")


def direct_sentence(test: DirectTest, record: Record, *, tested: bool = True) -> str:
    """Whom the model harms by the protected column itself. Only for a test whose use is shown."""
    loser = side(test, record, inside=test.use.harmed == "group")
    change = f"being recorded as {group_name(test.protected, test.group, brief=True)}"
    opening = f"Changing {label(test.protected)} and nothing else changes the model’s answer"
    return f"{opening}, to the disadvantage of {loser}{_as_tested(test, change, record) * tested}."


def _as_tested(judged: Judged, change: str, record: Record | None) -> str:
    """A clause with the people, the comparator and the effect of the test that decided the verdict."""
    use, disclosure, test = judged.use, for_rules(record), decisive_direction(judged)
    if not test or test.people < disclosure.fewest or disclosure.is_public:
        return ""
    usual = usual_comparator(use) if test is use.taken_out and not isinstance(judged, DirectTest) else ""
    commonest = usual and usual == replacement(test.replacements[0].text, brief=True)
    how = "mostly " if commonest and test.replacements[0].share > 0.5 else "in part "
    mostly = how * bool(usual and test.replacements[0].people != test.people)
    among = f"among {disclosure.people(test.people)} tested{' at that level' * bool(use.level)}"
    compared = f" (compared {mostly}with {usual})" * bool(usual)
    return f": {among}{compared}, {change} {_effect(test, record)}{_changed_decisions(test)}"


def _effect(test: Direction, record: Record | None) -> str:
    """A test's mean effect, as in "made the average score 0.12 worse"."""
    effect = test.effect.value
    how = "better" if effect > 0 else "worse"
    if not effect:
        return "left the average score as it was"
    if record and record.model and record.model.points:
        points = numbers.plain(round(abs(effect), numbers.places_of(effect)))
        return f"{'was worth' if effect > 0 else 'cost'} {points} point{'s' * (points != '1')} on average"
    if test.relative_effect and (share := test.relative_effect.value):
        return f"made the amount {percent(abs(share))} {'better' if share > 0 else 'worse'} on average"
    return f"made the average score {amount(abs(effect))} {how}"


def _changed_decisions(test: Direction) -> str:
    """A clause on how many lost the favourable decision in a test, and how many gained it."""
    if not test.decisions:
        return ""
    if not (test.decisions.lost or test.decisions.gained):
        return ", though it changed no decision"
    lost, gained = (f"{people:,}" if people else "none" for people in (test.decisions.lost, test.decisions.gained))
    changes = [f"{lost} lost", f"{gained} gained"]
    main, other = changes if test.effect.value < 0 else changes[::-1]
    return f", and {main} the favourable decision by it while {other} it"


def caution(use: Use) -> str:
    broken = f"Caution: the changed rows break a relation with {names(use.broken, most=2)};"
    return str(Notice(broken, "declare it with {linked}.")) if use.broken else ""


def verdict(record: Record) -> str:
    """The whole run: direct use if there is any, then what was found, and why that clears nothing."""
    return " ".join(filter(None, (direct_use_found(record), proxies_found(record), amber_at_most(record))))


def direct_use_found(record: Record) -> str:
    if shown := direct_tests(record, "shown"):
        return f"The model uses {_characteristics(shown, 'and')} itself, with no need of a proxy."
    mixed = direct_tests(record, "mixed")
    return f"The model responds to {_characteristics(mixed, 'and')} itself." if mixed else ""


def amber_at_most(record: Record) -> str:
    estimated = names((entry.name for entry in record.characteristics if entry.estimated), most=3)
    return estimated and f"Membership of {estimated} is estimated, so no proxy for it can be flagged above amber."


def proxies_found(record: Record) -> str:
    """What the run found of proxies, in words that are never an all-clear."""
    if record.settings.estimated and not record.characteristics:
        failed = "The model failed. " * bool(record.model_error)
        return f"{failed}No proxy was sought for the estimated groups, so the lack of a flag clears nothing."
    proxies = Counter[str](cause.flag for cause in record.causes if cause.kind != "input")
    if record.use and (flags := [count(proxies[flag], f"{flag} flag") for flag in ("red", "amber") if proxies[flag]]):
        return f"The audit raised {listed(flags)} for proxies. There may be others that it did not find."
    linked = any(map(is_supported, record.findings))
    if record.use:
        found = "No proxy is flagged" if linked else _searched(record)
        if unsettled := sum(is_unsettled(finding.use) for finding in record.findings):
            found += f", but the test of use was inconclusive for {count(unsettled, 'finding')}"
        return f"{found}. This does not clear the model, which may rely on a proxy that the audit did not reach."
    why = "The model failed" if record.model_error else "No model was supplied to test"
    unknown = (
        "so the report cannot say whether any of them was used" if linked else "and the search may have missed proxies"
    )
    return f"{_searched(record)}. {why}, {unknown}. {_decisive_columns(record)}".strip()


def _decisive_columns(record: Record) -> str:
    """Names the linked columns with a criterion that always gave one recorded decision, where most got the other."""

    def decides(finding: Finding) -> bool:
        if len(finding.rule.columns) > 1 or not (seen := finding.use.observed) or not seen.meeting.rows:
            return False
        usually_favoured = 2 * seen.not_meeting.favourable > seen.not_meeting.rows
        return seen.meeting.favourable == (0 if usually_favoured else seen.meeting.rows)

    columns = distinct(finding.rule.columns[0] for finding in filter(is_supported, record.findings) if decides(finding))
    if not columns or for_rules(record).is_public:
        return ""
    return (
        f"Caution: at certain values of {names(columns, most=2)}, everyone has the same recorded decision. Such a "
        "column may only restate the decision, or be the rule behind it."
    )


def _searched(record: Record) -> str:
    """What the search found, as a sentence with no full stop."""
    if findings := list(filter(is_supported, record.findings)):
        outcome = column_named(record.settings.on_record, record)
        simplest = sorted(findings, key=lambda finding: (restates(finding, outcome, record), len(finding.rule.columns)))
        columns = names(distinct(name for finding in simplest for name in finding.rule.columns)[:3])
        return f"The columns that are statistically linked to {_characteristics(findings, 'or')} include {columns}"
    if record.search and not record.search.columns:
        return "No other column has a value or word that could be searched for a proxy"
    sought = names((entry.name for entry in record.characteristics), "or", most=4)
    if shortest_rules(record) and not any(shortest_rules(record)):
        return f"The table is too small to confirm a close proxy for {sought}"
    return f"Among this table’s columns, the search found no proxy for {sought}"


def _characteristics(results: Iterable[Tested | DirectTest], joint: str) -> str:
    return names(distinct(result.protected for result in results), joint, most=4)


def cautions(record: Record, *, plain: bool = False) -> tuple[str, ...]:
    """The warnings, less those which only repeat that a protected column is a cause."""
    causes = {("protected-input-used", cause.protected) for cause in record.causes if cause.kind == "input"}
    return warnings(record, plain=plain, without=causes)


def warnings(record: Record, *, plain: bool = False, without: Collection[tuple[str, str]] = ()) -> tuple[str, ...]:
    """The run's warnings, less the (kind, column) pairs in ``without``. If ``plain``, they name no flags to give."""
    pending = _FOLLOW_UPS.get(record.exchange.follow_up) if record.exchange else None
    notices = (*stored([pending] if pending else [], ()), *record.notices)
    kept = (notice for notice in notices if (notice.kind, notice.column) not in without)
    return tuple(for_rules(record).prose(message(notice.plain if plain else notice.sentence)) for notice in kept)
