"""A query file that has come back: which key it answers, and what kind of answers it holds."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from proxymine.app.answers import Answers
from proxymine.app.command import NEVER_GUESSED, as_labels, checked_number
from proxymine.app.problems import Problem
from proxymine.app.reading import Given
from proxymine.data.inference.declared import listed_labels
from proxymine.errors import InputError
from proxymine.exchange.answers import OTHER_QUERIES, as_number, read_returned
from proxymine.exchange.key import read_key
from proxymine.models.labels import DIRECTIONS

_MOST_WORDS = 20
"""Among more kinds of answer than this, one that is no number is a fault."""
cached_key = lru_cache(maxsize=4)(read_key)


@dataclass(frozen=True)
class Reply:
    """The answers that came back, beside what was expected when the queries were written."""

    key: Path
    words: Mapping[str, int]
    """The rows with each answer. Empty if the answers are scores."""
    lowest: float
    highest: float
    favourable: str
    cut: float | None

    @property
    def expected_words(self) -> tuple[str, ...]:
        """The answers that were said to be the wanted ones, if they came."""
        labels = listed_labels(self.favourable, self.words.__contains__) if self.favourable not in DIRECTIONS else ()
        return tuple(word for word in self.words if word.casefold() in map(str.casefold, labels))

    @property
    def cut_misses(self) -> bool:
        """Whether the cut that was expected would give everybody the same decision."""
        return self.cut is not None and not self.lowest < self.cut <= self.highest

    def expected(self) -> dict[str, Any]:
        """The answers that can be taken from the key, since they fit what came back."""
        fits = not self.words and self.favourable in DIRECTIONS and not self.cut_misses
        return {
            "returned_wanted": self.expected_words,
            "returned_better": self.favourable if fits else "",
            "returned_cut": f"{self.cut:.15g}" if fits and self.cut is not None else "",
        }

    def settings(self, answers: Answers) -> Given:
        """What ``finish`` must be told. What the key says already is left out, or the report would note a change."""
        if self.words:
            if not 0 < len(answers.returned_wanted) < len(self.words) + (len(self.words) == 1):
                raise Problem("returned_wanted", f"Tick the wanted answers, and not the others. {NEVER_GUESSED}")
            same = set(answers.returned_wanted) == set(self.expected_words)
            return {} if same else {"favourable": as_labels(answers.returned_wanted)}
        if not answers.returned_better:
            raise Problem("returned_better", f"Say which a person would want. {NEVER_GUESSED}")
        given: Given = {"favourable": answers.returned_better}
        if not answers.returned_cut and self.cut is None:
            return given
        if not self.lowest < float(checked_number(answers.returned_cut, "returned_cut")) <= self.highest:
            raise Problem("returned_cut", "That would give everybody the same decision. Give one among the scores.")
        return given | {"threshold": answers.returned_cut}


@lru_cache(maxsize=4)
def read_reply(file: Path, keys: tuple[Path, ...]) -> Reply:
    """Checks a returned file against whichever of the keys it answers."""
    key = cached_key(keys[-1])
    try:
        returned = read_returned(file, key.sent)
    except InputError as error:
        if error.notice.kind == OTHER_QUERIES and keys[:-1]:
            return read_reply(file, keys[:-1])
        raise
    expected = key.first or key.groundwork.settings
    favourable, rows = expected.favourable or "", Counter(returned.answers)
    numbers = [as_number(answer, returned.decimal_comma) for answer in rows]
    scores = [number for number in numbers if number is not None]
    in_words = not scores or favourable in rows or (None in numbers and len(rows) <= _MOST_WORDS)
    words = dict(rows.most_common()) if in_words else {}
    return Reply(keys[-1], words, min(scores, default=0), max(scores, default=0), favourable, expected.threshold)
