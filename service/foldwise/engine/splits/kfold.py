"""K-fold splits of rows. They draw from scikit-learn's random stream, and so give its folds."""

import numpy as np
from numpy.random import RandomState

from foldwise.engine.arrays import Array, Ints, offsets_of, stable_order
from foldwise.engine.splits import groups
from foldwise.engine.splits.layout import Layout, require_folds
from foldwise.engine.splits.scheme import Scheme
from foldwise.engine.splits.value import Splits, from_assignments


def kfold(layout: Layout, scheme: Scheme) -> Splits:
    k = scheme.n_splits
    require_folds(k, layout.n_units, layout.unit)
    random = RandomState(scheme.seed) if scheme.shuffle else None
    if layout.groups is not None:
        strata = layout.strata if scheme.stratified else None
        return from_assignments(groups.assign_folds(layout.groups, strata, k, scheme.n_repeats, random), k)
    assign = _stratified if scheme.stratified else _plain
    return from_assignments([assign(layout, k, random) for _ in range(scheme.n_repeats)], k)


def leave_one_out(layout: Layout, scheme: Scheme) -> Splits:
    return from_assignments([layout.per_row(np.arange(layout.n_units))], layout.n_units)


def contiguous_cuts(layout: Layout, k: int) -> Ints:
    """Where each of k blocks starts, as evenly as is possible without cutting through a time."""
    even = _even_cuts(layout.n_rows, k)
    if layout.time is None:
        return even
    starts = layout.time_starts()
    require_folds(k, len(starts) - 1, "distinct times")
    # Subtracting each cut's rank turns "at least one time in each block" into "never decreasing".
    rank = np.arange(k + 1)
    slack = np.clip(nearest(starts, even) - rank, 0, len(starts) - 1 - k)
    cuts: Ints = starts[np.maximum.accumulate(slack) + rank]
    return cuts


def nearest(starts: Ints, rows: Ints) -> Ints:
    after = np.maximum(np.searchsorted(starts, rows), 1)
    closest: Ints = after - (rows - starts[after - 1] <= starts[after] - rows)
    return closest


def _even_cuts(n_rows: int, k: int) -> Ints:
    return offsets_of(n_rows // k + (np.arange(k) < n_rows % k))


def _plain(layout: Layout, k: int, random: RandomState | None) -> Array:
    cuts = _even_cuts(layout.n_rows, k) if random else contiguous_cuts(layout, k)
    in_order = np.repeat(np.arange(k, dtype=np.min_scalar_type(-k - 1)), np.diff(cuts))
    if random is None:
        return in_order
    folds = np.empty_like(in_order)
    folds[random.permutation(layout.n_rows)] = in_order
    return folds


def _stratified(layout: Layout, k: int, random: RandomState | None) -> Array:
    """Deals the rows round the folds like cards, one class after another in order of appearance."""
    assert layout.strata is not None
    sizes = np.bincount(layout.strata)
    require_folds(k, int(sizes.max()), "rows in its largest class")
    members = np.split(stable_order(layout.strata, len(sizes)), np.cumsum(sizes)[:-1])
    folds, dealt = np.empty(layout.n_rows, dtype=np.intp), 0
    for rows in sorted((rows for rows in members if len(rows)), key=lambda rows: rows[0]):
        hands = np.repeat(np.arange(k), np.roll(np.diff(_even_cuts(len(rows), k)), dealt))
        folds[rows] = random.permutation(hands) if random else hands
        dealt += len(rows)
    if random is None and layout.time is not None:
        starts = layout.time_starts()
        return np.repeat(folds[starts[:-1]], np.diff(starts))
    return folds
