"""Arrays for vector loops."""

from math import prod

import numpy as np
from numpy.typing import DTypeLike

from foldwise.engine.arrays import Array

CACHE_LINE = 64


def aligned_zeros(*shape: int, dtype: DTypeLike = np.float64) -> Array:
    """Zeros that start at a cache line, since a vector that straddles two takes two loads."""
    buffer = np.zeros(prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, buffer, -buffer.ctypes.data % CACHE_LINE)
