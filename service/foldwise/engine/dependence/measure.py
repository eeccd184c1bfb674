"""Measures a suspect: one small forest is scored on shuffled folds, and on folds that respect the suspect."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from math import isqrt

import numpy as np

from foldwise.engine.arrays import Array, Floats, Ints, dense_codes
from foldwise.engine.data.target import imbalanced
from foldwise.engine.data.training_data import Features, TrainingData
from foldwise.engine.dependence.copies import row_hashes
from foldwise.engine.dependence.suspect import FEWEST_ROWS, Cause, Suspect
from foldwise.engine.fitting import paths
from foldwise.engine.metrics.catalogue import METRICS
from foldwise.engine.metrics.ranking import brier_losses
from foldwise.engine.metrics.scored import LabelledPredictions
from foldwise.engine.models.candidates import make_candidate
from foldwise.engine.models.contract import Candidate, Outputs
from foldwise.engine.models.predictions import Predictions
from foldwise.engine.splits.value import from_assignments
from foldwise.schemas.models import RandomForestModel
from foldwise.schemas.params import RandomForestParams
from foldwise.tables.table import Column

N_TREES, MOST_COLUMNS, MOST_CLASSES = 10, 25, 12
# Splitting smaller nodes takes a third longer, and confirms no more suspects on public tables.
FEWEST_SPLIT = 5
TARGET_STEPS = 4000
# Shuffling flatters when respecting the suspect multiplies the squared error by this much.
LEAST_RATIO = 1.1
# The rise must also be this share of a constant's error, or it changes no decision.
LEAST_SHARE = 0.01


@dataclass(frozen=True)
class Measurement:
    cause: Cause
    column: str | None
    flatters: bool
    """Whether shuffled folds were shown to give too good a score."""
    metric: str
    shuffled: float
    respected: float


def measure(suspect: Suspect, features: list[Column], y: Array, classes: bool) -> Measurement | None:
    """Returns None where the sample is too small or too uniform to show anything."""
    data, kept = _sample(suspect, features, y, classes)
    respected = dense_codes(suspect.folds[kept])
    if data.n_rows < FEWEST_ROWS or not respected.any() or not np.ptp(data.y):
        return None
    # Shuffling the same folds keeps their sizes, so both kinds train on as many rows.
    folds = [np.random.default_rng(0).permutation(respected), respected]
    # The caller waits for this, and it ends too soon to ask the scheduler for an idle core.
    with ThreadPoolExecutor(len(folds)) as threads:
        predicted = list(threads.map(_held_out, [data, _without_names(data, suspect, features)], folds))
    labelled = [LabelledPredictions(data.y, each, None, data.n_classes, None) for each in predicted]
    before, after = map(_squared_errors, labelled)
    metric = _metric(data)
    shuffled_score, respected_score = (float(METRICS[metric].score(each.whole())[0]) for each in labelled)
    flatters = (
        after.mean() > max(LEAST_RATIO * before.mean(), before.mean() + LEAST_SHARE * _variance(data))
        and _t(before, after, dense_codes(suspect.blocks[kept])) > suspect.least_t
        and shuffled_score > max(respected_score, 0)
    )
    return Measurement(suspect.cause, suspect.column, bool(flatters), metric, shuffled_score, respected_score)


def _sample(suspect: Suspect, features: list[Column], y: Array, classes: bool) -> tuple[TrainingData, Ints]:
    """The sampled rows as ranks, which any column has, and the positions of those that were kept."""
    values, y = [column.values[suspect.rows] for column in _chosen(suspect, features)], y[suspect.rows]
    kept = np.arange(len(y))
    if suspect.cause != "copies":  # They tend to lie side by side, and would be blamed on any other suspect.
        kept = np.sort(np.unique(row_hashes([*values, y]), return_index=True)[1])
    ranks = tuple(np.unique(each[kept], return_inverse=True)[1].astype(np.float64) for each in values)
    y = _common_classes(y[kept]) if classes else _whole_numbers(y[kept])
    return TrainingData(
        Features(len(kept), ranks, (), (), False), y, int(y.max()) + 1 if classes else 0
    ), kept


def _chosen(suspect: Suspect, features: list[Column]) -> list[Column]:
    step = -(-len(features) // MOST_COLUMNS)
    return [each for at, each in enumerate(features) if at % step == 0 or _only_names(each, suspect)]


def _only_names(column: Column, suspect: Suspect) -> bool:
    return suspect.only_names and column.name == suspect.column


def _without_names(data: TrainingData, suspect: Suspect, features: list[Column]) -> TrainingData:
    """Subjects are often numbered by their outcome, so that even a new subject's number gives it away."""
    pairs = zip(_chosen(suspect, features), data.features.numeric, strict=True)
    ranks = tuple(np.zeros_like(each) if _only_names(column, suspect) else each for column, each in pairs)
    return replace(data, features=replace(data.features, numeric=ranks))


def _common_classes(y: Ints) -> Ints:
    by_count = np.argsort(np.argsort(-np.bincount(y), kind="stable"))
    return dense_codes(np.minimum(by_count[y], MOST_CLASSES - 1))


def _whole_numbers(y: Floats) -> Floats:
    """The target on a grid, on which trees are exact, with its outliers pulled in so that none decides alone."""
    low, high = np.quantile(y, [0.01, 0.99])
    grid: Floats = np.rint((y.clip(low, high) - low) / (high - low or 1) * TARGET_STEPS)
    return grid


@cache
def _forest(classes: bool, width: int) -> Candidate:
    drawn = min(isqrt(width) + 1, width)
    params = RandomForestParams(n_estimators=N_TREES, max_features=drawn, min_samples_split=FEWEST_SPLIT)
    return make_candidate(RandomForestModel(type="random_forest", params=params), classes)


def _held_out(data: TrainingData, folds: Ints) -> Predictions:
    splits = from_assignments([folds], int(folds.max()) + 1)
    forest = _forest(data.n_classes > 0, len(data.features.numeric))
    outcomes = sorted(paths.predict(data, [forest], splits, Outputs()), key=lambda each: each.splits[0])
    return Predictions.join([each.test for each in outcomes if each.test]).take(np.argsort(splits.rows))


def _squared_errors(labelled: LabelledPredictions) -> Floats:
    if not labelled.n_classes:
        return labelled.squared_error
    return brier_losses(labelled)


def _variance(data: TrainingData) -> float:
    """A constant prediction's mean squared error."""
    if not data.n_classes:
        return float(data.y.var())
    return float(np.eye(data.n_classes)[data.y].var(axis=0).sum()) / (2 if data.n_classes == 2 else 1)


def _t(shuffled: Floats, respected: Floats, blocks: Ints) -> float:
    """The t statistic of each block's log ratio of errors. Differences would be too skewed to test."""
    before, after = np.bincount(blocks, shuffled), np.bincount(blocks, respected)
    floor = 0.1 * after.mean()
    logs = np.log((after + floor) / (before + floor))
    return float(logs.mean() * np.sqrt(len(logs)) / max(logs.std(ddof=1), 1e-9))


def _metric(data: TrainingData) -> str:
    if not data.n_classes:
        return "r2"
    return "roc_auc" if imbalanced(data.y) else "accuracy"
