"""Checks once that the installed scikit-learn breaks ties as the kernel does.

Where its compiler fused multiplications with additions, as is usual on ARM, its scores round differently,
other cuts win, and only the plain path gives its answers.
"""

from functools import cache

import numpy as np

from foldwise.engine.models import MODEL_TYPES
from foldwise.engine.shared.trees.fit import fit_predict
from foldwise.engine.shared.trees.ranks import rank_features

N_ROWS, N_FEATURES, N_CLASSES = 600, 8, 3
CRITERIA = {"gini": N_CLASSES, "entropy": N_CLASSES, "squared_error": 0}


@cache
def rounds_like_scikit_learn() -> bool:
    return all(_agrees(criterion, n_classes) for criterion, n_classes in CRITERIA.items())


def _agrees(criterion: str, n_classes: int) -> bool:
    """Noise gives hundreds of small nodes with tied cuts, and one changed choice moves all later draws."""
    rng = np.random.default_rng(0)
    learnt, queries = rng.integers(6, size=(2, N_FEATURES, N_ROWS)).astype(np.float32)
    y = rng.integers(N_CLASSES, size=N_ROWS)
    forest = MODEL_TYPES["random_forest"].estimator_class(n_classes > 0)(
        n_estimators=2, criterion=criterion, max_features=None, random_state=0
    )
    expected = forest.fit(learnt.T, y).predict(queries.T)
    fold = rank_features(learnt, queries)
    found = fit_predict(forest.get_params(), fold, y, None, n_classes)
    return found is not None and np.array_equal(found.values, expected)
