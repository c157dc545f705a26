"""The files that leave a case, and opening a case again from one of them."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from pydantic import TypeAdapter

from proxymine.analyses.outlines import outline_of
from proxymine.app.answers import Answers
from proxymine.app.case import Case, Contents, Result, safe_name
from proxymine.app.returned import cached_key
from proxymine.data.limits import check_unpacked
from proxymine.errors import InputError
from proxymine.exchange.key import KEY_FILE, NOTE_FILE, QUERY_FILE, instructions
from proxymine.record.storage import RECORD_FILE, read_record
from proxymine.report.formats import render

CASE_FILE = "case.json"
_CONTENTS = TypeAdapter(Contents)
cached_record = lru_cache(maxsize=4)(read_record)


def download(case: Case, what: str, number: int = 1) -> tuple[str, bytes]:
    """A file's name, which starts with the case's, and its content. ``number`` counts the case's query files."""
    name, content = _file(case, what, number)
    return f"{safe_name(case.title)} - {name}", content


def _file(case: Case, what: str, number: int) -> tuple[str, bytes]:
    if what == "case":
        files = {file: (case.folder / file).read_bytes() for file in _files_of(case.contents)}
        return "case.zip", _zipped({CASE_FILE: _CONTENTS.dump_json(case.contents, indent=1), **files})
    if what == "card":
        return case.card()
    if what in ("key", "queries"):
        file = case.folder / case.contents.queries[number - 1].file
        if what == "key":
            return f"key {number}.json", file.read_bytes()
        key = cached_key(file)
        return f"to send {number}.zip", _zipped({QUERY_FILE: key.sent.text, NOTE_FILE: instructions(key, QUERY_FILE)})
    if (report := case.contents.report) is None:
        raise LookupError("The case has no report.")
    if what == "record":
        return RECORD_FILE, (case.folder / report.file).read_bytes()
    if what == "alternative":
        return "alternative scorecard.csv", alternative_card(case).encode()
    filing = replace(case.contents.details, numbered=True)
    return f"report.{what}", render(cached_record(case.folder / report.file), what, outline_of, filing=filing)


def alternative_card(case: Case) -> str:
    """The changed scorecard that the report puts forward, if it does."""
    report = case.contents.report
    tradeoffs = cached_record(case.folder / report.file).tradeoffs if report else None
    return (tradeoffs.best.card or "") if tradeoffs and tradeoffs.best else ""


def open_saved(name: str, content: bytes, parent: Path) -> Case:
    """Opens a saved case, a record or the key of a query file, each as a case of its own."""
    case = Case(name, parent)
    try:
        if content.startswith(b"PK"):
            _unpack(case, name, content)
        elif "exchange_format" in json.loads(content):
            key = case.keep(KEY_FILE, content)
            table = cached_key(case.folder / key).groundwork.data.name
            case.contents = Contents(name=Path(table).stem, queries=(Result(key, Answers()),))
        else:
            record = case.keep(RECORD_FILE, content)
            table = cached_record(case.folder / record).data.name
            case.contents = Contents(name=Path(table).stem, report=Result(record, Answers()))
    except (ValueError, TypeError, LookupError, RuntimeError, OSError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{name} is not a case, a record or a key that this version of proxymine can open. If it is a table, "
            "bring it above."
        ) from error
    return case


def _unpack(case: Case, name: str, content: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_unpacked(name, sum(item.file_size for item in archive.infolist()), len(content))
        contents = _CONTENTS.validate_json(archive.read(CASE_FILE))
        if contents.case_format > case.contents.case_format:
            raise ValueError("A newer version saved the case.")
        archive.extractall(case.folder, _files_of(contents))
    for queries in contents.queries:
        cached_key(case.folder / queries.file)
    if contents.report:
        cached_record(case.folder / contents.report.file)
    case.contents = contents
    case.answer()  # another version may read the table differently


def _files_of(contents: Contents) -> list[str]:
    """The files that the case needs, which are not all that were ever brought to it."""
    results = [*filter(None, [contents.report]), *contents.queries]
    files = [contents.table, *(result.file for result in results)]
    for answers in (contents.answers, *(result.made_by for result in results)):
        files += [answers.card_file, answers.returned, answers.returned_table]
    return list(dict.fromkeys(filter(None, files)))


def _zipped(files: Mapping[str, str | bytes]) -> bytes:
    with zipfile.ZipFile(written := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return written.getvalue()
