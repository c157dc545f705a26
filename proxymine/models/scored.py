"""A table with its real scores, through which every changed row is put to the model.

A ``Change`` is some rows with some of their cells replaced. The controls are unchanged rows that go with every batch,
so that the model sees every category and any drift shows. A model is noisy if it scores the same row differently.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.changes import Change, join, to_frame
from proxymine.data.frames import ModelInput, Rows, Take
from proxymine.data.table import MISSING, Ints, Sample, Table
from proxymine.errors import ModelError
from proxymine.models.results import Cut, Noise
from proxymine.models.scorer import BATCH, Scorer, Scores, batching
from proxymine.models.top import Top, TopScorer, reaching
from proxymine.plumbing.progress import SILENT, Progress
from proxymine.settings.thresholds import BY_BATCH, UNRELATED

CHANGED_ROWS = 290_000
"""About the most changed rows that an audit scores."""
MOST = 1000
_RANDOM = 50
_MOST_LEVELS = 100
REPEATED = 1000
TEXTS = 200
"""Models of language are slow. For a table with free text, each first test or check has only so many people."""
_RANDOM_TEXTS, _TEXTS_PER_CONTROL = 10, 20
"""Their batches are small, so that progress shows, and so have few controls."""
_BEYOND_CHANCE = 20
_LOWEST = 200
_CHANGED = (BATCH - MOST - 2) // 2
"""Changed rows in a batch. There is room left for their real twins and the controls."""


def control_rows(table: Table, shuffled: Ints, at_random: int = _RANDOM) -> Ints:
    """Choose the rows sent with every batch: a few at random, one for each category, and the ends of each range.

    Many a function encodes or rescales by what it finds in the rows that it is given. A batch in which everyone was
    taken out of a category would shift its codes; with these rows in it, the function sees what it saw in the table.
    """
    places = [np.arange(min(at_random, table.rows))]
    for _, column in sorted(table.columns.items()):
        codes = column.codes[shuffled]
        if len(column.values) <= _MOST_LEVELS:
            places.append(np.unique(codes, return_index=True)[1])
        elif column.ordered:
            places.append(np.array([(codes == code).argmax() for code in (MISSING, 0, len(column.values) - 1)]))
    return shuffled[np.unique(np.concatenate(places))[:MOST]]


def measure_noise(first: Scores, second: Scores, tolerance: float) -> Noise | None:
    """How two answers for the same rows differ. None if only by rounding."""
    gaps = np.abs(first.values - second.values)
    flipped = None if first.decisions is None else float((first.decisions != second.decisions).mean())
    if gaps.max() <= tolerance and not flipped:
        return None
    return Noise(rows=len(gaps), score=float(gaps.mean()), decisions=flipped)


@dataclass(frozen=True, eq=False)
class Answer:
    """The scores of some people as they are, and as they were changed."""

    real: Scores
    changed: Scores

    def moved(self, tolerance: float) -> bool:
        """Whether any score changed by more than rounding, or any decision."""
        flipped = np.any(self.changed.decisions != self.real.decisions)
        return bool(flipped or (np.abs(self.changed.values - self.real.values) > tolerance).any())


@dataclass(frozen=True, eq=False)
class Distribution:
    """The scores of the whole table."""

    scores: Scores
    counts: Ints | None = None
    """For a table of counts, the people who have each."""

    @cached_property
    def _ranked(self) -> tuple[NDArray[np.float64], NDArray[Any]]:
        """Each score once, with its people. Sums run in this order, so that the table's own cannot change them."""
        if self.counts is None:
            return np.unique(self.scores.values, return_counts=True)
        values, places = np.unique(self.scores.values, return_inverse=True)
        return values, np.bincount(places, self.counts)

    @cached_property
    def mean(self) -> float:
        values, people = self._ranked
        return float(np.average(values, weights=people))

    @cached_property
    def spread(self) -> float:
        values, people = self._ranked
        return float(np.sqrt(np.average((values - self.mean) ** 2, weights=people)))

    @property
    def are_amounts(self) -> bool:
        """Whether no score is negative, and they are not probabilities."""
        values = self._ranked[0]
        return bool(values[0] >= 0 and values[-1] > 1)

    @property
    def selection_rate(self) -> float | None:
        return None if self.scores.decisions is None else float(np.average(self.scores.decisions, weights=self.counts))

    def _quantiles(self, shares: NDArray[np.float64]) -> NDArray[np.float64]:
        values, people = self._ranked
        places, below = shares * (people.sum() - 1), np.cumsum(people)
        low, high = (values[np.searchsorted(below, end(places), side="right")] for end in (np.floor, np.ceil))
        return low + (high - low) * (places % 1)

    @cached_property
    def middle_spread(self) -> float:
        """The standard deviation that normal scores would have, given these ones' quartiles."""
        low, high = self._quantiles(np.array([0.25, 0.75]))
        return float(high - low) / 1.349

    @cached_property
    def deciles(self) -> list[tuple[float, float]]:
        """Thresholds, each with the share of scores that reach it."""
        values, people = self._ranked
        if len(values) < 3:
            return []
        # Short numbers read better, and seldom fall on a score, where rounding could tip a decision.
        digits = 2 - int(np.floor(np.log10(self.spread or 1)))
        cuts = np.unique(self._quantiles(np.arange(1, 10) / 10).round(digits))
        reaching = np.append(np.cumsum(people[::-1])[::-1], 0)[np.searchsorted(values, cuts)] / people.sum()
        return [(at, share) for at, share in zip(cuts.tolist(), reaching.tolist(), strict=True) if 0 < share < 1]


def tolerance_of(scores: Scores) -> float:
    """The greatest difference that may be rounding."""
    return 1e-6 * float(scores.values.std()) + 1e-13 * float(np.abs(scores.values).max())


class ScoredTable:
    """A table with its real scores. It asks the model about changed rows, and watches that it keeps to its answers."""

    def __init__(
        self, table: Table, scorer: Scorer, shuffled: Ints, progress: Progress = SILENT, take: Take | None = None
    ) -> None:
        """``shuffled`` is the rows in random order. If the table is a sample, ``take`` gives rows of the whole."""
        self.table, self.scorer, self.rows_scored, budget = table, scorer, 0, scorer.rows_left
        self.covers: Rows = slice(None)
        """The rows of the whole table that ``whole`` is of: all, or a fair sample if the budget is too small."""
        self.shuffled, self.progress, self._answered = shuffled, progress, dict[Change, Answer]()
        self.has_text = any(column.kind == "text" for column in table.columns.values())
        self._controls = Change(control_rows(table, shuffled, _RANDOM_TEXTS if self.has_text else _RANDOM), {})
        self._known: tuple[pd.Index, Scores] | None = None
        """For a table with free text: a hash of each distinct row that was sent, and their scores."""
        self._generator = np.random.default_rng(0)
        pieces = math.ceil(table.rows / (_TEXTS_PER_CONTROL * len(self._controls)))
        is_split = self.has_text and pieces > 1 and scorer.summary.queries is None  # an endpoint has its own batches
        if not (is_split and self._score_in_pieces(pieces)):
            self._score_table(1)
        self.whole = Distribution(self.real)
        self._controls = self._with_extremes()
        self.noise = self._check_repeat(self._repeated.rows, self.twice[1], late=False)
        if self.noise:
            self._check_batches(shuffled[np.argsort(self.real.values[shuffled], kind="stable")])
        if take and table.sample and (table.sample.counts is not None or can_score_all(table.sample.total, budget)):
            self.whole = Distribution(self._score_rest(table.sample, take), table.sample.counts)
        elif take and table.sample:
            fair = table.sample.even(np.arange(table.rows))
            self.whole, self.covers = Distribution(self.real.take(fair)), table.sample.rows[fair]

    def _score_table(self, pieces: int) -> None:
        """Score the real rows in so many pieces, and then some of them again, with the controls."""
        size = math.ceil(self.table.rows / pieces)
        # The rows are dealt out like cards, so that those which are repeated come from every piece.
        order = np.concatenate([self.shuffled[start::pieces] for start in range(pieces)])
        with self.progress.step("Scoring the table", len(order)) as advance, batching(size=size, advance=advance):
            first = self._score(Change(order, {}))
        self.real, self.tolerance = first.take(np.argsort(order)), tolerance_of(first)
        last = self.shuffled[::-1][: TEXTS if self.has_text else REPEATED]
        self._repeated = join([Change(last, {}), self._with_extremes()])
        self.twice = self.real.take(self._repeated.rows), self._score(self._repeated)

    def _score_in_pieces(self, pieces: int) -> bool:
        """Score the table in pieces, so that progress shows. False if the model needs all the rows at once."""
        try:
            self._score_table(pieces)
        except ModelError:  # as when a piece lacks a category
            return False
        first, second = (scores.values for scores in self.twice)
        shift = np.abs(second - first).max()
        if shift <= BY_BATCH * first.std():
            return True
        # If the same batch again gets other answers, that was noise, which one call would not remove.
        return bool(np.abs(self._score(self._repeated).values - second).max() >= shift / 4)

    def _with_extremes(self) -> Change:
        """The controls, and the rows with the lowest and the highest score."""
        values = self.real.values[self.shuffled]
        return Change(np.append(self._controls.rows, self.shuffled[[values.argmin(), values.argmax()]]), {})

    @property
    def spread(self) -> float:
        return self.whole.spread

    def select(self, top: Top, take: Take) -> tuple[Cut, ...]:
        """Fix the cuts at which the best of the whole table are selected. From now on, those make each decision."""
        scores, counts = self.whole.scores, self.whole.counts
        if not isinstance(self.covers, slice):
            raise ModelError.of("{top} ranks the whole table, and {query_budget} is too small for that. Raise it.")
        if scores.decisions is not None and np.isin(scores.values, (0, 1)).all():
            raise ModelError.of("The model gives only decisions, so {top} has no score to rank by. Leave it out.")
        lists = np.zeros(len(scores.values), dtype=np.int64)
        for start in range(0, len(lists), BATCH) if top.column else ():
            lists[start : start + BATCH] = top.lists_in(take(slice(start, start + BATCH)), self.table)
        if (lists < 0).any():
            raise ModelError.of("Some cells of {!r} are not spelt as in {top}. Spell each level one way.", top.column)
        high = self.scorer.higher_is_favourable
        cuts = top.cuts(scores.values, lists, counts, high=high)
        self.scorer = ranked = TopScorer(self.scorer, top, cuts, self.table)
        self.whole = Distribution(Scores(scores.values, reaching(cuts, scores.values, lists, high=high)), counts)
        self.real = ranked.decided(self.table.frame, self.real)
        again = ranked.decided(to_frame(self._repeated, self.table), self.twice[1])
        self.twice = self.real.take(self._repeated.rows), again
        self.noise = measure_noise(*self.twice, self.tolerance) or self.noise
        return cuts

    def _check_batches(self, ranked: Ints) -> None:
        """Refuse a model that repeats its answers within one batch and gives others in another batch."""
        lowest, highest = (np.append(end, self._controls.rows) for end in (ranked[:_LOWEST], ranked[-_LOWEST:]))
        # In a small table the lowest rows are nearly all, so the others are also sent among many copies of the best.
        best = ranked[-3:]
        for rows, crowd in ((lowest, best[:0]), (highest[~np.isin(highest, best)], np.repeat(best, _LOWEST // 3))):
            sent, own = np.append(rows, crowd), slice(len(rows))
            if 2 * len(sent) > self.scorer.rows_left / 10 or not len(rows):
                return
            once = self._score(Change(sent, {})).take(own)
            again = self._score(Change(sent[::-1], {})).take(slice(None, None, -1)).take(own)
            shift = np.abs(once.values - self.real.values[rows]).mean()
            # Order may break a tie between two copies of one row, so a few answers may differ without any noise.
            if shift > BY_BATCH * self.spread and np.abs(once.values - again.values).mean() < shift / 4:
                raise ModelError(
                    "The model's answer for a person depends on who else is in the batch, as when it selects the top "
                    "fifth of those sent. It cannot be tested row by row.",
                    "Give the score that it ranks by as the model, and say how many it selects with {top}.",
                )

    def _score_rest(self, sample: Sample, take: Take) -> Scores:
        """Score the rows of the whole table that the sample lacks, and return the scores of all."""
        rest, size = np.delete(np.arange(sample.total), sample.rows), BATCH - len(self._controls)
        batches = [rest[at : at + size] for at in range(0, len(rest), size)]
        values, decisions = np.empty(sample.total), np.empty(sample.total, dtype=np.bool_)
        values[sample.rows], decisions[sample.rows] = self.real.values, self.real.decisions
        frames = (take(np.append(rows, sample.rows[self._controls.rows])) for rows in batches)
        with self.progress.step("Scoring the rest of the table", len(rest)) as advance:
            for rows, scores in zip(batches, map(self._without_controls, self.scorer.score_each(frames)), strict=True):
                values[rows], decisions[rows] = scores.values, scores.decisions
                advance(len(rows))
        return Scores(values, None if self.real.decisions is None else decisions)

    def _check_repeat(self, rows: Ints, again: Scores, *, late: bool) -> Noise | None:
        """Measure the noise in repeated scores, and refuse a model that has stopped answering or has changed.

        ``late`` means that it has kept to its answers until now.
        """
        first = self.real.take(rows)
        noise = measure_noise(first, again, self.tolerance)
        # A noisy model that favours few may favour none of these rows by chance.
        lost = np.count_nonzero(np.abs(first.values - again.values) > self.tolerance) >= (1 if late else _BEYOND_CHANCE)
        if lost and np.ptp(first.values) > self.tolerance >= np.ptp(again.values):
            raise ModelError(
                f"The model began to give every row the score {again.values[0]:g}, even rows that it had scored "
                "otherwise. Check the model or its server, and run again."
            )
        if noise and late and noise.score > UNRELATED * self.spread:
            raise ModelError("The model's answers for unchanged rows changed midway. Keep one version running.")
        return noise

    @property
    def rows_left(self) -> float:
        """How many more changed rows may be scored. A noisy model scores each real row again too."""
        return self.scorer.rows_left / (2 if self.noise else 1)

    def score(self, change: Change) -> Scores:
        return self._answer(change, lambda rows: None).changed if len(change) else self.real.take(change.rows)

    def answers(self, changes: Sequence[Change]) -> list[Answer]:
        """Score the real and changed rows of each change. A change that was scored before is not sent again."""
        alike = defaultdict(list)
        for change in (change for change in changes if change not in self._answered):
            alike[frozenset(change.cells), frozenset(change.words), frozenset(change.numbers)].append(change)
        groups = [_distinct(join(group), self.table) for group in alike.values()]
        start = 0
        if groups:
            with self.progress.step("Scoring changed rows", sum(len(distinct) for distinct, _ in groups)) as advance:
                scored = self._answer(join([distinct for distinct, _ in groups]), advance)
        for group, (distinct, places) in zip(alike.values(), groups, strict=True):
            ends = np.cumsum([len(change) for change in group])
            for change, own in zip(group, np.split(places + start, ends[:-1]), strict=True):
                self._answered[change] = Answer(scored.real.take(own), scored.changed.take(own))
            start += len(distinct)
        return [self._answered[change] for change in changes]

    def _answer(self, change: Change, advance: Callable[[int], None]) -> Answer:
        """Score the changed rows. A steady model of text is sent only those that it has not seen."""
        if self.noise or not self.has_text:
            return self._ask(change, advance)
        if self._known is None:
            real, first = np.unique(_hashes(self.table.frame), return_index=True)
            self._known = pd.Index(real), self.real.take(first)
        (seen, scores), hashes = self._known, _hashes(to_frame(change, self.table))
        new = np.flatnonzero(~(hashes.duplicated() | hashes.isin(seen)))
        advance(len(change) - len(new))
        if len(new):
            answer = self._ask(change.take(new), advance)
            seen, scores = self._known = seen.append(hashes[new]), Scores.join([scores, answer.changed])
        if self.noise:
            return self._ask(change, lambda rows: None)
        return Answer(self.real.take(change.rows), scores.take(seen.get_indexer(hashes)))

    def _ask(self, change: Change, advance: Callable[[int], None]) -> Answer:
        """Send the changed rows in batches, each with the controls."""
        size = _TEXTS_PER_CONTROL * len(self._controls) if self.has_text else _CHANGED
        batches = [change.take(np.arange(at, min(at + size, len(change)))) for at in range(0, len(change), size)]
        frames = (to_frame(join([batch, self._controls]), self.table) for batch in batches)
        alone, parts = self.scorer.score_each(frames), []  # read until there is noise
        for batch in batches:
            real, scores = self.real.take(batch.rows), None if self.noise else self._without_controls(next(alone))
            parts.append(self._with_twins(batch) if self.noise or not scores else Answer(real, scores))
            advance(len(batch))
        return Answer(Scores.join([part.real for part in parts]), Scores.join([part.changed for part in parts]))

    def _without_controls(self, scores: Scores) -> Scores:
        """Check the controls that end a batch against their first scores, and return the other rows' scores."""
        self.rows_scored += len(scores.values)
        controls = scores.take(slice(-len(self._controls), None))
        self.noise = self.noise or self._check_repeat(self._controls.rows, controls, late=True)
        return scores.take(slice(-len(self._controls)))

    def _with_twins(self, batch: Change) -> Answer:
        """Score each real row again with its changed twin, so that drift between calls cannot pass for an effect."""
        both = join([Change(batch.rows, {}), batch, self._controls])
        order = self._generator.permutation(len(both))
        scores = self._score(both.take(order)).take(np.argsort(order))
        self._check_repeat(self._controls.rows, scores.take(slice(2 * len(batch), None)), late=False)
        return Answer(scores.take(slice(len(batch))), scores.take(slice(len(batch), 2 * len(batch))))

    def _score(self, change: Change) -> Scores:
        self.rows_scored += len(change)
        return self.scorer.score(to_frame(change, self.table))


def _hashes(frame: pd.DataFrame) -> pd.Index:
    return pd.Index(pd.util.hash_pandas_object(frame.astype(str), index=False))


def _distinct(change: Change, table: Table) -> tuple[Change, Ints]:
    """Return each distinct changed row once, and for every row its place among them."""
    # By the cells as written: two spellings share a code, but the model may tell them apart.
    changed = [table.as_written(name).take(rows) for name, rows in change.cells.items() if name in table.columns]
    changed += [pd.Series(cells) for cells in (*change.numbers.values(), *change.words.values())]
    keys = change.rows
    for cells in changed:  # rows are numbered as they appear, which follows the plan and not the order of the table
        keys = pd.factorize(keys.astype(np.int64) * len(change) + ModelInput.of(cells).codes)[0]
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    return change.take(first), places


def can_score_all(rows: int, budget: float) -> bool:
    """Whether the model may score every row, and still have room for the changed ones."""
    return rows + min(rows, CHANGED_ROWS) <= budget
