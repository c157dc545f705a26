import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from proxymine.analyses.causal.estimators import LatentPredictor, NonDescendantPredictor, ResidualPredictor
from proxymine.errors import InputError
from tests.causal.worlds import ask

LEVELS = (NonDescendantPredictor, LatentPredictor, ResidualPredictor)
GRAPH = "a, K [latent] -> test, grade, y; age -> y"


@pytest.fixture(scope="module")
def school():
    random, rows = np.random.default_rng(0), 2000
    a, (trait, age, *noise) = random.integers(0, 2, rows), random.normal(size=(5, rows))
    X = pd.DataFrame({"a": np.where(a, "p", "q"), "age": age, "test": 2 * a + trait + 0.4 * noise[0]})
    X["grade"] = a + trait + 2 * noise[1]
    return X, pd.Series(a + trait + age + 0.5 * noise[2], name="y"), trait


@pytest.mark.parametrize("level", LEVELS)
def test_each_level_passes_the_audit(level, school):
    X, y, _ = school
    model = level(graph=GRAPH, protected="a").fit(X, y)
    assert ask(X, "a -> test, grade", model).mean_absolute_change < 1e-6
    assert model.score(X, y) > (0.3 if level is NonDescendantPredictor else 0.7)


def test_the_latent_trait_is_recovered(school):
    X, y, trait = school
    found = LatentPredictor(graph=GRAPH, protected="a").fit(X, y).fair_features(X)[:, -1]
    best = np.sqrt(1 - 1 / (1 + 1 / 0.4**2 + 1 / 2**2))
    assert np.corrcoef(found, trait)[0, 1] == pytest.approx(best, abs=0.01)


def test_a_classifier_in_a_grid_search(school):
    X, y, _ = school
    labels = (y > 0).map({True: "pass", False: "fail"})
    model = LatentPredictor(LogisticRegression(), graph=GRAPH, protected=["a"])
    search = GridSearchCV(model, {"estimator__C": [1e-6, 1]}, cv=2, scoring="neg_log_loss").fit(X, labels)
    assert search.best_params_ == {"estimator__C": 1}
    assert list(search.classes_) == ["fail", "pass"]
    with pytest.raises(InputError, match="not seen in fitting"):
        search.predict(X.assign(a="r"))


@pytest.mark.parametrize("level", LEVELS)
def test_scikit_learn_conventions(level):
    results = check_estimator(level(graph="x0 -> x1", protected="x0"), on_fail=None, on_skip=None)
    assert len(results) > 30
    assert {one["check_name"]: str(one["exception"])[:200] for one in results if one["status"] == "failed"} == {}
