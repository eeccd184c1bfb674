"""Nested tuning: each training set chooses its own candidate, on folds inside it."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.engine.arrays import Floats, Ints, dense_codes
from foldwise.engine.data.training_data import TrainingData
from foldwise.engine.fitting import paths
from foldwise.engine.fitting.racing import FIRST_FOLDS, contenders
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


class InnerFoldsError(Exception):
    """The inner folds of one training set could not settle what they were to choose."""


@dataclass(frozen=True)
class Scoring:
    metrics: list[str]
    """The first is the primary."""
    positive: int | None
    threshold: float | None = None

    def decide(self, predicted: Predictions) -> Predictions:
        return predicted.at_threshold(self.threshold, self.positive)


@dataclass(frozen=True)
class Choice:
    candidate: int
    exact: bool
    """Whether every inner fit was exact."""
    gains: Floats
    """By candidate and inner fold, the primary metric, signed so that more is better. NaN where there is none."""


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


def inner_splits_or_failure(layout: Layout, outer: Scheme, train: Ints, n_folds: int) -> Splits:
    """The same splits during a fit, where too few rows fail that fit and not the request."""
    try:
        return inner_splits(layout, outer, train, n_folds)[0]
    except InvalidRequestError as error:
        raise InnerFoldsError(error.detail) from None


def choose(
    data: TrainingData,
    candidates: list[Candidate],
    layout: Layout,
    outer: Scheme,
    train: Ints,
    n_folds: int,
    scoring: Scoring,
    racing: bool = False,
) -> Choice:
    """Chooses the first candidate with the best mean score. One that failed on any inner fold is out."""
    splits = inner_splits_or_failure(layout, outer, train, n_folds)
    search = _Search(data.take(train), candidates, splits, scoring)
    if racing:
        # Forward in time, the last folds have the most training rows, and so are most like the outer fit.
        search.race(np.arange(len(splits))[:: -1 if outer.strategy == "time_series" else 1])
    else:
        search.score(np.arange(len(candidates)), np.arange(len(splits)))
    if len(search.errors) == len(candidates):
        raise InnerFoldsError(f"Every candidate failed on an inner fold. {search.errors[0]}")
    search.gains[list(search.errors)] = np.nan
    if np.isnan(search.gains).all():
        raise InnerFoldsError(f"`{scoring.metrics[0]}` is undefined on every inner fold.")
    return Choice(first_best(mean_gains(search.gains)), search.exact, search.gains)


def first_best(gains: Floats) -> int:
    """The position of the first gain that ties with the highest."""
    return int(np.argmax(gains >= gains.max() - TIE * abs(gains.max())))


def mean_gains(gains: Floats) -> Floats:
    """Each candidate's mean, or minus infinity if it lacks a fold that another has."""
    means: Floats = gains[:, ~np.isnan(gains).all(axis=0)].mean(axis=1)
    return np.where(np.isnan(means), -np.inf, means)


class _Search:
    """The candidates' scores on the inner folds of one training set."""

    def __init__(
        self, data: TrainingData, candidates: list[Candidate], splits: Splits, scoring: Scoring
    ) -> None:
        self._data, self._candidates, self._splits, self._scoring = data, candidates, splits, scoring
        self.gains: Floats = np.full((len(candidates), len(splits)), np.nan)
        self.errors: dict[int, str] = {}
        self.exact = True

    def race(self, order: Ints) -> None:
        """Scores the folds in turn, each for those candidates that may yet be best."""
        alive = np.arange(len(self._candidates))
        for folds in np.split(order, range(FIRST_FOLDS, len(order))):
            self.score(alive, np.sort(folds))
            alive = alive[contenders(self.gains[alive])]
        # If every survivor failed in the end, the winner is among those that were dropped.
        if self.errors.keys() >= set(alive.tolist()):
            self.score(np.setdiff1d(np.arange(len(self._candidates)), list(self.errors)), np.sort(order))

    def score(self, members: Ints, folds: Ints) -> None:
        metric, splits = METRICS[self._scoring.metrics[0]], self._splits.take(folds)
        candidates = [self._candidates[at] for at in members]
        for outcome in paths.predict(
            self._data, candidates, splits, Outputs(margins=metric.needs == "ranking")
        ):
            at = int(members[outcome.candidate])
            self.exact &= outcome.exact
            if outcome.test is None:
                self.errors[at] = outcome.error or ""
                continue
            some, decided = splits.take(outcome.splits), self._scoring.decide(outcome.test)
            labelled = LabelledPredictions.of(self._data, some.rows, decided, self._scoring.positive)
            self.gains[at, folds[outcome.splits]] = metric.sign * metric.score(Scored(labelled, some.offsets))
