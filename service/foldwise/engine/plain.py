"""The plain path: scikit-learn's own steps and estimator, fitted once for each split."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning

from foldwise.engine.arrays import Array, Floats, Ints
from foldwise.engine.estimators import fit_estimator
from foldwise.engine.models import MODEL_TYPES
from foldwise.engine.preprocess import FoldPreprocessor
from foldwise.engine.problem import Problem
from foldwise.engine.seam import Candidate, Outcome, Predictions, Wanted
from foldwise.engine.splits.value import Splits

METHOD = "refit_each_fold"
LOWEST_MARGIN = -1e300


def predict_split(
    problem: Problem, candidates: dict[int, Candidate], splits: Splits, split: int, wanted: Wanted
) -> Iterator[Outcome]:
    """An outcome for each candidate. Neighbours that preprocess alike share the transformed rows."""
    fold = None
    for position, candidate in candidates.items():
        test = train = error = None
        with recorded_warnings() as codes:
            try:
                if fold is None or fold.options != candidate.preprocess:
                    fold = _Fold(problem, candidate, splits.train(split), splits.test(split), wanted)
                test, train = fold.predict(candidate)
            except MemoryError:
                raise
            except Exception as failure:  # The libraries raise every kind, and one fold's is not the run's.
                error = describe(failure)
        yield Outcome(position, np.array([split]), METHOD, test, train, error, frozenset(codes))


def describe(failure: Exception) -> str:
    return f"{type(failure).__name__}: {' '.join(str(failure).split())[:300]}"


@contextmanager
def recorded_warnings() -> Iterator[set[str]]:
    """Turns the libraries' warnings into diagnostic codes, and skips checks that planning has made."""
    codes: set[str] = set()
    with warnings.catch_warnings(record=True) as caught, config_context(skip_parameter_validation=True):
        warnings.simplefilter("always")
        yield codes
    if any(issubclass(warning.category, ConvergenceWarning) for warning in caught):
        codes.add("not_converged")


class _Fold:
    def __init__(
        self, problem: Problem, candidate: Candidate, train: Ints, test: Ints, wanted: Wanted
    ) -> None:
        self.options = candidate.preprocess
        self._n_classes, self._wanted = problem.n_classes, wanted
        self._y, self._weight = problem.y[train], problem.weight_of(train)
        if problem.n_classes:
            # XGBoost wants classes numbered without gaps.
            seen = np.bincount(self._y, minlength=problem.n_classes) > 0
            self._seen, self._y = np.flatnonzero(seen), (np.cumsum(seen) - 1)[self._y]
        preprocessor = FoldPreprocessor(problem, self.options)
        self._fit_on = preprocessor.fit_transform(train)
        self._test = preprocessor.transform(test)
        # Target encoding is cross-fitted, so rows that are predicted differ from rows that are learnt.
        self._train = preprocessor.transform(train) if wanted.train else None

    def predict(self, candidate: Candidate) -> tuple[Predictions, Predictions | None]:
        estimator = fit_estimator(candidate, self._n_classes, self._fit_on, self._y, self._weight)
        test = self._predict(candidate, estimator, self._test)
        return test, None if self._train is None else self._predict(candidate, estimator, self._train)

    def _predict(self, candidate: Candidate, estimator: Any, x: Floats) -> Predictions:
        if not self._n_classes:
            return Predictions(_finite(estimator.predict(x)))
        if MODEL_TYPES[candidate.type].probabilities:
            probabilities = _finite(estimator.predict_proba(x))[:, : len(self._seen)]
            return Predictions(self._seen[probabilities.argmax(axis=1)], self._widen(probabilities, 0.0))
        if not self._wanted.margins:
            return Predictions(self._seen[estimator.predict(x)])
        margins = _finite(estimator.decision_function(x))
        if margins.ndim == 1:
            labels, margins = (margins >= 0).astype(np.intp), np.column_stack([-margins, margins])
        else:
            labels = estimator.predict(x)  # Votes decide, and tied votes do not follow the margins.
        return Predictions(self._seen[labels], self._widen(margins, LOWEST_MARGIN))

    def _widen(self, scores: Floats, unseen: float) -> Floats:
        if len(self._seen) == self._n_classes:
            return scores
        wide = np.full((len(scores), self._n_classes), unseen)
        wide[:, self._seen] = scores
        return wide


def _finite(predicted: Array) -> Floats:
    if not np.isfinite(predicted).all():
        raise ValueError("The model predicted values that are not finite.")
    return predicted.astype(np.float64, copy=False)
