"""Measures a suspect: one small forest is scored on shuffled folds, and on folds that respect the suspect."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from foldwise.engine.arrays import Array, Floats, Ints, dense_codes
from foldwise.engine.data.target import imbalanced
from foldwise.engine.dependence.copies import row_hashes
from foldwise.engine.dependence.forest import held_out
from foldwise.engine.dependence.suspect import FEWEST_ROWS, Cause, Suspect
from foldwise.engine.metrics.catalogue import METRICS
from foldwise.engine.metrics.ranking import brier_losses
from foldwise.engine.metrics.scored import LabelledPredictions
from foldwise.tables.table import Column

MOST_COLUMNS, MOST_CLASSES = 25, 12
FEATURES_PER_ID = 4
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
    chosen = _chosen(suspect, features)
    ranks, y, kept = _sample(suspect, chosen, y, classes)
    respected, n_classes = dense_codes(suspect.folds[kept]), int(y.max()) + 1 if classes else 0
    if len(y) < FEWEST_ROWS or not respected.any() or not np.ptp(y):
        return None
    # Subjects are often numbered by their outcome, so that even a new subject's number gives it away.
    without_names = ranks * [[not _only_names(column, suspect)] for column in chosen]
    # Shuffling the same folds keeps their sizes, so both kinds train on as many rows.
    folds = [np.random.default_rng(0).permutation(respected), respected]
    # The caller waits for this, and it ends too soon to ask the scheduler for an idle core.
    with ThreadPoolExecutor(len(folds)) as threads:
        predicted = list(threads.map(partial(held_out, y, n_classes), [ranks, without_names], folds))
    labelled = [LabelledPredictions(y, each, None, n_classes, None) for each in predicted]
    before, after = map(_squared_errors, labelled)
    metric = "r2" if not classes else "roc_auc" if imbalanced(y) else "accuracy"
    shuffled_score, respected_score = (float(METRICS[metric].score(each.whole())[0]) for each in labelled)
    least_rise = max((LEAST_RATIO - 1) * before.mean(), LEAST_SHARE * _variance(y, n_classes))
    flatters = (
        after.mean() - before.mean() > least_rise
        and _t(before, after, dense_codes(suspect.blocks[kept])) > suspect.least_t
        and shuffled_score > max(respected_score, 0)
    )
    return Measurement(suspect.cause, suspect.column, bool(flatters), metric, shuffled_score, respected_score)


def _sample(suspect: Suspect, features: list[Column], y: Array, classes: bool) -> tuple[Ints, Array, Ints]:
    """The sampled rows as ranks, which any column has, their target, and the positions of those that were kept."""
    values, y = [column.values[suspect.rows] for column in features], y[suspect.rows]
    kept = np.arange(len(y))
    if suspect.cause != "copies":  # They tend to lie side by side, and would be blamed on any other suspect.
        kept = np.sort(np.unique(row_hashes([*values, y]), return_index=True)[1])
    ranks = np.array([np.unique(each[kept], return_inverse=True)[1] for each in values])
    return ranks, _common_classes(y[kept]) if classes else _in_unit_range(y[kept]), kept


def _chosen(suspect: Suspect, features: list[Column]) -> list[Column]:
    """Some of the features. A subject's id is listed often, as random thresholds take long to single one out."""
    names = [each for each in features if _only_names(each, suspect)]
    others = [each for each in features[:: -(-len(features) // MOST_COLUMNS)] if each not in names]
    starts = range(0, max(len(others), 1), FEATURES_PER_ID)
    return [each for start in starts for each in (*names, *others[start : start + FEATURES_PER_ID])]


def _only_names(column: Column, suspect: Suspect) -> bool:
    return suspect.only_names and column.name == suspect.column


def _common_classes(y: Ints) -> Ints:
    by_count = np.argsort(np.argsort(-np.bincount(y), kind="stable"))
    return dense_codes(np.minimum(by_count[y], MOST_CLASSES - 1))


def _in_unit_range(y: Floats) -> Floats:
    """The target from 0 to 1, with its outliers pulled in so that none decides alone."""
    low, high = np.quantile(y, [0.01, 0.99])
    scaled: Floats = (y.clip(low, high) - low) / (high - low or 1)
    return scaled


def _squared_errors(labelled: LabelledPredictions) -> Floats:
    if not labelled.n_classes:
        return labelled.squared_error
    return brier_losses(labelled)


def _variance(y: Array, n_classes: int) -> float:
    """A constant prediction's mean squared error."""
    if not n_classes:
        return float(y.var())
    return float(np.eye(n_classes)[y].var(axis=0).sum()) / (2 if n_classes == 2 else 1)


def _t(shuffled: Floats, respected: Floats, blocks: Ints) -> float:
    """The t statistic of each block's log ratio of errors. Differences would be too skewed to test."""
    before, after = np.bincount(blocks, shuffled), np.bincount(blocks, respected)
    floor = 0.1 * after.mean()
    logs = np.log((after + floor) / (before + floor))
    return float(logs.mean() * np.sqrt(len(logs)) / max(logs.std(ddof=1), 1e-9))
