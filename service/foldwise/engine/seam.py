"""The engine's seam: given a problem, candidates and splits, yield predictions for each pair."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from foldwise.engine.arrays import Array, Floats, Ints
from foldwise.engine.problem import Problem
from foldwise.engine.splits.value import Splits
from foldwise.schemas.models import Preprocess


@dataclass(frozen=True)
class Candidate:
    """One fully specified model."""

    type: str
    params: dict[str, Any]
    """Every parameter that the schema offers for this task, with defaults filled in."""
    preprocess: Preprocess
    """With `encode` and `scale` resolved, so neither is `auto`. `impute` of `auto` is the median."""


@dataclass(frozen=True)
class Wanted:
    train: bool = False
    """Predictions for the training rows too."""
    margins: bool = False
    """Margins, from a model that has no probabilities."""


@dataclass(frozen=True, eq=False)
class Predictions:
    values: Array
    """Numbers, or classes by the model's own rule."""
    scores: Floats | None = None
    """Probabilities or margins, a column for every class. A class not seen in training has probability 0."""

    def take(self, rows: Array | slice) -> "Predictions":
        return Predictions(self.values[rows], None if self.scores is None else self.scores[rows])

    @staticmethod
    def join(parts: "Sequence[Predictions]") -> "Predictions":
        if len(parts) == 1:
            return parts[0]
        scores = [part.scores for part in parts if part.scores is not None]
        values = np.concatenate([part.values for part in parts])
        return Predictions(values, np.concatenate(scores) if scores else None)


@dataclass(frozen=True, eq=False)
class Outcome:
    """What one candidate predicted on one or more splits."""

    candidate: int
    splits: Ints
    """Ascending positions among the splits that were passed in."""
    method: str
    test: Predictions | None
    """For each split's test rows in turn. None if the fit failed."""
    train: Predictions | None = None
    """For each split's training rows in turn, if wanted."""
    error: str | None = None
    warnings: frozenset[str] = field(default_factory=frozenset)
    """Diagnostic codes that hold for every one of these splits."""


class SharedPath(Protocol):
    """A module that gives the plain path's predictions sooner."""

    def covers(self, problem: Problem, candidate: Candidate, splits: Splits, wanted: Wanted) -> bool:
        """A quick test of options and shapes, which reads no feature cell."""

    def batch_size(self, problem: Problem, candidate: Candidate, splits: Splits) -> int:
        """How many splits one worker should take at a time. The number of workers plays no part."""

    def predict(
        self, problem: Problem, candidates: Sequence[Candidate], splits: Splits, wanted: Wanted
    ) -> Iterator[Outcome]:
        """Outcomes in any order. Each pair that it leaves out runs on the plain path."""

    def warm(self) -> None:
        """Compile, or load from the cache, everything that `predict` can call."""
