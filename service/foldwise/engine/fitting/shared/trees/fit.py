"""One candidate on one fold, if every sum that its trees take is exact."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from foldwise.engine.arrays import Array, Floats, Ints
from foldwise.engine.fitting.shared.trees.forest import grow_trees, make_space, tree_seeds
from foldwise.engine.fitting.shared.trees.options import Params, drawing_weights, growth_of, rows_drawn
from foldwise.engine.fitting.shared.trees.state import (
    ENTROPY,
    MAX_WEIGHT,
    SQUARED_ERROR,
    WEIGHT_BITS,
    Ranked,
    TreeParams,
    TreeRows,
)
from foldwise.engine.models.predictions import Predictions

# Sums of squared targets stay exact below 2^53, and a tally has 37 bits for a sum of targets and its sign.
MAX_SQUARES = 2.0**52
MAX_SUM = 2.0 ** (62 - WEIGHT_BITS)
# Entropy keeps a table as long as the whole weight, which must not dwarf the data.
ENTROPY_TABLE = 1 << 20


class Weighting(NamedTuple):
    total: int
    """The weight of each tree's rows together."""
    fixed: Array | None = None
    """The rows' weights, or None if each tree draws `total` rows."""
    cumulative: Floats = np.empty(0)
    """The distribution that rows are drawn from. Empty if it is uniform."""


def whole(numbers: Array) -> bool:
    return bool((numbers == np.rint(numbers)).all())


def fit_predict(
    params: Params, fold: Ranked, y: Array, weight: Floats | None, n_classes: int
) -> Predictions | None:
    """Predictions for the fold's queries. None if rounding would depend on the order of the rows."""
    weighting = _drawn(params, y, weight) if params.get("bootstrap") else _fixed(len(y), weight)
    if weighting is None:
        return None
    growth = growth_of(params, n_classes, len(y), len(fold.ranks), weighting.total)
    if not _within_range(growth, y, weighting.total):
        return None
    seed, n_trees = params["random_state"], params.get("n_estimators")
    seeds = tree_seeds(seed, n_trees) if n_trees else np.array([seed], np.intp)
    means = _mean_prediction(fold, y, weighting, growth, seeds, n_classes)
    return Predictions(means.argmax(axis=1), means) if n_classes else Predictions(means[:, 0])


def _within_range(growth: TreeParams, y: Array, weight: int) -> bool:
    if growth.criterion == ENTROPY:
        return weight <= max(ENTROPY_TABLE, len(y))
    if growth.criterion == SQUARED_ERROR and np.abs(y).max() > min(
        sqrt(MAX_SQUARES / weight), MAX_SUM / weight
    ):
        return False
    return weight <= MAX_WEIGHT


def _mean_prediction(
    fold: Ranked, y: Array, weighting: Weighting, growth: TreeParams, seeds: Ints, n_classes: int
) -> Floats:
    n_draws, weight = 0, weighting.fixed
    if weight is None:
        n_draws, weight = weighting.total, np.empty(len(y), np.int32)
    sample = TreeRows(y.astype(np.intp), weight, np.empty(len(y), np.int64))
    space = make_space(fold, n_classes, weighting.total if growth.criterion == ENTROPY else 0)
    totals = np.zeros((fold.queries.shape[1], max(n_classes, 1)))
    grow_trees(fold, sample, growth, space, seeds, n_draws, weighting.cumulative, totals)
    totals /= len(seeds)
    return totals


def _fixed(n_rows: int, weight: Floats | None) -> Weighting | None:
    if weight is None:
        return Weighting(n_rows, np.ones(n_rows, np.int32))
    if not (0 < weight.max() <= MAX_WEIGHT and whole(weight)):
        return None
    return Weighting(int(weight.sum()), weight.astype(np.int32))


def _drawn(params: Params, y: Array, weight: Floats | None) -> Weighting | None:
    weight = drawing_weights(params, y, weight)
    if weight is None:
        return Weighting(rows_drawn(params, len(y), len(y)))
    with np.errstate(over="ignore"):
        total = float(weight.sum())
    if not 0 < total < np.inf:
        return None
    cumulative = np.cumsum(weight / total)
    return Weighting(rows_drawn(params, len(y), total), cumulative=cumulative / cumulative[-1])
