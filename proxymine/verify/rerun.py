"""Rerunning a saved record."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from proxymine.analyses.causal import run as causal
from proxymine.analyses.causal.audit import audit_with_causes
from proxymine.analyses.demo import MODEL_SOURCE, adult_path, demo_model
from proxymine.analyses.individual import run as individual
from proxymine.analyses.tradeoffs import run as tradeoffs
from proxymine.errors import InputError, ModelError
from proxymine.exchange.finish import finish
from proxymine.exchange.planning import prepare_queries
from proxymine.notices import Notice
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.record.record import Record
from proxymine.record.storage import read_saved
from proxymine.settings.declared import Settings
from proxymine.verify.comparison import Verification, compare, cut_short, file_part
from proxymine.verify.plan import Request, find_data, requests, rerun_settings


@dataclass(frozen=True, kw_only=True)
class Rerun:
    """A record, and what the user has permitted for running it again."""

    record: Record
    content: dict[str, Any]
    data: Any
    model: Any
    settings: Settings
    second: str | None = None
    """The second returned file of a query exchange."""


def prepare(path: Path, given: Mapping[str, Any], ask: Callable[[str], bool] | None = None) -> Rerun:
    """Read a record and settle what may be run, from what the user has ``given`` or answers to ``ask``."""
    record, content = read_saved(path)
    permitted = {name: value for name, value in given.items() if value is not None}
    _check_model(record, permitted.get("model"))
    if record.exchange and record.exchange.second and "second" not in permitted:
        raise InputError("The record was finished from a second returned file too.", "Name that file with {second}.")
    if record.exchange:  # there the budget shaped a file, and nothing is called
        permitted.setdefault("query_budget", record.settings.query_budget)
    asked = [item for item in requests(record, permitted) if (item.name, item.value) != ("model", MODEL_SOURCE)]
    unchanged = True
    if "data" not in permitted:
        folder = path if path.is_dir() else path.parent
        permitted["data"], unchanged = find_data(record.data, folder, also=[adult_path()])
    if asked and not (ask and ask(_question(asked, permitted["data"]))):
        raise InputError(_refusal(asked, record))
    permitted |= {item.name: item.value for item in asked}
    if not unchanged and "://" in str(permitted.get("model")):
        # Otherwise a record could name any file on this machine, and have its rows sent out.
        raise InputError(
            f"The record points to {str(permitted['data'])!r}, whose hash is not the recorded one, so its rows were "
            "not sent to the endpoint.",
            "To send them, name the file with {data}.",
        )
    settings = rerun_settings(record, permitted)
    data, model, second = permitted["data"], permitted.get("model"), permitted.get("second")
    return Rerun(record=record, content=content, data=data, model=model, settings=settings, second=second)


def verify(rerun: Rerun, progress: Progress = SILENT) -> Verification:
    """Runs the record again and compares the two. If the rerun fails, a changed table is still reported."""
    record = rerun.record
    retrained = rerun.model is None and record.model is not None  # any other model has been named by now
    try:
        fresh = _run_again(rerun, demo_model(progress) if retrained else rerun.model, progress)
    except ModelError:
        raise
    except InputError as error:
        if partial := cut_short([file_part(record, Path(rerun.data))], str(error), record):
            return partial
        raise
    comparison = compare(record, rerun.content, fresh)
    if fresh.model_error and not record.model_error:
        if partial := cut_short(comparison.parts[:1], fresh.model_error, record):
            return partial
        raise ModelError.of("{}\nThe model could not be scored, so nothing was verified.", fresh.model_error)
    if not retrained:
        return comparison
    caveat = "It is the demo's own, trained again here, so it has no file to hash."
    parts = tuple(replace(part, caveat=caveat) if part.name == "model" else part for part in comparison.parts)
    return replace(
        comparison, parts=parts, places=tuple(place for place in comparison.places if place.place == "data.name")
    )


def _run_again(rerun: Rerun, model: Any, progress: Progress) -> Record:
    if rerun.record.exchange:
        return _finish_again(rerun, Path(model), progress)
    command = rerun.record.command
    if command == "mine" or command == "audit":
        return audit_with_causes(command, rerun.data, rerun.settings, model, progress).record
    again = {"counterfactual": causal.rerun, "individual": individual.rerun, "tradeoffs": tradeoffs.rerun}[command]
    return again(rerun.record, rerun.data, rerun.settings, model, progress)


def _finish_again(rerun: Rerun, returned: Path, progress: Progress) -> Record:
    """Finish a query exchange again. Its files follow from the table and the first answers, so are remade."""
    assert rerun.record.exchange
    data = None if rerun.record.exchange.follow_up == "no-table" else rerun.data
    result, second = finish(prepare_queries(rerun.data, rerun.settings, progress), returned, data=data)
    return (finish(second, Path(rerun.second))[0] if second and rerun.second else result).record


def _check_model(record: Record, model: Any) -> None:
    if record.command == "mine" and (model is not None or record.model is not None):
        remedy = "Leave out {model}." if model is not None else "Yet it describes one, so it has been altered."
        raise InputError("The record is of 'proxymine mine', which tests no model.", remedy)
    if record.exchange and model is None:
        raise InputError("The record was finished from a returned file of scores.", "Name that file with {model}.")
    if record.model and not record.model.source and model is None:
        raise InputError("The record does not say where its model is kept.", "Name the model with {model}.")


def _listing(asked: Sequence[Request]) -> str:
    # As a literal, so that a line break or an invisible character cannot disguise the value.
    return "\n".join(f"  {item.flag[2:]}: {item.value!a}" for item in asked)


def _question(asked: Sequence[Request], data: Any) -> str:
    return (
        f"The record names:\n{_listing(asked)}\nUsing these may run their code, or send them rows of {str(data)!a} "
        "and any token in PROXYMINE_TOKEN. Go ahead?"
    )


def _refusal(asked: Sequence[Request], record: Record) -> str:
    """Says that nothing was run, what the record needs permission for, and which flags would give it."""
    words = [word for item in asked for value in _texts(item.value) for word in _flag_words(item.flag, value)]
    plain = all(word.isprintable() for word in words)
    remedy = f"add: {shlex.join(words)}" if plain else f"give your own {' and '.join(item.flag for item in asked)}."
    pickle = (
        Notice.of("\nA pickle or joblib file needs {trust_pickle} as well.") if record.settings.trust_pickle else ""
    )
    return (
        f"Nothing was run. The record names:\n{_listing(asked)}\nUsing these may run their code or send data out, and "
        f"a record cannot permit that. If you trust them, {remedy}{pickle}"
    )


def _texts(value: Any) -> list[str]:
    return [str(item) for item in (value if isinstance(value, tuple) else (value,))]


def _flag_words(flag: str, value: str) -> list[str]:
    """Write a flag and its value, joined by = if the value could be read as a flag of its own."""
    return [f"{flag}={value}"] if value.startswith("-") else [flag, value]
