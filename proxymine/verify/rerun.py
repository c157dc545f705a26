"""Rerunning a saved record. The record is untrusted: it may propose what to run, and only the user may permit it."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from proxymine.analyses.causal import run as causal
from proxymine.analyses.causal.audit import audit_with_causes
from proxymine.analyses.demo import MODEL_SOURCE, adult_path, demo_model
from proxymine.analyses.individual import run as individual
from proxymine.analyses.tradeoffs import run as tradeoffs
from proxymine.data.relocate import candidates, find_unchanged, sha256_of
from proxymine.data.results import DataSummary
from proxymine.errors import InputError, ModelError
from proxymine.exchange.finish import finish
from proxymine.exchange.planning import prepare_queries
from proxymine.notices import Notice, Setting, as_flag
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.record.record import Record
from proxymine.record.storage import read_saved
from proxymine.settings.declared import NEED_PERMISSION, Settings
from proxymine.settings.given import make_settings
from proxymine.verify.comparison import ComparedPart, Verification, compare
from proxymine.verify.differences import Difference


@dataclass(frozen=True)
class Rerun:
    """A record, with the JSON that it was read from, and what the user has permitted for running it again."""

    record: Record
    content: dict[str, Any]
    settings: Settings
    data: Any
    model: Any
    second: str | None
    """The second returned file of a query exchange."""


def permit(path: Path, given: Mapping[str, Any], ask: Callable[[str], bool] | None = None) -> Rerun:
    """Read a record and settle what may be run, from what the user has ``given`` or answers to ``ask``."""
    record, content = read_saved(path)
    permitted = {name: value for name, value in given.items() if value is not None}
    _check_named(record, permitted.get("model"), permitted.get("second"))
    if record.exchange:  # there the budget shaped a file, and nothing is called
        permitted.setdefault("query_budget", record.settings.query_budget)
    asked = {name: value for name, value in _proposals(record).items() if name not in permitted}
    data, vouched_for = permitted.get("data"), True
    if data is None:
        data, vouched_for = _find_data(record.data, path if path.is_dir() else path.parent)
    if asked:
        _get_permission(asked, data, record, ask)
    permitted |= asked
    if not vouched_for and "://" in str(permitted.get("model")):
        # Otherwise a record could name any file on this machine, and have its rows sent out.
        raise InputError(
            f"The record points to {str(data)!r}, whose hash is not the recorded one, so its rows were not sent to "
            "the endpoint.",
            "To send them, name the file with {data}.",
        )
    settings = make_settings(vars(record.settings) | {item.name: permitted.get(item.name) for item in NEED_PERMISSION})
    return Rerun(record, content, settings, data, permitted.get("model"), permitted.get("second"))


def verify(rerun: Rerun, progress: Progress = SILENT) -> Verification:
    """Runs the record again and compares the two. If the rerun fails, a changed table is still reported."""
    record = rerun.record
    is_demo = rerun.model is None and record.model is not None  # any other model has been named by now
    try:
        fresh = _run_again(rerun, demo_model(progress) if is_demo else rerun.model, progress)
        if fresh.model_error and not record.model_error:
            raise ModelError.of("{}\nThe model could not be scored, so nothing was verified.", fresh.model_error)
    except InputError as error:
        if record.data.in_memory or (now := sha256_of(Path(rerun.data))) in (None, record.data.sha256):
            raise
        data = ComparedPart("data", (Difference("data.sha256", record.data.sha256, str(now)),))
        return Verification((data, ComparedPart("findings", (), f"The rerun failed: {error}", compared=False)))
    return compare(record, rerun.content, fresh)


def _run_again(rerun: Rerun, model: Any, progress: Progress) -> Record:
    if exchange := rerun.record.exchange:  # its files follow from the table and the first answers, so are made again
        data = None if exchange.follow_up == "no-table" else rerun.data
        result, second = finish(prepare_queries(rerun.data, rerun.settings, progress), Path(model), data=data)
        return (finish(second, Path(rerun.second))[0] if second and rerun.second else result).record
    command = rerun.record.command
    if command == "mine" or command == "audit":
        return audit_with_causes(command, rerun.data, rerun.settings, model, progress).record
    again = {"counterfactual": causal.rerun, "individual": individual.rerun, "tradeoffs": tradeoffs.rerun}[command]
    return again(rerun.record, rerun.data, rerun.settings, model, progress)


def _check_named(record: Record, model: Any, second: str | None) -> None:
    """Refuses to go on unless the user has named each file that the record cannot point to."""
    if record.command == "mine" and (model is not None or record.model is not None):
        remedy = "Leave out {model}." if model is not None else "Yet it describes one, so it has been altered."
        raise InputError("The record is of 'proxymine mine', which tests no model.", remedy)
    if record.exchange and model is None:
        raise InputError("The record was finished from a returned file of scores.", "Name that file with {model}.")
    if record.model and not record.model.source and model is None:
        raise InputError("The record does not say where its model is kept.", "Name the model with {model}.")
    if record.exchange and record.exchange.second and second is None:
        raise InputError("The record was finished from a second returned file too.", "Name that file with {second}.")


def _proposals(record: Record) -> dict[str, Any]:
    """What the record names that would run code or reach outside. It cannot propose to trust a pickle."""
    source = record.model and record.model.source
    named = {"model": source} if source and source != MODEL_SOURCE else {}
    for item in NEED_PERMISSION:
        if item.type is not bool and (value := getattr(record.settings, item.name)) != item.default:
            named[item.name] = value
    return named


def _find_data(summary: DataSummary, folder: Path) -> tuple[Path, bool]:
    """The recorded table, and whether its hash is the recorded one. An unchanged copy is preferred."""
    if summary.in_memory:
        raise InputError("The record was made from a table in memory.", "Save that table, and name it with {data}.")
    folders = folder, folder / ".."
    if unchanged := find_unchanged(summary, folders, [adult_path()]):
        return unchanged, True
    if not (present := candidates(summary, folders)):
        raise InputError(f"Cannot find the record's table, {summary.source or summary.name!r}.", "Name it with {data}.")
    return present[0], False


def _get_permission(asked: Mapping[str, Any], data: Any, record: Record, ask: Callable[[str], bool] | None) -> None:
    """Shows what the record names and asks for a yes. Without one it raises, naming the flags that would permit it."""
    flags = {as_flag(Setting(name)): value for name, value in asked.items()}
    # As literals, so that a line break or an invisible character cannot disguise a value.
    listing = "".join(f"  {flag[2:]}: {value!a}\n" for flag, value in flags.items())
    warning = f"The record names:\n{listing}Using these may run their code, or send them rows of {str(data)!a} and any "
    warning += "token in PROXYMINE_TOKEN."
    if ask and ask(f"{warning} Go ahead?"):
        return
    words = shlex.join(f"{flag}={value}" for flag, value in flags.items())
    remedy = f"add: {words}" if words.isprintable() else f"give your own {' and '.join(flags)}."
    pickle = Notice.of("\nA pickle or joblib file needs {trust_pickle} as well.") * record.settings.trust_pickle
    raise InputError(f"Nothing was run. {warning} A record cannot permit that. If you trust them, {remedy}{pickle}")
