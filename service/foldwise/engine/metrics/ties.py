"""Sums over the rows that rank below each row of a part."""

from dataclasses import dataclass

import numpy as np

from foldwise.engine.arrays import Array, Floats, Ints, stable_order
from foldwise.engine.metrics.scored import Scored


@dataclass(frozen=True, eq=False)
class Ties:
    """The runs of equal values in each part, numbered in ascending order, part after part."""

    run: Ints
    """Each row's run."""
    first: Ints
    """For each run, the first run of its part."""

    @staticmethod
    def of(s: Scored, values: Array, order: Ints | None = None) -> "Ties":
        """`order` sorts all the values, if that is already known."""
        order = np.argsort(values) if order is None else order
        if s.n_parts > 1:
            order = order[stable_order(s.part[order], s.n_parts)]
        ordered = values[order]
        new = np.concatenate([[True], ordered[1:] != ordered[:-1]])
        new[s.offsets[:-1]] = True
        numbered, run = np.cumsum(new) - 1, np.empty(len(values), np.intp)
        run[order] = numbered
        return Ties(run, numbered[s.offsets[:-1]][s.part[new]])

    def below(self, amounts: Array, tied: float) -> Floats:
        """For each row, the sum of `amounts` over its part's lower rows, plus this share of its own run's."""
        sums = np.bincount(self.run, amounts)
        before = np.cumsum(sums) - sums
        below: Floats = (before - before[self.first] + tied * sums)[self.run]
        return below
