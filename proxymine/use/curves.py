"""ICE curves and per-level effects, summed up so that no one person's curve is kept."""

import numpy as np

from proxymine.data.changes import Change, join, to_frame
from proxymine.data.table import MISSING, Ints, Mask
from proxymine.models.scored import ScoredTable, control_rows
from proxymine.models.scorer import Scores
from proxymine.use.criterion import Criterion, Term
from proxymine.use.people import People
from proxymine.use.results import Curve, CurvePoint

FEWEST, TRACED = 10, 200
"""The people in a curve. With fewer, a percentile would be one person's score."""
POINTS = 20


def _admitted(term: Term) -> Mask:
    """For each code, whether it meets the term. The last entry is for a missing cell."""
    admitted = np.zeros(len(term.column.values) + 1, dtype=np.bool_)
    admitted[term.column.codes[term.met]] = True
    return admitted


def _grid(term: Term) -> list[int]:
    """Observed values, evenly spaced by rank and by size, with the two on either side of the rule's own cuts."""
    column = term.column
    usable = np.flatnonzero(np.isfinite(column.values))
    if len(usable) > POINTS:
        steps = np.linspace(0, 1, POINTS // 2)
        by_rank = np.searchsorted(np.cumsum(column.counts[usable]), steps * column.counts[usable].sum())
        sizes = (column.values.astype(np.int64) if column.kind == "date" else column.values)[usable].astype(np.float64)
        by_size = np.searchsorted(sizes, sizes[0] * (1 - steps) + sizes[-1] * steps)
        cuts = np.flatnonzero(np.diff(_admitted(term)[usable]))[:2]
        usable = usable[np.unique(np.concatenate([by_rank, by_size, cuts, cuts + 1]).clip(max=len(usable) - 1))]
    return [*usable.tolist(), *([MISSING] if column.missing else [])]


def _levels(term: Term) -> list[int]:
    """The commonest levels, with room kept for some on each side of the rule."""
    counts = np.append(term.column.counts * term.column.showable, term.column.missing)
    ranked = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    meets = _admitted(term)[ranked]
    kept = dict.fromkeys([*ranked[meets][: POINTS // 2], *ranked[~meets][: POINTS // 2], *ranked[:POINTS]])
    return [MISSING if code == len(counts) - 1 else int(code) for code in ranked[np.isin(ranked, list(kept)[:POINTS])]]


def trace(part: Criterion, rows: Ints, people: People, scored: ScoredTable) -> Curve | None:
    """Give some of the ``rows`` each of several values of the one column in ``part``, and sum up their scores.

    None if it is free text, if there are too few people, or if the batch sways the model.
    """
    (term,), rows, table = part.terms, rows[:TRACED], people.table
    column = term.column
    if column.kind == "text" or len(rows) < FEWEST:
        return None
    irregular = column.name in table.merged and table.one_hots[column.name].irregular
    codes = [code for code in (_grid if column.ordered else _levels)(term) if code != MISSING or not irregular]
    if not codes:
        return None
    shuffled = column.codes[people.shuffled]
    sources = np.array([people.typical(people.shuffled[shuffled == code], term.linked) for code in codes])
    scores, real = _score(part, rows, sources, scored), scored.real.values[rows]
    changes = scores.values - real[:, None]
    changes[np.abs(changes) <= scored.tolerance] = 0
    # Given their own value, people must get their own score. If not, the batch itself has swayed the model.
    own = changes[column.codes[rows][:, None] == codes]
    if np.count_nonzero(own) > len(own) / 2:
        return None
    low, high = np.quantile(changes, (0.1, 0.9), axis=0)
    points = tuple(
        CurvePoint(
            value=None if code == MISSING else column.value(code),
            meets=bool(term.met[sources[place]]),
            score=float(scores.values[:, place].mean()),
            change=float(changes[:, place].mean()),
            change_low=float(low[place]),
            change_high=float(high[place]),
            selection_rate=None if scores.decisions is None else float(scores.decisions[:, place].mean()),
        )
        for place, code in enumerate(codes)
    )
    return Curve(
        column=column.name,
        kind="ice" if column.ordered else "levels",
        people=len(rows),
        score=float(real.mean()),
        points=points,
        values=len(column.values) + bool(column.missing),
    )


def _score(part: Criterion, rows: Ints, sources: Ints, scored: ScoredTable) -> Scores:
    """The score of each of the ``rows`` when given the value of each of the ``sources``, with a line for each row."""
    table, whole_batch = scored.table, scored.scorer.summary.columns is None  # a function may look at all its rows
    controls = Change(control_rows(table, scored.shuffled) if whole_batch else scored.shuffled[:0], {})
    if part.formulas:  # they give every person another result
        change = part.change(np.repeat(rows, len(sources)), np.tile(sources, len(rows)), always=True)
        frame = to_frame(join([change, controls]), table)
        scored.rows_scored += len(frame)
        return scored.scorer.score(frame).take(slice(len(change))).reshape(len(rows), -1)
    positions = [place for place, name in enumerate(table.columns) if name in (*part.columns, *part.linked)]
    replacements = table.frame.iloc[sources, positions].reset_index(drop=True)
    frame = to_frame(join([Change(rows, {}), controls]), table)
    scored.rows_scored += len(frame) * len(replacements)
    return scored.scorer.score_replacements(frame, replacements).take(slice(len(rows)))
