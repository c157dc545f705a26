"""A computed proxy as query rows. A surrogate chooses the variables; the cut, grade and use rest on real answers.

A computed proxy is a part of the score, from several columns, that follows a protected group. The surrogate is a ridge
regression on the first answers. An anchor is a row at whose values the other columns are held.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from proxymine.data.table import Column, Mask, Table
from proxymine.data.variables.arithmetic import Floats
from proxymine.data.words import WORD, fold
from proxymine.exchange.queries import Places, Queries, Twins, as_sent
from proxymine.harm.population import Population
from proxymine.models.results import ModelSummary
from proxymine.models.scored import Answer
from proxymine.models.scorer import Scorer, Scores
from proxymine.models.variables import ModelVariables
from proxymine.plumbing.threads import one_thread
from proxymine.use.computed.candidates import ANCHORS, Candidate, PartialScore, best_cut, linear_score, over_anchors
from proxymine.use.computed.grade import TESTED, HeldOut, grade_cut, plan_computed
from proxymine.use.judge import judge, not_tested
from proxymine.use.people import People
from proxymine.use.plan import Plan, Test
from proxymine.use.results import ComputedProxy, Use
from proxymine.use.scale import ScoreScale
from proxymine.use.score import score

FEWEST_HELD_OUT = 100


class Surrogate(Scorer):
    """A straight line in each number or date, and a step for each level, each word and each whole text.

    It is hardly shrunk, so that a name or a text that was scored only once keeps what that answer says of it.
    """

    def __init__(self, table: Table, sent: Mapping[str, Sequence[str]], scores: Floats) -> None:
        """``sent`` holds the text of each column that the model reads. Higher ``scores`` are more favourable."""
        from sklearn.compose import make_column_transformer
        from sklearn.linear_model import Ridge
        from sklearn.pipeline import make_pipeline

        summary = ModelSummary(
            source=None, description="a surrogate", sha256=None, columns=tuple(sent), score="a guess"
        )
        super().__init__(summary, higher_is_favourable=True, threshold=None)
        self._table, self._names = table, list(sent)
        encoders = [_encoder(table.columns[name], place) for place, name in enumerate(sent)]
        steps = make_column_transformer(*encoders), Ridge(alpha=0.01, solver="lsqr", tol=1e-8)
        with one_thread():
            self._fit = make_pipeline(*steps).fit(self._read(map(pd.Series, sent.values())), scores)

    def score(self, frame: pd.DataFrame) -> Scores:
        places = map(list(self._table.columns).index, self._names)
        with one_thread():
            return Scores(self._fit.predict(self._read(frame.iloc[:, place] for place in places)), None)

    def _read(self, cells: Iterable[pd.Series]) -> pd.DataFrame:
        """The model's columns as numbers or text, the same whether they come from the table or from a query file."""
        columns = map(self._table.columns.__getitem__, self._names)
        return pd.DataFrame(dict(enumerate(map(_numbers_or_texts, columns, cells))))


def _encoder(column: Column, place: int) -> tuple[Any, int | list[int]]:
    """How the column at this place becomes terms of a regression."""
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    if column.ordered:
        return make_pipeline(SimpleImputer(add_indicator=True, keep_empty_features=True), StandardScaler()), [place]
    if column.kind == "text":
        return CountVectorizer(analyzer=lambda text: [text, *WORD.findall(fold(text))], binary=True), place
    return OneHotEncoder(handle_unknown="ignore"), [place]


def _numbers_or_texts(column: Column, cells: pd.Series) -> NDArray[Any]:
    if not column.ordered:
        codes, distinct = cells.factorize(use_na_sentinel=False)
        return np.array(as_sent(pd.Series(distinct)), dtype=object)[codes]
    numbers = _as_days(cells) if column.kind == "date" else pd.to_numeric(cells, errors="coerce")
    return numbers.where(numbers.abs() < 1e100).to_numpy(np.float64, na_value=np.nan)


def _as_days(cells: pd.Series) -> pd.Series:
    moments = pd.to_datetime(cells, errors="coerce", format="ISO8601", utc=True)
    return (moments - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)


@dataclass(frozen=True, kw_only=True)
class PendingProxy:
    """A computed proxy whose query rows are written, and which waits for their scores."""

    held: HeldOut
    held_rows: Places
    """The held-out people's variables at each anchor, as are ``cutting_rows`` for those who choose the cut."""
    cutting_rows: Places
    cutting_barred: tuple[bool, ...]
    base: float
    plan: Plan[Twins]
    """The use test, planned on the surrogate's cut."""
    pairs: tuple[tuple[Places, Places], ...]
    """For each of its tests: the people changed and their donors, by their places among the held-out."""

    def resume(
        self, scores: Scores, ask: Callable[[Sequence[Twins]], Sequence[Answer]], scale: ScoreScale
    ) -> ComputedProxy | None:
        """Choose the cut, grade it and test its use, from the returned scores. None if no cut is found."""
        real, higher = scale.scores.scores.values, scale.higher_is_favourable
        cutting, held = (
            over_anchors(linear_score(scores.values[list(rows)], real, higher))
            for rows in (self.cutting_rows, self.held_rows)
        )
        cut = best_cut(cutting, np.array(self.cutting_barred), self.base, scale.settings)
        test_use = partial(self._use, ask, scale)
        return grade_cut(self.held, cut, held, scale.settings, test_use) if cut else None

    def _use(self, ask: Callable[[Sequence[Twins]], Sequence[Answer]], scale: ScoreScale, met: Mask) -> Use:
        """The use verdict, from only those changes that took a person across the model's own cut."""
        (trial,), subject = self.plan.trials, self.plan.subject
        tests = (_across_cut(test, *pair, met) for test, pair in zip(trial.tests, self.pairs, strict=True))
        trial = replace(trial, tests=tuple(test for test in tests if test.rows.real))
        if not trial.first("taken-out"):
            return not_tested(subject, "No change in the query file took anybody across the cut.")
        return judge(score({subject: Plan(subject, (trial,))}, ask)[subject], scale, self.held.tries).use


def _across_cut(test: Test[Twins], changed: Places, donors: Places, met: Mask) -> Test[Twins]:
    """The test, with only the people who were on its side of the cut and whose donors were on the other."""
    if test.purpose == "alternative":  # it asks what the model reads, wherever the cut lies
        return test
    kept = (met[list(changed)] == test.meets) & (met[list(donors)] != test.meets)
    return test.map(lambda twins: Twins(*(tuple(np.array(rows)[kept].tolist()) for rows in vars(twins).values())))


def rows_needed(candidate: Candidate) -> int:
    """About how many query rows it takes to test a candidate in full."""
    return len(ANCHORS) * (len(candidate.cutting) + len(candidate.held_out)) + 4 * TESTED


def plan_proxy(
    candidate: Candidate,
    share: float,
    surrogate: PartialScore,
    variables: ModelVariables,
    people: People,
    population: Population,
    queries: Queries,
) -> PendingProxy | None:
    """Add the query rows for a candidate, with this ``share`` of its usual people. None if that leaves too few."""
    table, step = queries.table, max(1 / share, 1)
    cutting = candidate.cutting[np.arange(0, len(candidate.cutting), step).astype(np.int64)]
    candidate = replace(candidate, cutting=cutting, held_out=candidate.held_out[: int(len(candidate.held_out) / step)])
    rows, barred = candidate.held_out, candidate.target.barred_rows()
    met = candidate.cut.covers(surrogate.of(rows, candidate.variables)) if len(rows) >= FEWEST_HELD_OUT else None
    if met is None or not ((met & ~barred[rows]).any() and (~met & barred[rows]).any()):
        return None
    plan = plan_computed(candidate, met, table, variables, people, population.options, max(int(TESTED / step), 1))
    place_of, column = pd.Index(rows).get_indexer, candidate.variables[0][0]
    changes = (test.rows for test in plan.tests)
    return PendingProxy(
        held=HeldOut.of(candidate, table, variables, population.weights),
        held_rows=queries.add(surrogate.change(rows, candidate.variables)),
        cutting_rows=queries.add(surrogate.change(cutting, candidate.variables)),
        cutting_barred=tuple(barred[cutting].tolist()),
        base=candidate.base,
        plan=plan.map(queries.twins),
        pairs=tuple(
            (tuple(place_of(change.rows).tolist()), tuple(place_of(change.cells[column]).tolist()))
            for change in changes
        ),
    )
