"""Products of a matrix with a few vectors.

BLAS first copies both factors into its own layout, which takes longer than a product with so few does.
"""

import numpy as np

from foldwise.engine.arrays import Floats
from foldwise.engine.fitting.shared.compiled import compiled

FEW_VECTORS = 24
# Shorter lines do not fill the processor's vectors.
MIN_WIDTH = 16


def dots(vectors: Floats, matrix: Floats) -> Floats:
    """Each vector's leading part times each line of the matrix."""
    if not _suits(len(vectors), matrix):
        return vectors[:, : matrix.shape[1]] @ matrix.T
    products = np.empty((len(vectors), len(matrix)))
    _dots(vectors, matrix, products)
    return products


def add_combinations(weights: Floats, matrix: Floats, sums: Floats) -> None:
    """Adds each weighted sum of the matrix's lines to the leading part of a line of `sums`."""
    if _suits(len(weights), matrix):
        _add_combinations(weights, matrix, sums)
    else:
        sums[:, : matrix.shape[1]] += weights @ matrix


def _suits(n_vectors: int, matrix: Floats) -> bool:
    return 1 < n_vectors <= FEW_VECTORS and matrix.shape[1] >= MIN_WIDTH


@compiled
def _dots(vectors: Floats, matrix: Floats, products: Floats) -> None:
    """Three vectors by four lines at a time, held in registers. The last of each stands in past the end."""
    last_vector, last_line = len(vectors) - 1, len(matrix) - 1
    for i in range(0, len(matrix), 4):
        j, k, m = min(i + 1, last_line), min(i + 2, last_line), min(i + 3, last_line)
        for a in range(0, len(vectors), 3):
            b, c = min(a + 1, last_vector), min(a + 2, last_vector)
            ai = aj = ak = am = bi = bj = bk = bm = ci = cj = ck = cm = 0.0
            for at in range(matrix.shape[1]):
                w, x, y, z = matrix[i, at], matrix[j, at], matrix[k, at], matrix[m, at]
                p, q, r = vectors[a, at], vectors[b, at], vectors[c, at]
                ai, aj, ak, am = ai + p * w, aj + p * x, ak + p * y, am + p * z
                bi, bj, bk, bm = bi + q * w, bj + q * x, bk + q * y, bm + q * z
                ci, cj, ck, cm = ci + r * w, cj + r * x, ck + r * y, cm + r * z
            products[a, i], products[a, j], products[a, k], products[a, m] = ai, aj, ak, am
            products[b, i], products[b, j], products[b, k], products[b, m] = bi, bj, bk, bm
            products[c, i], products[c, j], products[c, k], products[c, m] = ci, cj, ck, cm


@compiled
def _add_combinations(weights: Floats, matrix: Floats, sums: Floats) -> None:
    """Eight lines at a time, so that a sum is stored once for every eight products."""
    whole = len(matrix) - len(matrix) % 8
    for i in range(0, whole, 8):
        for v in range(len(weights)):
            a, b, c, d = weights[v, i], weights[v, i + 1], weights[v, i + 2], weights[v, i + 3]
            e, f, g, h = weights[v, i + 4], weights[v, i + 5], weights[v, i + 6], weights[v, i + 7]
            for j in range(matrix.shape[1]):
                upper = a * matrix[i, j] + b * matrix[i + 1, j] + c * matrix[i + 2, j] + d * matrix[i + 3, j]
                lower = e * matrix[i + 4, j] + f * matrix[i + 5, j] + g * matrix[i + 6, j]
                sums[v, j] += upper + lower + h * matrix[i + 7, j]
    for i in range(whole, len(matrix)):
        for v in range(len(weights)):
            for j in range(matrix.shape[1]):
                sums[v, j] += weights[v, i] * matrix[i, j]
