"""The folder of an exchange: what is sent to the model's holder, and the key that stays."""

import textwrap
from itertools import count
from pathlib import Path

from proxymine.data.export import defuse
from proxymine.errors import InputError
from proxymine.exchange.key import KEY_FILE, Key, read_key
from proxymine.exchange.query_file import FORMAT
from proxymine.models.labels import DIRECTIONS
from proxymine.plumbing.files import write_files

SEND_FOLDER, QUERY_FILE, NOTE_FILE = "send", "queries.csv", "instructions.txt"
SECOND_FOLDER, WITHDRAWN_FILE = "second", "withdrawn.txt"
WITHDRAWN = (
    "This second query file is withdrawn: it was planned from answers to the first file that have since been replaced, "
    "and would bring them back. Use the newer second file, if one was offered. If the earlier answers were right, "
    "finish the first file with them again."
)


def check_unused(folder: Path) -> None:
    if (folder / KEY_FILE).exists():
        raise InputError(
            f"{folder} already holds a key, and without it the answers to its query file could not be read. "
            "Choose another folder, or delete that one yourself."
        )


def write_exchange(key: Key, folder: Path) -> None:
    """Write the files to send, and then the key, so that a folder with a key is complete."""
    check_unused(folder)
    write_files(folder / SEND_FOLDER, {QUERY_FILE: key.sent.text, NOTE_FILE: instructions(key, QUERY_FILE)})
    write_files(folder, {KEY_FILE: key.to_json()})


def write_second(key: Key, beside: Path) -> Path:
    """Write a second exchange and return its folder. A different one may have been sent, so it is never replaced."""
    for number in count(1):
        folder = beside / (SECOND_FOLDER if number == 1 else f"{SECOND_FOLDER}-{number}")
        if not (folder / KEY_FILE).exists():
            write_exchange(key, folder)
        if (folder / KEY_FILE).read_bytes() == key.to_json().encode():
            break
    return folder


def withdraw_outdated(beside: Path, queries_sha256: str, returned_sha256: str) -> None:
    """Of this query file's second exchanges, mark as withdrawn just those that were planned from other answers."""
    for file in beside.glob(f"{SECOND_FOLDER}*/{KEY_FILE}"):
        if (first := read_key(file).first) and first.sha256 == queries_sha256:
            if first.returned.sha256 == returned_sha256:
                file.with_name(WITHDRAWN_FILE).unlink(missing_ok=True)
            else:
                write_files(file.parent, {WITHDRAWN_FILE: WITHDRAWN + "\n"})


def instructions(key: Key, name: str) -> str:
    """The note that tells the model's holder how to score the query file called ``name``."""
    sent, favourable = key.sent, key.first.favourable if key.first else key.groundwork.settings.favourable
    answer = (
        "the model's score for that row, as a number and unrounded"
        if favourable in DIRECTIONS
        else "the model's decision for that row" + f", such as {favourable}" * ("," not in str(favourable))
    )
    steps = [
        "Run the model on every row, as it is run in practice and with the same version throughout. An empty cell "
        "is a missing value. Score every row, even one that looks unusual or repeats another.",
        "Score each row by itself. If the model ranks people against each other, give the score that it ranks by.",
        f"In the last column, {sent.header[-1]}, write {answer}.",
        f"Change nothing else, and keep the column {sent.header[0]}. Do not add, remove or sort rows.",
        "Return the file as CSV in UTF-8, with the name and version of the model and the date on which it was run.",
    ]
    guarded = [
        title
        for title, cells in zip(sent.header, zip(sent.header, *sent.rows, strict=True), strict=True)
        if any(cell.startswith("'") and defuse(cell[1:]) == cell for cell in set(cells))
    ]
    if guarded:
        steps.insert(
            0,
            f"In {', '.join(guarded)}, text that starts with =, +, - or @ has an apostrophe before it, so that no "
            "spreadsheet runs it as a formula. Remove that apostrophe before scoring.",
        )
    paragraphs = [
        f"How to score {name}",
        f"The file has {len(sent.rows):,} rows. Some are real records and some are not, so base no decision about a "
        "person on them. Treat the file as personal data.",
        f"It holds these columns: {', '.join(sent.header[1:-1])}. If the model needs another, ask for a new file.",
        *(f"{number}. {step}" for number, step in enumerate(steps, start=1)),
        "If you use a spreadsheet, import every column as text. Otherwise it may drop the zeros at the start of a "
        "code or shorten a long number, and the file will have to be scored again.",
        f"Query file format {FORMAT}. SHA-256 of the file as sent: {sent.sha256}",
    ]
    return "\n\n".join(textwrap.fill(paragraph, 78) for paragraph in paragraphs) + "\n"
