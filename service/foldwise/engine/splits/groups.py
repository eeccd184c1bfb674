"""Folds of whole groups that balance rows and classes, and differ from one repeat to the next."""

import numpy as np
from numba import njit
from numpy.random import RandomState

from foldwise.engine.arrays import Floats, Ints, offsets_of

# With many groups the first draw is both new and balanced, so tries are rationed by their cost.
MAX_TRIES = 24
TRY_BUDGET = 2000
# How much wider than the best draw's a new partition's range of fold sizes may be, as a share of a fold.
SLACK = 0.25


def assign_folds(
    groups: Ints, strata: Ints | None, k: int, n_repeats: int, random: RandomState | None
) -> list[Ints]:
    """Each row's fold, for each repeat."""
    packer = _Packer(groups, np.zeros_like(groups) if strata is None else strata, k)
    if random is None:
        return [packer.pack(packer.sizes)[0][groups]]
    seen: set[bytes] = set()
    return [packer.new_partition(random, seen)[groups] for _ in range(n_repeats)]


class _Packer:
    def __init__(self, groups: Ints, strata: Ints, k: int) -> None:
        self.sizes = np.bincount(groups)
        self._k, self._totals = k, np.bincount(strata)
        pairs, self._counts = np.unique(groups * len(self._totals) + strata, return_counts=True)
        owners, self._strata = np.divmod(pairs, len(self._totals))
        self._offsets = offsets_of(np.bincount(owners))

    def pack(self, priority: Ints | Floats) -> tuple[Ints, float]:
        order = np.argsort(priority, kind="stable")[::-1].copy()
        folds, load = _fill(order, self._offsets, self._strata, self._counts, self._totals, self._k)
        return folds, float((load**2 / np.maximum(self._totals, 1)).sum())

    def new_partition(self, random: RandomState, seen: set[bytes]) -> Ints:
        """The best balanced of several draws, preferring one that no earlier repeat had."""
        tries = int(np.clip(TRY_BUDGET // len(self.sizes), 1, MAX_TRIES))
        # Large groups go first, so that small ones can even the folds out. Later tries blur that more.
        blurs = np.linspace(1, 4, tries)
        draws = [self.pack(self.sizes * 2 ** random.uniform(0, blur, len(self.sizes))) for blur in blurs]
        ranked = [folds for folds, _ in sorted(draws, key=lambda draw: draw[1])]
        widest = self._size_range(ranked[0]) + max(SLACK * self.sizes.sum() / self._k, self.sizes.min())
        fresh = (folds for folds in ranked if self._size_range(folds) <= widest and _name(folds) not in seen)
        chosen = next(fresh, ranked[0])
        seen.add(_name(chosen))
        return chosen

    def _size_range(self, folds: Ints) -> float:
        return float(np.ptp(np.bincount(folds, self.sizes)))


def _name(folds: Ints) -> bytes:
    """A key that is the same for one partition however its folds are numbered."""
    first_members: Ints = np.unique(folds, return_index=True)[1]
    return first_members[folds].tobytes()


@njit(cache=True, nogil=True)
def _fill(
    order: Ints, offsets: Ints, strata: Ints, counts: Ints, totals: Ints, k: int
) -> tuple[Ints, Floats]:
    """Puts each group in the fold that holds least of its classes, and of those in the smallest."""
    folds = np.empty(len(order), np.intp)
    load, rows = np.zeros((k, len(totals))), np.zeros(k)
    for group in order:
        best, least = 0, np.inf
        for fold in range(k):
            cost = 0.0
            for at in range(offsets[group], offsets[group + 1]):
                cost += counts[at] * load[fold, strata[at]] / totals[strata[at]]
            if cost < least or (cost == least and rows[fold] < rows[best]):
                best, least = fold, cost
        folds[group] = best
        for at in range(offsets[group], offsets[group + 1]):
            load[best, strata[at]] += counts[at]
            rows[best] += counts[at]
    return folds, load
