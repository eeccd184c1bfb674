"""Nested tuning: each training set chooses its own candidate, on folds inside it."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.engine.arrays import Floats, Ints, dense_codes
from foldwise.engine.data.training_data import TrainingData
from foldwise.engine.fitting import paths
from foldwise.engine.metrics.catalogue import METRICS
from foldwise.engine.metrics.scored import LabelledPredictions, Scored
from foldwise.engine.models.contract import Candidate, Outputs
from foldwise.engine.models.predictions import Predictions
from foldwise.engine.splits.build import make_splits
from foldwise.engine.splits.layout import Layout
from foldwise.engine.splits.scheme import Scheme
from foldwise.engine.splits.value import Splits
from foldwise.errors import InvalidRequestError

# Scores this close differ by rounding alone, and count as a tie.
TIE = 1e-12


class NoCandidateError(Exception):
    """No candidate could be scored on one training set."""


@dataclass(frozen=True)
class Scoring:
    metrics: list[str]
    """The first is the primary."""
    positive: int | None
    threshold: float | None

    def decide(self, predicted: Predictions) -> Predictions:
        return predicted.at_threshold(self.threshold, self.positive)


@dataclass(frozen=True)
class Choice:
    candidate: int
    exact: bool
    """Whether every inner fit was exact."""


def inner_splits(layout: Layout, outer: Scheme, train: Ints, n_folds: int) -> tuple[Splits, Ints]:
    """Splits of one training set, as positions in `train`, and their training sizes."""
    inside = layout.take(train)
    if outer.timed:
        return make_splits(inside, replace(outer, n_splits=n_folds, test_size=None))
    if outer.strategy == "bootstrap" and inside.groups is None:
        inside = replace(inside, groups=dense_codes(train))  # A row's copies stay together.
    # These strategies have no say on shuffling, and unshuffled folds of sorted rows would mislead.
    silent = outer.strategy in ("leave_one_out", "predefined", "bootstrap")
    shuffle = layout.time is None if silent else outer.shuffle
    strategy = "stratified_kfold" if outer.stratified else "kfold"
    return make_splits(inside, Scheme(strategy, outer.seed, n_folds, shuffle=shuffle))


def choose(
    data: TrainingData,
    candidates: list[Candidate],
    layout: Layout,
    outer: Scheme,
    train: Ints,
    n_folds: int,
    scoring: Scoring,
) -> Choice:
    """Chooses the first candidate with the best mean score. One that failed on any inner fold is out."""
    try:
        splits, _ = inner_splits(layout, outer, train, n_folds)
    except InvalidRequestError as error:
        raise NoCandidateError(error.detail) from None
    gains, errors, exact = _inner_gains(data.take(train), candidates, splits, scoring)
    defined = ~np.isnan(gains).all(axis=0)
    if len(errors) == len(candidates):
        raise NoCandidateError(f"Every candidate failed on an inner fold. {errors[0]}")
    if not defined.any():
        raise NoCandidateError(f"`{scoring.metrics[0]}` is undefined on every inner fold.")
    means = np.nan_to_num(gains[:, defined].mean(axis=1), nan=-np.inf)
    means[list(errors)] = -np.inf
    return Choice(int(np.argmax(means >= means.max() - TIE * abs(means.max()))), exact)


def _inner_gains(
    data: TrainingData, candidates: list[Candidate], splits: Splits, scoring: Scoring
) -> tuple[Floats, dict[int, str], bool]:
    """For each candidate and split, the primary metric, signed so that more is better."""
    metric = METRICS[scoring.metrics[0]]
    gains, errors, exact = np.full((len(candidates), len(splits)), np.nan), {}, True
    for outcome in paths.predict(data, candidates, splits, Outputs(margins=metric.needs == "ranking")):
        exact &= outcome.exact
        if outcome.test is None:
            errors[outcome.candidate] = outcome.error or ""
            continue
        some = splits.take(outcome.splits)
        labelled = LabelledPredictions.of(data, some.rows, scoring.decide(outcome.test), scoring.positive)
        gains[outcome.candidate, outcome.splits] = metric.sign * metric.score(Scored(labelled, some.offsets))
    return gains, errors, exact
