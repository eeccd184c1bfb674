"""The shared path for `decision_tree`, `random_forest` and `extra_trees`."""

from collections.abc import Iterator, Sequence
from math import log2

from foldwise.engine.data.training_data import TrainingData
from foldwise.engine.fitting.shared.trees.columns import STEPS, fold_columns
from foldwise.engine.fitting.shared.trees.forest import staged_predictions
from foldwise.engine.fitting.shared.trees.grids import FoldRows, Series, each_fold, in_series
from foldwise.engine.fitting.shared.trees.options import (
    PARAMS,
    features_drawn,
    plan_forest,
    supported,
    whole,
)
from foldwise.engine.fitting.shared.trees.probe import matches_scikit_learn
from foldwise.engine.fitting.shared.trees.ranks import rank_fold
from foldwise.engine.fitting.shared.trees.sorting import MAX_RANKS
from foldwise.engine.models.contract import THREADS, Candidate, Outcome, Outputs, Support
from foldwise.engine.models.preprocess import encoded_width
from foldwise.engine.splits.value import Splits

METHOD = "shared_ranks"
# A batch reads about this many cells, which takes some tens of milliseconds.
BATCH_READS = 5_000_000
# A fit's fixed cost, as a number of cells read.
FIT_READS = 20_000
# A tree that reads this many cells takes about a millisecond, which is worth handing to a thread.
THREAD_READS = 300_000
# scikit-learn sorts one column in about the time that it takes to rank this many.
RANKED_PER_SORTED = 8
support = Support(STEPS, PARAMS)


def covers(data: TrainingData, candidate: Candidate, splits: Splits, wanted: Outputs) -> bool:
    return (
        supported(candidate.params, data.n_classes)
        and data.n_rows < MAX_RANKS
        and _columns_read(data, candidate) * RANKED_PER_SORTED >= _width(data, candidate)
        and (data.n_classes > 0 or not candidate.exact or whole(data.y))
    )


def batch_size(data: TrainingData, candidate: Candidate, splits: Splits) -> int:
    reads = data.n_rows * (_columns_read(data, candidate) + _width(data, candidate))
    return max(int(BATCH_READS / (reads + FIT_READS)), 1)


def predict(
    data: TrainingData, candidates: Sequence[Candidate], splits: Splits, wanted: Outputs
) -> Iterator[Outcome]:
    if matches_scikit_learn():
        grid = in_series(candidates, "n_estimators")
        for rows in each_fold(splits, wanted):
            yield from _predict_fold(data, grid, rows)


def _predict_fold(data: TrainingData, grid: list[Series], rows: FoldRows) -> Iterator[Outcome]:
    y, weight = data.y[rows.train], data.weight_of(rows.train)
    steps = fold = None
    for series in grid:
        candidate = series.largest
        if candidate.steps != steps:
            steps, fold = candidate.steps, None
            if blocks := fold_columns(data, steps, rows.train, rows.queries):
                fold = rank_fold(blocks, len(y))
        params = candidate.params | ({"splitter": "random"} if candidate.type == "extra_trees" else {})
        if fold and (
            forest := plan_forest(params, y, weight, data.n_classes, len(fold.ranks), candidate.exact)
        ):
            tree_reads = len(y) * _columns_read(data, candidate) / len(forest.seeds)
            n_threads = THREADS.get() if tree_reads >= THREAD_READS else 1
            staged = staged_predictions(forest, fold, series.stages, n_threads)
            yield from rows.outcomes(series, staged, METHOD, exact=not forest.params.rounded)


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
