"""The fitting work, cut into batches that any worker can run in any order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from math import ceil
from time import perf_counter

import numpy as np

from foldwise.engine import paths
from foldwise.engine.arrays import Floats, Ints, offsets_of
from foldwise.engine.entrants import Entrant
from foldwise.engine.metrics.catalogue import METRICS
from foldwise.engine.metrics.scored import Pairs, Scored
from foldwise.engine.models import MODEL_TYPES
from foldwise.engine.plain import METHOD
from foldwise.engine.plan import Plan
from foldwise.engine.seam import Outcome, Predictions
from foldwise.engine.tuning import NoCandidateError, choose

MOST_BATCHES = 256
# On tables this small, most fits cost about as much as handing out a task does.
SMALL_CELLS = 20_000
SMALL_FITS_TOGETHER = 5


@dataclass(frozen=True)
class Batch:
    entrant: int
    start: int
    stop: int


@dataclass(frozen=True, eq=False)
class Fitted:
    """An outcome, with its splits numbered as the plan numbers them, and its training rows scored."""

    outcome: Outcome
    train_scores: dict[str, Floats]


@dataclass(frozen=True, eq=False)
class BatchResult:
    entrant: int
    seconds: float
    fitted: list[Fitted] = field(default_factory=list)


def make_batches(plan: Plan) -> list[Batch]:
    """The cuts depend on the plan alone, since a shared path's rounding may depend on its batch."""
    n_splits, batches = len(plan.study.splits), []
    for at, entrant in enumerate(plan.entrants):
        if entrant.candidates:
            size = max(_batch_size(plan, entrant), ceil(n_splits / MOST_BATCHES))
            batches += [Batch(at, start, min(start + size, n_splits)) for start in range(0, n_splits, size)]
    return batches


def _batch_size(plan: Plan, entrant: Entrant) -> int:
    candidate, splits, features = entrant.candidates[0], plan.study.splits, plan.problem.features
    if entrant.points:
        return 1
    if path := paths.shared_path(plan.problem, candidate, splits, plan.wanted):
        return path.batch_size(plan.problem, candidate, splits)
    small = features.n_rows * (len(features.numeric) + len(features.categories)) <= SMALL_CELLS
    quick = small and not MODEL_TYPES[candidate.type].tree and candidate.type != "mlp"
    return min(SMALL_FITS_TOGETHER, ceil(len(splits) / 2)) if quick else 1


def run_batch(plan: Plan, batch: Batch, report: Callable[[int], None]) -> BatchResult:
    """`report` hears how many of the batch's splits are done."""
    started, fitted, done = perf_counter(), [], 0
    for outcome in _outcomes(plan, plan.entrants[batch.entrant], np.arange(batch.start, batch.stop)):
        train_scores = _train_scores(plan, outcome.splits, outcome.train) if outcome.train else {}
        test = outcome.test and plan.scoring.decide(outcome.test)
        fitted.append(Fitted(replace(outcome, test=test, train=None), train_scores))
        done += len(outcome.splits)
        report(done)
    return BatchResult(batch.entrant, perf_counter() - started, fitted)


def _outcomes(plan: Plan, entrant: Entrant, splits: Ints) -> Iterator[Outcome]:
    if not entrant.points:
        yield from _predict(plan, entrant, 0, splits)
        return
    for split in splits.tolist():
        try:
            chosen = choose_candidate(plan, entrant, plan.study.splits.train(split))
        except NoCandidateError as error:
            yield Outcome(0, np.array([split]), METHOD, None, error=str(error))
        else:
            yield from _predict(plan, entrant, chosen, np.array([split]))


def choose_candidate(plan: Plan, entrant: Entrant, train: Ints) -> int:
    study = plan.study
    return choose(
        plan.problem, entrant.candidates, study.layout, study.scheme, train, entrant.inner_folds, plan.scoring
    )


def _predict(plan: Plan, entrant: Entrant, candidate: int, splits: Ints) -> Iterator[Outcome]:
    some = plan.study.splits.take(splits)
    for outcome in paths.predict(plan.problem, [entrant.candidates[candidate]], some, plan.wanted):
        yield replace(outcome, candidate=candidate, splits=splits[outcome.splits])


def _train_scores(plan: Plan, splits: Ints, predicted: Predictions) -> dict[str, Floats]:
    rows = np.concatenate([plan.study.splits.train(split) for split in splits.tolist()])
    pairs = Pairs.of(plan.problem, rows, plan.scoring.decide(predicted), plan.scoring.positive)
    scored = Scored(pairs, offsets_of(plan.study.n_train[splits]))
    return {name: METRICS[name].score(scored) for name in plan.scoring.metrics}
