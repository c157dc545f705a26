"""What the command shows: progress on standard error, and a short summary on standard output."""

import shlex
import sys
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from proxymine.plumbing.progress import Progress

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

    from proxymine.exchange.key import Key
    from proxymine.record.record import Finding, Record
    from proxymine.report.result import Result
    from proxymine.use.results import Outcome

SHOWN_CAUSES, SHOWN_FINDINGS = 6, 4
SHOWN_WARNINGS = 3
LONGEST_RULE = 120
FLAG_STYLES = {"red": "bold red", "amber": "bold yellow", "none": "dim"}
_DIRECTION_MARKS = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(text: str) -> str:
    """Control characters from a table must not act on the terminal."""
    return "".join(
        ascii(char)[1:-1]
        if char != "\n" and (unicodedata.category(char) in ("Cc", "Cs") or char in _DIRECTION_MARKS)
        else char
        for char in text
    )


def console(*, stderr: bool = False) -> "Console":
    """One that reads no markup in what it prints, and survives text that the terminal cannot encode."""
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="backslashreplace")
    return Console(file=stream, markup=False, emoji=False, highlight=False)


class _Lines(Progress):
    """For a log: one line as each step starts."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    @contextmanager
    def step(self, label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        if label not in self._said:
            print(f"{printable(label)} ...", file=sys.stderr)
        self._said.add(label)
        yield lambda amount: None


class _Bars(Progress):
    def __init__(self) -> None:
        from rich import progress

        self.display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )

    @contextmanager
    def step(self, label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        task = self.display.add_task(printable(label), total=total)
        yield lambda amount: self.display.advance(task, amount)
        self.display.remove_task(task)


@contextmanager
def bars() -> Iterator[Progress]:
    from proxymine.cli.compiling import watching_compilation

    if sys.stderr.isatty():
        progress = _Bars()
        with progress.display, watching_compilation(progress):
            yield progress
    else:
        with watching_compilation(lines := _Lines()):
            yield lines


def save(result: "Result", out: Path) -> None:
    with bars() as progress, progress.step("Writing the report"):
        result.save(out)


def show_summary(record: "Record", out: Path) -> None:
    """About thirty lines: the gap, the causes, the claimant. The report has the rest."""
    from proxymine.report.phrases import labelled
    from proxymine.report.summary import with_causes_shown

    with labelled(record):
        _show_summary(with_causes_shown(record), out)


def _show_summary(record: "Record", out: Path) -> None:
    from rich.text import Text

    from proxymine.report.wording import cautions, gap_lines, verdict

    screen, use, warnings = console(), record.use, cautions(record)
    gap = " ".join(gap_lines(record))
    gap_leads = gap and not (use and record.characteristics)  # no use was tested, so the gap is the result
    opening = [(gap, "bold" if gap_leads else ""), (verdict(record), "" if gap_leads else "bold")]
    if any(cause.kind == "input" for cause in record.causes):
        opening.reverse()  # direct use is said first
    for place, (words, style) in enumerate(one for one in opening if one[0]):
        if place:
            screen.print()
        _say(screen, words, style=style)
    entries = [
        (Text.assemble(f"{name} ", ("no flag" if flag == "none" else flag.upper(), FLAG_STYLES[flag])), lines)
        for name, flag, lines in _entries(record)
    ]
    if entries:
        screen.print()
    margin = max((len(label) + 2 for label, _ in entries), default=0)
    for label, lines in entries:
        for place, line in enumerate(filter(None, lines)):
            _say(screen, line, margin=margin, label=None if place else label)
    screen.print()
    for line in (*_remainder(record), *_claimant(record), *(f"Warning: {one}" for one in warnings[:SHOWN_WARNINGS])):
        _say(screen, line)
    if len(warnings) > SHOWN_WARNINGS:
        screen.print(f"More warnings in the report: {len(warnings) - SHOWN_WARNINGS}.")
    files = f"Report: {out / 'report.html'}\nRecord: {out / 'findings.json'}"
    if record.settings.affected_rows and use:
        files += f"\nAffected rows: {out / 'affected.csv'}"
    screen.print(printable(files), soft_wrap=True)


def _say(screen: "Console", words: str, *, style: str = "", margin: int = 0, label: "Text | None" = None) -> None:
    """Wrapped between words, with ``label`` in the margin. Rich alone would leave spaces at the ends of lines."""
    from rich.text import Text

    text = Text(printable(words.replace("\n", " ")), style)
    for line in text.wrap(screen, max(screen.width - margin, 10), overflow="fold"):
        line.rstrip()
        start, label = label or Text(), None
        screen.print(Text.assemble(start, " " * (margin - len(start)), line), soft_wrap=True)


def _entries(record: "Record") -> Iterator[tuple[str, str, list[str]]]:
    """Each flagged cause by its simplest rule, then the user's own rules. With no flag, the first findings."""
    from proxymine.report.causes import findings_of, flagged_causes
    from proxymine.report.wording import cause_summary

    for cause in flagged_causes(record)[:SHOWN_CAUSES]:
        if cause.kind != "rule":
            yield cause.id, cause.flag, [cause_summary(cause, record)]
            continue
        lead, *others = findings_of(cause, record)
        also = [f"also {_link(one)}" for one in others if one.flag == cause.flag][:1]
        yield cause.id, cause.flag, [f"{_link(lead)} [{lead.id}]", *_details(lead, record), *also]
    for finding in _unflagged_shown(record):
        yield finding.id, finding.flag, [_link(finding), *_details(finding, record)]


def _unflagged_shown(record: "Record") -> list["Finding"]:
    flagged = any(cause.flag != "none" for cause in record.causes)
    wanted = (one for one in record.findings if one.flag == "none" and (one.origin == "user" or not flagged))
    return sorted(wanted, key=lambda one: one.origin != "user")[:SHOWN_FINDINGS]


def _link(finding: "Finding") -> str:
    from proxymine.report.numbers import count
    from proxymine.report.phrases import rule_text

    exact = finding.grade in ("near-deterministic", "too-few-rows")
    link: str = finding.link if exact else "more often" if finding.link == "only" else "less often"
    if finding.grade == "unsupported" and finding.strength_bound <= 0:
        link = f"tested as {finding.link}"
    apart = f" ({count(finding.exceptions, 'exception')})" if exact and finding.exceptions else ""
    return f"{_clipped(rule_text(finding))}: {link} {_group(finding)}{apart}"


def _clipped(rule: str) -> str:
    """Cut between words, unless that would leave too little."""
    if len(rule) <= LONGEST_RULE:
        return rule
    end = rule.rfind(" ", LONGEST_RULE // 2, LONGEST_RULE - 3)
    return f"{rule[:end]} ..." if end > 0 else f"{rule[: LONGEST_RULE - 3]}..."


def _group(finding: "Finding") -> str:
    from proxymine.report.phrases import label, relabelled, value_label

    name, column = str(finding.group), finding.protected
    plain = relabelled(name, [column]) if column in name.split() else f"{label(column)} = {name}"
    return value_label(column, finding.group) or plain


def _details(finding: "Finding", record: "Record") -> tuple[str, ...]:
    from proxymine.report.wording import caution, ungraded_sentence

    rates = ungraded_sentence(finding, record) if finding.grade == "unsupported" else ""
    return _standing(finding, record), rates, caution(finding.use)


def _standing(finding: "Finding", record: "Record") -> str:
    from proxymine.findings.flags import telling_direction
    from proxymine.report.gaps import on_record
    from proxymine.report.numbers import count, score_points, share
    from proxymine.report.wording import harmed, slight_use, use_name

    use = finding.use
    said = count(finding.rows, "row")
    said = said if finding.grade == "unsupported" else f"{finding.grade}, {said}"
    level = f" for {_clipped(use.level)}" if use.level else ""
    if use.verdict == "shown":
        test = telling_direction(finding) if record.model and record.model.points else None
        effect = test.effect.value if test else 0
        cost = f"; {'it' if effect < 0 else 'not meeting it'} costs {score_points(effect)}" if effect else ""
        return f"{said}; use shown{level}, harming {harmed(finding, record, recorded=True)}{cost}"
    if use.responds:
        return f"{said}; used{level}, {slight_use(use)}"
    if record.use:
        return f"{said}; use {use_name(use).lower()}{level}"
    if use.observed and use.observed.meeting.rows and use.observed.not_meeting.rows:
        inside, outside = (share(one.favourable, one.rows) for one in (use.observed.meeting, use.observed.not_meeting))
        said += f"; observed: {inside} favourable inside it, {outside} outside"
    if (seen := use.among_similar) and seen.difference is not None and seen.interval:
        size = on_record(abs(seen.difference), record) + " points" * bool(record.decisions)
        clear = seen.interval[0] * seen.interval[1] > 0
        said += "; observed among similar people: "
        said += f"{size} {'worse' if seen.difference < 0 else 'better'}" if clear else "no clear difference"
    return said


def _remainder(record: "Record") -> Iterator[str]:
    from proxymine.report.phrases import listed
    from proxymine.report.wording import BELOW, SIZE_UNSETTLED, is_unsettled, use_name

    causes = [cause for cause in record.causes if cause.flag != "none"]
    leading = [record.findings[cause.findings[0]] for cause in causes[:SHOWN_CAUSES] if cause.kind == "rule"]
    rest = [
        one for one in record.findings if one.id not in {shown.id for shown in (*leading, *_unflagged_shown(record))}
    ]
    said = [f"Flagged causes that are not shown here: {len(causes) - SHOWN_CAUSES}."] if causes[SHOWN_CAUSES:] else []
    said += [f"The report has {len(rest)} more finding{'s' * (len(rest) > 1)}."] if rest else []
    for opening, findings in (
        ("Use is inconclusive, which is no all-clear, for", [one for one in record.findings if is_unsettled(one.use)]),
        *((f"{name}:", [one for one in rest if use_name(one.use) == name]) for name in (SIZE_UNSETTLED, BELOW)),
        ("Changed rows break a relation (declare it with --linked) in", [one for one in rest if one.use.broken]),
    ):
        if findings:
            said.append(f"{opening} {listed([one.id for one in findings], most=8)}.")
    if said:
        yield " ".join(said)


def _claimant(record: "Record") -> Iterator[str]:
    from proxymine.report.numbers import amounts_apart
    from proxymine.report.worst import no_worse, worst_case

    if record.use is None or (claimant := record.use.claimant) is None:
        return
    worst = worst_case(record)
    real, other = amounts_apart(claimant.actual.score, (worst.result.but_for if worst else claimant.actual).score)
    line = f"Claimant ({claimant.text}): {_outcome(claimant.actual, real)}."
    if worst:
        yield f"{line} But for {worst.label} (given {worst.result.text}): {_outcome(worst.result.but_for, other)}."
    else:
        yield f"{line} {no_worse(record)}"


def _outcome(outcome: "Outcome", score: str) -> str:
    decision = "" if outcome.favourable is None else ", favourable" if outcome.favourable else ", unfavourable"
    return f"score {score}{decision}"


def show_queries(key: "Key", out: Path) -> None:
    from proxymine.report.numbers import count

    screen, tests = console(), sum(bool(plan.trials) for plan in key.plans)
    screen.print(f"Wrote {count(len(key.order), 'query row')}, to test {count(tests, 'rule')}.", style="bold")
    if not key.plans:
        screen.print("The search found no rule that is a proxy, so the file tests the columns themselves.")
    if waiting := sum(plan.lacking for plan in key.plans):
        screen.print(f"For lack of room, {count(waiting, 'rule')} must wait for a second file or a larger budget.")
    screen.print(printable(f"They hold real people's values in these columns: {', '.join(key.sent.header[1:-1])}."))
    for warning in (*key.warnings, *key.groundwork.warnings):
        screen.print(printable(f"Warning: {warning}"))
    show_steps(out)


def show_steps(exchange: Path) -> None:
    from proxymine.exchange.key import KEY_FILE
    from proxymine.exchange.write import SEND_FOLDER

    steps = (
        f"\nSend: {exchange / SEND_FOLDER}\nKeep to yourself: {exchange / KEY_FILE}\n"
        f"Then: proxymine finish {shlex.quote(str(exchange))} RETURNED.csv --out DIR"
    )
    console().print(printable(steps), soft_wrap=True)
