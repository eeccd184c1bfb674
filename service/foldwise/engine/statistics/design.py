"""What the shape of the splits says about uncertainty, whichever model is scored."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.engine.arrays import Floats, Ints, dense_codes, offsets_of
from foldwise.engine.metrics.catalogue import Metric
from foldwise.engine.metrics.scored import LabelledPredictions, Scored
from foldwise.engine.resampling.resampling import Resampling

# The jackknife scores nearly all predictions once for each block, so large samples get fewer blocks.
MANY_BLOCKS, FEW_BLOCKS, LARGE_SAMPLE = 30, 10, 20_000


@dataclass(frozen=True)
class StandardError:
    value: float
    degrees_of_freedom: int
    method: str


@dataclass(frozen=True, eq=False)
class Design:
    resampling: Resampling
    level: float

    @cached_property
    def leave_one_out(self) -> bool:
        """Whether any fold tests a single row. On a fold of one row, RMSE is MAE."""
        return self.resampling.scheme.strategy == "leave_one_out" or bool(
            self.resampling.splits.n_test.min() == 1
        )

    @cached_property
    def one_group(self) -> bool:
        groups = self.resampling.layout.groups
        return groups is not None and not np.ptp(groups[self.resampling.splits.rows])

    @cached_property
    def repeat_offsets(self) -> Ints:
        splits = self.resampling.splits
        return splits.offsets[offsets_of(np.bincount(splits.repeat))]

    @cached_property
    def n_distinct(self) -> int:
        rows = self.resampling.splits.rows
        return (
            len(rows) if self.resampling.scheme.n_repeats == 1 else int(np.count_nonzero(np.bincount(rows)))
        )

    def correction(self, n_scores: int) -> float:
        """Nadeau and Bengio's factor from the variance of fold scores to that of their mean.

        Training sets overlap, so the scores are correlated, and more folds do not make the mean certain.
        """
        return float(1 / n_scores + len(self.resampling.splits.rows) / self.resampling.n_train.sum())

    @cached_property
    def inflation(self) -> float:
        """The same correction, for the variance that a score on all tested rows has if they are independent."""
        splits = self.resampling.splits
        return self.correction(len(splits)) * self.n_distinct * len(splits) / len(splits.rows)

    def corrected_error(self, scores: Floats) -> StandardError:
        variance = float(scores.var(ddof=1)) * self.correction(len(scores))
        return StandardError(variance**0.5, len(scores) - 1, "corrected_t")

    def jackknife_error(self, replicates: Floats) -> StandardError | None:
        if len(replicates) < 2 or np.isnan(replicates).any():
            return None
        variance = (len(replicates) - 1) * float(replicates.var()) * self.inflation
        return StandardError(variance**0.5, len(replicates) - 1, "corrected_jackknife")

    def replicates(self, metric: Metric, labelled: LabelledPredictions) -> Floats:
        """The pooled score with each block of rows left out in turn."""
        kept = self._without_each_block
        if len(kept) < 2:
            return np.empty(0)
        if len(labelled.y) > LARGE_SAMPLE:
            return np.concatenate([metric.score(labelled.take(at).whole()) for at in kept])
        offsets = offsets_of(np.array([len(at) for at in kept]))
        return metric.score(Scored(labelled.take(np.concatenate(kept)), offsets))

    @cached_property
    def _without_each_block(self) -> list[Ints]:
        """The predictions outside each block. A block holds whole groups, or else a stretch of time."""
        layout, rows = self.resampling.layout, self.resampling.splits.rows
        units = dense_codes(rows if layout.groups is None else layout.groups[rows])
        n_units = int(units.max()) + 1
        n_blocks = min(n_units, FEW_BLOCKS if len(rows) > LARGE_SAMPLE else MANY_BLOCKS)
        if layout.groups is not None or not self.resampling.dependent_rows:
            units = np.random.default_rng(0).permutation(n_units)[units]
        blocks = units * n_blocks // n_units
        return [np.flatnonzero(blocks != block) for block in range(n_blocks)]
