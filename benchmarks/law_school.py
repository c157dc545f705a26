"""Kusner et al.'s law-school study: the accuracy of each predictor, and whether it passes the counterfactual audit.

Usage: python benchmarks/law_school.py law_data.csv.gz [--splits 50]
"""

import argparse
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from proxymine.analyses.causal.estimators import LatentPredictor, NonDescendantPredictor, ResidualPredictor
from proxymine.api.analyses import counterfactual

GRAPH = "race, sex, knowledge [latent] -> LSAT, UGPA"
PUBLISHED = {"full": "0.873", "unaware": "0.894", "latent": "0.929", "residuals": "0.918"}


def predictors() -> dict[str, Any]:
    scores, groups = ("passthrough", ["LSAT", "UGPA"]), (OneHotEncoder(drop="first"), ["race", "sex"])
    fair: dict[str, Any] = {"graph": GRAPH, "protected": ["race", "sex"]}
    return {
        "full": make_pipeline(make_column_transformer(scores, groups, sparse_threshold=0), LinearRegression()),
        "unaware": make_pipeline(make_column_transformer(scores), LinearRegression()),
        "non-descendants": NonDescendantPredictor(**fair),
        "latent": LatentPredictor(**fair),
        "residuals": ResidualPredictor(**fair),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the LSAC table, with race, sex, LSAT, UGPA, region_first and ZFYA")
    parser.add_argument("--splits", type=int, default=50)
    arguments = parser.parse_args()
    students = pd.read_csv(arguments.data).query("region_first != 'PO'")
    features, grades = students[["race", "sex", "LSAT", "UGPA"]], students["ZFYA"]
    splits = ShuffleSplit(arguments.splits, test_size=0.2, random_state=0)
    print(f"{len(students):,} students, {arguments.splits} splits of 80/20\n")
    print("| predictor | RMSE (sd) | published | race: mean absolute change | verdict | sex: the same | verdict |")
    print("|---|---|---|---|---|---|---|")
    for name, predictor in predictors().items():
        errors = -cross_val_score(predictor, features, grades, cv=splits, scoring="neg_root_mean_squared_error")
        cells = [name, f"{errors.mean():.3f} ({np.std(errors, ddof=1):.3f})", PUBLISHED.get(name, "")]
        model = clone(predictor).fit(features, grades)
        for protected in ("race", "sex"):
            result = counterfactual(features, protected, graph=GRAPH, model=model, favourable="high", correlations=[])
            found = result.record.counterfactual
            assert found is not None
            cells += [f"{found.mean_absolute_change:.4f}", found.worlds[0].total.verdict]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
