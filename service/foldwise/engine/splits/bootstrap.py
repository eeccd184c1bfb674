"""Trains on a draw with replacement, and tests on what was not drawn."""

from dataclasses import dataclass

import numpy as np
from numpy.random import RandomState

from foldwise.engine.arrays import Ints
from foldwise.engine.splits.layout import Layout
from foldwise.engine.splits.scheme import Scheme
from foldwise.engine.splits.value import Splits, from_assignments


@dataclass(frozen=True, eq=False)
class Resample:
    layout: Layout
    seed: int

    def copies(self, repeat: int) -> Ints:
        """How often each row is drawn. Each repeat has its own stream, so that it can be drawn alone."""
        random, n = RandomState([self.seed, repeat]), self.layout.n_units
        while True:
            drawn = np.bincount(random.randint(n, size=n), minlength=n)
            if not drawn.all():
                return self.layout.per_row(drawn)

    def train(self, repeat: int, fold: int, test: Ints) -> Ints:
        return np.repeat(np.arange(self.layout.n_rows), self.copies(repeat))


def bootstrap(layout: Layout, scheme: Scheme) -> Splits:
    rule = Resample(layout, scheme.seed)
    untested = [(rule.copies(repeat) > 0).astype(np.int8) for repeat in range(scheme.n_repeats)]
    return from_assignments([-rows for rows in untested], 1, rule)
