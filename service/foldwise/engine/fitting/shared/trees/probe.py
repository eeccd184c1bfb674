"""Checks once that the installed scikit-learn rounds and draws as the kernel does.

A compiler may fuse multiplications with additions, as is usual on ARM. Scores then round differently, other
splits win ties, and only the reference path gives that build's answers.
"""

from functools import cache

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeRegressor

from foldwise.engine.arrays import Array, Ints
from foldwise.engine.fitting.shared.trees.forest import staged_predictions
from foldwise.engine.fitting.shared.trees.options import plan_forest
from foldwise.engine.fitting.shared.trees.ranks import rank_features

N_ROWS, N_FEATURES, N_VALUES = 300, 8, 6


@cache
def matches_scikit_learn() -> bool:
    rng = np.random.default_rng(0)
    learnt, queries = rng.integers(N_VALUES, size=(2, N_FEATURES, N_ROWS)).astype(np.float32)
    y = rng.integers(N_VALUES, size=N_ROWS)
    return _rounds_each_step(learnt.T, y) and _grows_the_same_forest(learnt, queries, y)


def _rounds_each_step(x: Array, y: Ints) -> bool:
    """Checks the last bit of each node's variance, which fusing changes far more often than a tree."""
    model = DecisionTreeRegressor(random_state=0).fit(x, y)
    members, sizes = model.decision_path(x).T, model.tree_.n_node_samples
    means = members @ y / sizes
    return np.array_equal(model.tree_.impurity, members @ (y * y) / sizes - means * means)


def _grows_the_same_forest(learnt: Array, queries: Array, y: Ints) -> bool:
    forest = RandomForestClassifier(n_estimators=2, criterion="entropy", random_state=0)
    expected = forest.fit(learnt.T, y).predict(queries.T)
    planned = plan_forest(forest.get_params(), y, None, N_VALUES, N_FEATURES, exact=True)
    found = list(staged_predictions(planned, rank_features(learnt, queries), [2])) if planned else []
    return bool(found) and np.array_equal(found[0].values, expected)
