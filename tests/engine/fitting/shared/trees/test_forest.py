"""Forests draw scikit-learn's rows."""

from typing import Any

import pytest

from tests.engine.fitting.shared.differential import (
    SPLITS,
    awkward,
    candidate,
)
from tests.engine.fitting.shared.trees.cases import served, table


@pytest.mark.parametrize("weights", [(), ("weights",)])
@pytest.mark.parametrize(
    "params",
    [{}, {"max_samples": 50}, {"max_samples": 0.7}, {"class_weight": "balanced", "max_samples": 0.9}],
    ids=str,
)
def test_the_bootstrap_takes_any_weights(params: dict[str, Any], weights: tuple[str, ...]) -> None:
    data = awkward("ties", *weights, n_classes=3, n_rows=200)
    forest = candidate("random_forest", data, n_estimators=4, **params)
    assert all(served(data, [forest], SPLITS["bootstrap"](200)))


def test_a_forest_without_the_bootstrap() -> None:
    data = table("ties", "weights", n_classes=3)
    assert all(served(data, [candidate("random_forest", data, n_estimators=4, bootstrap=False)]))
