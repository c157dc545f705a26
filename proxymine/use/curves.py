"""ICE curves and per-level effects, summed up so that no one person's curve is kept."""

import numpy as np

from proxymine.data.table import MISSING, Table
from proxymine.models.scorer import Scorer, Scores
from proxymine.use.answers import Answers
from proxymine.use.changes import Change, join, to_frame
from proxymine.use.nearest import Ints
from proxymine.use.plan import PlannedCurve
from proxymine.use.results import Curve, CurvePoint

FEWEST = 10
"""With fewer people, a percentile would be one person's score."""


class IceCurves:
    """``controls`` are rows sent along with each curve's people, for a model that may look at its whole batch."""

    def __init__(self, table: Table, scorer: Scorer, answers: Answers, controls: Ints) -> None:
        self._table, self._scorer, self._answers, self._controls = table, scorer, answers, controls
        self.rows_scored = 0

    def trace(self, planned: PlannedCurve) -> Curve | None:
        rows, column = planned.rows, self._table.column(planned.column)
        if len(rows) < FEWEST:
            return None
        scores = self._score(planned)
        real, codes = self._answers.table.values[rows], column.codes[planned.sources]
        changes = scores.values - real[:, None]
        changes[np.abs(changes) <= self._answers.tolerance] = 0
        # Given their own value, people must get their own score. If not, the batch itself has swayed the model.
        own = changes[column.codes[rows][:, None] == codes]
        if np.count_nonzero(own) > len(own) / 2:
            return None
        low, high = np.quantile(changes, (0.1, 0.9), axis=0)
        points = tuple(
            CurvePoint(
                value=None if code == MISSING else column.value(code),
                meets=planned.meets[place],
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

    def _score(self, planned: PlannedCurve) -> Scores:
        """By person and point."""
        table, controls = self._table, Change(self._controls, {})
        if planned.change:
            frame = to_frame(join([planned.change, controls]), table)
            self.rows_scored += len(frame)
            return self._scorer.score(frame).take(slice(len(planned.change))).reshape(len(planned.rows), -1)
        positions = [place for place, name in enumerate(table.columns) if name in (planned.column, *planned.linked)]
        replacements = table.frame.iloc[planned.sources, positions].reset_index(drop=True)
        frame = to_frame(join([Change(planned.rows, {}), controls]), table)
        self.rows_scored += len(frame) * len(replacements)
        return self._scorer.score_replacements(frame, replacements).take(slice(len(planned.rows)))
