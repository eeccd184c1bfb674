"""The shared path for grids over the rounds of `lightgbm` and `xgboost`, which the libraries still fit."""

from collections.abc import Iterator, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from foldwise.engine.data.training_data import TrainingData
from foldwise.engine.fitting.reference import recorded_warnings
from foldwise.engine.fitting.shared.trees.columns import STEPS, fold_columns
from foldwise.engine.fitting.shared.trees.grids import FoldRows, Series, each_fold, in_series
from foldwise.engine.models.contract import Candidate, Outcome, Outputs, Support
from foldwise.engine.models.estimators import fit_estimator
from foldwise.engine.models.predictions import predict_with
from foldwise.engine.splits.value import Splits

METHOD = "shared_rounds"
# With these parameters, a round does not depend on how many follow it.
PARAMS = {"n_estimators", "learning_rate", "max_depth", "min_child_weight", "subsample", "colsample_bytree"}
PARAMS |= {"reg_alpha", "reg_lambda", "random_state", "gamma", "scale_pos_weight", "class_weight"}
PARAMS |= {"num_leaves", "min_child_samples", "min_split_gain", "subsample_freq"}
support = Support(STEPS, PARAMS, missing_cells=True)


def covers(data: TrainingData, candidate: Candidate, splits: Splits, wanted: Outputs) -> bool:
    return True


def batch_size(data: TrainingData, candidate: Candidate, splits: Splits) -> int:
    return 1


def predict(
    data: TrainingData, candidates: Sequence[Candidate], splits: Splits, wanted: Outputs
) -> Iterator[Outcome]:
    """Fits the largest of each series. A candidate that stands alone has nothing to share, and is left out."""
    grid = [series for series in in_series(candidates, "n_estimators") if len(series.stages) > 1]
    for fold in each_fold(splits, wanted) if grid else ():
        yield from _predict_fold(data, grid, fold)


def _predict_fold(data: TrainingData, grid: list[Series], fold: FoldRows) -> Iterator[Outcome]:
    (y, seen), weight = fold.targets(data), data.weight_of(fold.train)
    steps = x = None
    for series in grid:
        if series.largest.steps != steps:
            steps = series.largest.steps
            blocks = fold_columns(data, steps, fold.train, fold.queries)
            x = None if blocks is None else np.ascontiguousarray(np.vstack(list(blocks)).T)
        if x is None:
            continue
        with recorded_warnings():
            try:
                fitted = fit_estimator(series.largest, data.n_classes, x[: len(y)], y, weight)
                shorter = [_first_rounds(fitted, series.largest.type, stage) for stage in series.stages]
                staged = [predict_with(each, x[len(y) :], seen, data.n_classes, False) for each in shorter]
            except Exception:  # The libraries raise every kind. The reference path reports it.
                continue
        for at, found in zip(series.positions, staged, strict=True):
            yield fold.outcome(at, found, METHOD)


def _first_rounds(fitted: Any, model_type: str, n_rounds: int) -> Any:
    """Gives an estimator that predicts from the first rounds alone."""
    limit = {"num_iteration": n_rounds} if model_type == "lightgbm" else {"iteration_range": (0, n_rounds)}
    methods = [name for name in ("predict", "predict_proba") if hasattr(fitted, name)]
    return SimpleNamespace(**{name: partial(getattr(fitted, name), **limit) for name in methods})


def warm() -> None:
    """Does nothing, since this path has no kernel."""
