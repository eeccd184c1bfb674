"""Runs a way of fitting on the data that the candidates' table steps have prepared."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from foldwise.engine.data.training_data import TrainingData
from foldwise.engine.models.contract import Candidate, Outcome, Outputs
from foldwise.engine.models.table_steps import fold_steps, prepared, table_steps
from foldwise.engine.splits.value import Splits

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
        for outcome in predict(prepared(data, dict(steps)), alike, splits, wanted):
            yield replace(outcome, candidate=members[outcome.candidate])


def _in_folds(candidate: Candidate) -> Candidate:
    return replace(candidate, steps=fold_steps(candidate.steps))
