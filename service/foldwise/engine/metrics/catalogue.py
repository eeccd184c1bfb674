"""Every metric: how it is scored, its range, and how its sampling error is judged."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, log
from typing import Literal

import numpy as np

from foldwise.engine.arrays import Floats
from foldwise.engine.metrics import labels, numbers, ranking
from foldwise.engine.metrics.labels import Score, macro, of_positive
from foldwise.engine.metrics.scored import LabelledPredictions, Scored
from foldwise.engine.statistics import sampling
from foldwise.engine.statistics.sampling import RowInterval

Needs = Literal["numbers", "labels", "ranking", "probabilities"]
NO_WEIGHT = "the test rows have no weight"
NO_POSITIVE = "no positive row was tested"
ONE_CLASS = "only one class was tested"
ONE_VALUE = "the tested target does not vary"


@dataclass(frozen=True)
class Metric:
    formula: Score
    needs: Needs
    row_interval: RowInterval | None
    lowest: float = 0
    highest: float = 1
    greater_is_better: bool = True
    undefined: str = NO_WEIGHT
    about_positive: bool = False

    @property
    def sign(self) -> int:
        return 1 if self.greater_is_better else -1

    @np.errstate(all="ignore")
    def score(self, scored: Scored) -> Floats:
        scores = self.formula(scored)
        return np.where(np.isfinite(scores), scores, np.nan).clip(self.lowest, self.highest)


def _share(
    formula: Score, size: sampling.Size, needs: Needs = "labels", undefined: str = NO_WEIGHT
) -> Metric:
    return Metric(formula, needs, sampling.wilson(size), undefined=undefined)


def _of_positive(formula: Score, interval: RowInterval, undefined: str = NO_POSITIVE) -> Metric:
    return Metric(formula, "labels", interval, undefined=undefined, about_positive=True)


def _correlation(formula: Score, size: sampling.Size, needs: Needs, undefined: str) -> Metric:
    return Metric(formula, needs, sampling.wilson(size, lowest=-1), lowest=-1, undefined=undefined)


def _error(formula: Score, interval: RowInterval | None) -> Metric:
    return Metric(formula, "numbers", interval, highest=inf, greater_is_better=False)


def _mean_loss(
    losses: Callable[[LabelledPredictions], Floats],
    needs: Needs = "numbers",
    worst: Callable[[float], float] = lambda n: 0,
    highest: float = inf,
    undefined: str = NO_WEIGHT,
) -> Metric:
    interval = sampling.mean_loss(losses, worst)
    return Metric(lambda s: s.mean(losses(s.labelled)), needs, interval, 0, highest, False, undefined)


def _explained(formula: Score) -> Metric:
    return Metric(formula, "numbers", sampling.UNEXPLAINED_SHARE, lowest=-inf, undefined=ONE_VALUE)


METRICS: dict[str, Metric] = {
    "accuracy": _share(labels.accuracy, sampling.all_rows),
    "balanced_accuracy": _share(labels.balanced_accuracy, sampling.balanced_rows),
    "precision": _of_positive(
        of_positive(labels.precision_by_class), sampling.wilson(sampling.called_positive)
    ),
    "recall": _of_positive(of_positive(labels.recall_by_class), sampling.wilson(sampling.positives)),
    "specificity": _of_positive(
        labels.specificity, sampling.wilson(sampling.negatives), "no negative row was tested"
    ),
    "f1": _of_positive(of_positive(labels.f1_by_class), sampling.F1),
    "precision_macro": _share(macro(labels.precision_by_class), sampling.balanced_calls),
    "recall_macro": _share(macro(labels.recall_by_class), sampling.balanced_rows),
    "f1_macro": _share(macro(labels.f1_by_class), sampling.balanced_rows),
    "f1_weighted": _share(labels.f1_weighted, sampling.all_rows),
    "mcc": _correlation(labels.mcc, sampling.balanced_rows, "labels", ONE_CLASS),
    "cohen_kappa": _correlation(labels.cohen_kappa, sampling.balanced_rows, "labels", ONE_CLASS),
    "roc_auc": _share(ranking.roc_auc, sampling.ranked_pairs, "ranking", ONE_CLASS),
    "average_precision": _share(ranking.average_precision, sampling.positives, "ranking", NO_POSITIVE),
    # A sample with no confident miss does not show that there are none, so one is allowed for.
    "log_loss": _mean_loss(ranking.log_losses, "probabilities", worst=lambda n: log(n + 1)),
    "brier": _mean_loss(ranking.brier_losses, "probabilities", worst=lambda n: 1, highest=2),
    "rmse": _error(numbers.rmse, sampling.ROOT_MEAN_SQUARE),
    "mae": _mean_loss(lambda labelled: labelled.absolute_error),
    "r2": _explained(numbers.r2),
    "mse": _mean_loss(lambda labelled: labelled.squared_error),
    "median_ae": _error(numbers.median_ae, sampling.MEDIAN),
    "mape": _mean_loss(numbers.relative_errors, undefined="a tested target is 0"),
    "max_error": _error(numbers.max_error, None),
    "explained_variance": _explained(numbers.explained_variance),
    "spearman": _correlation(numbers.spearman, sampling.all_rows, "numbers", ONE_VALUE),
}

# These compare rows with each other, so pooling compares the outputs of different folds' models.
RANKS = {"roc_auc", "average_precision", "spearman"}
# These average over the classes in a fold, and so mean something else in a fold that lacks one.
BY_CLASS = {"balanced_accuracy", "precision_macro", "recall_macro", "f1_macro"}
# On these, guessing can beat the baseline's constant without knowing anything about a row.
GUESSABLE = {"precision", "recall", "specificity", "f1", "precision_macro", "f1_macro", "f1_weighted"}
GUESSABLE |= {"mae", "median_ae", "mape", "max_error"}
