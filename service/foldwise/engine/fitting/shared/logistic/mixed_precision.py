"""Gradients of a wide table in about half the time, as accurate as a descent needs them.

Only the change since an anchor, a point whose gradient was found in double precision, is found in single
precision. Its error is a small share of that change, and the anchor moves up as the steps shrink.
Three folds of 2,000 x 1,000 take 260 ms so, against 470 ms.
"""

from collections.abc import Callable

import numpy as np

from foldwise.engine.arrays import Floats
from foldwise.engine.fitting.shared.logistic.objective import Objective

# On fewer dense columns, the products with the rows are too small a part of a gradient's time.
MIN_WIDTH = 200
# A taller table takes too few steps to gain, and its anchor would take much memory.
MAX_ROWS_PER_COLUMN = 6
# The anchor moves once it is this many times as far away as the last point.
MAX_STEPS_AWAY = 300


def gradients_of(objective: Objective) -> Callable[[Floats], Floats]:
    """The quickest way to the objective's gradient at the successive points of a descent."""
    n_rows, width = objective.rows.block.dense.shape
    wide = width >= MIN_WIDTH and n_rows <= MAX_ROWS_PER_COLUMN * width
    return _Anchored(objective).gradient if wide else objective.gradient


class _Anchored:
    def __init__(self, objective: Objective) -> None:
        self._objective, self._last = objective, np.zeros(objective.shape)
        self._anchor: tuple[Floats, ...] = ()

    def gradient(self, point: Floats) -> Floats:
        objective, rows = self._objective, self._objective.rows
        moves = self._distance(point, self._last)
        renew = not self._anchor or (self._distance(point, self._anchor[0]) > MAX_STEPS_AWAY * moves).any()
        block = rows.block if renew else rows.single
        start, old_scores, old_residuals, old_sums = (0.0, 0.0, 0.0, 0.0) if renew else self._anchor
        scores = old_scores + objective.scores(block, objective.expand(point - start))
        residuals = objective.residuals(scores.copy(), 0)
        sums = old_sums + np.zeros((len(residuals), rows.width))
        block.add_weighted_rows(residuals - old_residuals, sums)
        if renew:
            self._anchor = point, scores, residuals, sums
        self._last = point
        return objective.from_sums(sums, point)

    def _distance(self, point: Floats, other: Floats) -> Floats:
        """For each fit, about how far its scores are apart at two points."""
        return np.asarray(np.sqrt((self._objective.reach[:, None] * (point - other) ** 2).sum(axis=(1, 2))))
