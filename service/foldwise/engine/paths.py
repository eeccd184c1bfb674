"""Chooses a path for each candidate. Whatever a shared path leaves undone, the plain path does."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

import numpy as np

from foldwise.engine import plain
from foldwise.engine.problem import Problem
from foldwise.engine.seam import Candidate, Outcome, SharedPath, Wanted
from foldwise.engine.shared import svm
from foldwise.engine.shared.discriminant import Discriminant
from foldwise.engine.shared.least_squares import LeastSquares
from foldwise.engine.shared.logistic.path import Logistic
from foldwise.engine.shared.naive_bayes import NaiveBayes
from foldwise.engine.shared.neighbors.path import Neighbors
from foldwise.engine.shared.trees import path as trees
from foldwise.engine.splits.value import Splits

SHARED_PATHS: dict[str, SharedPath] = {
    "ridge": LeastSquares(),
    "linear_regression": LeastSquares(),
    "lda": Discriminant(),
    "naive_bayes": NaiveBayes(),
    "logistic_regression": Logistic(),
    "knn": Neighbors(),
    "svm": svm,
    "decision_tree": trees,
    "random_forest": trees,
}


def shared_path(problem: Problem, candidate: Candidate, splits: Splits, wanted: Wanted) -> SharedPath | None:
    path = SHARED_PATHS.get(candidate.type)
    return path if path and path.covers(problem, candidate, splits, wanted) else None


def predict(
    problem: Problem, candidates: Sequence[Candidate], splits: Splits, wanted: Wanted
) -> Iterator[Outcome]:
    """An outcome for every split and candidate. The candidates are all of one type."""
    undone = np.ones((len(splits), len(candidates)), dtype=bool)
    covered = [at for at, each in enumerate(candidates) if shared_path(problem, each, splits, wanted)]
    if covered:
        path = SHARED_PATHS[candidates[0].type]
        for outcome in path.predict(problem, [candidates[at] for at in covered], splits, wanted):
            undone[outcome.splits, covered[outcome.candidate]] = False
            yield replace(outcome, candidate=covered[outcome.candidate])
    for split in np.flatnonzero(undone.any(axis=1)).tolist():
        left = {at: candidates[at] for at in np.flatnonzero(undone[split]).tolist()}
        yield from plain.predict_split(problem, left, splits, split, wanted)


def warm(but: Container[str] = ()) -> None:
    for model_type, path in SHARED_PATHS.items():
        if model_type not in but:
            path.warm()
