"""The pre-deployment gate: running a check, and accepting what it found."""

import sys
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from datetime import date
from hashlib import sha256
from pathlib import Path

from proxymine.analyses.causal.audit import audit_opened
from proxymine.dataset.dataset import open_dataset
from proxymine.errors import InputError, suggest
from proxymine.gate.baseline import Baseline, read_baseline, write_baseline
from proxymine.gate.causes import CauseEntry, cause_entry, is_open, subjects
from proxymine.gate.comparison import COMPARISON_FILE, Comparison, compare, read_comparison
from proxymine.gate.config import Config, names_module
from proxymine.gate.decision import CheckResult, decide
from proxymine.gate.gaps import FEWEST_HELD, GapEntry, gap_entries
from proxymine.gate.text import render_junit, render_markdown
from proxymine.pipeline import audit_dataset
from proxymine.plumbing.files import check_outputs, write_files
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.record.causes import Cause
from proxymine.record.record import Command, Record, is_broken, is_incomplete
from proxymine.record.storage import RECORD_FILE, check_against, read_record, type_adapter
from proxymine.report.formats import SAVED, check_named_output
from proxymine.report.result import Result, safe_folder
from proxymine.report.summary import with_causes_shown


def check(config: Config, out: Path | None, progress: Progress = SILENT) -> tuple[CheckResult, Path | None]:
    """Run the gate and write its files. Returns the outcome, and the folder that holds the record and report."""
    if config.data is None:
        raise InputError('No table is named. Set data = "FILE" in the configuration.')
    if not config.settings.protected and not config.settings.estimated:
        raise InputError('No protected column is named. Set protected = ["COL"] in the configuration.')
    baseline = _load_baseline(config, config.settings.where, must_exist=config.baseline is not None)
    _check_outputs(config, out)
    if (names_module(config.model) or names_module(config.against)) and str(config.folder.resolve()) not in sys.path:
        sys.path.append(str(config.folder.resolve()))
    result, comparison = _audit(config, baseline, progress)
    record = result.record
    if out:
        with progress.step("Writing the report"):
            result.save(out := safe_folder(record, out))
            write_files(out, {COMPARISON_FILE: type_adapter(Comparison).dump_json(comparison)})
    outcome = decide(record, config, baseline, date.today(), comparison)
    for file, render in ((config.junit, render_junit), (config.markdown, render_markdown)):
        if file:
            check_against(record, [file])
            write_files(file.parent, {file.name: render(outcome)})
    return outcome, out


def _audit(config: Config, baseline: Baseline, progress: Progress) -> tuple[Result, Comparison]:
    """Audit the model, and compare it with the baseline and with the model in service, on one search."""
    command: Command = "mine" if config.model is None else "audit"
    with open_dataset(config.data, config.settings, progress) as dataset:
        result, search = audit_opened(command, dataset, config.model, progress)
        in_service = None
        if config.against is not None and not is_incomplete(result.record):
            loader = copy(dataset)
            if config.against_threshold is not None:
                loader.settings = replace(dataset.settings, threshold=config.against_threshold)
            with loader.load(config.against, progress) as scorer:
                in_service = audit_dataset(dataset, search, scorer, progress)
        return result, compare(dataset, result, baseline, in_service)


def accept(config: Config, ids: Sequence[str] | None, reason: str, expires: date | None) -> list[CauseEntry]:
    """Accept causes of the last check, and note its other causes and its gaps. No ``ids`` means all unreviewed."""
    today = date.today()
    if not reason.strip():
        raise InputError("The reason is empty. Say why the findings are accepted.")
    if expires and expires < today:
        raise InputError(f"The expiry, {expires}, has already passed. Give a later date.")
    if not (config.out_folder / RECORD_FILE).is_file():
        raise InputError(f"There is no record in {config.out_folder}.", "Run 'proxymine check' first, or give {out}.")
    record = read_record(config.out_folder)
    if is_broken(record):
        raise InputError("The model failed in that run, so there is nothing to review. Mend it, and check again.")
    baseline = _load_baseline(config, record.settings.where, must_exist=False)
    comparison = read_comparison(config.out_folder, record)
    outcome = decide(record := with_causes_shown(record), config, baseline, today, comparison)
    items = {item.cause.id: item for item in outcome.items}
    if ids is None:
        chosen = [item.cause for item in outcome.items if item.standing != "accepted"]
    else:
        chosen = [_cause_to_accept(record, name) for name in map(str.upper, ids)]
    entries, accepted = [], []
    for cause in record.causes:
        entry, item = cause_entry(cause, record), items.get(cause.id)
        old_entries = [old for old in baseline.causes if old.key == entry.key]
        held, hashes = any(old.reason or ids for old in old_entries), comparison.fingerprints.get(cause.id, ())
        entry = replace(entry, fingerprints=hashes, tolerance=old_entries[0].tolerance if old_entries else None)
        if cause in chosen:
            accepted.append(replace(entry, reason=reason.strip(), reviewed=today, expires=expires))
        elif item and item.standing == "accepted" and isinstance(review := item.entry, CauseEntry) and not held:
            # It was reviewed under other columns. An entry of its own with no reason would displace that review.
            entries.append(replace(entry, reason=review.reason, reviewed=review.reviewed, expires=review.expires))
        elif not (held or (item and item.standing == "steady")):
            entries.append(entry)
    packed = comparison.decisions
    decisions = {sha256(packed.encode()).hexdigest()[:8]: packed} if packed else {}
    gaps = _gaps_to_write(outcome, baseline, reason.strip() if ids is None else None)
    name = next(iter(decisions), None)
    gaps = [replace(gap, decisions=name, batches=comparison.batches.get(gap.name)) for gap in gaps]
    new = Baseline((*accepted, *entries), tuple(gaps), decisions, record.settings.where)
    write_baseline(config.baseline_file, new, outcome.uncompared if ids is None else ())
    return accepted


def _gaps_to_write(outcome: CheckResult, baseline: Baseline, reason: str | None) -> list[GapEntry]:
    """The gaps that are new, or failed and now have a reason. The rest keep their entries, so none widens unseen."""
    held = {(old.key, old.unit) for old in baseline.gaps}
    gaps = {gap.key: gap for gap in gap_entries(outcome.record, FEWEST_HELD) if (gap.key, gap.unit) not in held}
    for change in outcome.gaps:
        unpaired = change.shift is None and change.then.table == change.now.table
        if unpaired and abs(change.now.gap) <= abs(change.then.gap):  # so that the next check can be paired
            gaps[change.now.key] = change.now
    failed = {failure.name for failure in outcome.gap_failures if failure.acceptable and reason}
    for change in (*outcome.against, *outcome.gaps):
        if change.then.name in failed:
            gaps[change.now.key] = replace(change.now, reason=reason)
    return list(gaps.values())


def _load_baseline(config: Config, where: str | None, *, must_exist: bool) -> Baseline:
    """Reads the baseline. One that was accepted on another pool describes other people, and is refused."""
    if not (must_exist or config.baseline_file.exists()):
        return Baseline()
    baseline = read_baseline(config.baseline_file)
    if baseline.where != where:
        then, now = (f"the pool {rule!r}" if rule else "the whole table" for rule in (baseline.where, where))
        raise InputError(
            f"{config.baseline_file} was accepted on {then}, and this check is of {now}.",
            "Give the same {where}, or move that file away and accept again.",
        )
    return baseline


def _check_outputs(config: Config, out: Path | None) -> None:
    """Refuses, before the run, any output that would replace an input or another output."""
    files = [file for file in (config.junit, config.markdown) if file]
    saved = [out / name for name in (*SAVED, COMPARISON_FILE)] if out else []
    for index, file in enumerate(files):
        check_named_output(file)
        if file.resolve() in [other.resolve() for other in (*saved, *files[:index])] or file.is_dir():
            raise InputError(f"Cannot write a summary to {file}, which is in use for something else. Name a new file.")
    inputs = config.file, config.baseline_file, config.data, config.model, config.against, config.settings.graph
    check_outputs([*saved, *files], inputs)


def _cause_to_accept(record: Record, name: str) -> Cause:
    causes = {own: cause for cause in record.causes for own in (cause.id, *dict(subjects(cause, record)))}
    if name not in causes:
        raise InputError(f"The last check has no finding {name!r}. {suggest('', causes) if causes else ''}".strip())
    if causes[name].flag == "none" and not any(is_open(subject) for _, subject in subjects(causes[name], record)):
        raise InputError(f"{name} is neither flagged nor unsettled, so it needs no entry. Leave it out.")
    return causes[name]
