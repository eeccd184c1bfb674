"""Array types, and the few index operations that the whole engine leans on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]


def offsets_of(sizes: Array) -> Ints:
    """Where each of several runs starts when they are laid end to end, and where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, dtype=np.intp)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def positions_of(offsets: Ints, runs: Ints) -> Ints:
    """The positions that the chosen runs occupy, in the order chosen."""
    return joined_ranges(offsets[runs], offsets[runs + 1])


def joined_ranges(starts: Ints, stops: Ints) -> Ints:
    """The whole numbers from each start up to its stop, laid end to end."""
    sizes = stops - starts
    offsets = offsets_of(sizes)
    return np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])


def stable_order(codes: Array, n_codes: int) -> Ints:
    # numpy sorts 8- and 16-bit keys by radix, in linear time.
    return np.argsort(codes.astype(np.min_scalar_type(n_codes), copy=False), kind="stable")


def dense_codes(codes: Array) -> Ints:
    """The same order of codes, numbered from 0 without gaps."""
    numbering: Ints = np.cumsum(np.bincount(codes) > 0) - 1
    return numbering[codes]
