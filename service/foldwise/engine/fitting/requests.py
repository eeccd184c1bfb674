"""A fit request: one model, with its tuning, on some splits of the data or of a variant of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np

from foldwise.engine.arrays import Floats, Ints, offsets_of
from foldwise.engine.fitting import paths, reference
from foldwise.engine.fitting.tuning import Choice, NoCandidateError, choose
from foldwise.engine.metrics.catalogue import METRICS
from foldwise.engine.metrics.scored import LabelledPredictions, Scored
from foldwise.engine.models.contract import Outcome
from foldwise.engine.models.predictions import Predictions
from foldwise.engine.planning.models import PlannedModel
from foldwise.engine.planning.plan import Plan


@dataclass(frozen=True, eq=False)
class FitResult:
    model: int
    seconds: float
    fitted: list[tuple[Outcome, dict[str, Floats]]]
    """Outcomes, with splits numbered as in the plan, each beside its training rows' scores by metric."""


@dataclass(frozen=True)
class FitRequest:
    model: int
    """A position in the plan's models, which hold the candidates."""
    splits: range
    variant: Callable[[Plan], Plan] | None = None
    """Changes the rows, columns, target or outputs, in the worker that fits."""

    @property
    def n_fits(self) -> int:
        return len(self.splits)

    def run(self, plan: Plan, report: Callable[[int], None]) -> FitResult:
        plan = self.variant(plan) if self.variant else plan
        started, fitted, done = perf_counter(), [], 0
        for outcome in _outcomes(plan, plan.models[self.model], np.array(self.splits)):
            train_scores = _train_scores(plan, outcome.splits, outcome.train) if outcome.train else {}
            test = outcome.test and plan.scoring.decide(outcome.test)
            fitted.append((replace(outcome, test=test, train=None), train_scores))
            done += len(outcome.splits)
            report(done)
        return FitResult(self.model, perf_counter() - started, fitted)


def _outcomes(plan: Plan, model: PlannedModel, splits: Ints) -> Iterator[Outcome]:
    if not model.points:
        yield from _predict(plan, model, 0, splits)
        return
    for split in splits.tolist():
        try:
            chosen = choose_candidate(plan, model, plan.resampling.splits.train(split))
        except NoCandidateError as error:
            yield Outcome(0, np.array([split]), reference.METHOD, None, error=str(error))
        else:
            for outcome in _predict(plan, model, chosen.candidate, np.array([split])):
                yield replace(outcome, exact=outcome.exact and chosen.exact, inner_gains=chosen.gains)


def choose_candidate(plan: Plan, model: PlannedModel, train: Ints) -> Choice:
    resampling = plan.resampling
    return choose(
        plan.data,
        model.candidates,
        resampling.layout,
        resampling.scheme,
        train,
        model.inner_folds,
        plan.scoring,
        model.racing,
    )


def _predict(plan: Plan, model: PlannedModel, candidate: int, splits: Ints) -> Iterator[Outcome]:
    some = plan.resampling.splits.take(splits)
    for outcome in paths.predict(plan.data, [model.candidates[candidate]], some, plan.wanted):
        yield replace(outcome, candidate=candidate, splits=splits[outcome.splits])


def _train_scores(plan: Plan, splits: Ints, predicted: Predictions) -> dict[str, Floats]:
    rows = np.concatenate([plan.resampling.splits.train(split) for split in splits.tolist()])
    labelled = LabelledPredictions.of(plan.data, rows, plan.scoring.decide(predicted), plan.scoring.positive)
    scored = Scored(labelled, offsets_of(plan.resampling.n_train[splits]))
    return {name: METRICS[name].score(scored) for name in plan.scoring.metrics}
