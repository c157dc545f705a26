"""Asks a model once about each distinct row of a batch. In a table of counts, most people repeat another."""

from typing import Any

import numpy as np
import pandas as pd

from proxymine.models.scorer import Scorer, Scores


class EachOnce(Scorer):
    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._scorer, name)

    def score(self, frame: pd.DataFrame) -> Scores:
        kinds = pd.factorize(pd.util.hash_pandas_object(frame, index=False))[0]
        return self._scorer.score(frame.iloc[np.unique(kinds, return_index=True)[1]].reset_index(drop=True)).take(kinds)

    @property
    def rows_left(self) -> float:
        return self._scorer.rows_left

    @property
    def decision_rule(self) -> str | None:
        return self._scorer.decision_rule
