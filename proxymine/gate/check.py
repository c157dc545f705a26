"""The pre-deployment gate: checking, accepting findings, and starting a configuration."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from proxymine.analyses.causal.audit import audit_with_causes
from proxymine.data.store import LocalStore
from proxymine.dataset.dataset import load_with_variables
from proxymine.errors import InputError, suggest
from proxymine.gate.accepted import CauseEntry, cause_entry
from proxymine.gate.baseline import Baseline, read_baseline, write_baseline
from proxymine.gate.config import Config, move_paths, names_module
from proxymine.gate.decision import CheckResult, decide
from proxymine.gate.gaps import gap_changes, gap_entries
from proxymine.gate.junit import render_junit
from proxymine.gate.markdown import render_summary
from proxymine.gate.subjects import Subject, ids_of, is_judged, is_open, is_unsettled, subjects
from proxymine.gate.template import config_text, likely_protected
from proxymine.models.connection import TOKEN, public_url
from proxymine.plumbing.files import check_outputs, write_files
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.record.causes import Cause
from proxymine.record.record import Command, Record, is_broken
from proxymine.record.storage import RECORD_FILE, check_against, read_record
from proxymine.report.formats import SAVED, check_named_output
from proxymine.report.result import safe_folder
from proxymine.report.summary import with_causes_shown
from proxymine.search.table import SearchTable
from proxymine.settings.given import make_settings


def check(config: Config, out: Path | None, progress: Progress = SILENT) -> tuple[CheckResult, Path | None]:
    """The outcome, and the folder in which the record and report were saved."""
    if config.data is None:
        raise InputError('No table is named. Set data = "FILE" in the configuration.')
    if not config.settings.protected and not config.settings.estimated:
        raise InputError('No protected column is named. Set protected = ["COL"] in the configuration.')
    baseline = _baseline(config, must_exist=config.baseline is not None)
    _check_outputs(config, out)
    if names_module(config.model) and str(config.folder.resolve()) not in sys.path:
        sys.path.append(str(config.folder.resolve()))
    command: Command = "mine" if config.model is None else "audit"
    result = audit_with_causes(command, config.data, config.settings, config.model, progress)
    record = result.record
    if out:
        with progress.step("Writing the report"):
            result.save(out := safe_folder(record, out))
    outcome = decide(record, config.fail_on, config.limits, baseline, date.today())
    for file, render in ((config.junit, render_junit), (config.markdown, render_summary)):
        if file:
            check_against(record, [file])
            write_files(file.parent, {file.name: render(outcome)})
    return outcome, out


def accept(config: Config, ids: Sequence[str] | None, reason: str, expires: date | None) -> list[CauseEntry]:
    """Accept causes of the last check, and note its other causes and its gaps. No ``ids`` means all that failed."""
    today = date.today()
    if not reason.strip():
        raise InputError("The reason is empty. Say why the findings are accepted.")
    if expires and expires < today:
        raise InputError(f"The expiry, {expires}, has already passed. Give a later date.")
    if not (config.out_folder / RECORD_FILE).is_file():
        raise InputError(f"There is no record in {config.out_folder}. Run 'proxymine check' first, or give --out.")
    record = read_record(config.out_folder)
    if is_broken(record):
        raise InputError("The model failed in that run, so there is nothing to review. Mend it, and check again.")
    record, baseline = with_causes_shown(record), _baseline(config, must_exist=False)
    widened = set()
    if ids is None:
        # Entries that still hold keep their own reason and expiry.
        outcome = decide(record, config.fail_on, config.limits, baseline, today)
        chosen = [item.cause for item in outcome.items if item.status != "passed"]
        widened = {failure.name for failure in outcome.gap_failures if failure.acceptable}
    else:
        chosen = [_open_cause(record, name) for name in map(str.upper, ids)]
    entries, accepted = [], []
    for cause in record.causes:
        entry = cause_entry(cause, record, unsettled=any(map(is_unsettled, filter(is_judged, _rules(cause, record)))))
        if cause in chosen:
            accepted.append(replace(entry, reason=reason.strip(), reviewed=today, expires=expires))
        elif not any(old.key == entry.key and not old.scope and (old.reason or ids) for old in baseline.causes):
            entries.append(entry)
    # A gap that passed keeps its entry, or a series of reviews could widen it unseen.
    gaps = [
        gap
        for gap in gap_entries(record)
        if not any(gap.key == old.key and gap.unit == old.unit for old in baseline.gaps)
    ]
    gaps += [
        replace(change.now, reason=reason.strip())
        for change in gap_changes(baseline.gaps, record)
        if change.then.name in widened
    ]
    write_baseline(config.baseline_file, [*accepted, *entries], gaps)
    return accepted


def init(path: Path, given: Mapping[str, Any], settings: Mapping[str, Any]) -> list[str]:
    """Write a configuration. Returns the protected columns that were guessed from their names, if none were given."""
    if os.path.lexists(path):
        raise InputError(f"{path} exists already. Edit it, or name another file with --config.")
    model = given.get("model") or ""
    if model.startswith(("http://", "https://")) and public_url(model) != model:
        raise InputError(
            f"The model's URL holds a password or a query, and {path} is meant to be committed. "
            f"Give the URL without them, and put any token in {TOKEN}."
        )
    checked = make_settings(settings)
    table = load_with_variables(given["data"], checked)
    if checked.protected:
        SearchTable(LocalStore(table), checked)  # refuses a misspelt column now
    guessed = [] if checked.protected else likely_protected(table)
    values = {name: value for name, value in given.items() if value is not None}
    values |= {name: getattr(checked, name) for name, value in settings.items() if value is not None}
    values["protected"] = checked.protected or guessed
    moved = move_paths(values, lambda text: _relative(text, path.parent))
    write_files(path.parent, {path.name: config_text(table, moved)})
    return guessed


def _baseline(config: Config, *, must_exist: bool) -> Baseline:
    return read_baseline(config.baseline_file) if must_exist or config.baseline_file.exists() else Baseline()


def _check_outputs(config: Config, out: Path | None) -> None:
    files = [file for file in (config.junit, config.markdown) if file]
    saved = [out / name for name in SAVED] if out else []
    for index, file in enumerate(files):
        check_named_output(file)
        if file.resolve() in [other.resolve() for other in (*saved, *files[:index])] or file.is_dir():
            raise InputError(f"Cannot write a summary to {file}, which is in use for something else. Name a new file.")
    check_outputs(
        [*saved, *files], [config.file, config.baseline_file, config.data, config.model, config.settings.graph]
    )


def _rules(cause: Cause, record: Record) -> list[Subject]:
    return [rule for _, rule in subjects(cause, record)]


def _open_cause(record: Record, name: str) -> Cause:
    causes = {own: cause for cause in record.causes for own in (cause.id, *ids_of(cause, record))}
    if name not in causes:
        raise InputError(f"The last check has no finding {name!r}. {suggest('', causes) if causes else ''}".strip())
    if causes[name].flag == "none" and not any(map(is_open, _rules(causes[name], record))):
        raise InputError(f"{name} is neither flagged nor unsettled, so it needs no entry. Leave it out.")
    return causes[name]


def _relative(text: str, folder: Path) -> str:
    try:
        return Path(os.path.relpath(os.path.expanduser(text), folder)).as_posix()  # noqa: PTH111
    except ValueError:  # on another drive
        return text
