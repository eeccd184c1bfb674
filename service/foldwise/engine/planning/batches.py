"""The fitting work, cut into batches that any worker can run in any order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from math import ceil
from time import perf_counter

import numpy as np

from foldwise.engine.arrays import Floats, Ints, offsets_of
from foldwise.engine.fitting import paths
from foldwise.engine.fitting.reference import METHOD
from foldwise.engine.fitting.tuning import NoCandidateError, choose
from foldwise.engine.metrics.catalogue import METRICS
from foldwise.engine.metrics.scored import LabelledPredictions, Scored
from foldwise.engine.models.catalogue import MODEL_TYPES
from foldwise.engine.models.contract import Outcome
from foldwise.engine.models.predictions import Predictions
from foldwise.engine.planning.models import PlannedModel
from foldwise.engine.planning.plan import Plan

MOST_BATCHES = 256
# On tables this small, most fits cost about as much as handing out a task does.
SMALL_CELLS = 20_000
SMALL_FITS_TOGETHER = 5


@dataclass(frozen=True)
class Batch:
    model: int
    start: int
    stop: int


@dataclass(frozen=True, eq=False)
class Fitted:
    """An outcome, with its splits numbered as the plan numbers them, and its training rows scored."""

    outcome: Outcome
    train_scores: dict[str, Floats]


@dataclass(frozen=True, eq=False)
class BatchResult:
    model: int
    seconds: float
    fitted: list[Fitted] = field(default_factory=list)


def make_batches(plan: Plan) -> list[Batch]:
    """The cuts depend on the plan alone, since a shared path's rounding may depend on its batch."""
    n_splits, batches = len(plan.resampling.splits), []
    for at, model in enumerate(plan.models):
        if model.candidates:
            size = max(_batch_size(plan, model), ceil(n_splits / MOST_BATCHES))
            batches += [Batch(at, start, min(start + size, n_splits)) for start in range(0, n_splits, size)]
    return batches


def _batch_size(plan: Plan, model: PlannedModel) -> int:
    candidate, splits, features = model.candidates[0], plan.resampling.splits, plan.data.features
    if model.points:
        return 1
    if path := paths.shared_path(plan.data, candidate, splits, plan.wanted):
        return path.batch_size(plan.data, candidate, splits)
    small = features.n_rows * (len(features.numeric) + len(features.categories)) <= SMALL_CELLS
    quick = small and not MODEL_TYPES[candidate.type].tree and candidate.type != "mlp"
    return min(SMALL_FITS_TOGETHER, ceil(len(splits) / 2)) if quick else 1


def run_batch(plan: Plan, batch: Batch, report: Callable[[int], None]) -> BatchResult:
    """`report` hears how many of the batch's splits are done."""
    started, fitted, done = perf_counter(), [], 0
    for outcome in _outcomes(plan, plan.models[batch.model], np.arange(batch.start, batch.stop)):
        train_scores = _train_scores(plan, outcome.splits, outcome.train) if outcome.train else {}
        test = outcome.test and plan.scoring.decide(outcome.test)
        fitted.append(Fitted(replace(outcome, test=test, train=None), train_scores))
        done += len(outcome.splits)
        report(done)
    return BatchResult(batch.model, perf_counter() - started, fitted)


def _outcomes(plan: Plan, model: PlannedModel, splits: Ints) -> Iterator[Outcome]:
    if not model.points:
        yield from _predict(plan, model, 0, splits)
        return
    for split in splits.tolist():
        try:
            chosen = choose_candidate(plan, model, plan.resampling.splits.train(split))
        except NoCandidateError as error:
            yield Outcome(0, np.array([split]), METHOD, None, error=str(error))
        else:
            yield from _predict(plan, model, chosen, np.array([split]))


def choose_candidate(plan: Plan, model: PlannedModel, train: Ints) -> int:
    resampling = plan.resampling
    return choose(
        plan.data,
        model.candidates,
        resampling.layout,
        resampling.scheme,
        train,
        model.inner_folds,
        plan.scoring,
    )


def _predict(plan: Plan, model: PlannedModel, candidate: int, splits: Ints) -> Iterator[Outcome]:
    some = plan.resampling.splits.take(splits)
    for outcome in paths.predict(plan.data, [model.candidates[candidate]], some, plan.wanted):
        yield replace(outcome, candidate=candidate, splits=splits[outcome.splits])


def _train_scores(plan: Plan, splits: Ints, predicted: Predictions) -> dict[str, Floats]:
    rows = np.concatenate([plan.resampling.splits.train(split) for split in splits.tolist()])
    pairs = LabelledPredictions.of(plan.data, rows, plan.scoring.decide(predicted), plan.scoring.positive)
    scored = Scored(pairs, offsets_of(plan.resampling.n_train[splits]))
    return {name: METRICS[name].score(scored) for name in plan.scoring.metrics}
