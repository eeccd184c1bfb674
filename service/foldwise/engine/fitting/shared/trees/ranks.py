"""Ranks each feature once, for every node, tree and candidate of a fold."""

from collections.abc import Iterable

import numpy as np

from foldwise.engine.arrays import Array, Floats, Ints
from foldwise.engine.fitting.shared.trees.compiled import entry, inlined
from foldwise.engine.fitting.shared.trees.sorting import FEW, MAX_DIGIT_BITS, sort_by_radix, sort_few_in_full
from foldwise.engine.fitting.shared.trees.state import HALF, LOW_HALF, RankedFold
from foldwise.engine.fitting.shared.trees.vectors import LANES_32

SIGN = 1 << 31
# scikit-learn takes values this close for equal, and adds the margin in single precision.
NEARLY_EQUAL = np.float32(1e-7)


@inlined
def distinct(fold: RankedFold, feature: int, below: int, above: int) -> bool:
    """Says whether a split may fall between two ranks. It seldom needs to fetch their values."""
    if above - below > fold.tie_span[feature]:
        return True
    return above > below and _apart(fold.levels[feature, below], fold.levels[feature, above])


@inlined
def _apart(lower: float, higher: float) -> bool:
    return bool(higher > lower + NEARLY_EQUAL)


def rank_fold(blocks: Iterable[Floats], max_width: int, n_train: int, n_queries: int) -> RankedFold | None:
    """Ranks what `fold_columns` yields. Gives None if a value is missing or too large for a tree."""
    learnt, queries = (np.empty((max_width, n_rows), np.float32) for n_rows in (n_train, n_queries))
    width = 0
    for block in blocks:
        at, width = slice(width, width + len(block)), width + len(block)
        with np.errstate(over="ignore"):
            learnt[at], queries[at] = block[:, :n_train], block[:, n_train:]
        if not (np.isfinite(learnt[at]).all() and np.isfinite(queries[at]).all()):
            return None
    return rank_features(learnt[:width], queries[:width])


def rank_features(values: Array, queries: Array) -> RankedFold:
    """Ranks a float32 matrix with a feature in each row, and overwrites it with the levels."""
    ranks, n_levels, tie_span = find_ranks(values)
    return RankedFold(ranks, values, n_levels, np.argsort(n_levels), tie_span, queries)


@entry
def find_ranks(values: Array) -> tuple[Array, Ints, Ints]:
    size, n_levels = values.shape[1], np.empty(len(values), np.int64)
    ranks, tie_span = np.empty(values.shape, np.uint32), np.empty(len(values), np.int64)
    keys, spare = np.empty(size, np.int64), np.empty(size, np.int64)
    buckets = np.empty(1 << MAX_DIGIT_BITS, np.uint32)
    original, numbers = np.empty(size, np.float32), np.empty(size + LANES_32, np.uint32)
    for feature in range(len(values)):
        for row in range(size):
            original[row] = values[feature, row]
        low, high = _sortable(original, original.view(np.uint32), numbers)
        if size <= FEW:
            sort_few_in_full(numbers, size, keys, buckets)
        else:
            sort_by_radix(numbers[:size], low, high, keys, spare, buckets)
        n_levels[feature] = _number_levels(original, keys, ranks[feature], values[feature])
        tie_span[feature] = _longest_tie(values[feature, : n_levels[feature]])
    return ranks, n_levels, tie_span


@inlined
def _sortable(values: Array, bits: Array, numbers: Array) -> tuple[int, int]:
    """Fills in unsigned numbers in the order of the floats, and gives their range."""
    whole = True
    for row in range(len(values)):
        whole &= (values[row] == np.floor(values[row])) & (abs(values[row]) < SIGN)
    low, high = LOW_HALF, 0
    for row in range(len(values)):
        # Floats keep sign and magnitude apart. Counts and codes span far fewer digits than their bits do.
        ordered_bits = 2 * SIGN - bits[row] if bits[row] & SIGN else SIGN + bits[row]
        number = SIGN + int(values[row]) if whole else ordered_bits
        numbers[row] = number
        low, high = min(low, number), max(high, number)
    return low, high


@inlined
def _number_levels(original: Array, keys: Array, ranks: Array, levels: Array) -> int:
    rank, previous = 0, keys[0] >> HALF
    for at in range(len(keys)):
        row, current = keys[at] & LOW_HALF, keys[at] >> HALF
        rank += current != previous
        ranks[row], levels[np.uintp(rank)], previous = rank, original[row], current
    return rank + 1


@inlined
def _longest_tie(levels: Array) -> int:
    longest = run = 0
    for rank in range(1, len(levels)):
        run = 0 if _apart(levels[rank - 1], levels[rank]) else run + 1
        longest = max(longest, run)
    return longest
