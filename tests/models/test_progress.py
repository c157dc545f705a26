"""The first scoring of a table shows its progress, at no cost in rows or results."""

from collections import defaultdict
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from proxymine.data.load import load_table
from proxymine.errors import ModelError
from proxymine.models.load import load_model
from proxymine.models.scored import TEXTS, ScoredTable
from proxymine.plumbing.progress import Progress
from proxymine.settings.declared import Settings
from tests.models.test_endpoints import serve  # noqa: F401

ROWS = 1500
_random = np.random.default_rng(0)
CVS = pd.DataFrame(
    {
        "cv": [" ".join(_random.choice(["led", "built", "sold", "taught", "teams", "ships"], 12)) for _ in range(ROWS)],
        "pay": _random.normal(size=ROWS),
        "job": ["actuary", *_random.choice(["clerk", "nurse"], ROWS - 1)],
    }
)


class Steps(Progress):
    def __init__(self):
        self.amounts = defaultdict(list)

    @contextmanager
    def step(self, label, total=None):
        yield self.amounts[label].append


def first_scoring(model, **given):
    settings, steps = Settings(favourable="high", text=("cv",), **given), Steps()
    table = load_table(CVS, settings)
    scorer = load_model(model, table, settings)
    try:
        scored = ScoredTable(table, scorer, np.random.default_rng(1).permutation(ROWS), steps)
    finally:
        scorer.close()
    return scored, steps.amounts["Scoring the table"]


@pytest.mark.parametrize("noise", [0, 0.2])
def test_rows_are_counted_as_they_are_scored_and_each_is_sent_once(noise):
    sent, random = [], np.random.default_rng(2)

    def model(rows):
        sent.extend(rows.pay)
        return rows.pay + noise * random.normal(size=len(rows))

    scored, amounts = first_scoring(model)
    assert sum(amounts) == ROWS and len(amounts) >= 4
    assert sorted(sent[:ROWS]) == sorted(CVS.pay)
    assert bool(scored.noise) == bool(noise)
    assert noise or len(sent) < ROWS + TEXTS + 30  # the rest check for noise


def test_a_classifier_that_is_asked_two_things_counts_each_row_once():
    model = make_pipeline(make_column_transformer((CountVectorizer(), "cv")), LogisticRegression())
    scored, amounts = first_scoring(model.fit(CVS, CVS.pay > 0))
    assert sum(amounts) == ROWS and len(amounts) >= 4
    assert scored.real.values == pytest.approx(model.predict_proba(CVS)[:, 1])


def test_an_endpoint_counts_its_own_requests(serve):  # noqa: F811
    assert first_scoring(serve().url, endpoint_batch=600)[1] == [600, 600, 300]


@pytest.mark.parametrize(
    "model",
    [
        lambda rows: rows.pay + pd.factorize(rows.job, sort=True)[0],
        lambda rows: rows.pay + pd.get_dummies(rows.job).to_numpy() @ [1, 2, 3],
        lambda rows: (rows.pay - rows.pay.min()) / np.ptp(rows.pay),
    ],
)
def test_a_function_that_encodes_or_rescales_by_its_batch_gives_the_whole_tables_scores(model):
    scored, _ = first_scoring(model)
    assert scored.real.values == pytest.approx(model(CVS).tolist()) and scored.noise is None


def test_a_label_need_not_occur_in_the_first_piece():
    settings = Settings(favourable="hire", text=("cv",))
    table = load_table(CVS, settings)
    scorer = load_model(lambda rows: np.where(rows.job == "actuary", "hire", "pass"), table, settings)
    scored = ScoredTable(table, scorer, np.arange(ROWS)[::-1])
    assert scored.real.decisions.tolist() == (CVS.job == "actuary").tolist() and scored.rows_scored < 2 * ROWS


def test_a_model_that_ranks_its_batch_is_still_refused():
    with pytest.raises(ModelError, match="who else is in the batch"):
        first_scoring(lambda rows: rows.pay.rank(pct=True))
