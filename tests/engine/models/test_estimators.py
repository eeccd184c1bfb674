"""Inputs on which a solver alone is silently wrong."""

import numpy as np
import pytest

from foldwise.engine.models.estimators import fit_estimator
from tests.engine.fitting.shared.differential import awkward, candidate


def fit_sparse(data, rows, weight, **params):
    model = candidate("logistic_regression", data, l1_ratio=1, **params)
    return fit_estimator(model, data.n_classes, data.features.numbers(rows), data.y[rows], weight)


def test_under_an_l1_penalty_a_weight_counts_as_copies_of_its_row():
    data, copies = awkward(n_classes=3, n_rows=60), np.where(np.arange(60) % 5, 1, 9)
    weighted = fit_sparse(data, np.arange(60), copies.astype(float))
    repeated = fit_sparse(data, np.arange(60).repeat(copies), None)
    x = data.features.numbers()
    np.testing.assert_allclose(weighted.predict_proba(x), repeated.predict_proba(x), atol=1e-6)
    assert weighted.C == 1


@pytest.mark.parametrize("quirks", [(), ("rare_class",)])
def test_an_l1_penalty_that_drops_every_column_leaves_the_class_shares(quirks):
    data = awkward(*quirks, n_classes=2)
    found = fit_sparse(data, np.arange(120), None, C=1e-4).predict_proba(data.features.numbers())
    np.testing.assert_allclose(found[0], np.bincount(data.y) / 120)
