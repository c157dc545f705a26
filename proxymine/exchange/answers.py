"""Reads the scored file that comes back, and checks whether its answers can be believed."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa

from proxymine.data.export import PLAIN_NUMBER, defuse
from proxymine.data.inference.declared import listed_labels
from proxymine.data.inference.spellings import date_readings, parse_dates
from proxymine.data.readers.formats import written_lines
from proxymine.data.readers.sources import SourceFile, open_file
from proxymine.data.words import fold_label
from proxymine.errors import InputError
from proxymine.exchange.key import Key
from proxymine.exchange.queries import QueryFile, Returned, Twins
from proxymine.models.labels import DIRECTIONS, either, list_labels
from proxymine.models.results import Noise
from proxymine.models.scored import Answer, Distribution, measure_noise, tolerance_of
from proxymine.models.scorer import Scores
from proxymine.settings.declared import Settings
from proxymine.use.diagnostics import ModelDiagnostics, fault_in_answers
from proxymine.use.scale import ScoreScale

OTHER_QUERIES = "other-queries"
"""The kind of notice for a file that answers other queries than the key's."""
_AGAIN = "Ask for the file again, with a score beside every row and nothing else changed."
_READ_AS_EMPTY = frozenset(("NA", "N/A", "n/a", "None", "NULL", "null", "#N/A", "#NA"))
UNRELATED = 0.5
"""Scores do not belong to their rows if repeats differ by this share of what any two rows do."""


def read_returned(path: Path, sent: QueryFile) -> Returned:
    """Read a scored file, matching rows by ID. Whatever could bias a verdict is refused, and the rest is noted."""
    file = open_file(path)
    separator, header, rows = _read_rows(file, sent)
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
    comma, altered, emptied = separator != ",", dict[str, str](), set[str]()
    for row, (at, back_at) in product((row for row in sent.rows if row[0] in by_id), shared):
        query, cell, back = row[0], row[at], by_id[row[0]][back_at]
        if cell in _READ_AS_EMPTY and not back:
            emptied.add(repr(sent.header[at]))
        elif not unharmed(cell, back, decimal_comma=comma):
            altered.setdefault(query, f"{query} ({sent.header[at]}: {cell[:40]!r} became {back[:40]!r})")
    faults = {
        "missing": [query for query in wanted if query not in by_id],
        "duplicated": [query for query, times in Counter(ids).items() if times > 1 and query in known],
        "never sent": [repr(query) for query in ids if query not in known],
        "without a score": [query for query in wanted if query in by_id and not by_id[query][score_at].strip()],
        "altered": list(altered.values()),
    }
    if found := [f"  Rows {fault} ({len(which):,}): {some(which)}" for fault, which in faults.items() if which]:
        raise InputError("\n".join([f"{path.name} is not the file that was sent.", *found, _AGAIN]))
    notes = []
    if moved := [query for query, back in zip(wanted, ids, strict=True) if query != back]:
        notes.append(f"{len(moved):,} rows came back in another place ({some(moved)}), and were matched by their IDs.")
    if absent := [repr(name) for name in sent.header[1:-1] if name not in header]:
        notes.append(f"The returned file lacks {some(absent)}, so nothing shows that those cells were scored as sent.")
    if emptied:
        columns = some(sorted(emptied))
        notes.append(f"Cells such as 'NA' or 'None' came back empty in {columns}: the model may have had no value.")
    answers = [by_id[query][score_at].strip() for query in wanted]
    return Returned(path.name, file.sha256, wanted, answers, comma, notes)


def some(items: Sequence[str], most: int = 5) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def _read_rows(file: SourceFile, sent: QueryFile) -> tuple[str, list[str], list[list[str]]]:
    """The separator, the header and the rows of a returned file. Titles match those sent in any letter case."""
    name, as_sent = file.name, {fold_label(title): title for title in sent.header}
    for separator in ",;\t":
        lines = (line.cells for line in written_lines(file, Settings(separator=separator)) if line.filled)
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


@lru_cache(maxsize=2**14)
def unharmed(sent: str, back: str, *, decimal_comma: bool) -> bool:
    """Whether a cell means what it did. A code that lost its leading zeros, or a whole number its digits, does not."""
    if sent.splitlines() == back.splitlines() or defuse(back) == sent:
        return True
    if sent.casefold() in ("true", "false"):
        return sent.casefold() == back.casefold()
    if PLAIN_NUMBER.fullmatch(sent.strip()):
        number = back.strip().replace(",", ".") if decimal_comma else back.strip()
        if re.match(r"0\d", sent) or not PLAIN_NUMBER.fullmatch(number):
            return False
        if sent.lstrip("+-").isdecimal():
            return Decimal(sent) == Decimal(number)
        # Excel saves what it shows, which is at most 11 characters: nine decimals, or six digits and an exponent.
        if abs(float(sent)) < 1e-4:
            return math.isclose(float(sent), float(number), rel_tol=1e-4)
        return math.isclose(float(sent), float(number), rel_tol=1e-9, abs_tol=1e-9)
    moment, readings = parse_dates(pa.array([sent])), date_readings(pa.array([back.strip()]), "auto")
    return moment is not None and any(moment.astype("M8[s]") == own.astype("M8[s]") for own in readings.values())


def read_scores(files: Sequence[Returned], favourable: str, threshold: float | None) -> tuple[Scores, str | None]:
    """The answers as scores and decisions, and what counts as the favourable decision."""
    numbers = [as_number(answer, file.decimal_comma) for file in files for answer in file.answers]
    ids = [query for file in files for query in file.ids]
    answers = [answer for file in files for answer in file.answers]
    name, values, high = files[-1].name, np.array(numbers, dtype=np.float64), favourable == "high"
    if favourable not in DIRECTIONS:
        if threshold is not None or (values % 1 > 0).any():
            raise InputError.of(
                "{favourable} names the label {!r}, which fits neither scores nor {threshold}. For scores, give "
                "{favourable} high or low.",
                favourable,
            )
        return _from_labels(answers, values, favourable, name)
    if bad := [f"{ids[at]} ({answers[at][:40]!r})" for at in np.flatnonzero(~np.isfinite(values))]:
        raise InputError(
            f"In {name}, some scores are not finite numbers: {some(bad)}.",
            "Ask for a number in every row or, if the answers are labels, name the favourable one with {favourable}.",
        )
    if threshold is not None:
        rule = f"a score of {threshold} or more" if high else f"a score below {threshold}"
        return Scores(values, (values >= threshold) == high), rule
    if np.isin(values, (0, 1)).all():
        return Scores(values, (values == 1) == high), "the answer 1 (true)" if high else "the answer 0 (false)"
    return Scores(values, None), None


def as_number(answer: str, comma: bool) -> float | None:
    """An answer as a number, where true is 1 and 5% is 0.05. None for any other word."""
    if answer.casefold() in ("true", "false"):
        return float(answer.casefold() == "true")
    text = (answer.replace(",", ".") if comma else answer).removesuffix("%").strip()
    return float(text) / (100 if answer.endswith("%") else 1) if PLAIN_NUMBER.fullmatch(text) else None


def _from_labels(answers: list[str], numbers: np.ndarray, favourable: str, name: str) -> tuple[Scores, str]:
    """Scores of 1 for the answers that are a favourable label and 0 for the rest, and that rule in words."""
    folded = np.array([answer.casefold() for answer in answers], dtype=object)

    def matching(label: str) -> np.ndarray:
        return folded == label.casefold() if (number := as_number(label, comma=False)) is None else numbers == number

    matches = {label: matching(label) for label in listed_labels(favourable, lambda label: any(matching(label)))}
    if absent := [label for label, rows in matches.items() if not rows.any()]:
        labels = list_labels(set(answers))
        raise InputError(f"No answer in {name} is {either(absent)}.", "Give {favourable} one of {}.", labels)
    favoured = np.any(list(matches.values()), axis=0)
    return Scores(favoured.astype(np.float64), favoured), f"the answer {either(matches)}"


@dataclass(frozen=True, eq=False)
class Answers:
    """The returned scores, with what is needed to judge them: their scale, their faults and what to tell the reader."""

    scores: Scores
    """For each distinct query row."""
    scale: ScoreScale
    diagnostics: ModelDiagnostics
    lines: int
    """In the query files, repeats included."""
    notes: tuple[str, ...]
    cautions: tuple[str, ...]

    def to(self, asked: Sequence[Twins]) -> list[Answer]:
        """For each planned change, the scores of the people as they are and as they were changed."""
        return [Answer(*(self.scores.take(np.array(rows)) for rows in (twins.real, twins.changed))) for twins in asked]


def read_answers(key: Key, returned: Returned, favourable: str | None, threshold: float | None) -> Answers:
    """Turn a returned file into checked scores. ``favourable`` and ``threshold`` override the key's, with a caution."""
    settings, order, files = key.groundwork.settings, np.array(key.order), [returned]
    given = [(favourable, threshold)]
    if key.first:
        order, files = np.append(key.first.order, order), [key.first.returned, returned]
        given.insert(0, (key.first.favourable, key.first.threshold))
    for wanted, cut in given:
        wanted = wanted or settings.favourable
        cut = settings.threshold if cut is None and wanted in DIRECTIONS else cut  # a label has no cut
        settings = replace(settings, favourable=wanted, threshold=cut)
    lines, rule = read_scores(files, settings.favourable or "", settings.threshold)
    first = np.unique(order, return_index=True)[1]
    scores, repeats = lines.take(first), np.setdiff1d(np.arange(len(order)), first)
    noise, repeated = _check_repeats(files, lines, first[order[repeats]], repeats)
    sample = Distribution(scores.take(np.array(key.sample)))
    scale = ScoreScale(
        scores=sample,
        settings=settings,
        higher_is_favourable=settings.favourable != "low",
        threshold=settings.threshold,
        decision_rule=rule,
        tolerance=tolerance_of(sample.scores),
        noise=noise,
    )
    twice = scores.take(order[repeats]), lines.take(repeats)
    sampled = (
        f"The spread of scores and each group's outcomes come from a random sample of {len(key.sample):,} real rows."
    )
    return Answers(
        scores=scores,
        scale=scale,
        diagnostics=ModelDiagnostics(fault_in_answers(lines, twice, scale, from_holder=True)),
        lines=len(order),
        notes=(repeated, sampled),
        cautions=(*(note for file in files for note in file.notes), *_changed_settings(key, settings)),
    )


def _check_repeats(
    files: Sequence[Returned], lines: Scores, originals: np.ndarray, repeats: np.ndarray
) -> tuple[Noise | None, str]:
    """The noise among rows sent twice, and a sentence on it. Refuses scores that seem to belong to other rows."""
    first, second, tolerance = lines.take(originals), lines.take(repeats), tolerance_of(lines)
    noise, ids = measure_noise(first, second, tolerance), [query for file in files for query in file.ids]
    if noise is None:
        return None, f"All {len(repeats):,} repeated rows got the same answer twice."
    differing = np.flatnonzero(np.abs(first.values - second.values) > tolerance)
    pairs = [f"{ids[originals[at]]} and {ids[repeats[at]]}" for at in differing]
    found = (
        f"Of {len(repeats):,} rows that were sent twice, {len(pairs):,} got two different answers ({some(pairs, 3)})."
    )
    # The first file's own repeats have passed already, and must not dilute a fault in the second.
    late = repeats >= len(ids) - len(files[-1].ids)
    before, after = first.values[late], second.values[late]
    if np.abs(before - after).mean() >= UNRELATED * np.abs(before[:, None] - after).mean() > 0:
        causes = "sorted, or pasted in another order" + (", or come from another model" if files[1:] else "")
        raise InputError(
            f"The scores in {files[-1].name} do not seem to belong to their rows. {found} They differ about as much "
            f"as unrelated rows do. Ask whether the scores were {causes}, and for a new file."
        )
    return noise, found


def _changed_settings(key: Key, settings: Settings) -> Iterator[str]:
    """A caution for the favourable outcome or the cut, if it was chosen only after the scores came back."""
    for name, words in (("favourable", "The favourable outcome"), ("threshold", "The cut")):
        before, after = getattr(key.groundwork.settings, name), getattr(settings, name)
        if after not in (None, before):
            how = "first given" if before is None else f"{before} when the queries were written, and was changed"
            yield f"{words} was {how} after the scores came back."
