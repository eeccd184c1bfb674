"""Shifts and moving windows over rows in time order, within each of any number of series."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Scalar = TypeVar("Scalar", bound=np.generic)


class Series:
    """Rows arranged series by series, each in time order. Arrays come and go in the original order."""

    def __init__(self, time: NDArray[Any], by: NDArray[Any] | None) -> None:
        keys = np.zeros(len(time)) if by is None else by
        self._order = np.lexsort((time, keys))
        keys = keys[self._order]
        starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
        lengths = np.diff(np.r_[starts, len(keys)])
        self._position = np.arange(len(keys)) - np.repeat(starts, lengths)
        self._length = np.repeat(lengths, lengths)

    def shift(self, values: NDArray[Scalar], periods: int, outside: Any = np.nan) -> NDArray[Scalar]:
        """The value `periods` rows earlier (later, if negative), or `outside` where there is no such row."""
        source = self._position - periods
        inside = np.flatnonzero((source >= 0) & (source < self._length))
        shifted = np.full(len(values), outside, values.dtype)
        shifted[self._order[inside]] = values[self._order[inside - periods]]
        return shifted

    def windows(self, values: Floats, size: int) -> "Windows":
        """For each row with enough history, its own value and the `size - 1` before it."""
        kept = np.flatnonzero(self._length >= size)
        rows, position = self._order[kept], self._position[kept]
        offset = position % size
        block = np.cumsum(offset == 0) - 1
        blocks = np.zeros((np.count_nonzero(offset == 0), size if len(kept) else 1))
        blocks[block, offset] = values[rows]
        full = position >= size - 1
        return Windows(
            blocks, np.roll(blocks, 1, axis=0), rows[full], (block[full], offset[full]), len(values)
        )


@dataclass(frozen=True)
class Windows:
    """Each series cut into blocks of one window's size: a window is one block's tail and the next one's head.

    That takes linear time for any size, and unlike a running sum it never subtracts a value again.
    So no cell outside a window touches its result, not even by rounding.
    """

    blocks: Floats
    previous: Floats
    rows: NDArray[np.intp]
    ends: tuple[NDArray[np.intp], NDArray[np.intp]]
    n_rows: int

    def mean(self) -> Floats:
        size: int = self.blocks.shape[1]
        return self._reduce(np.add, self.blocks, self.previous) / size

    def max(self) -> Floats:
        return self._reduce(np.maximum, self.blocks, self.previous)

    def std(self) -> Floats:
        # A block's first value lies in every window that ends in the block. Measuring from it
        # keeps the squares from cancelling, and gives a constant window exactly 0.
        size = self.blocks.shape[1]
        heads, tails = self.blocks - self.blocks[:, :1], self.previous - self.blocks[:, :1]
        squares = self._reduce(np.add, heads**2, tails**2) - self._reduce(np.add, heads, tails) ** 2 / size
        deviations: Floats = np.sqrt(np.maximum(squares, 0) / (size - 1))
        return deviations

    def _reduce(self, combine: np.ufunc, heads: Floats, tails: Floats) -> Floats:
        totals = combine.accumulate(heads, axis=1)
        totals[:, :-1] = combine(totals[:, :-1], combine.accumulate(tails[:, :0:-1], axis=1)[:, ::-1])
        result = np.full(self.n_rows, np.nan)
        result[self.rows] = totals[self.ends]
        return result
