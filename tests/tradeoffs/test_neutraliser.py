import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from proxymine.analyses.tradeoffs.neutraliser import Neutraliser
from proxymine.data.load import load_table
from proxymine.errors import InputError
from proxymine.rules.cover import covered
from proxymine.rules.text import parse_rule
from tests.tradeoffs.lending import applicants, lender


@pytest.fixture
def people():
    return pd.DataFrame(
        {
            "role": ["Husband", "Wife", "Husband", "Child", None, "Child"],
            "code": [1, 2, 1, 3, 0, 3],
            "age": [61.0, 58.0, 40.0, np.nan, 30.0, 8.0],
            "cv": ["chess", "Women's chess club", "rowing", "", "women in law", "choir"],
        },
        index=[5, 5, 3, 2, 1, 0],
    )


@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_levels_merge_into_the_commonest_and_nothing_else_changes(people, dtype):
    people = people.astype({"role": dtype})
    before = people.copy()
    merged = Neutraliser('role in ["Husband", "Wife"]').fit_transform(people)
    assert merged["role"].tolist()[:4] == ["Husband", "Husband", "Husband", "Child"]
    assert merged["role"].isna().tolist() == people["role"].isna().tolist()
    assert merged.dtypes.equals(people.dtypes) and merged.drop(columns="role").equals(people.drop(columns="role"))
    assert people.equals(before)


def test_a_restating_column_moves_with_the_merge_in_any_batch(people):
    step = Neutraliser("role == Husband", into="Wife", columns=["code"]).fit(people)
    assert step.transform(people)["code"].tolist() == [2, 2, 2, 3, 0, 3]
    later = pd.DataFrame({"role": ["husband ", "Lodger"], "code": [1, 9], "age": 1.0, "cv": ""})
    assert step.transform(later)[["role", "code"]].to_numpy().tolist() == [["Wife", 2], ["Lodger", 9]]


@pytest.mark.parametrize("rule", ["age >= 40 and age < 61", "age is missing", "age != 8", "age not in [8, 30]"])
def test_it_changes_the_rows_that_the_audit_counts(people, rule):
    changed = Neutraliser(rule, into=8).fit_transform(people)["age"].fillna(-1) != people["age"].fillna(-1)
    assert changed.tolist() == covered(parse_rule(rule), load_table(people)).tolist()


def test_a_word_is_deleted_and_a_dropped_column_is_constant(people):
    texts = Neutraliser('cv contains "women\'s"').fit_transform(people)["cv"].tolist()
    assert (texts[1], texts[4]) == ("chess club", "women in law")
    dropped = Neutraliser("role == Wife and age > 50", method="drop").fit_transform(people)
    assert dropped.nunique(dropna=False).tolist() == [1, 4, 1, 6]


def test_it_works_in_a_pipeline_that_is_cloned_and_pickled():
    frame = applicants(600)
    features = frame[["club", "boat", "income"]]
    model = make_pipeline(Neutraliser('club in ["rowing", "chess"]'), clone(lender(frame)))
    assert cross_val_score(model, features, frame["repaid"], cv=2, scoring="roc_auc").min() > 0.7
    model = pickle.loads(pickle.dumps(model.fit(features, frame["repaid"])))
    rowing, chess, choir = (model.predict_proba(features.assign(club=club)) for club in ("rowing", "chess", "choir"))
    assert np.array_equal(rowing, chess) and not np.array_equal(rowing, choir)
    assert model[0].get_feature_names_out().tolist() == ["club", "boat", "income"]


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (Neutraliser("rol == Wife"), "Did you mean 'role'"),
        (Neutraliser("role == Husbend", into="Wife"), "Did you mean 'Husband'"),
        (Neutraliser("role == Husband", into="Wive"), "Did you mean 'Wife'"),
        (Neutraliser("role == Husband"), "into="),
        (Neutraliser("role == Wife and age > 3"), "method='drop'"),
        (Neutraliser("role > 3"), "cannot be compared"),
        (Neutraliser(), "needs a rule"),
    ],
)
def test_mistakes_are_named(people, step, said):
    with pytest.raises(InputError, match=said):
        step.fit(people)


def test_an_array_is_refused(people):
    with pytest.raises(InputError, match="DataFrame"):
        Neutraliser("role == Wife").fit(people.to_numpy())
