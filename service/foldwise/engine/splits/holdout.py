"""One test set for each repeat."""

from collections.abc import Iterator
from math import ceil

import numpy as np
from numpy.random import RandomState
from sklearn.model_selection import StratifiedShuffleSplit

from foldwise.engine.arrays import Ints
from foldwise.engine.splits.kfold import nearest
from foldwise.engine.splits.layout import Layout, cannot_split
from foldwise.engine.splits.scheme import Scheme
from foldwise.engine.splits.value import Splits, from_assignments

STRATIFIED_GROUP_TRIES = 30


def holdout(layout: Layout, scheme: Scheme) -> Splits:
    assignments = []
    for tested in _tested_units(layout, scheme, holdout_size(layout, scheme)):
        folds = np.full(layout.n_units, -1, dtype=np.int8)
        folds[tested] = 0
        assignments.append(layout.per_row(folds))
    return from_assignments(assignments, 1)


def holdout_size(layout: Layout, scheme: Scheme) -> int:
    assert scheme.test_size is not None
    size = ceil(scheme.test_size * layout.n_units) if scheme.test_size < 1 else int(scheme.test_size)
    if size >= layout.n_units:
        raise cannot_split(
            f"`test_size` asks for {size:,} of {layout.n_units:,} {layout.unit}, which leaves none to "
            "train on. Lower it.",
            "test_size",
        )
    return size


def _tested_units(layout: Layout, scheme: Scheme, size: int) -> Iterator[Ints]:
    if not scheme.shuffle:
        return iter([_last(layout, size)])
    random = RandomState(scheme.seed)
    if not scheme.stratified:
        return (random.permutation(layout.n_units)[:size] for _ in range(scheme.n_repeats))
    if layout.groups is None:
        return _stratified_rows(layout, scheme, size)
    seen: set[bytes] = set()
    return (_stratified_groups(layout, size, random, seen) for _ in range(scheme.n_repeats))


def _last(layout: Layout, size: int) -> Ints:
    if layout.groups is not None:
        last_row = np.empty(layout.n_units, dtype=np.intp)
        last_row[layout.groups] = np.arange(layout.n_rows)
        return np.argsort(last_row)[-size:]
    starts = layout.time_starts()
    cut = np.clip(nearest(starts, np.array([layout.n_rows - size]))[0], 1, len(starts) - 2)
    return np.arange(starts[cut], layout.n_rows)


def _stratified_rows(layout: Layout, scheme: Scheme, size: int) -> Iterator[Ints]:
    assert layout.strata is not None
    counts = np.unique(layout.strata, return_counts=True)[1]
    if counts.min() < 2 or min(size, layout.n_rows - size) < len(counts):
        raise cannot_split(
            f"`stratified_holdout` needs two rows of every class, and room for all {len(counts):,} classes "
            "on each side. Change `test_size`, or choose `holdout`.",
            "strategy",
        )
    splitter = StratifiedShuffleSplit(scheme.n_repeats, test_size=size, random_state=scheme.seed)
    return (test for _, test in splitter.split(layout.strata, layout.strata))


def _stratified_groups(layout: Layout, size: int, random: RandomState, seen: set[bytes]) -> Ints:
    """Of several draws, the new one whose class counts are nearest their share."""
    assert layout.strata is not None and layout.groups is not None
    strata, groups = layout.strata, layout.groups
    expected = np.bincount(strata) * size / layout.n_units

    def rank(tested: Ints) -> tuple[bool, float]:
        counts = np.bincount(strata[np.isin(groups, tested)], minlength=len(expected))
        return tested.tobytes() in seen, float(((counts - expected) ** 2 / np.maximum(expected, 1e-9)).sum())

    draws = (np.sort(random.permutation(layout.n_units)[:size]) for _ in range(STRATIFIED_GROUP_TRIES))
    chosen = min(draws, key=rank)
    seen.add(chosen.tobytes())
    return chosen
