"""Training rows as ranges, from which many splits can be described without listing the rows of each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.engine.arrays import Ints, joined_ranges, offsets_of


@dataclass(frozen=True, eq=False)
class Ranges:
    """For each split, ranges of rows that are ascending, apart and not empty."""

    edges: Ints
    """A start and a stop for each range."""
    offsets: Ints
    """Where each split's ranges begin in `edges`, and then their number."""

    @classmethod
    def of(cls, edges: Sequence[Ints]) -> "Ranges":
        return cls(np.concatenate(edges), offsets_of(np.array([len(each) for each in edges])))

    def rows(self, split: int) -> Ints:
        return joined_ranges(*self._edges(split).T)

    def others(self, split: int, n_rows: int) -> Ints:
        """The rows that lie in none of the split's ranges."""
        starts, stops = self._edges(split).T
        return joined_ranges(np.append(0, stops), np.append(starts, n_rows))

    def sizes(self) -> Ints:
        return self._totals(self.edges)

    def count(self, rows: Ints) -> Ints:
        """For each split, how many of these ascending rows it holds."""
        return self._totals(np.searchsorted(rows, self.edges))

    def ends(self) -> Ints:
        """The first and the last row of each split."""
        return np.column_stack([self.edges[self.offsets[:-1], 0], self.edges[self.offsets[1:] - 1, 1] - 1])

    def _edges(self, split: int) -> Ints:
        return self.edges[self.offsets[split] : self.offsets[split + 1]]

    def _totals(self, edges: Ints) -> Ints:
        return np.diff(offsets_of(edges[:, 1] - edges[:, 0])[self.offsets])


def ranges_without(rows: Ints, start: int, stop: int) -> Ints:
    """The edges of what is left between `start` and `stop` without these ascending rows."""
    inside = rows[rows.searchsorted(start) : rows.searchsorted(stop)]
    edges = np.empty((len(inside) + 1, 2), np.intp)
    edges[0, 0], edges[1:, 0], edges[:-1, 1], edges[-1, 1] = start, inside + 1, inside, stop
    left: Ints = edges[edges[:, 0] < edges[:, 1]]
    return left
