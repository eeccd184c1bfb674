"""Parameters that the shared paths serve, and the cases that they must leave to the reference path."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits

from foldwise.engine.fitting import reference
from foldwise.engine.models.contract import Outputs
from tests.engine.fitting.shared.differential import (
    assert_same,
    awkward,
    bootstrap,
    by_pair,
    candidate,
    compare,
    kfold,
    make_data,
    time_windows,
)

UNSCALED = {"scale": "none"}
GRIDS = {
    "ridge": [{"alpha": alpha} for alpha in (10, 1e-3, 1e4, 0.5)],
    "logistic_regression": [
        {"C": c, "class_weight": each} for c in (30, 0.01) for each in (None, "balanced")
    ],
    "naive_bayes": [{"var_smoothing": share} for share in (1e-9, 0.1)],
    "lda": [{"tol": tol} for tol in (1e-4, 0.6)],
    "knn": [{"n_neighbors": k, "weights": each} for k in (8, 1) for each in ("uniform", "distance")],
}


@pytest.mark.parametrize("kind", GRIDS)
@pytest.mark.parametrize("quirks", [(), ("categories", "missing", "rare_class")])
def test_a_grid_is_served(kind, quirks):
    data = awkward(*quirks, n_classes=0 if kind == "ridge" else 3)
    assert compare(data, [candidate(kind, data, **params) for params in GRIDS[kind]], kfold(120, 3)).all()


@pytest.mark.parametrize(
    ("kind", "n_classes"), [("ridge", 0), ("logistic_regression", 2), ("logistic_regression", 3)]
)
def test_a_weighted_grid_is_served_on_a_wide_table(kind, n_classes):
    data = awkward("wide", "weights", "missing", n_classes=n_classes, n_rows=28)
    assert compare(data, [candidate(kind, data, **params) for params in GRIDS[kind]], kfold(28, 4)).all()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_logistic_grid_is_served_with_few_rows_for_each_column(n_classes):
    data = awkward("missing", "constant_in_a_fold", "categories", n_classes=n_classes, n_numeric=50)
    candidates = [candidate("logistic_regression", data, **each) for each in GRIDS["logistic_regression"]]
    assert compare(data, candidates, kfold(120, 3)).all()


@pytest.mark.parametrize(
    ("kind", "preprocess", "params"),
    [
        ("ridge", {}, {"fit_intercept": False}),
        ("ridge", {}, {"solver": "lsqr"}),
        ("ridge", {}, {"alpha": 0}),
        ("linear_regression", {}, {"positive": True}),
        ("ridge", {"polynomial_degree": 2}, {}),
        ("ridge", {"pca": 2}, {}),
        ("ridge", {"select_k_best": 2}, {}),
        ("ridge", {"encode": "ordinal"}, {}),
        ("ridge", {"impute": "none"}, {}),
        ("logistic_regression", {}, {"l1_ratio": 0.5, "C": 0.1}),
        ("logistic_regression", {}, {"C": 1e8}),
        ("lda", {}, {"solver": "lsqr", "shrinkage": "auto"}),
        ("lda", {}, {"priors": [0.2, 0.8]}),
        ("naive_bayes", {}, {"priors": [0.2, 0.8]}),
        ("knn", {}, {"p": 1}),
        ("knn", {}, {"n_neighbors": 70}),
    ],
)
def test_other_options_run_on_the_plain_path(kind, preprocess, params):
    data = awkward("categories", "missing", n_classes=0 if kind in ("ridge", "linear_regression") else 2)
    assert not compare(data, [candidate(kind, data, preprocess, **params)], kfold(120, 2)).any()


def test_weights_that_swamp_the_penalty_run_on_the_plain_path():
    data = replace(awkward("separable", n_classes=2), weight=np.full(120, 1e8))
    assert not compare(data, [candidate("logistic_regression", data)], kfold(120, 2)).any()


@pytest.mark.parametrize("gap", [1e-5, 1e-7, 1e-9])
def test_nearly_collinear_columns_are_not_taken_for_collinear(gap):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(100, 3))
    numbers[:, 2] = numbers[:, 0] + gap * numbers[:, 2]
    data = make_data(numbers, rng.normal(size=100))
    assert not compare(data, [candidate("linear_regression", data)], kfold(100)).any()


@pytest.mark.parametrize("kind", ["ridge", "linear_regression"])
def test_an_outlying_target_is_not_subtracted_from_the_total(kind):
    data = awkward()
    data = replace(data, y=np.where(np.arange(120) == 5, 1e15, data.y))
    assert compare(data, [candidate(kind, data)], kfold(120, 4)).sum() == 3


@pytest.mark.parametrize("kind", ["lda", "naive_bayes", "logistic_regression"])
def test_a_label_too_close_to_call_is_left(kind):
    numbers = np.array([-2.0, -1.0, 0.5, 2.0, 1.0, -0.5, 0.0])[:, None]
    data, splits = make_data(numbers, np.array([0, 0, 0, 1, 1, 1, 1])), kfold(7, 7)
    served = compare(data, [candidate(kind, data)], splits)[:, 0]
    assert splits.rows[~served].tolist() == [6]


@pytest.mark.parametrize("kind", ["lda", "naive_bayes", "logistic_regression"])
def test_a_fold_with_one_class_is_left(kind):
    data = replace(awkward(n_classes=2), y=(np.arange(120) == 0).astype(np.intp))
    assert compare(data, [candidate(kind, data)], kfold(120, 4)).sum() == 3


@pytest.mark.parametrize("kind", ["ridge", "linear_regression", *list(GRIDS)[1:]])
@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_columns_whose_squares_overflow_or_vanish_are_left(kind, size):
    rng = np.random.default_rng(0)
    y = rng.normal(size=40) if kind in ("ridge", "linear_regression") else np.arange(40) % 2
    data = make_data(rng.normal(size=(40, 2)) * [1, size], y)
    assert not compare(data, [candidate(kind, data)], kfold(40, 2)).any()


@pytest.mark.parametrize("kind", ["lda", "naive_bayes", "logistic_regression"])
def test_a_column_that_one_fold_never_sees_filled(kind):
    rng = np.random.default_rng(0)
    numbers = np.column_stack([rng.normal(size=60), np.where(np.arange(60) == 9, 0.01, np.nan)])
    data = make_data(numbers, np.arange(60) % 2)
    assert compare(data, [candidate(kind, data)], kfold(60, 3)).all()


@pytest.mark.parametrize("kind", ["lda", "naive_bayes", "logistic_regression", "knn"])
def test_breast_cancer_is_served(kind):
    data = make_data(*load_breast_cancer(return_X_y=True))
    assert compare(data, [candidate(kind, data)], kfold(569, 5)).all()


@pytest.mark.parametrize("kind", ["lda", "naive_bayes"])
def test_columns_that_are_constant_within_a_class_are_served(kind):
    data = make_data(*load_digits(return_X_y=True))
    assert compare(data, [candidate(kind, data)], kfold(1797, 5)).all()


def test_unscaled_logistic_regression_is_unmoved_by_an_offset():
    centred, shifted = awkward(n_classes=3), awkward("offset", n_classes=3)
    candidates = [candidate("logistic_regression", centred, UNSCALED)]
    assert compare(centred, candidates, kfold(120, 3)).all()
    expected, found = (by_pair(data, candidates, kfold(120, 3)) for data in (centred, shifted))
    for pair, outcome in found.items():
        assert_same(outcome.test, expected[pair].test)


def test_a_saturated_outlier_does_not_pass_for_convergence():
    # The outlier's column is otherwise tiny, so how far out it lies barely moves the optimum.
    quirks = "constant", "constant_in_a_fold", "badly_scaled", "outlier"
    far = awkward(*quirks, n_classes=3, n_rows=40, n_numeric=18, seed=5340)
    numbers = far.features.numbers()
    numbers[7, 1] = 100.0
    candidates, splits = [candidate("logistic_regression", far, UNSCALED)], time_windows(40)
    expected = by_pair(make_data(numbers, far.y), candidates, splits)
    served = {
        pair: each
        for pair, each in by_pair(far, candidates, splits).items()
        if each.method != reference.METHOD
    }
    assert served
    for pair, outcome in served.items():
        np.testing.assert_allclose(outcome.test.scores, expected[pair].test.scores, atol=1e-3)


@pytest.mark.parametrize("n_numeric", [2, 20])
@pytest.mark.parametrize("preprocess", [UNSCALED, {}])
def test_one_search_serves_repeats_of_a_larger_table(n_numeric, preprocess):
    data = awkward(n_classes=3, n_rows=1000, n_numeric=n_numeric)
    assert compare(data, [candidate("knn", data, preprocess)], kfold(1000, 4, 2), Outputs(train=True)).all()


def test_neighbours_are_found_when_the_nearest_all_share_a_test_fold():
    rng, splits = np.random.default_rng(0), kfold(200, 4)
    numbers = rng.normal(size=(200, 20))
    numbers[splits.rows] += 10 * rng.normal(size=(4, 20))[splits.owners()]
    data = make_data(numbers, rng.normal(size=200))
    assert compare(data, [candidate("knn", data, UNSCALED)], splits).all()


def test_ties_between_copies_of_a_row_do_not_matter():
    data = awkward(n_rows=200)
    assert compare(data, [candidate("knn", data, UNSCALED)], bootstrap(200)).all()


def test_a_large_table_full_of_ties_is_left():
    data = awkward("ties", n_classes=2, n_rows=2400, n_numeric=3)
    assert not compare(data, [candidate("knn", data, UNSCALED)], kfold(2400, 2)).any()
