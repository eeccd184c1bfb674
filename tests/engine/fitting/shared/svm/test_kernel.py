"""The RBF kernel is scikit-learn's."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from foldwise.engine.fitting.shared.svm.kernel import TILE, RbfKernel


@pytest.mark.parametrize("gamma", [0, 1e-6, 0.2, 30])
def test_entries_of_every_size_are_right(gamma):
    rng = np.random.default_rng(0)
    trained, others = (
        rng.normal(size=(2 * TILE + 3, 4)),
        rng.normal(size=(9, 4)) * np.logspace(0, 8, 9)[:, None],
    )
    kernel = RbfKernel(trained, gamma)
    np.testing.assert_allclose(kernel.square(), rbf_kernel(trained, gamma=gamma), 1e-12, 1e-300)
    np.testing.assert_allclose(kernel.of(others), rbf_kernel(others, trained, gamma=gamma), 1e-12, 1e-300)
