"""The measuring forest has random draws of its own, so it is held to scikit-learn's scores and not its digits."""

import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn import datasets
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from foldwise.engine.dependence.forest import FEWEST_SPLIT, N_TREES, held_out


def ranked(x):
    return rankdata(x.T, "dense", axis=1).astype(np.intp)


def shuffled_folds(n_rows):
    return np.random.default_rng(0).permutation(n_rows) % 5


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_it_scores_about_as_well_as_scikit_learns_extra_trees(name):
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    n_classes, ranks, folds = 0 if name == "diabetes" else y.max() + 1, ranked(x), shuffled_folds(len(y))
    kind, score = (ExtraTreesClassifier, accuracy_score) if n_classes else (ExtraTreesRegressor, r2_score)
    peer = kind(N_TREES, max_features=min(5, x.shape[1]), min_samples_split=FEWEST_SPLIT, random_state=0)
    expected = score(y, cross_val_predict(peer, ranks.T, y, cv=PredefinedSplit(folds)))
    assert score(y, held_out(y, n_classes, ranks, folds).values) == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize("width", [1, 3, 8, 9, 26])
@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_a_folds_predictions_do_not_depend_on_its_own_targets(width, n_classes):
    random = np.random.default_rng(width)
    ranks, folds = random.integers(0, 12, (width, 83)), shuffled_folds(83)
    y, other = (random.integers(0, n_classes, 83) if n_classes else random.random(83) for _ in range(2))
    first, second = (held_out(each, n_classes, ranks, folds) for each in (y, np.where(folds == 0, other, y)))
    np.testing.assert_array_equal(first.arrays[-1][folds == 0], second.arrays[-1][folds == 0])
    if n_classes:
        np.testing.assert_allclose(first.scores.sum(axis=1), 1)


@pytest.mark.parametrize("place", [0, 7, 8, 24])
def test_one_telling_feature_is_found_among_constant_ones(place):
    y, ranks = np.arange(60) % 2, np.zeros((25, 60), np.intp)
    ranks[place] = y
    np.testing.assert_allclose(held_out(y, 2, ranks, shuffled_folds(60)).scores[:, 1], y)


def test_without_a_varying_feature_it_predicts_the_mean_of_the_other_folds():
    y, folds = np.arange(20.0), np.arange(20) // 10
    found = held_out(y, 0, np.zeros((2, 20), np.intp), folds).values
    np.testing.assert_allclose(found, np.repeat([14.5, 4.5], 10))
