"""Checks the analyses that a request asks for, and counts all its work against the limits."""

from typing import Any

from foldwise.engine.fitting.shuffling import Shuffling
from foldwise.engine.models.decision import Decision
from foldwise.engine.models.search import grid_size
from foldwise.engine.planning.models import PlannedModel
from foldwise.engine.resampling.resampling import Resampling
from foldwise.errors import InvalidRequestError, check_limit
from foldwise.schemas.models import ExternalModel, Model, OwnModel
from foldwise.schemas.requests import EvaluationRequest
from foldwise.settings import Limits

FITTING_ANALYSES = ("importance", "learning_curve", "permutation_test")
FIX = "Ask for fewer folds, repeats, models, candidates or analyses."


def analyses_spec(request: EvaluationRequest, planned: list[PlannedModel]) -> dict[str, Any]:
    for name in FITTING_ANALYSES:
        if getattr(request, name) and not any(model.candidates for model in planned):
            detail = f"`{name}` fits or queries a model, so it needs one that is not `external`."
            raise InvalidRequestError(detail, pointer=f"/{name}")
    return request.model_dump(include={"costs", *FITTING_ANALYSES})


def check_work(
    resampling: Resampling, request: EvaluationRequest, models: list[Model], limits: Limits
) -> None:
    sizes = len(request.learning_curve.train_sizes) if request.learning_curve else 0
    passes = 1 + sizes + (request.permutation_test.n_permutations if request.permutation_test else 0)
    each_split = sum(_fits_of(model) for model in models if not isinstance(model, ExternalModel))
    check_limit(
        "The fits number", len(resampling.splits) * passes * each_split, limits.max_fits, "max_fits", FIX
    )
    _check_predictions(len(resampling.splits.rows) * (len(models) * (1 + sizes) + 1), resampling, limits)


def plan_shuffling(resampling: Resampling, request: EvaluationRequest, limits: Limits) -> Shuffling | None:
    if request.importance is None:
        return None
    splits, n_models = resampling.splits, len(request.models or ()) or 2
    shuffling = Shuffling.of(
        resampling.columns.features, request.importance.n_repeats, splits, resampling.scheme.seed
    )
    n_rows = int(shuffling.sampled[splits.rows].sum())
    _check_predictions(n_rows * shuffling.n_repeats * len(shuffling.columns) * n_models, resampling, limits)
    n_fits = len(splits) * len(shuffling.chunks(max(n_rows // len(splits), 1))) * n_models
    check_limit("The fits number", n_fits, limits.max_fits, "max_fits", FIX)
    return shuffling


def _fits_of(model: OwnModel) -> int:
    tuning = grid_size(model.tune) * model.tune.n_splits if model.tune else 0
    decision = Decision(model.threshold, model.calibrate)
    return 1 + tuning + decision.n_folds * decision.learnt


def _check_predictions(n_rows: int, resampling: Resampling, limits: Limits) -> None:
    numbers = n_rows * (len(resampling.target.classes if resampling.target else ()) + 1)
    check_limit("The predicted values number", numbers, limits.max_predictions, "max_predictions", FIX)
