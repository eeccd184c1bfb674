"""The shared path for `decision_tree` and `random_forest`."""

from collections.abc import Iterator, Sequence
from math import log2

import numpy as np

from foldwise.engine.preprocess import encoded_width
from foldwise.engine.problem import Problem
from foldwise.engine.seam import Candidate, Outcome, Wanted
from foldwise.engine.shared.trees.columns import ranked_fold
from foldwise.engine.shared.trees.fit import fit_predict, whole
from foldwise.engine.shared.trees.options import features_drawn, supported
from foldwise.engine.shared.trees.probe import matches_scikit_learn
from foldwise.engine.shared.trees.sorting import MAX_RANKS
from foldwise.engine.splits.value import Splits

METHOD = "shared_ranks"
# A batch reads about this many cells, which takes some tens of milliseconds.
BATCH_READS = 5_000_000
# A fit's fixed cost, as a number of cells read.
FIT_READS = 20_000
# scikit-learn sorts one column in about the time that it takes to rank this many.
RANKED_PER_SORTED = 8


def covers(problem: Problem, candidate: Candidate, splits: Splits, wanted: Wanted) -> bool:
    return (
        supported(candidate.params, problem.n_classes)
        and problem.n_rows < MAX_RANKS
        and not (problem.features.has_missing and candidate.preprocess.impute == "none")
        and _columns_read(problem, candidate) * RANKED_PER_SORTED >= _width(problem, candidate)
        and (problem.n_classes > 0 or whole(problem.y))
    )


def batch_size(problem: Problem, candidate: Candidate, splits: Splits) -> int:
    reads = problem.n_rows * (_columns_read(problem, candidate) + _width(problem, candidate))
    return max(int(BATCH_READS / (reads + FIT_READS)), 1)


def predict(
    problem: Problem, candidates: Sequence[Candidate], splits: Splits, wanted: Wanted
) -> Iterator[Outcome]:
    if not matches_scikit_learn():
        return
    for split in range(len(splits)):
        train, test = splits.train(split), splits.test(split)
        queries = np.concatenate([test, train]) if wanted.train else test
        y, weight = problem.y[train], problem.weight_of(train)
        options = fold = None
        for at, candidate in enumerate(candidates):
            if candidate.preprocess != options:
                options = candidate.preprocess
                fold = ranked_fold(problem, options, train, queries)
            if fold and (found := fit_predict(candidate.params, fold, y, weight, problem.n_classes)):
                on_train = found.take(slice(len(test), None)) if wanted.train else None
                yield Outcome(at, np.array([split]), METHOD, found.take(slice(len(test))), on_train)


def warm() -> None:
    """The kernel is only given arrays made here, so each function has one signature, and the probe calls it."""
    matches_scikit_learn()


def _width(problem: Problem, candidate: Candidate) -> int:
    return max(encoded_width(candidate.preprocess, problem.features, problem.n_classes), 1)


def _columns_read(problem: Problem, candidate: Candidate) -> float:
    """Roughly how many columns' worth of cells a fit reads: those drawn, at each level of each tree."""
    params = candidate.params
    depth = min(log2(problem.n_rows), params["max_depth"] or problem.n_rows)
    return float(params.get("n_estimators", 1) * depth * features_drawn(params, _width(problem, candidate)))
