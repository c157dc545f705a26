"""What the gate says of a check, chosen once. Every output prints these statements, in this order."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from proxymine.gate.causes import CauseEntry, Subject, flag_of, subjects
from proxymine.gate.decision import CheckResult, Entry, Item, Status, has_power
from proxymine.gate.gaps import GapEntry, GapFailure, below_min_ratio, gap_entries
from proxymine.record.record import Alias, Record, is_incomplete
from proxymine.report.cause_statements import cause_summary
from proxymine.report.gaps import variable_names
from proxymine.report.numbers import count
from proxymine.report.phrases import rule_text
from proxymine.report.selection import is_close
from proxymine.report.wording import BELOW, SIZE_UNSETTLED, caution, grade_name, harmed, headline, use_name, warnings
from proxymine.use.results import ComputedProxy, DirectTest

MOST_NAMED = 5
_OPENINGS = {"rule": "", "computed": "a proxy computed from ", "input": "direct use of "}


@dataclass(frozen=True)
class Statement:
    topic: str
    text: str = ""
    status: Status | None = None
    """None for what only informs. A cause that is reviewed or steady has passed."""
    name: str = ""
    """If it has a status: what it is about, in words that are the same from run to run."""
    label: str = ""
    """Opens the line. It holds no text from the table."""
    code: str = ""
    """A rule or a command, which ends the line."""
    details: tuple[str, ...] = ()

    @property
    def line(self) -> str:
        return " ".join(filter(None, (self.label, self.text, self.code)))


def statements(outcome: CheckResult, given: Mapping[str, Any], *, saved: bool = True) -> Iterator[Statement]:
    """All that is said of a check, the title first. The command to accept repeats the paths ``given``."""
    record = outcome.record
    protected = ", ".join(item.name for item in record.characteristics) or "no recorded group"
    table = record.data.name + (f" where {record.settings.where}" if record.settings.where else "")
    yield Statement("summary", _title(outcome))
    yield Statement("summary", f"Searched {count(record.rows, 'row')} of {table} for proxies of {protected}.")
    for topic, name, why in _doubts(outcome):
        yield Statement(topic, why, "inconclusive", name, label="Inconclusive:")
    yield from (_gap_failure(failure, record) for failure in outcome.gap_failures)
    if not (record.settings.min_cell or is_incomplete(record)):  # rates would give counts away
        yield from _gaps(outcome)
    for item in (*outcome.having("failed"), *outcome.having("inconclusive"), *outcome.having("passed")):
        kind, name = _flag(item) if item.flagged else "unsettled", _name(item.rule)
        label = f"{item.id}{' (alias)' if isinstance(item.rule, Alias) else ''} {kind}, {item.standing}:"
        yield Statement(item.rule.protected, "", item.status, name, label, name, tuple(_details(item, record)))
    yield from (Statement("warnings", note) for note in _notes(outcome))
    if command := _accept_command(outcome, given):
        first = "" if saved else "set out to save the run, and then "
        yield Statement("remedy", f"Change the model or the table; or, after review, {first}run:", code=command)
    yield Statement("caveat", "A flag calls for an explanation. The absence of flags does not clear a model.")


def entry_name(entry: Entry) -> str:
    if not isinstance(entry, CauseEntry):
        return f"{entry.rule or _OPENINGS['input'] + entry.protected} ({entry.protected})"
    return f"{_OPENINGS[entry.kind]}{entry.rule or _first_few(list(entry.columns))} ({entry.protected})"


def _name(rule: Subject) -> str:
    """Names a rule or a test by its text and its group, with no ID or count, so it is the same from run to run."""
    if isinstance(rule, ComputedProxy):
        return f"{_OPENINGS['computed']}{_first_few(list(rule.columns))} ({rule.protected})"
    if isinstance(rule, DirectTest):
        return f"{_OPENINGS['input']}{rule.protected} ({rule.group})"
    link = rule.link if is_close(rule) else "more often" if rule.link == "only" else "less often"
    return f"{rule_text(rule)} ({link} {rule.protected}: {rule.group})"


def _flag(item: Item) -> str:
    """The flag to print: red if the rule is, and otherwise amber, even if only its cause is flagged."""
    return "red" if flag_of(item.rule) == "red" else "amber"


def _title(outcome: CheckResult) -> str:
    def counted(counts: Mapping[str, int]) -> str:
        return " and ".join(count(number, noun) for noun, number in counts.items() if number)

    only_red = outcome.options.fail_on == "red" and all(_flag(item) == "red" for item in outcome.having("failed"))
    level = "red flag" if only_red else "red or amber flag"
    if outcome.status == "failed":
        counts = {level: len(outcome.having("failed")), "gap": len({failure.name for failure in outcome.gap_failures})}
        return f"proxymine check failed: {counted(counts)} to review."
    if outcome.status == "inconclusive":
        return "proxymine check is inconclusive: it could not test everything."
    standings = [item.standing for item in outcome.items]
    beyond = counted({"reviewed finding": standings.count("accepted"), "steady cause": standings.count("steady")})
    return f"proxymine check passed: no {level}{' beyond ' * bool(beyond)}{beyond}."


def _doubts(outcome: CheckResult) -> Iterator[tuple[str, str, str]]:
    """What makes the whole run inconclusive: its topic, what should have held, and why it does not."""
    record, tested = outcome.record, "the model was tested"
    if record.model_error:
        yield "model", tested, f"Use was not tested, because the model failed. {record.model_error}"
    elif not record.use:
        yield "model", tested, "Use was not tested, because no model is named. Set model and favourable."
    elif record.use.unfinished:
        yield "model", tested, f"The model is not working as a model should. {record.use.unfinished}"
    if outcome.lacks_ratios:
        why = (
            "The limits on ratios cannot be judged, because the model makes no decisions, or only one. Set threshold. "
            "For estimated groups, the probabilities may instead be too weak to estimate a gap."
        )
        yield "gaps", "the ratios can be judged", why
    if lost := [gap.name for gap in outcome.lost_gaps]:
        why = (
            f"This run could not measure gaps that it must hold: {_first_few(lost)}. Restore the groups' names, the "
            "threshold or the segments; or drop those gaps with 'proxymine accept --all'."
        )
        yield "gaps", "every gap that is held was measured", why
    for name in outcome.too_small:
        why = f"The table has too few rows to confirm any near-deterministic proxy for {name}. Check a larger table."
        yield name, "the table is large enough to search", why


def _gap_failure(failure: GapFailure, record: Record) -> Statement:
    said = [f"on the gap for {failure.name}.", "It is beyond its limit." if record.settings.min_cell else failure.why]
    for opening, new in (("New inputs that carry it", True), ("Inputs that carry more of it", False)):
        if inputs := [variable_names(variable.columns, record) for variable in failure.blamed if variable.new == new]:
            said.append(f"{opening}: {'; '.join(inputs)}.")
    name = f"{'the gap' if failure.acceptable else 'the ratio'} for {failure.name}"
    return Statement("gaps", " ".join(said), "failed", name, label="Failed")


def _gaps(outcome: CheckResult) -> Iterator[Statement]:
    """The gaps that failed and the clearest others, and who in their groups lost or gained the favourable decision."""

    def width(gap: GapEntry) -> str:
        return gap.width + ("" if gap.ratio is None else f", ratio {gap.ratio:.2f}")

    failed, was = {failure.name for failure in outcome.gap_failures}, "in service:" if outcome.against else "was"
    changes = sorted(outcome.against or outcome.gaps, key=lambda change: change.then.name not in failed)[:MOST_NAMED]
    for gap in () if changes else gap_entries(outcome.record)[:MOST_NAMED]:
        yield Statement("gaps", f"Gap for {gap.name}, {width(gap)}.")
    moves = {}
    for change in changes:
        gap = change.then
        yield Statement("gaps", f"Gap for {gap.name}, {width(change.now)} ({was} {width(gap)}).")
        for group, moved in zip((gap.group, gap.reference), change.shift.moves if change.shift else (), strict=False):
            moves[f"{gap.protected}: {group}" + f" where {gap.segment}" * bool(gap.segment)] = moved
    for name, (lost, gained) in moves.items() if any(map(any, moves.values())) else ():
        yield Statement("decisions", f"Among {name}, {lost:,} lost the favourable decision and {gained:,} gained it.")


def _details(item: Item, record: Record) -> Iterator[str]:
    """The evidence for a cause that has not passed, and how it stands to its review."""
    entry = item.entry
    if item.status != "passed":
        yield _evidence(item, record)
    if item.standing == "steady":
        yield "It was not flagged at the last review, but the model uses it no more than it did then."
    if entry is None:
        return
    if item.standing == "worse":
        yield f"Worse than when it was reviewed: {'; '.join(item.worse)}."
    elif item.standing == "expired":
        yield f"Its review expired on {entry.expires}."
    wording = f" as {entry.rule}" if entry.rule and entry.rule != getattr(item.rule, "text", None) else ""
    until = f" until {entry.expires}" if entry.expires and item.standing == "accepted" else ""
    yield f"{'Accepted' if item.standing == 'accepted' else 'It was accepted'}{wording}{until}: {entry.reason}"


def _evidence(item: Item, record: Record) -> str:
    """What the audit found of the item's rule, in a sentence or two."""
    if isinstance(rule := item.rule, ComputedProxy):
        return cause_summary(item.cause, record)
    against = f" It works against {harmed(rule, record, recorded=True)}." if rule.use.harmed else ""
    if isinstance(rule, DirectTest):
        return f"The model's answers change when only {rule.protected} is changed.{against}"
    if record.settings.min_cell:  # these summaries travel further than the report, so they then carry no counts
        standing = f"Link: {grade_name(rule).lower()}. Use: {use_name(rule.use).lower()}."
        return f"{standing}{against} {caution(rule.use)}".rstrip()
    said = headline(rule, record)
    return said if rule.use.verdict in ("shown", "mixed") else f"{said} {rule.use.reason}"


def _notes(outcome: CheckResult) -> Iterator[str]:
    """What the reader should know, though it does not change the status."""
    record, judged = outcome.record, {item.id for item in outcome.items}
    judged |= {name for item in outcome.items for name, _ in subjects(item.cause, record)}
    # First, since they may put all the rest in doubt.
    yield from (f"Warning: {warning}" for warning in warnings(record))
    if rule := outcome.comparison.in_service_rule:
        yield f"The favourable decision of the model in service was taken to be {rule} (see against-threshold)."
    if not (outcome.gaps or outcome.against or outcome.uncompared) and not is_incomplete(record):
        yield "No baseline holds the gaps, so a wider one would pass. Record them with the accept command."
    low = [name for name, ratio in below_min_ratio(record, outcome.options) if not ratio.shown_against]
    moved = [gap.name for gap in outcome.uncompared if gap not in outcome.lost_gaps]
    rest = [finding for finding in record.findings if finding.id not in judged and not is_incomplete(record)]
    computed = [cause for cause in record.causes if cause.computed and cause.id not in judged]
    unflagged = [(finding.id, finding.use) for finding in rest if finding.flag == "none"]
    unsure = [name for name, use in unflagged if use.inconclusive and not use.responds]
    searched = (summary for summary in record.characteristics if summary.name not in outcome.too_small)
    groups = [(summary.name, group) for summary in searched for group in summary.groups]
    small = [f"{group.name} ({name})" for name, group in groups if group.sensitivity and not has_power(group)]
    for opening, names in {
        "Below min-ratio, but chance could explain that": low,
        "Bands or periods in the baseline that this table does not have": moved,
        "Computed proxies that are amber": [cause.id for cause in computed if cause.flag == "amber"],
        "Amber, and so below fail-on": [finding.id for finding in rest if finding.flag == "amber"],
        "Use is unsettled for findings too weak to be red": unsure,
        SIZE_UNSETTLED: [name for name, use in unflagged if use_name(use) == SIZE_UNSETTLED],
        BELOW: [name for name, use in unflagged if use_name(use) == BELOW],
        "No proxy could have been confirmed in this table for these groups": small,
        "Baseline entries that excused nothing in this run": list(map(entry_name, outcome.unused)),
    }.items():
        if names:
            yield f"{opening}: {_first_few(names)}."


def _accept_command(outcome: CheckResult, given: Mapping[str, Any]) -> str | None:
    places = [f"--{key} {shlex.quote(str(given[key]))}" for key in ("config", "out", "baseline") if given.get(key)]
    ids = list(dict.fromkeys(item.id for item in outcome.items if item.status != "passed"))
    ids = ["--all"] if outcome.lost_gaps or any(failure.acceptable for failure in outcome.gap_failures) else ids
    return f'proxymine accept {" ".join(ids + places)} --reason "..."' if ids else None


def _first_few(names: list[str]) -> str:
    more = f", and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more
