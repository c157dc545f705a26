import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from proxymine.capacity import boosting


def world(seed):
    rng = np.random.default_rng(seed)
    features = rng.integers(0, 12, (2400, 5)).astype(float)
    chance = 0.15 + 0.5 * ((features[:, 0] > 5) ^ (features[:, 1] > 3)) + 0.02 * features[:, 2]
    return features, rng.random(2400) < chance, np.arange(2400) % 3 > 0


@pytest.mark.parametrize("seed", range(3))
def test_it_fits_what_scikit_learn_does_with_the_same_settings(seed):
    features, member, train = world(seed)
    twin = HistGradientBoostingClassifier(
        max_iter=boosting.ROUNDS,
        max_depth=boosting.DEPTH,
        learning_rate=boosting.RATE,
        l2_regularization=boosting.RIDGE,
        min_samples_leaf=20,
    ).fit(features[train], member[train])
    ours = boosting.boosted_probabilities(features, member, train)
    assert ours[train] == pytest.approx(twin.predict_proba(features[train])[:, 1], abs=1e-4)


def test_held_out_labels_play_no_part():
    features, member, train = world(0)
    flipped = member ^ ~train
    assert np.array_equal(*(boosting.boosted_probabilities(features, labels, train) for labels in (member, flipped)))
