"""Finds the best score of many features at once, so that only the winner need be searched.

It serves nodes that try every feature, as those of regression forests and single trees do. Each lane of a
vector holds one feature. Few levels are counted in a histogram, and few rows are compared in pairs.
Without this, regression forests on four real tables take 1.2 to 1.5 times as long.
"""

from typing import Any

import numpy as np

from foldwise.engine.arrays import Array
from foldwise.engine.fitting.shared.trees.compiled import inlined
from foldwise.engine.fitting.shared.trees.state import (
    BINARY_GINI,
    Buffers,
    NodeTotals,
    RankedFold,
    TreeParams,
)
from foldwise.engine.fitting.shared.trees.thresholds import scores_from
from foldwise.engine.fitting.shared.trees.vectors import LANES_64, lane_of, load, store, where_above

MAX_LEVELS = 256
MAX_PAIRED_ROWS = 32
UNKNOWN = np.inf


@inlined
def can_screen(n_features: int, params: TreeParams) -> bool:
    return (
        params.criterion <= BINARY_GINI
        and params.max_features == n_features
        and params.min_samples_leaf == 1
        and params.min_weight_leaf == 0
        and not params.random_thresholds
    )


@inlined
def screen(
    rows: Array, n_constant: int, node: NodeTotals, fold: RankedFold, criterion: int, buffers: Buffers
) -> float:
    """Fills in `buffers.ceilings`, and gives the highest score that is known."""
    chosen, top = buffers.screened[: _choose(node.size, n_constant, fold, buffers)], -np.inf
    for start in range(0, len(chosen), LANES_64):
        n_lanes = min(LANES_64, len(chosen) - start)
        # Spare lanes repeat the last feature.
        for lane in range(n_lanes, LANES_64):
            buffers.screened[start + lane] = chosen[-1]
        lanes, n_splits = load(buffers.screened, start), fold.n_levels[chosen[start + n_lanes - 1]] - 1
        if n_splits < node.size or node.size > MAX_PAIRED_ROWS:
            _sum_by_level(rows, lanes, n_splits, fold.ranks, buffers)
        else:
            n_splits = node.size
            _sum_by_pairs(rows, lanes, fold.ranks, buffers)
        best = _best_scores(n_splits, node, criterion, buffers)
        for lane in range(n_lanes):
            buffers.ceilings[np.uintp(chosen[start + lane])] = lane_of(best, lane)
            top = max(top, lane_of(best, lane))
    return top


@inlined
def _choose(size: int, n_constant: int, fold: RankedFold, buffers: Buffers) -> int:
    """Lists the features to screen, by their number of levels, and counts them. Near ties need a search."""
    for at in range(len(buffers.ceilings)):
        buffers.ceilings[at] = UNKNOWN
    for at in range(n_constant):
        buffers.ceilings[np.uintp(buffers.features[at])] = -np.inf
    most_levels, n_chosen = len(fold.ranks[0]) if size <= MAX_PAIRED_ROWS else min(2 * size, MAX_LEVELS), 0
    for at in range(len(fold.by_levels)):
        feature = np.uintp(fold.by_levels[at])
        buffers.screened[np.uintp(n_chosen)] = feature
        wanted = (buffers.ceilings[feature] == UNKNOWN) & (fold.tie_span[feature] == 0)
        n_chosen += wanted & (fold.n_levels[feature] <= most_levels)
    return n_chosen


@inlined
def _sum_by_level(rows: Array, lanes: Any, n_splits: int, ranks: Array, buffers: Buffers) -> None:
    sums = buffers.left_tallies
    for level in range(n_splits + 1):
        store(sums, level * LANES_64, 0)
    for at in range(len(rows)):
        row, tally = rows[at], buffers.tallies[at]
        for lane in range(LANES_64):
            sums[np.uintp(ranks[np.uintp(lane_of(lanes, lane)), row] * LANES_64 + lane)] += tally
    for level in range(1, n_splits):
        store(sums, level * LANES_64, load(sums, level * LANES_64) + load(sums, (level - 1) * LANES_64))


@inlined
def _sum_by_pairs(rows: Array, lanes: Any, ranks: Array, buffers: Buffers) -> None:
    table = buffers.keys
    for at in range(len(rows)):
        for lane in range(LANES_64):
            table[np.uintp(at * LANES_64 + lane)] = ranks[np.uintp(lane_of(lanes, lane)), rows[at]]
    for last in range(len(rows)):
        limit = load(table, last * LANES_64)
        total = where_above(limit, limit, limit, 0)
        for at in range(len(rows)):
            total = where_above(load(table, at * LANES_64), limit, total, total + buffers.tallies[at])
        store(buffers.left_tallies, last * LANES_64, total)


@inlined
def _best_scores(n_splits: int, node: NodeTotals, criterion: int, buffers: Buffers) -> Any:
    """Gives each lane's highest score. A split with an empty side scores NaN, which is never higher."""
    store(buffers.scores, 0, -np.inf)
    best = load(buffers.scores, 0)
    for split in range(n_splits):
        scores = scores_from(split * LANES_64, node, criterion, buffers)
        best = where_above(scores, best, scores, best)
    return best
