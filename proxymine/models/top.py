"""Selection by rank, as ``--top`` states it. The real table fixes a cut, which changed rows then face."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import tee
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.table import Ints, Mask, Table
from proxymine.errors import InputError, suggest
from proxymine.models.labels import level_key, levels_by_key
from proxymine.models.results import Cut, ModelSummary
from proxymine.models.scorer import Scorer, Scores, WrappedScorer

_PLACES = r"([0-9]+(?:\.[0-9]+)? ?%|[0-9]+)"
_LIST = re.compile(rf"\s*(.+?)\s*=\s*{_PLACES}\s*(?:[,;]|$)")


@dataclass(frozen=True)
class Top:
    """How many are selected: from the whole table, or from a separate list for each level of one column."""

    column: str | None
    places: Mapping[str, str]
    """A number or a percentage for each list, by its level. The only list of a whole table has the name ''."""

    def inputs(self, declared: tuple[str, ...] | None) -> tuple[str, ...] | None:
        """A model's declared inputs, with the column that decides which cut a person faces."""
        return (*declared, self.column) if declared and self.column and self.column not in declared else declared

    def lists_of(self, cells: pd.Series) -> Ints:
        """The position among the lists of each cell of the column, or -1."""
        positions = {level_key(level): position for position, level in enumerate(self.places)}
        codes, values = pd.factorize(cells)
        return np.array([*(positions.get(level_key(value), -1) for value in values), -1], dtype=np.int64)[codes]

    def lists_in(self, frame: pd.DataFrame, table: Table) -> Ints:
        """The list that each row is on. The frame has the table's columns."""
        if self.column is None:
            return np.zeros(len(frame), dtype=np.int64)
        return self.lists_of(frame.iloc[:, list(table.columns).index(self.column)])

    def cuts(self, scores: NDArray[np.float64], lists: Ints, counts: Ints | None, *, high: bool) -> tuple[Cut, ...]:
        """Find each list's cut. All who tie with the last person selected are selected too."""
        cuts, sign = [], 1 if high else -1
        for position, (level, wanted) in enumerate(self.places.items()):
            own = lists == position
            ranked, ranks = np.unique(-sign * scores[own], return_inverse=True)
            sizes = np.bincount(ranks, None if counts is None else counts[own]).astype(np.int64)
            places = _places(wanted, people := int(sizes.sum()))
            last = ranked[np.searchsorted(np.cumsum(sizes), places)] if places else -np.inf
            level_with = np.isclose(ranked, last, rtol=0, atol=_rounding(last))
            selected = int(sizes[(ranked < last) | level_with].sum())
            tied, score = int(sizes[level_with].sum()) * (selected > places), float(-sign * last) if places else None
            cuts.append(Cut(level=level or None, rows=people, places=places, selected=selected, tied=tied, score=score))
        return tuple(cuts)

    def __str__(self) -> str:
        lists = ", ".join(f"{level} {wanted}" for level, wanted in self.places.items())
        return f"the top {f'({lists})' if self.column else self.places['']}, ties included"


def read_top(text: str, table: Table) -> Top:
    """Parse ``10``, ``5%`` or ``Position: Lieutenant=10, Captain=9``, and check it against the table's levels."""
    if re.fullmatch(_PLACES, text.strip()):
        top = Top(None, {"": text.strip()})
    else:
        name, _, listed = text.partition(":")
        if not listed.strip() or _LIST.sub("", listed).strip():
            raise InputError.of("Cannot read {top} {!r}. Write 10, 5% or 'Position: Lieutenant=10, Captain=9'.", text)
        top = _separate_lists(table, name.strip(), _LIST.findall(listed))
    amounts = [(float(wanted.removesuffix("%")), wanted.endswith("%")) for wanted in top.places.values()]
    if not any(amount for amount, _ in amounts) or any(percent and amount > 100 for amount, percent in amounts):
        raise InputError.of("{top} cannot be {!r}. Select at least one person, and at most 100%.", text)
    return top


def _separate_lists(table: Table, name: str, given: Sequence[tuple[str, str]]) -> Top:
    """Check that the ``given`` levels and places make one list for each level of the column."""
    column = table.column(name, "{top}")
    if column.name not in table.columns:
        raise InputError.of("{top} needs the lists' names in one column, and {!r} is a set of dummies.", column.name)
    known = levels_by_key(column)
    places: dict[str, str] = {}
    for level, wanted in given:
        if (key := level_key(level.strip("\"'"))) not in known:
            hint = suggest(level, column.levels)
            raise InputError.of("{top} names {!r}, which nobody has in {!r}. {}", level, column.name, hint)
        if str(known[key]) in places:
            raise InputError.of("{top} names {!r} twice. Give each list one number.", level)
        places[str(known[key])] = wanted
    unnamed = [value for value in known.values() if str(value) not in places]
    if unnamed or column.missing:
        raise InputError.of(
            "{top} has no list for {} in {!r}. Give each level a number, or leave those rows out with {where}.",
            column.shown(unnamed) if unnamed else "the empty cells",
            column.name,
        )
    return Top(column.name, places)


def _places(wanted: str, people: int) -> int:
    """How many of so many people ``10`` or ``5%`` selects. A share is rounded down, but to 0 only if it is 0."""
    if not wanted.endswith("%"):
        return min(int(wanted), people)
    exact = Fraction(wanted.removesuffix("%").strip()) * people / 100
    return max(math.floor(exact), 1) if exact else 0


def _rounding(cut: Any) -> Any:
    """Scores this close to the cut tie with it, as 0.1 + 0.2 does with 0.3."""
    return 1e-12 * np.abs(np.nan_to_num(cut, posinf=0, neginf=0))


def reaching(cuts: Sequence[Cut], scores: NDArray[np.float64], lists: Ints, *, high: bool) -> Mask:
    """Whether each score reaches the cut of its list."""
    own = np.array([*(cut.score for cut in cuts), None], dtype=np.float64)[lists]
    return np.asarray((scores - own if high else own - scores) >= -_rounding(own))


def tie_warnings(cuts: Iterable[Cut], scores: str) -> Iterator[str]:
    """A sentence for each list on which a tie lets more people through than there are places."""
    for cut in cuts:
        if cut.tied:
            among = f" for {cut.level!r}" if cut.level else ""
            yield (
                f"In {scores}, {cut.tied:,} people tie at the cut{among}. All of them count as selected, which makes "
                f"{cut.selected:,} for {cut.places:,} place{'s' * (cut.places > 1)}."
            )


class TopScorer(WrappedScorer):
    """A model whose favourable decision is to reach the cut of one's list."""

    def __init__(self, scorer: Scorer, top: Top, cuts: Sequence[Cut], table: Table) -> None:
        super().__init__(scorer)
        self._top, self._cuts, self._table = top, cuts, table

    def decide(self, frame: pd.DataFrame, values: NDArray[np.float64]) -> Mask:
        return reaching(self._cuts, values, self._top.lists_in(frame, self._table), high=self.higher_is_favourable)

    def decided(self, frame: pd.DataFrame, scores: Scores) -> Scores:
        return Scores(scores.values, self.decide(frame, scores.values))

    def score(self, frame: pd.DataFrame) -> Scores:
        return self.decided(frame, self._scorer.score(frame))

    def score_each(self, frames: Iterable[pd.DataFrame]) -> Iterator[Scores]:
        kept, sent = tee(frames)
        return map(self.decided, kept, self._scorer.score_each(sent))

    @property
    def summary(self) -> ModelSummary:  # type: ignore[override]
        return replace(self._scorer.summary, columns=self._top.inputs(self._scorer.summary.columns))

    @property
    def decision_rule(self) -> str:
        return f"a place in {self._top}"
