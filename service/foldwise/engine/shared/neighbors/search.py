"""A shortlist of each query's nearest rows, with a bound on the distance of all the others."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from foldwise.engine.arrays import Array, Floats, Ints
from foldwise.engine.shared.compiled import compiled

# A tile of distances stays in the cache between being computed and being scanned.
TILE_QUERIES, TILE_ROWS, RUN = 192, 1024, 64
# The library turns to a tree up to this width. On many rows it pays even if no column is redundant.
TREE_WIDTH, TREE_ROWS = 15, 50_000


class Shortlists(NamedTuple):
    rows: Ints
    """By query, nearest first as far as the search could tell."""
    bound: Floats
    """No row that is left off has a smaller squared distance."""


def search(
    points: Floats, queries: Ints, among: Ints, depth: int, precision: type[np.floating]
) -> Shortlists:
    """A lower precision is faster, and only loosens the bound."""
    if depth >= len(among):
        return Shortlists(np.tile(among, (len(queries), 1)), np.full(len(queries), np.inf))
    width = points.shape[1]
    if width <= TREE_WIDTH and min(len(among), 8 * len(queries)) > min(100 * 2**width, TREE_ROWS):
        distances, found = KDTree(points[among], balanced_tree=False).query(points[queries], depth)
        return Shortlists(among[found], distances[:, -1] ** 2 * (1 - 1e-12))
    return _scan(points, queries, among, depth, precision)


def _scan(points: Floats, queries: Ints, among: Ints, depth: int, precision: type[np.floating]) -> Shortlists:
    # In a sorted table every row would be nearer than the last, and displace it.
    among = np.random.default_rng(0).permutation(among)
    lengths = np.einsum("ij,ij->i", points, points)
    unit = lengths.max() or 1.0
    left, right = _factors(points, queries, among, lengths / unit, unit**-0.5, precision)
    best = np.full((len(queries), depth), np.inf, dtype=precision)
    found = np.zeros(best.shape, dtype=np.intp)
    for first in range(0, len(among), TILE_ROWS):
        tile = right[first : first + TILE_ROWS].T.copy()
        for some in (slice(at, at + TILE_QUERIES) for at in range(0, len(queries), TILE_QUERIES)):
            _keep_nearest(left[some] @ tile, first, best[some], found[some])
    # The product errs by at most `rounding * (|x| + |y|)^2`, and `|y|` is at most `|x|` plus the distance.
    limits = np.finfo(precision)
    rounding = (points.shape[1] + 4) * float(limits.eps) / 2
    farthest = (best[:, -1].astype(np.float64) - float(limits.tiny / limits.eps)) * unit
    return Shortlists(among[found], (farthest + lengths[queries] * (1 - 8 * rounding)) / (1 + 2 * rounding))


def _factors(
    points: Floats, queries: Ints, among: Ints, lengths: Floats, shrink: float, precision: type[np.floating]
) -> tuple[Array, Array]:
    """Two matrices whose product is the squared distance, less the query's squared length."""
    left = np.ones((len(queries), points.shape[1] + 1), dtype=precision)
    right = np.empty((len(among), points.shape[1] + 1), dtype=precision)
    np.multiply(points[queries], -2 * shrink, out=left[:, :-1])
    np.multiply(points[among], shrink, out=right[:, :-1])
    right[:, -1] = lengths[among]
    return left, right


@compiled
def _keep_nearest(distances: Array, first: int, best: Array, found: Ints) -> None:
    last, size = best.shape[1] - 1, distances.shape[1]
    for query in range(len(distances)):
        limit = best[query, last]
        for start in range(0, size, RUN):
            # Few runs hold a nearer row, and a test of a whole run vectorises.
            nearer = start + RUN > size
            if not nearer:
                for j in range(RUN):
                    nearer |= distances[query, np.uintp(start + j)] < limit
            for j in range(start, min(start + RUN, size) if nearer else start):
                distance = distances[query, np.uintp(j)]
                if distance < limit:
                    at = last
                    while at and best[query, at - 1] > distance:
                        best[query, at], found[query, at] = best[query, at - 1], found[query, at - 1]
                        at -= 1
                    best[query, at], found[query, at] = distance, first + j
                    limit = best[query, last]
