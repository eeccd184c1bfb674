"""A fold's preprocessed features, as the single-precision values that trees see."""

from collections.abc import Container
from typing import Any

import numpy as np

from foldwise.engine.arrays import Array, Floats, Ints
from foldwise.engine.data.training_data import Features, TrainingData
from foldwise.engine.fitting.reference import recorded_warnings
from foldwise.engine.fitting.shared.trees.ranks import rank_features
from foldwise.engine.fitting.shared.trees.state import RankedFold
from foldwise.engine.models.preprocess import FoldPreprocessor, Steps
from foldwise.schemas.base import MAX_INT

DEFAULT_STEPS = {"impute": "auto", "encode": "ordinal"}
STEPS: dict[str, Container[Any]] = {
    "impute": ("auto", "mean"),
    "scale": ("standard", "minmax"),
    "encode": ("onehot", "ordinal", "target"),
    **dict.fromkeys(["polynomial_degree", "select_k_best", "pca"], range(1, MAX_INT)),
}
# With fewer rows, copying them all costs less than picking from each column in turn.
SHORT_TABLE = 1000

Matrices = tuple[Array, Array]
"""The features of the training rows and of the rows to predict, with a feature in each row."""


def ranked_fold(data: TrainingData, steps: Steps, train: Ints, queries: Ints) -> RankedFold | None:
    """Preprocesses and ranks a fold. Gives None where the reference path has an error to report."""
    with np.errstate(over="ignore"):
        matrices = (
            _by_default_steps(data.features, train, queries)
            if steps == DEFAULT_STEPS
            else _by_any_steps(FoldPreprocessor(data, steps), train, queries)
        )
    if matrices is None or not all(matrix.size and np.isfinite(matrix).all() for matrix in matrices):
        return None
    return rank_features(*matrices)


def _by_default_steps(features: Features, train: Ints, queries: Ints) -> Matrices:
    """Imputes medians and numbers categories. scikit-learn's transformers would cost more than a tree."""
    width = len(features.numeric) + len(features.categories)
    learnt, queried = np.empty((width, len(train)), np.float32), np.empty((width, len(queries)), np.float32)
    if features.numeric and features.n_rows < SHORT_TABLE:
        table = np.array(features.numeric, np.float32)
        learnt[: len(table)], queried[: len(table)] = table.take(train, axis=1), table.take(queries, axis=1)
    else:
        for at, column in enumerate(features.numeric):
            learnt[at], queried[at] = column[train], column[queries]
    if features.has_missing:
        _impute(features.numeric, train, learnt[: len(features.numeric)], queried[: len(features.numeric)])
    for at, (codes, n_levels) in enumerate(zip(features.categories, features.n_levels, strict=True)):
        seen, place = codes[train], len(features.numeric) + at
        ordinals = _ordinals(seen, n_levels)
        learnt[place], queried[place] = ordinals.take(seen), ordinals.take(codes[queries])
    return learnt, queried


def _impute(columns: tuple[Floats, ...], train: Ints, learnt: Array, queried: Array) -> None:
    blank, blank_queries = np.isnan(learnt), np.isnan(queried)
    for at in np.flatnonzero(blank.any(axis=1) | blank_queries.any(axis=1)):
        # The median is taken in double precision, and only then rounded.
        present = np.sort(columns[at][train[~blank[at]]])
        median = (present[(len(present) - 1) // 2] + present[len(present) // 2]) / 2 if len(present) else 0
        learnt[at, blank[at]] = queried[at, blank_queries[at]] = median


def _ordinals(seen: Array, n_levels: int) -> Array:
    """Gives each code its place among those seen, or -1. Missing (-1) is placed first and stored last."""
    codes = np.flatnonzero(np.bincount(np.add(seen, 1, dtype=np.intp))) - 1
    ordinals = np.full(n_levels + 1, -1, np.float32)
    ordinals[codes] = np.arange(len(codes))
    return ordinals


def _by_any_steps(steps: FoldPreprocessor, train: Ints, queries: Ints) -> Matrices | None:
    with recorded_warnings():
        try:
            learnt, queried = steps.fit_transform(train), steps.transform(queries)
        except ValueError:
            return None
    return np.array(learnt.T, np.float32, order="C"), np.array(queried.T, np.float32, order="C")
