"""Runs a way of fitting on the data that the candidates' table steps have prepared."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from foldwise.engine.data.training_data import TrainingData
from foldwise.engine.models.contract import Candidate, Outcome, Outputs
from foldwise.engine.models.predictions import Predictions
from foldwise.engine.models.table_steps import TARGET_TRANSFORMERS, fold_steps, prepared, table_steps
from foldwise.engine.splits.value import Splits

# An exponential can overflow. This is as far off as can still be scored.
LARGEST_PREDICTION = 1e100
Predict = Callable[[TrainingData, Sequence[Candidate], Splits, Outputs], Iterator[Outcome]]


def prepare(data: TrainingData, candidate: Candidate) -> tuple[TrainingData, Candidate]:
    """The data and the candidate as a path sees them."""
    return prepared(data, candidate.steps), _in_folds(candidate)


def predict_prepared(
    predict: Predict, data: TrainingData, candidates: Sequence[Candidate], splits: Splits, wanted: Outputs
) -> Iterator[Outcome]:
    groups: dict[Any, list[int]] = {}
    for at, candidate in enumerate(candidates):
        groups.setdefault(tuple(table_steps(candidate.steps).items()), []).append(at)
    for steps, members in groups.items():
        alike = [_in_folds(candidates[at]) for at in members]
        method = dict(steps).get("target")
        fit = partial(_on_transformed_target, predict, method) if method else predict
        for outcome in fit(prepared(data, dict(steps)), alike, splits, wanted):
            yield replace(outcome, candidate=members[outcome.candidate])


def _on_transformed_target(
    predict: Predict,
    method: str,
    data: TrainingData,
    candidates: Sequence[Candidate],
    splits: Splits,
    wanted: Outputs,
) -> Iterator[Outcome]:
    """A transform that learns from the target is fitted for each split. One that does not serves them all."""
    transformer, every = TARGET_TRANSFORMERS[method](), np.arange(len(splits))
    for some in every[:, None] if get_tags(transformer).requires_fit else [every]:
        transformer.fit(data.y[splits.train(some[0]), None])
        transformed = replace(data, y=transformer.transform(data.y[:, None])[:, 0])
        for outcome in predict(transformed, candidates, splits.take(some), wanted):
            test, train = (each and _restored(each, transformer) for each in (outcome.test, outcome.train))
            yield replace(outcome, splits=some[outcome.splits], test=test, train=train)


@np.errstate(over="ignore")
def _restored(predicted: Predictions, transformer: Any) -> Predictions:
    return Predictions(
        np.minimum(transformer.inverse_transform(predicted.values[:, None])[:, 0], LARGEST_PREDICTION)
    )


def _in_folds(candidate: Candidate) -> Candidate:
    return replace(candidate, steps=fold_steps(candidate.steps))
