"""Grows a fold's trees from scikit-learn's seeds and bootstrap samples.

Numba's generator gives the stream of NumPy's `RandomState`, without the cost of making one for each tree.
"""

import numpy as np

from foldwise.engine.arrays import Array, Floats, Ints
from foldwise.engine.fitting.shared.trees.compiled import called, entry
from foldwise.engine.fitting.shared.trees.sorting import CELLS_PER_ROW, MAX_DIGIT_BITS
from foldwise.engine.fitting.shared.trees.state import NODE, Buffers, RankedFold, TreeParams, TreeRows
from foldwise.engine.fitting.shared.trees.tree import grow_tree
from foldwise.engine.fitting.shared.trees.vectors import LANES_32

SEED_BOUND = 2**31 - 1


@entry
def tree_seeds(seed: int, n_trees: int) -> Ints:
    np.random.seed(seed)
    seeds = np.empty(n_trees, np.intp)
    for tree in range(n_trees):
        seeds[tree] = np.random.randint(0, SEED_BOUND)
    return seeds


@entry
def grow_trees(
    fold: RankedFold,
    training: TreeRows,
    params: TreeParams,
    buffers: Buffers,
    seeds: Ints,
    n_draws: int,
    cumulative: Floats,
    totals: Floats,
) -> None:
    """Adds each tree's predictions to `totals` in turn. With `n_draws`, each draws its own weights."""
    guide = _guide_to(cumulative)
    for seed in seeds:
        if n_draws:
            np.random.seed(seed)
            _draw_rows(n_draws, cumulative, guide, training.weight)
        np.random.seed(seed)
        buffers.random[0] = max(np.random.randint(0, SEED_BOUND), 1)  # Xorshift never leaves 0.
        grow_tree(fold, training, params, buffers, totals)


@entry
def _guide_to(cumulative: Floats) -> Array:
    """Finds, for each of many equal slices of [0, 1), the first row that a chance within it can draw."""
    n_slices = 1  # A power of two, so that the slices' edges are exact.
    while n_slices < 2 * len(cumulative):
        n_slices *= 2
    guide, row = np.zeros(n_slices, np.int32), 0
    for at in range(1, n_slices):
        while cumulative[row] <= at / n_slices:
            row += 1
        guide[at] = row
    return guide


@called
def _draw_rows(n_draws: int, cumulative: Floats, guide: Array, counts: Array) -> None:
    for row in range(len(counts)):
        counts[row] = 0
    for _ in range(n_draws):
        if len(cumulative):
            chance = np.random.random()
            row = guide[int(chance * len(guide))]
            while cumulative[row] <= chance:
                row += 1
        else:
            row = np.random.randint(0, len(counts))
        counts[row] += 1


def make_buffers(fold: RankedFold, n_classes: int, entropy_weight: int) -> Buffers:
    (n_features, n_rows), n_queries = fold.ranks.shape, fold.queries.shape[1]
    padded, weights = n_rows + LANES_32, np.arange(entropy_weight + 1.0)
    return Buffers(
        rows=np.empty(n_rows, np.uint32),
        queries=np.empty(n_queries, np.uint32),
        pending=np.empty(n_rows, NODE),
        features=np.empty(n_features, np.intp),
        random=np.empty(1, np.int64),
        tallies=np.empty(padded + CELLS_PER_ROW * n_rows, np.int64),
        ranks=np.empty(padded, np.uint32),
        keys=np.empty(padded, np.int64),
        # Spare lanes are worked out and thrown away, and stray bits could make them slow subnormals.
        left_tallies=np.zeros(padded, np.int64),
        left_squares=np.zeros(padded),
        right_squares=np.zeros(padded),
        scores=np.empty(padded),
        class_weights=np.empty(n_classes, np.intp),
        left_weights=np.empty(n_classes, np.intp),
        right_weights=np.empty(n_classes, np.intp),
        x_log_x=weights * np.log2(np.maximum(weights, 1)),
        spare_rows=np.empty(max(n_rows, n_queries), np.uint32),
        spare_keys=np.empty(CELLS_PER_ROW * n_rows, np.int64),
        buckets=np.empty(1 << MAX_DIGIT_BITS, np.uint32),
    )
