"""From one model's held-out predictions to each metric's estimate and interval."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import isfinite
from typing import Any

import numpy as np
from scipy.special import stdtrit

from foldwise.engine.arrays import Floats, offsets_of
from foldwise.engine.metrics.catalogue import BY_CLASS, GUESSABLE, METRICS, RANKS, Metric
from foldwise.engine.metrics.scored import LabelledPredictions, Scored
from foldwise.engine.statistics.design import Design, StandardError
from foldwise.engine.statistics.sampling import Bounds, RowSample

MOST_FOLDS = 2 / 3
LOSS_INFLATION = 1.5
DEALT_ROWS, MOST_DEALS = 20_000, 20


@dataclass(frozen=True, eq=False)
class Views:
    """One model's predictions, cut three ways."""

    by_fold: Scored
    by_repeat: Scored
    sample: RowSample

    @staticmethod
    def of(labelled: LabelledPredictions, design: Design) -> "Views":
        whole = labelled.whole()
        by_repeat = whole if len(design.repeat_offsets) == 2 else Scored(labelled, design.repeat_offsets)
        copies = len(labelled.y) / design.n_distinct
        return Views(
            Scored(labelled, design.resampling.splits.offsets),
            by_repeat,
            RowSample(whole, copies, design.level),
        )


@dataclass(frozen=True, eq=False)
class Estimate:
    name: str
    views: Views
    design: Design

    @property
    def metric(self) -> Metric:
        return METRICS[self.name]

    @cached_property
    def scores(self) -> Floats:
        return self.metric.score(self.views.by_fold)

    @cached_property
    def pooled(self) -> float | None:
        scores = self.metric.score(self.views.by_repeat)
        defined = scores[~np.isnan(scores)]
        return float(defined.mean()) if len(defined) else None

    @cached_property
    def defined(self) -> Floats:
        return self.scores[~np.isnan(self.scores)]

    @cached_property
    def is_mean(self) -> bool:
        if self.design.leave_one_out or not len(self.defined):
            return False
        if self.name in BY_CLASS:
            tested = self.views.by_fold.actual > 0
            if tested.sum(axis=1).min() == 1 or tested.mean(axis=0)[tested.any(axis=0)].min() < MOST_FOLDS:
                return False
        # When the target drifts, later models score every row higher, and pooling would count that as skill.
        return len(self.defined) == len(self.scores) or (
            self.name in RANKS and self.design.resampling.forward
        )

    @cached_property
    def value(self) -> float | None:
        return float(self.defined.mean()) if self.is_mean else self.pooled

    @property
    def has_fold_variance(self) -> bool:
        return self.is_mean and len(self.defined) > 1

    @cached_property
    def replicates(self) -> Floats:
        return self.design.replicates(self.metric, self.views.by_fold.labelled)

    @cached_property
    def interval(self) -> dict[str, Any] | None:
        """The span of the interval from the folds and the interval from the rows."""
        found = self._bounds_by_method()
        if self.value is None or not found or self.design.one_group:
            return None
        lower = max(min(self.value, *(bounds[0] for bounds in found.values())), self.metric.lowest)
        upper = min(max(self.value, *(bounds[1] for bounds in found.values())), self.metric.highest)
        slack = 1e-12 * (upper - lower)
        spanning = (
            name for name, (low, high) in found.items() if low <= lower + slack and high >= upper - slack
        )
        return describe_interval((lower, upper), next(spanning, "+".join(found)), self.design)

    @cached_property
    def like_guessing(self) -> bool:
        """Whether these same predictions, dealt to the rows at random, would score within the interval."""
        # Forward in time, the baseline's class may no longer be the commonest.
        guessable = self.name in GUESSABLE or (self.name == "accuracy" and self.design.resampling.forward)
        if not guessable or self.interval is None:
            return False
        labelled = self.views.by_fold.labelled
        deals = int(np.clip(DEALT_ROWS // len(labelled.y), 1, MOST_DEALS))
        rows = np.tile(np.arange(len(labelled.y)), deals)
        dealt = replace(
            labelled.take(rows), predicted=labelled.predicted.take(np.random.default_rng(0).permutation(rows))
        )
        cuts = self.views.by_fold.sizes if self.is_mean else self.views.by_repeat.sizes
        scores = self.metric.score(Scored(dealt, offsets_of(np.tile(cuts, deals))))
        worst = self.interval["lower" if self.metric.greater_is_better else "upper"]
        return bool(self.metric.sign * (worst - scores[~np.isnan(scores)].mean()) <= 0)

    def row_bounds(self, copies: float = 1) -> Bounds | None:
        """The interval from the rows, about the pooled score, which small folds do not bias."""
        centre = self.value if self.name in RANKS else self.pooled
        if centre is None or self.metric.row_interval is None:
            return None
        sample = self.views.sample
        if copies != 1:
            sample = RowSample(sample.scored, sample.copies * copies, sample.level)
        with np.errstate(all="ignore"):
            lower, upper = self.metric.row_interval.bounds(sample, centre)
        return (lower, upper) if isfinite(lower) and isfinite(upper) else None

    def _bounds_by_method(self) -> dict[str, Bounds]:
        found, error = {}, None
        if self.has_fold_variance:
            error = self.design.corrected_error(self.defined)
        elif self.design.resampling.dependent_rows and self.metric.row_interval:
            error = self.design.jackknife_error(self.replicates)
        if error and self.value is not None and isfinite(error.value):
            found[error.method] = t_bounds(self.value, error, self.design.level)
        bounds = self.row_bounds(self._row_inflation())
        if bounds and self.metric.row_interval:
            found[self.metric.row_interval.method] = bounds
        return found

    def _row_inflation(self) -> float:
        """The factor on the rows' variance. Alone, they must also answer for the luck of the training set.

        Beside the folds, a loss still needs some of that: it keeps falling as the final model gets more rows.
        """
        if not self.has_fold_variance:
            return self.design.inflation
        is_loss = self.metric.row_interval and self.metric.row_interval.method == "gamma"
        return min(self.design.inflation, LOSS_INFLATION) if is_loss else 1


def t_bounds(centre: float, error: StandardError, level: float) -> Bounds:
    half = float(stdtrit(error.degrees_of_freedom, (1 + level) / 2)) * error.value
    return centre - half, centre + half


def describe_interval(bounds: Bounds, method: str, design: Design) -> dict[str, Any]:
    return {
        "lower": float(bounds[0]),
        "upper": float(bounds[1]),
        "level": design.level,
        "method": method,
        "approximate": design.resampling.dependent_rows,
    }
