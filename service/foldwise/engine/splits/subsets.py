"""Splits that train on a share of their rows: the latest times, whole groups, or rows balanced by class."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.engine.arrays import Array, Ints, stable_order
from foldwise.engine.splits.layout import Layout
from foldwise.engine.splits.value import Splits, complement


@dataclass(frozen=True, eq=False)
class Subset:
    whole: Splits
    priority: Array
    """Rows with a higher one are kept first, and equal ones together. So a smaller subset is part of a larger."""
    share: float

    def train(self, repeat: int, fold: int, test: Ints) -> Ints:
        rule = self.whole.rule
        rows = rule.train(repeat, fold, test) if rule else complement(test, self.whole.n_rows)
        priority, count = self.priority[rows], max(int(self.share * len(rows)), 1)
        kept: Ints = rows[priority >= np.partition(priority, -count)[-count]]
        return kept


def training_subsets(
    splits: Splits, layout: Layout | None, classes: Ints | None, share: float, seed: int
) -> Splits:
    """`layout` is None where the rows are independent."""
    if share == 1:
        return splits
    return replace(splits, rule=Subset(splits, _priority(splits.n_rows, layout, classes, seed), share))


def _priority(n_rows: int, layout: Layout | None, classes: Ints | None, seed: int) -> Array:
    random = np.random.default_rng(seed)
    if layout and layout.groups is not None:
        return random.permutation(layout.n_units)[layout.groups]
    if layout and layout.time is not None:
        return layout.time
    order = random.permutation(n_rows)
    if classes is None:
        return order
    # Each class is spread evenly over the priorities, with one of its rows at the top.
    order, sizes = order[stable_order(classes[order], int(classes.max()) + 1)], np.bincount(classes)
    place = np.arange(n_rows) - np.repeat(sizes.cumsum() - sizes, sizes)
    priority = np.empty(n_rows)
    priority[order] = -(place + 1e-6 * random.random(n_rows)) / np.repeat(sizes, sizes)
    return priority
