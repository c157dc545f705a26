"""The note that goes with a query file. It says nothing of what is being tested."""

import hashlib
import textwrap

from proxymine.data.export import defuse
from proxymine.exchange.key import Key
from proxymine.exchange.query_file import FORMAT
from proxymine.models.labels import DIRECTIONS


def instructions(key: Key, name: str) -> str:
    sent, favourable = key.sent, key.record.settings.favourable
    answer = (
        "the model's score for that row, as a number and unrounded"
        if favourable in DIRECTIONS
        else f"the model's decision for that row, such as {favourable}"
    )
    steps = [
        "Run the model on every row, as it is run in practice and with the same version throughout. An empty cell "
        "is a missing value. Score every row, even one that looks unusual or repeats another.",
        f"In the last column, {sent.header[-1]}, write {answer}.",
        f"Change nothing else, and keep the column {sent.header[0]}. Do not add, remove or sort rows.",
        "Return the file as CSV in UTF-8, with the name and version of the model and the date on which it was run.",
    ]
    guarded = [
        title
        for title, cells in zip(sent.header, zip(sent.header, *sent.rows, strict=True), strict=True)
        if any(cell.startswith("'") and defuse(cell[1:]) == cell for cell in cells)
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
        *(f"{number}. {step}" for number, step in enumerate(steps, start=1)),
        "If you use a spreadsheet, import every column as text. Otherwise it may drop the zeros at the start of a "
        "code or shorten a long number, and the file will have to be scored again.",
        f"Query file format {FORMAT}. SHA-256 of the file as sent: {hashlib.sha256(sent.text.encode()).hexdigest()}",
    ]
    return "\n\n".join(textwrap.fill(paragraph, 78) for paragraph in paragraphs) + "\n"
