"""Single precision between anchors leaves a wide table's optimum where it is."""

import numpy as np
import pytest

from foldwise.engine.fitting.shared.logistic.mixed_precision import MIN_WIDTH
from tests.engine.fitting.shared.differential import awkward, candidate, compare, kfold, make_data

KIND = "logistic_regression"


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "quirks", [(), ("many_categories", "missing", "weights", "collinear", "badly_scaled")]
)
def test_a_wide_table_is_served(n_classes, quirks):
    data = awkward(*quirks, n_classes=n_classes, n_rows=330, n_numeric=MIN_WIDTH)
    assert compare(data, [candidate(KIND, data, C=c) for c in (0.01, 3)], kfold(330, 2)).all()


def test_unscaled_columns_of_many_sizes_are_served():
    plain = awkward(n_classes=2, n_rows=500, n_numeric=MIN_WIDTH)
    data = make_data(plain.features.numbers() * np.logspace(-2, 1, MIN_WIDTH), plain.y)
    assert compare(data, [candidate(KIND, data, {"scale": "none"})], kfold(500, 3)).all()
