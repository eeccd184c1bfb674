"""The RBF kernel by matrix products. The solver itself would work out one entry at a time."""

from math import factorial, log

import numpy as np

from foldwise.engine.arrays import Floats
from foldwise.engine.fitting.shared.compiled import compiled

# A tile stays in the cache from its product until it is stored.
TILE = 256
# The Taylor series of 2 to a power within 1/2 of 0, highest term first. The next term is below 1e-17.
SERIES = np.array([log(2) ** n / factorial(n) for n in range(13, -1, -1)])


class RbfKernel:
    """The kernel between any rows and the training rows."""

    def __init__(self, trained: Floats, gamma: float) -> None:
        self._trained, self._rate = trained, gamma / log(2)
        lengths = np.einsum("ij,ij->i", trained, trained)
        self._right = np.column_stack([trained, np.ones(len(trained)), lengths])

    def square(self) -> Floats:
        """The training rows' own matrix. Each tile serves its mirror image too."""
        left, matrix = self._left(self._trained), np.empty((len(self._trained),) * 2)
        for top in range(0, len(matrix), TILE):
            for first in range(0, top + 1, TILE):
                rows, columns = slice(top, top + TILE), slice(first, first + TILE)
                tile = _powers_of_two(left[rows] @ self._right[columns].T)
                matrix[rows, columns], matrix[columns, rows] = tile, tile.T
        np.fill_diagonal(matrix, 1.0)
        return matrix

    def of(self, rows: Floats) -> Floats:
        return _powers_of_two(self._left(rows) @ self._right.T)

    def _left(self, rows: Floats) -> Floats:
        """The factor whose product with `_right` is the exponent, a multiple of `2 x.y - |x|^2 - |y|^2`."""
        return self._rate * np.column_stack(
            [2 * rows, -np.einsum("ij,ij->i", rows, rows), -np.ones(len(rows))]
        )


def _powers_of_two(exponents: Floats) -> Floats:
    _raise_two(exponents.reshape(-1))
    return exponents


@compiled
def _raise_two(values: Floats) -> None:
    """Replaces each value by 2 to its power. None may be far above 0."""
    # Without AVX-512, NumPy's exponential is not vectorised, and takes 5.4 ns for an entry against 1.4 ns.
    for j in range(len(values)):
        exponent = max(values[j], -1000.0)
        whole, power = np.rint(exponent), 0.0
        for term in range(len(SERIES)):
            power = power * (exponent - whole) + SERIES[term]
        # Adding 2 ** 52 puts the biased exponent in the lowest bits, from where it is shifted into place.
        bits = np.float64(whole + (2.0**52 + 1023)).view(np.int64)
        values[j] = power * np.int64(bits << 52).view(np.float64)
