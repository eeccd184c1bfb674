"""The first rounds of LightGBM and XGBoost predict as a shorter fit does."""

from dataclasses import replace

import pytest

from foldwise.engine.models.contract import Outputs
from tests.engine.fitting.shared.differential import awkward, by_pair, candidate, compare, holdout, kfold

SAMPLED = {
    "lightgbm": {"subsample": 0.7, "subsample_freq": 2, "colsample_bytree": 0.6, "min_child_samples": 3},
    "xgboost": {"subsample": 0.7, "colsample_bytree": 0.6},
}
pytestmark = pytest.mark.parametrize("kind", SAMPLED)


def rounds(kind, data, preprocess=None, **params):
    return [candidate(kind, data, preprocess, n_estimators=n, **params) for n in (6, 1, 3)]


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_grid_over_rounds_and_other_settings(kind, n_classes):
    data = awkward("categories", "rare_category", "missing", "weights", "rare_class", n_classes=n_classes)
    grid = rounds(kind, data, {"impute": "none"}) + rounds(kind, data, {"encode": "target"}, **SAMPLED[kind])
    assert compare(data, grid, kfold(120, 2), Outputs(train=True), tolerance=0).all()


def test_a_fit_that_runs_out_of_splits(kind):
    data = awkward(n_rows=12)
    assert compare(data, rounds(kind, data, min_child_weight=50), holdout(12), tolerance=0).all()


def test_a_candidate_with_nothing_to_share_takes_the_reference_path(kind):
    data = awkward()
    grid = [*rounds(kind, data), candidate(kind, data, n_estimators=2, learning_rate=0.5)]
    assert compare(data, grid, holdout(120), tolerance=0).tolist() == [[True, True, True, False]]


def test_a_failure_is_reported_for_every_candidate(kind):
    data = awkward()
    grid = [replace(each, params=each.params | {"learning_rate": -1.0}) for each in rounds(kind, data)]
    assert all(outcome.error for outcome in by_pair(data, grid, holdout(120)).values())
