"""Small support vector machines, handed straight to scikit-learn's solver.

On a few hundred rows, checking the same input again for each fold costs several times what the fit does.
The solver stops at a tolerance, so it must get the plain path's matrix to the last bit.
"""

from collections.abc import Iterator, Sequence
from math import ceil

import numpy as np
from sklearn.svm import _libsvm as libsvm
from sklearn.utils.multiclass import _ovr_decision_function

from foldwise.engine.arrays import Floats, Ints
from foldwise.engine.problem import Problem
from foldwise.engine.seam import Candidate, Outcome, Predictions, Wanted
from foldwise.engine.splits.value import Splits

METHOD = "shared_checks"
MOST_ROWS = 1000
ROWS_IN_A_BATCH = 2000
C_SVC, EPSILON_SVR = 0, 3
CACHE_MEGABYTES = 200
EPSILON = np.finfo(np.float64).eps


def covers(problem: Problem, candidate: Candidate, splits: Splits, wanted: Wanted) -> bool:
    features, steps = problem.features, candidate.preprocess
    clean = not (features.categories or features.has_missing) and problem.weight is None
    only_scaled = steps.scale != "minmax" and (steps.polynomial_degree, steps.select_k_best, steps.pca) == (
        1,
        None,
        None,
    )
    return problem.n_rows <= MOST_ROWS and clean and only_scaled and not candidate.params.get("class_weight")


def batch_size(problem: Problem, candidate: Candidate, splits: Splits) -> int:
    cells = problem.n_rows * ceil(len(problem.features.numeric) / 20)
    # A fit can take minutes on any table, so there are always two batches or more.
    return min(max(ROWS_IN_A_BATCH // cells, 1), ceil(len(splits) / 2))


def predict(
    problem: Problem, candidates: Sequence[Candidate], splits: Splits, wanted: Wanted
) -> Iterator[Outcome]:
    libsvm.set_verbosity_wrap(0)
    numbers = problem.features.numbers()
    for split in range(len(splits)):
        train, test = splits.train(split), splits.test(split)
        if problem.n_classes and not np.bincount(problem.y[train], minlength=problem.n_classes).all():
            continue
        for at, candidate in enumerate(candidates):
            x = _standardised(numbers, train) if candidate.preprocess.scale == "standard" else numbers
            machine = _Machine(candidate, x[train], problem.y[train].astype(np.float64), problem.n_classes)
            on_test = machine.predict(x[test], wanted)
            # The plain path knows how to report a fit that went wrong.
            if (
                machine.sound
                and np.isfinite(on_test.values if on_test.scores is None else on_test.scores).all()
            ):
                on_train = machine.predict(x[train], wanted) if wanted.train else None
                yield Outcome(at, np.array([split]), METHOD, on_test, on_train)


def warm() -> None:
    """Nothing here is compiled."""


def _standardised(numbers: Floats, train: Ints) -> Floats:
    """By the corrected two-pass variance. One within its own rounding error marks a constant column."""
    n, mean = len(train), numbers[train].sum(axis=0) / len(train)
    centred = numbers - mean
    deviations = centred[train]
    variance = ((deviations**2).sum(axis=0) - deviations.sum(axis=0) ** 2 / n) / n
    constant = variance <= n * EPSILON * variance + (n * mean * EPSILON) ** 2
    scaled: Floats = centred / np.sqrt(np.where(constant, 1, variance))
    return scaled


class _Machine:
    def __init__(self, candidate: Candidate, x: Floats, y: Floats, n_classes: int) -> None:
        params, self._n_classes = candidate.params, n_classes
        self._kernel = {name: params[name] for name in ("kernel", "degree", "coef0")} | {
            "svm_type": C_SVC if n_classes else EPSILON_SVR,
            "gamma": _gamma(params["gamma"], x),
            "cache_size": CACHE_MEGABYTES,
        }
        solver = {name: params[name] for name in ("C", "tol", "shrinking", "max_iter")}
        *self._model, stopped_early, _ = libsvm.fit(
            x, y, class_weight=np.ones(n_classes), epsilon=params.get("epsilon", 0), **self._kernel, **solver
        )
        self.sound = not stopped_early and all(np.isfinite(part).all() for part in self._model[3:5])

    def predict(self, x: Floats, wanted: Wanted) -> Predictions:
        values = libsvm.predict(x, *self._model, **self._kernel)
        if not self._n_classes:
            return Predictions(values)
        if not wanted.margins:
            return Predictions(values.astype(np.intp))
        pairwise = libsvm.decision_function(x, *self._model, **self._kernel)
        if self._n_classes == 2:
            return Predictions(values.astype(np.intp), np.column_stack([pairwise, -pairwise]))
        return Predictions(
            values.astype(np.intp), _ovr_decision_function(pairwise < 0, -pairwise, self._n_classes)
        )


def _gamma(chosen: str | float, x: Floats) -> float:
    if not isinstance(chosen, str):
        return chosen
    spread = float(x.var()) if chosen == "scale" else 1.0
    return 1 / (x.shape[1] * spread) if spread else 1.0
