"""What each line of a scorecard does to the people in the table. These are counts, not estimates."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.frames import Take
from proxymine.data.table import Ints, Mask
from proxymine.data.variables.arithmetic import Floats
from proxymine.models.bands import Rest
from proxymine.models.cards import Row
from proxymine.models.results import CardLine
from proxymine.models.scorecard import Scorecard, worth
from proxymine.models.scored import ScoredTable
from proxymine.models.scorer import BATCH
from proxymine.models.terms import Attribute, Term
from proxymine.rules.cover import covered
from proxymine.rules.rule import Rule

Decide = Callable[[pd.DataFrame, Floats], Mask | None]
Meeting = Mapping[str, tuple[Rule, Mask]]
"""By its text, each rule and the rows that meet it."""


def count_lines(
    scored: ScoredTable, take: Take, differences: Floats | None, rules: Mapping[str, Rule]
) -> tuple[CardLine, ...]:
    """Count whom each line applies to, and whom it costs the decision. Empty unless the model is a scorecard.

    ``differences`` are between the recorded scores and the card's, for each row of the whole table. ``rules`` are
    those of the findings, by their texts.
    """
    scorecard: Scorecard | None = scored.scorer.scorecard
    if scorecard is None:
        return ()
    whole = scored.whole
    people = np.ones(len(whole.scores.values), dtype=np.int64) if whole.counts is None else whole.counts
    weights = np.array([people, people * (False if differences is None else differences != 0)])
    batches = (slice(start, start + BATCH) for start in range(0, len(people), BATCH))
    tallies = [list(_tally(scorecard, take(rows), weights[:, rows], scored.scorer.decide)) for rows in batches]
    totals = (np.sum(own, axis=0) for own in zip(*tallies, strict=True))
    inputs = scorecard.inputs.select(scored.table.frame)
    meeting = {text: (rule, covered(rule, scored.table)) for text, rule in rules.items()}
    return tuple(
        replace(line, term=number, rules=own, differing=None if differences is None else line.differing)
        for number, (term, total) in enumerate(zip(scorecard.terms, totals, strict=True))
        for line, own in zip(_lines(term, total), _rules_by_row(term, inputs, meeting), strict=True)
    )


def _rules_by_row(term: Term, inputs: pd.DataFrame, meeting: Meeting) -> list[tuple[str, ...]]:
    """For each of a term's rows, the rules on its columns whose people get it more often than any other row."""
    rows, _ = term.apply(inputs)
    found: list[list[str]] = [[] for _ in term.rows]
    for text, (rule, people) in meeting.items():
        if set(rule.columns) & set(term.features) and len(given := rows[people]):
            found[np.bincount(given).argmax()].append(text)
    return [tuple(sorted(texts)) for texts in found]


def _rivals(term: Term) -> list[tuple[int, int]]:
    """What a person might have had, as (row, times): the two end bands, a rule off and on, or for a slope nothing."""
    if not isinstance(term, Attribute):
        return [] if term.quantities else [(0, 0), (0, 1)]
    ordinary = sorted({band for claim, band in term.bands.items() if claim is not Rest.EMPTY})
    ordinary = [band for band in ordinary if not term.rows[band].band.casefold().startswith("special")] or [0]
    by_worth = sorted(ordinary, key=lambda band: (term.rows[band].points, term.rows[band].factor))
    return [(by_worth[0], 1), (by_worth[-1], 1)]


def _tally(scorecard: Scorecard, frame: pd.DataFrame, weights: Ints, decide: Decide) -> Iterator[NDArray[np.int64]]:
    """For each term, an array with a column for each of its rows and one for those whom none applies to.

    Its rows count people, differing scores, and then those who would gain the decision under each rival.
    """
    inputs = scorecard.inputs.select(frame)
    applied = [term.apply(inputs) for term in scorecard.terms]
    parts = [worth(term, *own) for term, own in zip(scorecard.terms, applied, strict=True)]
    favoured = decide(frame, scorecard.combine(parts))
    for place, (term, (rows, times)) in enumerate(zip(scorecard.terms, applied, strict=True)):
        counted = list(weights)
        for row, rival_times in _rivals(term) if favoured is not None else ():
            rival = worth(term, np.full(len(frame), row), np.full(len(frame), float(rival_times)))
            otherwise = decide(frame, scorecard.combine([*parts[:place], rival, *parts[place + 1 :]]))
            counted.append(weights[0] * (np.asarray(otherwise) & ~np.asarray(favoured)))
        columns = np.where(times != 0, rows, len(term.rows))
        yield np.array([np.bincount(columns, own, len(term.rows) + 1) for own in counted], dtype=np.int64)


def _lines(term: Term, tally: NDArray[np.int64]) -> Iterator[CardLine]:
    """A line for each of the term's rows, from the counts that ``_tally`` gives."""
    people, differing, *gains = tally.tolist()
    best = max(range(len(gains)), key=lambda rival: sum(gains[rival]), default=None)
    for place, row in enumerate(term.rows):
        line = CardLine(columns=term.features, text=_quoted(row, term), rows=people[place], differing=differing[place])
        if best is None:
            yield line
        elif isinstance(term, Attribute):
            rival = _rivals(term)[best][0]
            instead = _quoted(term.rows[rival], term) if gains[best][place] else None
            without = sum(gains[best]) if place == rival and any(gains[best]) else None
            yield replace(line, lose=gains[best][place], instead=instead, lose_without=without)
        else:
            yield replace(line, lose=gains[0][place], lose_without=gains[1][-1])


def _quoted(row: Row, term: Term) -> str:
    """The row as it stands on the card: "age, 22 or younger: 2 points"."""
    is_rule = not isinstance(term, Attribute) and not term.quantities
    points = f"{row.points:g} point{'s' * (abs(row.points) != 1)}"
    multiplies = not row.points and any(other.factor != 1 for other in term.rows)
    given = f"a factor of {row.factor:g}" if multiplies else points
    return f"when {row.band}: {given}" if is_rule else f"{row.attribute}, {row.band}: {given}"
