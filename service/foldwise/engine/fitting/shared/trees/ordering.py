"""Puts a node's tallies in the order of one feature, by whichever way is cheapest for its size."""

import numpy as np

from foldwise.engine.arrays import Array
from foldwise.engine.fitting.shared.trees.compiled import inlined
from foldwise.engine.fitting.shared.trees.sorting import FEW, sort_by_radix, sort_few
from foldwise.engine.fitting.shared.trees.state import (
    BINARY_GINI,
    HALF,
    MAX_WEIGHT,
    WEIGHT_BITS,
    Buffers,
    TreeParams,
)
from foldwise.engine.fitting.shared.trees.vectors import (
    BLOCK,
    LANES,
    highest,
    load,
    lowest,
    store,
    where_above,
)

# With more cells than this for each row, a histogram costs more than sorting.
CELLS_PER_ROW = 3
# Additions to one cell wait for each other, so a crowded histogram spreads each rank over several.
STRIPES = 4
ROWS_PER_STRIPED_RANK = 16


@inlined
def gather_ranks(column: Array, rows: Array, ranks: Array) -> tuple[int, int]:
    """Copies the rows' ranks, and gives the lowest and the highest."""
    for at in range(len(rows)):
        ranks[at] = column[rows[at]]
    store(ranks, len(rows), ranks[0])
    low = high = load(ranks, 0)
    for start in range(BLOCK, len(rows), BLOCK):
        block = load(ranks, start)
        low, high = where_above(low, block, block, low), where_above(block, high, block, high)
    return lowest(low), highest(high)


@inlined
def order_tallies(size: int, low: int, high: int, growth: TreeParams, space: Buffers) -> tuple[int, int]:
    """Fills `space.keys` from the gathered ranks. Gives the range of cuts that leave enough rows each side.

    Cut `at` falls after key `at`.
    """
    ranks, n_ranks = space.ranks[:size], high - low + 1
    stripes = STRIPES if n_ranks * ROWS_PER_STRIPED_RANK <= size else 1
    width = stripes if growth.criterion <= BINARY_GINI else len(space.class_weights)
    if n_ranks * width <= (size if size <= FEW else CELLS_PER_ROW * size):
        n_keys = _histogram(ranks, low, n_ranks, width, growth.criterion, space)
        if growth.min_samples_leaf == 1:
            return 0, n_keys - 1
        return _cuts_between_leaves(ranks, low, n_ranks, n_keys, growth.min_samples_leaf, space)
    if size <= FEW:
        sort_few(space.ranks, size, space.keys)
    else:
        sort_by_radix(ranks, low, high, space.keys, space.spare_keys, space.buckets)
    return growth.min_samples_leaf - 1, size - growth.min_samples_leaf


@inlined
def _histogram(ranks: Array, low: int, n_ranks: int, width: int, criterion: int, space: Buffers) -> int:
    """Merges the tallies into `width` cells for each rank, by class or by stripe, and counts the keys."""
    tallies, cells = space.tallies, space.tallies[len(ranks) :]
    for start in range(0, n_ranks * width, LANES):
        store(cells, start, 0)
    if criterion > BINARY_GINI:
        for at in range(len(ranks)):
            cell = np.uintp((ranks[at] - low) * width + (tallies[at] >> WEIGHT_BITS))
            cells[cell] = (cells[cell] & MAX_WEIGHT) + tallies[at]
    else:
        for at in range(len(ranks)):
            cells[np.uintp((ranks[at] - low) * width + (at & (width - 1)))] += tallies[at]
    return _list_cells(cells, len(ranks), low, n_ranks, width, space.keys)


@inlined
def _list_cells(cells: Array, offset: int, low: int, n_ranks: int, width: int, keys: Array) -> int:
    n_keys = cell = 0
    for rank in range(low, low + n_ranks):
        for _ in range(width):
            keys[np.uintp(n_keys)] = (rank << HALF) + offset + cell
            n_keys += cells[np.uintp(cell)] != 0
            cell += 1
    return n_keys


@inlined
def _cuts_between_leaves(
    ranks: Array, low: int, n_ranks: int, n_keys: int, min_leaf: int, space: Buffers
) -> tuple[int, int]:
    """A leaf's size counts rows whatever their weight, and merged tallies do not."""
    counts = space.spare_keys
    for rank in range(n_ranks):
        counts[rank] = 0
    for at in range(len(ranks)):
        counts[np.uintp(ranks[at] - low)] += 1
    lowest_below = low + _ranks_short_of(counts[:n_ranks], min_leaf)
    highest_above = low + n_ranks - 1 - _ranks_short_of(counts[:n_ranks][::-1], min_leaf)
    first, end = 0, n_keys - 1
    while space.keys[first] >> HALF < lowest_below:
        first += 1
    while space.keys[end] >> HALF > highest_above:
        end -= 1
    return first, end


@inlined
def _ranks_short_of(counts: Array, n_rows: int) -> int:
    rank = 0
    while counts[rank] < n_rows:
        n_rows -= counts[rank]
        rank += 1
    return rank
