"""Sorts without branches that depend on the data: comparison sorts spend their time on wrong guesses."""

import numpy as np

from foldwise.engine.arrays import Array
from foldwise.engine.fitting.shared.trees.compiled import called, inlined
from foldwise.engine.fitting.shared.trees.state import HALF, LOW_HALF
from foldwise.engine.fitting.shared.trees.vectors import BLOCK, count_above, load, store

MAX_DIGIT_BITS = 11
FEW_BITS = 7
FEW = 1 << FEW_BITS
MAX_RANKS = 1 << (HALF - FEW_BITS)


@inlined
def sort_few(ranks: Array, size: int, keys: Array) -> None:
    """Keys for at most `FEW` ranks, each placed by counting those below it. Overwrites `ranks`."""
    for at in range(size):
        ranks[at] = ranks[at] << FEW_BITS | at
    store(ranks, size, LOW_HALF)
    for at in range(size):
        keys[_count_below(ranks[at], ranks, size)] = (ranks[at] >> FEW_BITS) << HALF | at


@inlined
def sort_few_in_full(numbers: Array, size: int, keys: Array, n_tied: Array) -> None:
    """The same for numbers that have no bits to spare for telling ties apart."""
    store(numbers, size, LOW_HALF)
    for at in range(size):
        n_tied[at] = 0
    for at in range(size):
        place = _count_below(numbers[at], numbers, size)
        keys[place + n_tied[place]] = numbers[at] << HALF | at
        n_tied[place] += 1


@inlined
def _count_below(number: int, padded: Array, size: int) -> int:
    count: int = count_above(number, load(padded, 0))
    for start in range(BLOCK, size, BLOCK):
        count += count_above(number, load(padded, start))
    return count


@called
def sort_by_radix(ranks: Array, low: int, high: int, keys: Array, spare: Array, buckets: Array) -> None:
    """Keys for ranks between `low` and `high`, sorted one digit at a time from the lowest."""
    size, n_bits = len(ranks), _bit_length(high - low)
    # More buckets than keys would cost more to add up than they save.
    widest = min(_bit_length(size), MAX_DIGIT_BITS)
    n_passes = max((n_bits + widest - 1) // widest, 1)
    digit_bits = (n_bits + n_passes - 1) // n_passes
    source, target = (spare, keys) if n_passes % 2 else (keys, spare)
    for at in range(size):
        source[at] = np.int64(ranks[at]) << HALF | at
    for digit in range(n_passes):
        _distribute(source[:size], low << HALF, HALF + digit * digit_bits, buckets[: 1 << digit_bits], target)
        source, target = target, source


@inlined
def _distribute(source: Array, origin: int, shift: int, buckets: Array, target: Array) -> None:
    mask = len(buckets) - 1
    for bucket in range(len(buckets)):
        buckets[bucket] = 0
    for at in range(len(source)):
        buckets[np.uintp((source[at] - origin) >> shift & mask)] += 1
    start = 0
    for bucket in range(len(buckets)):
        buckets[bucket], start = start, start + buckets[bucket]
    for at in range(len(source)):
        key = source[at]
        digit = np.uintp((key - origin) >> shift & mask)
        place = buckets[digit]
        buckets[digit] = place + 1
        target[place] = key


@inlined
def _bit_length(number: int) -> int:
    length = 0
    while number >> length:
        length += 1
    return length
