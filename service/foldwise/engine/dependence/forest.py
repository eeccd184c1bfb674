"""The small forest that measures a suspect: extremely randomised trees (Geurts, Ernst and Wehenkel, 2006).

Most tables have a suspect, and the caller waits for it. This forest need not give scikit-learn's digits, so a node
tries one vector of neighbouring features at once, and only the branches that test rows reach are grown.
"""

from typing import Any, NamedTuple

import numpy as np

from foldwise.engine.arrays import Array, Floats, Ints
from foldwise.engine.kernels.comparisons import greater, lesser, where_above
from foldwise.engine.kernels.compiled import called, entry, inlined
from foldwise.engine.kernels.partition import partition
from foldwise.engine.kernels.vectors import LANES_64, lane_of, lanes_of, load_lanes
from foldwise.engine.models.predictions import Predictions

N_TREES, FEWEST_SPLIT = 10, 3
# A node passes over the other lanes unless none of these can split it, so that the trees differ on narrow tables.
LANE_SHARE, PASSED_OVER = np.float32(0.6), np.float32(1e-4)
N_CHANCES = 1 << 14
# A node takes a chance for each lane's threshold, one for each lane's use, and one for its first feature.
NODE_CHANCES = 2 * LANES_64 + 1
CHANCES = np.random.default_rng(0).random(N_CHANCES + NODE_CHANCES, np.float32)
NO_FEATURE = -1
ZERO, ONE = np.float32(0), np.float32(1)


class _Sample(NamedTuple):
    cells: Array
    """The rows in turn. Each goes on with its first features again, so that a vector can start at any."""
    n_features: int
    y: Array
    classes: bool
    chances: Array
    """Uniform numbers, from which each node takes a stretch."""
    spare: Array


def held_out(y: Array, n_classes: int, ranks: Ints, folds: Ints) -> Predictions:
    """Predicts each fold from the others. `ranks` has a feature in each row."""
    n_features, n_rows = ranks.shape
    cells = ranks.T.astype(np.float32).take(range(n_features + LANES_64), axis=1, mode="wrap").ravel()
    sample = _Sample(
        cells, n_features, y.astype(np.float32), n_classes > 0, CHANCES, np.empty(n_rows, np.uint32)
    )
    totals, drawn = np.zeros((n_rows, max(n_classes, 1))), 0
    for fold in range(int(folds.max()) + 1):
        train, test = (np.flatnonzero(each).astype(np.uint32) for each in (folds != fold, folds == fold))
        drawn = _grow_trees(sample, train, test, drawn, totals)
    means = totals / N_TREES
    return Predictions(means.argmax(axis=1), means) if n_classes else Predictions(means[:, 0])


def warm() -> None:
    held_out(np.arange(2), 2, np.eye(2, dtype=np.intp), np.arange(2))


@entry
def _grow_trees(sample: _Sample, train: Array, test: Array, drawn: int, totals: Floats) -> int:
    """Adds each tree's predictions to the test rows' totals. Takes and gives a position among the chances."""
    pending = np.empty((len(test) + 1, 4), np.intp)
    for _ in range(N_TREES):
        top = _push(pending, 0, 0, len(train), 0, len(test))
        while top:
            top -= 1
            start, end, first, last = pending[top, 0], pending[top, 1], pending[top, 2], pending[top, 3]
            rows, tested, drawn = train[start:end], test[first:last], (drawn + NODE_CHANCES) % N_CHANCES
            feature, cut = _best_split(sample, rows, drawn)
            if feature == NO_FEATURE:
                _add_leaf(sample, rows, tested, totals)
            else:
                middle, between = (
                    start + _part(sample, rows, feature, cut),
                    first + _part(sample, tested, feature, cut),
                )
                top = _push(pending, top, start, middle, first, between)
                top = _push(pending, top, middle, end, between, last)
    return drawn


@inlined
def _push(pending: Ints, top: int, start: int, end: int, first: int, last: int) -> int:
    """Lets a node wait, by the ranges of its training rows and its test rows, unless it has no test row."""
    pending[top, 0], pending[top, 1], pending[top, 2], pending[top, 3] = start, end, first, last
    return top + (first < last)


@called
def _best_split(sample: _Sample, rows: Array, drawn: int) -> tuple[int, np.float32]:
    """Gives the feature and threshold that lower the squared error most. Constant features are passed over."""
    feature, cut, most = NO_FEATURE, ZERO, ZERO
    first = int(sample.chances[drawn + 2 * LANES_64] * sample.n_features)
    for _ in range(0, sample.n_features if len(rows) >= FEWEST_SPLIT else 0, LANES_64):
        cuts = _thresholds(sample, rows, first, drawn)
        gains = _gains(sample, rows, first, cuts, sample.y[rows[drawn % len(rows)]])
        gains = where_above(
            load_lanes(sample.chances, drawn + LANES_64), LANE_SHARE, gains * PASSED_OVER, gains
        )
        for lane in range(LANES_64):
            if lane_of(gains, lane) > most:
                feature, cut, most = first + lane, lane_of(cuts, lane), lane_of(gains, lane)
        if feature != NO_FEATURE:
            break
        first = (first + LANES_64) % sample.n_features
    return feature, cut


@inlined
def _cells(sample: _Sample, row: int, first: int) -> Any:
    return load_lanes(sample.cells, row * (sample.n_features + LANES_64) + first)


@inlined
def _thresholds(sample: _Sample, rows: Array, first: int, drawn: int) -> Any:
    """Draws one for each feature, between its extremes."""
    low = high = _cells(sample, rows[0], first)
    for at in range(len(rows)):
        cells = _cells(sample, rows[at], first)
        low, high = lesser(cells, low), greater(cells, high)
    return low + (high - low) * load_lanes(sample.chances, drawn)


@inlined
def _gains(sample: _Sample, rows: Array, first: int, cuts: Any, chosen: float) -> Any:
    """How much each split lowers the squared error. Among classes, the `chosen` one stands against the rest.

    A constant feature's gain is NaN, which is never the highest.
    """
    counts = sums = zeros = lanes_of(ZERO)
    size, total = np.float32(len(rows)), ZERO
    for at in range(len(rows)):
        y = sample.y[rows[at]]
        target = np.float32(y != chosen) if sample.classes else y - chosen
        above = where_above(_cells(sample, rows[at], first), cuts, zeros + ONE, zeros)
        counts, sums, total = counts + above, sums + above * target, total + target
    gaps = sums - counts * (total / size)
    return gaps * gaps / (counts * (size - counts))


@called
def _part(sample: _Sample, rows: Array, feature: int, cut: np.float32) -> int:
    return partition(rows, sample.cells[feature:], sample.n_features + LANES_64, None, cut, sample.spare)


@called
def _add_leaf(sample: _Sample, rows: Array, tested: Array, totals: Floats) -> None:
    for query in tested:
        for row in rows:
            output, amount = (int(sample.y[row]), ONE) if sample.classes else (0, sample.y[row])
            totals[query, output] += amount / len(rows)
