"""A kernel matrix worked out beforehand gives the reference path's margins."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from foldwise.engine.fitting import paths, reference
from foldwise.engine.models.contract import Outputs
from tests.engine.fitting.shared.differential import (
    SPLITS,
    assert_same,
    awkward,
    by_pair,
    candidate,
    holdout,
    kfold,
    make_data,
)

N_ROWS = 510
EVERYTHING = Outputs(train=True, margins=True)


def svm(data, preprocess=None, **params):
    return replace(candidate("svm", data, preprocess, **params), exact=False)


def assert_served(data, candidates, splits, wanted=EVERYTHING):
    for (split, at), found in by_pair(data, candidates, splits, wanted).items():
        (expected,) = reference.predict_split(data, {at: candidates[at]}, splits, split, wanted)
        assert (found.method, found.exact, found.warnings) == ("shared_kernel", False, expected.warnings)
        assert_same(found.test, expected.test)
        assert_same(found.train, expected.train)


def methods(data, candidates, splits):
    return {outcome.method for outcome in paths.predict(data, candidates, splits, Outputs())}


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize(
    "quirks",
    [
        ("categories", "rare_category", "missing"),
        ("collinear", "constant", "badly_scaled", "offset"),
        ("rare_class",),
    ],
)
def test_an_awkward_table_is_served(n_classes, quirks):
    data = awkward(*quirks, n_classes=n_classes, n_rows=N_ROWS)
    assert_served(data, [svm(data)], kfold(N_ROWS, 2))


@pytest.mark.parametrize("scheme", ["holdout", "time_windows", "bootstrap"])
def test_a_weighted_grid_is_served(scheme):
    data = awkward("weights", "categories", n_classes=3, n_rows=N_ROWS)
    data = replace(data, weight=data.weight + 0.1)
    grid = [{"C": 10}, {"gamma": "auto"}, {"gamma": 0.5}, {"class_weight": "balanced"}, {"max_iter": 5}]
    candidates = [svm(data, {"scale": "minmax"}), *(svm(data, **params) for params in grid)]
    assert_served(data, candidates, SPLITS[scheme](N_ROWS), Outputs(margins=scheme != "holdout"))


def test_a_larger_table_is_predicted_in_blocks_beside_one_matrix():
    data, splits = awkward(n_classes=2, n_rows=4000), holdout(4000)
    paths.SHARED_PATHS["svm"].warm()
    tracemalloc.start()
    by_pair(data, [svm(data), svm(data, gamma=0.1)], splits, EVERYTHING)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 1 < peak / (8 * 3200**2) < 1.1
    assert_served(data, [svm(data)], splits, Outputs(margins=True))


def test_a_matrix_past_the_bound_is_never_made():
    data = awkward(n_classes=2, n_rows=18_000)
    assert not list(paths.SHARED_PATHS["svm"].predict(data, [svm(data)], holdout(18_000), Outputs()))


def test_a_table_with_few_support_vectors_is_left():
    y = np.arange(4000) % 2
    data = make_data(np.random.default_rng(0).normal(size=(4000, 2)) + 8 * y[:, None], y)
    assert methods(data, [svm(data)], holdout(4000)) == {reference.METHOD}


def test_what_the_matrix_cannot_reproduce_is_left():
    data, splits = awkward("offset", n_classes=2, n_rows=N_ROWS), holdout(N_ROWS)
    left = [replace(svm(data), exact=True), svm(data, kernel="poly"), svm(data, {"scale": "none"}, gamma=1)]
    assert methods(data, left, splits) == {reference.METHOD}
    weighted = awkward("weights", n_classes=2, n_rows=N_ROWS)
    assert methods(weighted, [svm(weighted)], splits) == {reference.METHOD}


def test_a_fold_with_one_class_fails_as_on_the_reference_path():
    data = replace(awkward(n_classes=2, n_rows=N_ROWS), y=(np.arange(N_ROWS) == 0).astype(np.intp))
    errors = [outcome.error for outcome in by_pair(data, [svm(data)], kfold(N_ROWS, 2)).values()]
    assert sorted(bool(error) for error in errors) == [False, True]
