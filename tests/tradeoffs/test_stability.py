import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from tests.tradeoffs.lending import applicants, lender, weigh


def measured(frame, model):
    record = weigh(frame, model, max_remedied=0, max_tested=300).record
    columns = {cause.id: cause.columns for cause in record.causes}
    return {columns[one.id]: one for one in record.tradeoffs.stability}


def test_a_planted_effect_is_stable_and_every_refit_is_near_the_truth():
    frame = applicants(3000)
    found = measured(frame, lender(frame, ["club", "income"]))["club",]
    income = frame["income"][frame["club"] == "rowing"]
    truth = (1 / (1 + np.exp(-1 - 1.2 * income)) - 1 / (1 + np.exp(1 - 1.2 * income))).mean()
    assert found.stable and found.kept == found.refits == len(set(found.effects))
    assert np.mean(found.effects) == pytest.approx(truth, abs=0.07)


def test_an_effect_that_only_the_training_sample_had_is_not_stable():
    frame = applicants(1500)
    model = lender(frame, ["sex", "club", "income"], DecisionTreeClassifier(min_samples_leaf=10, random_state=0))
    unrelated = frame.assign(repaid=(2 * frame["income"] > np.random.default_rng(1).logistic(size=1500)).astype(int))
    found = measured(unrelated, model)
    assert ("club",) in found and not any(one.stable or one.kept > 4 for one in found.values())
