"""The shared path for `decision_tree` and `random_forest`."""

from collections.abc import Iterator, Sequence
from math import log2

import numpy as np

from foldwise.engine.data.training_data import TrainingData
from foldwise.engine.fitting.shared.trees.columns import STEPS, fold_columns
from foldwise.engine.fitting.shared.trees.fit import PARAMS, features_drawn, fit_predict, supported, whole
from foldwise.engine.fitting.shared.trees.probe import matches_scikit_learn
from foldwise.engine.fitting.shared.trees.ranks import rank_fold
from foldwise.engine.fitting.shared.trees.sorting import MAX_RANKS
from foldwise.engine.models.contract import Candidate, Outcome, Outputs, Support
from foldwise.engine.models.preprocess import encoded_width
from foldwise.engine.splits.value import Splits

METHOD = "shared_ranks"
# A batch reads about this many cells, which takes some tens of milliseconds.
BATCH_READS = 5_000_000
# A fit's fixed cost, as a number of cells read.
FIT_READS = 20_000
# scikit-learn sorts one column in about the time that it takes to rank this many.
RANKED_PER_SORTED = 8
support = Support(STEPS, PARAMS)


def covers(data: TrainingData, candidate: Candidate, splits: Splits, wanted: Outputs) -> bool:
    return (
        supported(candidate.params, data.n_classes)
        and data.n_rows < MAX_RANKS
        and _columns_read(data, candidate) * RANKED_PER_SORTED >= _width(data, candidate)
        and (data.n_classes > 0 or whole(data.y))
    )


def batch_size(data: TrainingData, candidate: Candidate, splits: Splits) -> int:
    reads = data.n_rows * (_columns_read(data, candidate) + _width(data, candidate))
    return max(int(BATCH_READS / (reads + FIT_READS)), 1)


def predict(
    data: TrainingData, candidates: Sequence[Candidate], splits: Splits, wanted: Outputs
) -> Iterator[Outcome]:
    if not matches_scikit_learn():
        return
    for split in range(len(splits)):
        train, test = splits.train(split), splits.test(split)
        queries = np.concatenate([test, train]) if wanted.train else test
        y, weight = data.y[train], data.weight_of(train)
        steps = fold = None
        for at, candidate in enumerate(candidates):
            if candidate.steps != steps:
                steps = candidate.steps
                blocks = fold_columns(data, steps, train, queries)
                fold = blocks and rank_fold(blocks, len(train))
            if fold and (found := fit_predict(candidate.params, fold, y, weight, data.n_classes)):
                on_train = found.take(slice(len(test), None)) if wanted.train else None
                yield Outcome(at, np.array([split]), METHOD, found.take(slice(len(test))), on_train)


def warm() -> None:
    """Compiles the kernel. Each of its functions has one signature, and the probe calls them all."""
    matches_scikit_learn()


def _width(data: TrainingData, candidate: Candidate) -> int:
    return max(encoded_width(candidate.steps, data.features, data.n_classes), 1)


def _columns_read(data: TrainingData, candidate: Candidate) -> float:
    """Estimates how many columns' worth of cells a fit reads: those drawn, at each level of each tree."""
    params = candidate.params
    depth = min(log2(data.n_rows), params["max_depth"] or data.n_rows)
    return float(params.get("n_estimators", 1) * depth * features_drawn(params, _width(data, candidate)))
