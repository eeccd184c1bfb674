"""What these paths have in common: cutting the work into bounded batches, and reporting the sure part."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from foldwise.engine.arrays import Array, Ints, Mask
from foldwise.engine.models import MODEL_TYPES
from foldwise.engine.preprocess import encoded_width
from foldwise.engine.problem import Features, Problem
from foldwise.engine.seam import Candidate, Outcome, Predictions, Wanted
from foldwise.engine.shared.basis import Basis
from foldwise.engine.shared.fitting import reproducible
from foldwise.engine.shared.sets import RowSets, TrainingSets
from foldwise.engine.splits.value import Splits, from_assignments
from foldwise.schemas.models import Preprocess

MAX_CANDIDATES = 32
# The most numbers that one array may hold for a batch, unless a single split needs more.
BATCH_CELLS = 1 << 24
# Many small splits go faster in batches that fit the cache.
CACHED_CELLS = 1 << 18
MIN_CACHED_SPLITS = 50
# Work shorter than this, in nanoseconds, is not worth a second worker's start.
TASK_COST = 1e7


@dataclass(frozen=True, eq=False)
class Answer:
    """One candidate's predictions for a set of rows in each split."""

    predictions: Predictions
    sure: Mask
    """By split, whether they are the plain path's."""


Predictor = Callable[[RowSets], list[Answer]]


@dataclass(frozen=True, eq=False)
class Batch:
    """Splits, and candidates that preprocess alike."""

    problem: Problem
    splits: Splits
    options: Preprocess
    params: list[dict[str, Any]]

    @cached_property
    def training(self) -> TrainingSets:
        return TrainingSets.of(self.splits)

    @cached_property
    def shape(self) -> "Shape":
        return Shape.of(self.problem, self.options, self.splits)

    @cached_property
    def basis(self) -> Basis:
        return Basis.of(self.problem.features, self.training)


@dataclass(frozen=True)
class Shape:
    """The sizes that decide how work is cut."""

    n_rows: int
    n_train: int
    """At most, on average."""
    width: int
    n_outputs: int
    basis_width: int
    """Until the basis is known, the width of a fold stands for it."""

    @staticmethod
    def of(problem: Problem, options: Preprocess, splits: Splits) -> "Shape":
        n_train = problem.n_rows - len(splits.rows) // len(splits)
        width = encoded_width(options, problem.features, problem.n_classes) + 1
        return Shape(problem.n_rows, n_train, width, max(problem.n_classes, 1), width)

    @property
    def wide(self) -> bool:
        return self.width > self.n_train


class BatchedPath(ABC):
    method: ClassVar[str]
    rehearsal: ClassVar[dict[str, Any]]
    """Parameters to warm up with."""
    rehearsed_classes: ClassVar[tuple[int, ...]]

    @abstractmethod
    def accepts(self, params: dict[str, Any], shape: Shape) -> bool: ...

    @abstractmethod
    def cells(self, shape: Shape) -> int:
        """How many numbers a fit holds for each split."""

    @abstractmethod
    def costs(self, shape: Shape) -> tuple[float, float]:
        """Rough nanoseconds for the work that a batch shares, and for each of its splits."""

    @abstractmethod
    def fit(self, batch: Batch) -> Predictor | None:
        """None leaves the whole batch to the plain path."""

    def outputs(self, shape: Shape, params: Sequence[dict[str, Any]]) -> int:
        """How many numbers are held for each row that is predicted."""
        return shape.n_outputs * len(params)

    def covers(self, problem: Problem, candidate: Candidate, splits: Splits, wanted: Wanted) -> bool:
        if problem.weight is not None and not MODEL_TYPES[candidate.type].weighted:
            return False
        if not len(splits) or not reproducible(candidate.preprocess, problem.features):
            return False
        return self.accepts(candidate.params, Shape.of(problem, candidate.preprocess, splits))

    def batch_size(self, problem: Problem, candidate: Candidate, splits: Splits) -> int:
        shared, each = self.costs(Shape.of(problem, candidate.preprocess, splits))
        worth = len(splits) * each / max(shared, TASK_COST)
        # Each task repeats the shared work. Halving is worth more of that than finer cuts are, and powers
        # of two divide evenly among the usual numbers of cores.
        n_tasks = 1 if worth < 1.5 else 1 << max(int(worth / 3).bit_length() - 1, 1)
        return -(-len(splits) // n_tasks)

    def predict(
        self, problem: Problem, candidates: Sequence[Candidate], splits: Splits, wanted: Wanted
    ) -> Iterator[Outcome]:
        for group in _alike(candidates):
            options, params = candidates[group[0]].preprocess, [candidates[at].params for at in group]
            for chosen, batch in self._batches(Batch(problem, splits, options, params), wanted):
                for at, (sure, test, train) in zip(group, self._answers(batch, wanted), strict=False):
                    if sure.any():
                        yield Outcome(at, chosen[sure], self.method, test, train)

    def warm(self) -> None:
        for n_classes in self.rehearsed_classes:
            for problem, options in _rehearsals(n_classes):
                splits = from_assignments([np.arange(problem.n_rows) % 4], 4)
                self._answers(Batch(problem, splits, options, [self.rehearsal]), Wanted())

    def _batches(self, whole: Batch, wanted: Wanted) -> Iterator[tuple[Ints, Batch]]:
        n_splits = len(whole.splits)
        n_batches = -(-n_splits // self._splits_at_once(whole, wanted))
        ends = [n_splits * part // n_batches for part in range(n_batches + 1)]
        waiting = [np.arange(start, stop) for start, stop in pairwise(ends)]
        while waiting:
            chosen = waiting.pop(0)
            batch = replace(whole, splits=whole.splits.take(chosen))
            # Folds that keep different levels apart widen the basis, which shows only now.
            cells = self.cells(replace(batch.shape, basis_width=batch.basis.width))
            if len(chosen) > 1 and len(chosen) * cells > 2 * BATCH_CELLS:
                waiting[:0] = np.array_split(chosen, 2)
            else:
                yield chosen, batch

    def _splits_at_once(self, batch: Batch, wanted: Wanted) -> int:
        shape = batch.shape
        asked = shape.n_rows if wanted.train else shape.n_rows - shape.n_train
        listed = 0 if batch.splits.rule is None else 4 * shape.n_rows
        counted = 4 * max(batch.problem.features.n_levels, default=0)
        fitted = shape.width * shape.n_outputs * len(batch.params)
        cells = max(self.cells(shape), asked * self.outputs(shape, batch.params), listed, counted, fitted)
        cached = max(max(CACHED_CELLS, 4 * shape.n_rows * shape.width) // cells, MIN_CACHED_SPLITS)
        return max(min(BATCH_CELLS // cells, cached), 1)

    def _answers(self, batch: Batch, wanted: Wanted) -> list[tuple[Mask, Predictions, Predictions | None]]:
        """For each candidate, its sure splits and their test and training predictions."""
        asked = [RowSets.tested(batch.splits), *([RowSets.trained(batch.splits)] if wanted.train else [])]
        # Overflow and division by zero end as numbers that fail the tests of precision.
        with np.errstate(all="ignore"):
            try:
                predictor = self.fit(batch)
                answers = [predictor(sets) for sets in asked] if predictor else []
            except np.linalg.LinAlgError:
                answers = []
        return [_sure_part(sides, asked) for sides in zip(*answers, strict=True)]


def _sure_part(
    sides: Sequence[Answer], asked: Sequence[RowSets]
) -> tuple[Mask, Predictions, Predictions | None]:
    sure = sides[0].sure & sides[-1].sure
    kept = [side.predictions for side in sides]
    if not sure.all():
        kept = [each.take(sure[sets.owners]) for each, sets in zip(kept, asked, strict=True)]
    return sure, kept[0], kept[1] if len(kept) > 1 else None


def _alike(candidates: Sequence[Candidate]) -> Iterator[list[int]]:
    groups: dict[tuple[str, str], list[int]] = {}
    for at, candidate in enumerate(candidates):
        groups.setdefault((candidate.preprocess.impute, candidate.preprocess.scale), []).append(at)
    for group in groups.values():
        yield from (group[start : start + MAX_CANDIDATES] for start in range(0, len(group), MAX_CANDIDATES))


def _rehearsals(n_classes: int) -> Iterator[tuple[Problem, Preprocess]]:
    """Between a tall table with a sparse category and a wide one of numbers, every loop runs."""
    rng = np.random.default_rng(0)
    for n_rows, n_numeric, n_levels in ((80, 2, (9,)), (24, 40, ())):
        codes = tuple(np.arange(n_rows) % size for size in n_levels)
        features = Features(n_rows, tuple(rng.normal(size=(n_numeric, n_rows))), codes, n_levels, False)
        y: Array = rng.permutation(n_rows) % n_classes if n_classes else rng.normal(size=n_rows)
        yield Problem(features, y, n_classes), Preprocess(encode="onehot", scale="minmax")
