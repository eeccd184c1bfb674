"""The shared path for `svm` with the RBF kernel. A fold's candidates with one `gamma` share a matrix."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from math import log2
from typing import Any

import numpy as np
from sklearn import config_context

from foldwise.engine.arrays import Floats
from foldwise.engine.data.training_data import Rows, TrainingData
from foldwise.engine.fitting.reference import recorded_warnings
from foldwise.engine.fitting.shared.moments.preprocessing import LINEAR_STEPS
from foldwise.engine.fitting.shared.svm.kernel import RbfKernel
from foldwise.engine.models.contract import Candidate, Outcome, Outputs, Support
from foldwise.engine.models.estimators import fit_estimator
from foldwise.engine.models.predictions import Predictions, predict_with
from foldwise.engine.models.preprocess import FoldPreprocessor, Steps
from foldwise.engine.splits.value import Splits

METHOD = "shared_kernel"
# A smaller table's time goes to the solver's fixed costs.
MIN_ROWS = 500
MAX_KERNEL_BYTES = 3 << 29
# Rows are predicted in blocks whose kernel has this many entries.
BLOCK_CELLS = 1 << 20
# The kernel's relative error is the rounding of `gamma` times a row's squared length.
MAX_EXPONENT = 1e5
# The solver needs the kernel only of support vectors. Below this share of the rows, it is faster alone.
MIN_SUPPORT_SHARE = 0.1
TRIAL_ROWS = 300
# The solver's cache of rows now saves only a copy, so a small one serves.
CACHE_MEGABYTES = 32
PARAMS = {
    "C",
    "kernel",
    "degree",
    "gamma",
    "coef0",
    "shrinking",
    "tol",
    "max_iter",
    "class_weight",
    "epsilon",
}
support = Support(LINEAR_STEPS, PARAMS | {"random_state"})


def covers(data: TrainingData, candidate: Candidate, splits: Splits, wanted: Outputs) -> bool:
    # The solver drops rows of weight 0, and then misnumbers the support vectors of a given matrix.
    weighed = data.weight is None or bool(data.weight.all())
    return candidate.params["kernel"] == "rbf" and not candidate.exact and data.n_rows >= MIN_ROWS and weighed


def batch_size(data: TrainingData, candidate: Candidate, splits: Splits) -> int:
    return 1


def predict(
    data: TrainingData, candidates: Sequence[Candidate], splits: Splits, wanted: Outputs
) -> Iterator[Outcome]:
    groups: dict[str, dict[int, Candidate]] = defaultdict(dict)
    for at, candidate in enumerate(candidates):
        groups[repr((candidate.steps, candidate.params["gamma"]))][at] = candidate
    for split in range(len(splits)):
        if 8 * len(splits.train(split)) ** 2 > MAX_KERNEL_BYTES:
            continue
        for group in groups.values():
            steps, outcomes = next(iter(group.values())).steps, []
            # The reference path reports a fit that fails.
            with suppress(ValueError), config_context(assume_finite=True), np.errstate(all="ignore"):
                outcomes = _Fold(data, steps, splits, split).outcomes(group, wanted)
            yield from outcomes


def warm() -> None:
    RbfKernel(np.eye(2), 1.0).square()


class _Fold:
    def __init__(self, data: TrainingData, steps: Steps, splits: Splits, split: int) -> None:
        train, preprocessor = splits.train(split), FoldPreprocessor(data, steps)
        self._x, self._y, self._weight = (
            preprocessor.fit_transform(train),
            data.y[train],
            data.weight_of(train),
        )
        self._test, self._split, self._n_classes = (
            preprocessor.transform(splits.test(split)),
            split,
            data.n_classes,
        )

    def outcomes(self, candidates: dict[int, Candidate], wanted: Outputs) -> list[Outcome]:
        """Outcomes for candidates that have one `gamma`, or none if the matrix would not serve them."""
        first = next(iter(candidates.values()))
        gamma = self._gamma(first.params["gamma"])
        if not gamma * np.einsum("ij,ij->i", self._x, self._x).max() < MAX_EXPONENT:
            return []
        if len(candidates) * self._support_share(first, gamma) < MIN_SUPPORT_SHARE:
            return []
        kernel = RbfKernel(self._x, gamma)
        estimators, warnings = zip(*self._fit_all(kernel.square(), list(candidates.values())), strict=True)
        tests = self._predict(estimators, kernel, self._test, wanted)
        trains = self._predict(estimators, kernel, self._x, wanted) if wanted.train else [None] * len(tests)
        return [
            Outcome(at, np.array([self._split]), METHOD, test, train, warnings=codes, exact=False)
            for at, test, train, codes in zip(candidates, tests, trains, warnings, strict=True)
        ]

    def _gamma(self, setting: str | float) -> float:
        if setting == "scale":
            return float(1 / (self._x.shape[1] * self._x.var()))
        return 1 / self._x.shape[1] if setting == "auto" else float(setting)

    def _support_share(self, candidate: Candidate, gamma: float) -> float:
        """Estimates the share of rows that are support vectors, from how they grow between two samples."""
        n_rows = len(self._x)
        if n_rows < 10 * TRIAL_ROWS:
            return 1.0
        rows = np.random.default_rng(0).choice(n_rows, 3 * TRIAL_ROWS, replace=False)
        fewer, more = (
            len(self._fit(candidate, self._x[some], some, gamma=gamma)[0].support_)
            for some in (rows[:TRIAL_ROWS], rows)
        )
        growth = log2(max(more, 1) / max(fewer, 1)) / log2(3)
        return float(more * (n_rows / len(rows)) ** growth / n_rows)

    def _fit_all(self, matrix: Floats, candidates: list[Candidate]) -> list[tuple[Any, frozenset[str]]]:
        return [
            self._fit(each, matrix, slice(None), kernel="precomputed", cache_size=CACHE_MEGABYTES)
            for each in candidates
        ]

    def _fit(self, candidate: Candidate, x: Floats, rows: Rows, **params: Any) -> tuple[Any, frozenset[str]]:
        """The estimator with these parameters changed, and its warnings."""
        weight = None if self._weight is None else self._weight[rows]
        with recorded_warnings() as codes:
            changed = replace(candidate, params=candidate.params | params)
            estimator = fit_estimator(changed, self._n_classes, x, self._y[rows], weight)
        return estimator, frozenset(codes)

    def _predict(
        self, estimators: Sequence[Any], kernel: RbfKernel, x: Floats, wanted: Outputs
    ) -> list[Predictions]:
        size, parts = BLOCK_CELLS // len(self._x), []
        seen = estimators[0].classes_ if self._n_classes else np.arange(0)
        for start in range(0, len(x), size):
            block = kernel.of(x[start : start + size])
            parts.append(
                [predict_with(each, block, seen, self._n_classes, wanted.margins) for each in estimators]
            )
        return [Predictions.join(blocks) for blocks in zip(*parts, strict=True)]
