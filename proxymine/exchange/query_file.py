"""The file of query rows that a model's holder scores, and the checks on the file that comes back."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from proxymine.data.export import as_csv, read_number, unharmed
from proxymine.data.readers.formats import written_lines
from proxymine.data.values import listed_labels
from proxymine.data.words import fold_label
from proxymine.errors import InputError
from proxymine.models.labels import DIRECTIONS, either, list_labels
from proxymine.models.scorer import Scores
from proxymine.plumbing.files import file_sha256
from proxymine.settings.declared import Settings

FORMAT = 1
"""Of the query file. Each query's ID starts with it."""
OTHER_QUERIES = "other-queries"
"""The kind of notice for a file that answers other queries than the key's."""
_AGAIN = "Ask for the file again, with a score beside every row and nothing else changed."
_READ_AS_EMPTY = frozenset(("NA", "N/A", "n/a", "None", "NULL", "null", "#N/A", "#NA"))


@dataclass(frozen=True)
class QueryFile:
    header: tuple[str, ...]
    """The ID's column, the model's columns, and the empty one for the score."""
    rows: tuple[tuple[str, ...], ...]

    @staticmethod
    def of(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> "QueryFile":
        """Number the rows. Each ID carries a hash of the content, so another file's answers cannot pass for these."""
        tag = hashlib.sha256(as_csv([columns, *rows]).encode()).hexdigest()[:6]
        header = (_free_name("query_id", columns), *columns, _free_name("model_score", columns))
        return QueryFile(header, tuple((f"q{FORMAT}-{tag}-{at:06}", *row, "") for at, row in enumerate(rows, start=1)))

    @cached_property
    def text(self) -> str:
        return as_csv([self.header, *self.rows])

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


@dataclass(frozen=True)
class Returned:
    """A returned file that passed its checks."""

    name: str
    sha256: str
    ids: list[str]
    answers: list[str]
    """In the order of the rows sent, like ``ids``."""
    decimal_comma: bool
    notes: list[str]


def _free_name(name: str, taken: Sequence[str]) -> str:
    return _free_name(f"{name}_", taken) if name in taken else name


def read_returned(path: Path, sent: QueryFile) -> Returned:
    """Read a scored file, matching rows by ID. Whatever could bias a verdict is refused, and the rest is noted."""
    separator, header, rows = _read_rows(path, sent)
    id_at, score_at = header.index(sent.header[0]), header.index(sent.header[-1])
    ids, wanted = [row[id_at].strip() for row in rows], [row[0] for row in sent.rows]
    by_id = dict(zip(ids, rows, strict=True))
    known = set(wanted)
    if rows and known.isdisjoint(ids):
        raise InputError(
            f"{path.name} answers another query file: its IDs are like {ids[0]!r}, and this key's like {wanted[0]!r}. "
            "Use the key that was written with it.",
            kind=OTHER_QUERIES,
        )
    shared = [(at, header.index(name)) for at, name in enumerate(sent.header[1:-1], start=1) if name in header]
    comma = separator != ","
    altered, emptied = _find_alterations(sent, by_id, shared, comma)
    faults = {
        "missing": [query for query in wanted if query not in by_id],
        "duplicated": [query for query, times in Counter(ids).items() if times > 1 and query in known],
        "never sent": [repr(query) for query in ids if query not in known],
        "without a score": [query for query in wanted if query in by_id and not by_id[query][score_at].strip()],
        "altered": altered,
    }
    if found := [f"  Rows {fault} ({len(which):,}): {some(which)}" for fault, which in faults.items() if which]:
        raise InputError("\n".join([f"{path.name} is not the file that was sent.", *found, _AGAIN]))
    notes = []
    if moved := [query for query, back in zip(wanted, ids, strict=True) if query != back]:
        notes.append(f"{len(moved):,} rows came back in another place ({some(moved)}), and were matched by their IDs.")
    if absent := [repr(name) for name in sent.header[1:-1] if name not in header]:
        notes.append(f"The returned file lacks {some(absent)}, so nothing shows that those cells were scored as sent.")
    if emptied:
        notes.append(
            f"Cells such as 'NA' or 'None' came back empty in {some(emptied)}: the model may have had no value."
        )
    answers = [by_id[query][score_at].strip() for query in wanted]
    return Returned(path.name, file_sha256(path), wanted, answers, comma, notes)


def some(items: Sequence[str], most: int = 5) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def _read_rows(path: Path, sent: QueryFile) -> tuple[str, list[str], list[list[str]]]:
    """The separator, the header and the rows of a returned file. Titles match those sent in any letter case."""
    name, as_sent = path.name, {fold_label(title): title for title in sent.header}
    for separator in ",;\t":
        lines = (line.cells for line in written_lines(path, Settings(separator=separator)) if line.filled)
        header = [title if title in sent.header else as_sent.get(fold_label(title), title) for title in next(lines, [])]
        if sent.header[0] in header:
            break
    else:
        raise InputError(f"The first line of {name} has no column {sent.header[0]!r}. {_AGAIN}")
    rows = [[*cells, *[""] * (len(header) - len(cells))] for cells in lines]
    if sent.header[-1] not in header:
        raise InputError(f"{name} has no column {sent.header[-1]!r}. Give that name to the column of scores.")
    if twice := [repr(title) for title in sent.header if header.count(title) > 1]:
        raise InputError(f"{name} has more than one column called {some(twice)}. Keep one.")
    if spilt := [row[header.index(sent.header[0])] for row in rows if any(map(str.strip, row[len(header) :]))]:
        raise InputError(f"In {name}, rows have more cells than the header: {some(spilt)}. Check for decimal commas.")
    return separator, header, rows


def _find_alterations(
    sent: QueryFile, by_id: dict[str, list[str]], shared: list[tuple[int, int]], comma: bool
) -> tuple[list[str], list[str]]:
    """An account of each altered row, and the columns in which a mark for "no value" came back empty."""
    altered, emptied = [], set()
    for row in sent.rows:
        for at, back_at in shared if (back := by_id.get(row[0], [])) else ():
            if row[at] in _READ_AS_EMPTY and not back[back_at]:
                emptied.add(repr(sent.header[at]))
            elif not unharmed(row[at], back[back_at], decimal_comma=comma):
                altered.append(f"{row[0]} ({sent.header[at]}: {row[at][:40]!r} became {back[back_at][:40]!r})")
                break
    return altered, sorted(emptied)


def read_scores(files: Sequence[Returned], favourable: str, threshold: float | None) -> tuple[Scores, str | None]:
    """The answers as scores and decisions, and what counts as the favourable decision."""
    numbers = [as_number(answer, file.decimal_comma) for file in files for answer in file.answers]
    ids = [query for file in files for query in file.ids]
    answers = [answer for file in files for answer in file.answers]
    returned = replace(files[-1], ids=ids, answers=answers)
    if favourable not in DIRECTIONS:
        return _from_labels(returned, numbers, favourable, threshold)
    values, high = np.array(numbers, dtype=np.float64), favourable == "high"
    if bad := [f"{returned.ids[at]} ({returned.answers[at][:40]!r})" for at in np.flatnonzero(~np.isfinite(values))]:
        raise InputError(
            f"In {returned.name}, some scores are not finite numbers: {some(bad)}.",
            "Ask for a number in every row or, if the answers are labels, name the favourable one with {favourable}.",
        )
    if threshold is not None:
        rule = f"a score of {threshold} or more" if high else f"a score below {threshold}"
        return Scores(values, (values >= threshold) == high), rule
    if np.isin(values, (0, 1)).all():
        return Scores(values, (values == 1) == high), "the answer 1 (true)" if high else "the answer 0 (false)"
    return Scores(values, None), None


def as_number(answer: str, comma: bool) -> float | None:
    if answer.casefold() in ("true", "false"):
        return float(answer.casefold() == "true")
    number = read_number(answer.removesuffix("%"), decimal_comma=comma)
    return number / 100 if number is not None and answer.endswith("%") else number


def _from_labels(
    returned: Returned, numbers: list[float | None], label: str, threshold: float | None
) -> tuple[Scores, str]:
    """Scores of 1 for the answers that are a favourable label and 0 for the rest, and that rule in words."""
    if threshold is not None or any(number is not None and not number.is_integer() for number in numbers):
        raise InputError.of(
            "{favourable} names the label {!r}, which fits neither scores nor {threshold}. For scores, give "
            "{favourable} high or low.",
            label,
        )

    def matching(name: str) -> list[bool]:
        if (wanted := as_number(name, comma=False)) is not None:
            return [number == wanted for number in numbers]
        return [answer.casefold() == name.casefold() for answer in returned.answers]

    matches = {name: matching(name) for name in listed_labels(label, lambda name: any(matching(name)))}
    if absent := [name for name, rows in matches.items() if not any(rows)]:
        labels = list_labels(set(returned.answers))
        raise InputError(f"No answer in {returned.name} is {either(absent)}.", "Give {favourable} one of {}.", labels)
    favoured = np.any(list(matches.values()), axis=0)
    return Scores(favoured.astype(np.float64), favoured), f"the answer {either(matches)}"
