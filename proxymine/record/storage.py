"""findings.json: writing it, reading it back, and its schema."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from proxymine.errors import InputError
from proxymine.plumbing.files import check_outputs, finish_writing
from proxymine.record.record import Record

RECORD_FILE = "findings.json"
FORMAT = 1
_OLD_PLACEBOS = {"a meaningless word in its place": "replaced", "no word, for people given a meaningless one": "added"}


def to_json(record: Record) -> str:
    return json.dumps(record, default=_members, allow_nan=False, ensure_ascii=False, indent=1) + "\n"


@cache
def type_adapter(kind: Any) -> Any:
    """Pydantic's validator for a stored type. It is kept, since building one takes longer than reading a file."""
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def read_record(path: Path) -> Record:
    """Read a record from findings.json, or from the folder that holds it."""
    record = read_saved(path)[0]
    if any(place >= len(record.findings) for cause in record.causes for place in cause.findings):
        raise InputError(f"{path} lacks a finding that one of its causes names. Restore it from a copy, or run again.")
    return record


def read_saved(path: Path) -> tuple[Record, dict[str, Any]]:
    """The record, and the file's own JSON, with any keys that a record does not have."""
    from pydantic import ValidationError

    file = path / RECORD_FILE if path.is_dir() else path
    finish_writing(file.parent)
    try:
        content = json.loads(file.read_bytes(), parse_constant=_refuse_constant, object_hook=_migrated)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Name the folder that a run was saved in.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not JSON ({error}). Restore it from a copy, or run again.") from None
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise InputError(f"{file} is in format {version}, which a newer proxymine wrote. Upgrade proxymine to read it.")
    try:
        return type_adapter(Record).validate_python(content), content
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the top"
        raise InputError(
            f"{file} is not a proxymine record (at {place}: {first['msg']}). Restore it from a copy, or run again."
        ) from None


def check_against(record: Record, outputs: Sequence[Path], inputs: Iterable[object] = ()) -> None:
    """Refuse any output that would replace a file that the record was made from, or one of ``inputs``."""
    made_from, exchange = [part for part in (record.data, record.model) if part], record.exchange
    hashes = [part.sha256 for part in made_from]
    for sent in filter(None, (exchange, exchange and exchange.second)):
        hashes += [sent.queries_sha256, sent.returned_sha256]
    # The paths were written from where the run was made, which is most often a folder above its output.
    folders = {Path(), *(folder for output in outputs for folder in output.absolute().parents)}
    paths = [folder / part.source for part in made_from if part.source for folder in folders]
    check_outputs(outputs, [*inputs, *filter(os.path.isfile, paths), *(part.source for part in made_from)], hashes)


def schema() -> dict[str, Any]:
    generated = type_adapter(Record).json_schema()
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **generated, "title": RECORD_FILE}


def _migrated(part: dict[str, Any]) -> dict[str, Any]:
    """One object of a stored record, brought up to date. Before ``placebo`` was a key, only its text marked one."""
    if {"text", "effect", "gained"} <= part.keys() and (placebo := _OLD_PLACEBOS.get(str(part["text"]))):
        return {"placebo": placebo, **part}
    return part


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


def _members(value: Any) -> dict[str, Any]:
    if not is_dataclass(value):
        raise TypeError(f"A record cannot hold a {type(value).__name__}.")
    return {field.name: getattr(value, field.name) for field in fields(value)}


if __name__ == "__main__":
    print(json.dumps(schema(), indent=1))
