"""Everything about an evaluation that is settled before the first fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.engine.candidates import grid_size
from foldwise.engine.entrants import Entrant, external_entrant, model_names, own_entrant
from foldwise.engine.external import reserved_columns
from foldwise.engine.features import LARGEST, LARGEST_FOR_TREES, make_features
from foldwise.engine.folds import fingerprint
from foldwise.engine.metrics.catalogue import METRICS
from foldwise.engine.models import MODEL_TYPES
from foldwise.engine.problem import Features, Problem
from foldwise.engine.seam import Wanted
from foldwise.engine.study import Study, make_study
from foldwise.engine.target import Target
from foldwise.engine.tuning import Scoring
from foldwise.errors import InvalidRequestError, check_limit, quoted
from foldwise.schemas.models import (
    ExternalModel,
    LogisticRegressionModel,
    Model,
    RandomForestModel,
    RidgeModel,
)
from foldwise.schemas.requests import EvaluationRequest, Task
from foldwise.settings import Limits
from foldwise.tables.table import Table

ECHOED = ("threshold", "confidence", "margin", "fail_on", "timeout_seconds", "refit")


@dataclass(frozen=True, eq=False)
class Plan:
    study: Study
    target: Target
    problem: Problem
    entrants: list[Entrant]
    scoring: Scoring
    wanted: Wanted
    spec: dict[str, Any]

    def without_columns(self) -> "Plan":
        """Enough for fitting folds and scoring them, but not for diagnostics or a final model."""
        return replace(self, study=replace(self.study, cast=replace(self.study.cast, features=[], unused=[])))


def make_plan(table: Table, request: EvaluationRequest, limits: Limits) -> Plan:
    reserved: dict[str, str] = {}
    for at, model in enumerate(request.models or []):
        reserved |= reserved_columns(model, f"/models/{at}") if isinstance(model, ExternalModel) else {}
    study = make_study(table, request, limits, _implied_task(request), reserved)
    target = _required_target(study)
    _check_fingerprint(study, request.splits_fingerprint)
    models = request.models or _default_models(target)
    _check_work(study, target, models, limits)
    problem = _make_problem(study, target, models)
    entrants = [
        external_entrant(model, name, f"/models/{at}", study, target)
        if isinstance(model, ExternalModel)
        else own_entrant(model, name, f"/models/{at}", study, problem, limits)
        for at, (model, name) in enumerate(zip(models, model_names(models), strict=True))
    ]
    scoring = Scoring(_metrics(request, target, entrants), target.positive, request.threshold)
    _check_threshold(request, target, entrants)
    ranked = any(METRICS[name].needs == "ranking" for name in scoring.metrics)
    wanted = Wanted(train=request.train_scores or "overfit" in request.fail_on, margins=ranked)
    spec = study.spec | {
        "models": [entrant.spec for entrant in entrants],
        "metrics": scoring.metrics,
        "train_scores": wanted.train,
        **{name: getattr(request, name) for name in ECHOED},
        "retention": _retention(request, entrants),
    }
    return Plan(study, target, problem, entrants, scoring, wanted, spec)


def _implied_task(request: EvaluationRequest) -> Task | None:
    claims: dict[Task, tuple[str, str]] = {request.task: ("task", "/task")} if request.task else {}
    for at, model in enumerate(request.models or []):
        if task := _task_of(model):
            claims.setdefault(task, (model.type, f"/models/{at}"))
    for at, name in enumerate(request.metrics or []):
        task = "regression" if METRICS[name].needs == "numbers" else "classification"
        claims.setdefault(task, (name, f"/metrics/{at}"))
    if len(claims) > 1:
        (first, (one, _)), (second, (other, pointer)) = claims.items()
        raise InvalidRequestError(
            f"`{one}` asks for {first}, but `{other}` is for {second}. Change one of them.", pointer=pointer
        )
    return next(iter(claims), None)


def _task_of(model: Model) -> Task | None:
    if isinstance(model, ExternalModel):
        scored = any(entry.probabilities or entry.score for entry in model.predictions)
        return "classification" if scored else None
    kind = MODEL_TYPES[model.type]
    return "regression" if not kind.classifier else "classification" if not kind.regressor else None


def _required_target(study: Study) -> Target:
    if study.target is None:
        raise InvalidRequestError("Name the column to predict in `target`.", pointer="/target")
    if len(study.target.classes) == 1:
        raise InvalidRequestError(
            f"The target {quoted(study.target.name)} has only one class, so there is nothing to predict.",
            pointer="/target",
        )
    return study.target


def _check_fingerprint(study: Study, expected: str | None) -> None:
    if expected is not None and expected != fingerprint(study):
        raise InvalidRequestError(
            "These folds are not the ones that `splits_fingerprint` names. Send the same rows, roles and `cv` "
            "as you sent to /v1/splits.",
            pointer="/splits_fingerprint",
            code="splits_mismatch",
        )


def _default_models(target: Target) -> list[Model]:
    linear = (
        LogisticRegressionModel(type="logistic_regression") if target.classes else RidgeModel(type="ridge")
    )
    return [linear, RandomForestModel(type="random_forest")]


def _check_work(study: Study, target: Target, models: list[Model], limits: Limits) -> None:
    tunes = [model.tune for model in models if not isinstance(model, ExternalModel)]
    fits = len(study.splits) * sum(1 + (grid_size(tune) * tune.n_splits if tune else 0) for tune in tunes)
    fix = "Ask for fewer folds, repeats, models or candidates."
    check_limit("The fits number", fits, limits.max_fits, "max_fits", fix)
    numbers = len(study.splits.rows) * (len(models) + 1) * (len(target.classes) + 1)
    check_limit("The predicted values number", numbers, limits.max_predictions, "max_predictions", fix)


def _make_problem(study: Study, target: Target, models: list[Model]) -> Problem:
    kinds = [MODEL_TYPES[model.type] for model in models if model.type in MODEL_TYPES]
    if kinds:
        features = make_features(
            study.cast, LARGEST_FOR_TREES if any(kind.tree for kind in kinds) else LARGEST
        )
    else:
        features = Features(study.cast.n_rows, (), (), (), has_missing=False)
    weight = study.cast.roles.get("weight")
    return Problem(
        features, np.ascontiguousarray(target.y), len(target.classes), weight.values if weight else None
    )


def _metrics(request: EvaluationRequest, target: Target, entrants: list[Entrant]) -> list[str]:
    if request.metrics is None:
        ranked = ["roc_auc"] if all(entrant.gives("ranking") for entrant in entrants) else []
        return (
            ["accuracy", "balanced_accuracy", "f1_macro", *ranked]
            if target.classes
            else ["rmse", "mae", "r2"]
        )
    for at, name in enumerate(request.metrics):
        metric = METRICS[name]
        if metric.about_positive and target.positive is None:
            raise InvalidRequestError(
                f"`{name}` is about one class, and there are {len(target.classes)}. "
                "Name it in `positive_label`, or use a `_macro` metric.",
                pointer=f"/metrics/{at}",
            )
        for entrant in entrants:
            if not entrant.gives(metric.needs):
                needed = "probabilities" if metric.needs == "probabilities" else "probabilities or margins"
                raise InvalidRequestError(
                    f"`{name}` needs {needed}, which model {quoted(entrant.name)} does not give. "
                    "Drop the metric or the model.",
                    pointer=f"/metrics/{at}",
                )
    return list(dict.fromkeys(request.metrics))


def _check_threshold(request: EvaluationRequest, target: Target, entrants: list[Entrant]) -> None:
    if request.threshold is None:
        return
    if len(target.classes) != 2:
        raise InvalidRequestError(
            "`threshold` is for a target with two classes. Leave it out.", pointer="/threshold"
        )
    for entrant in entrants:
        if not entrant.gives("probabilities"):
            raise InvalidRequestError(
                f"`threshold` needs probabilities, which model {quoted(entrant.name)} does not give.",
                pointer="/threshold",
            )


def _retention(request: EvaluationRequest, entrants: list[Entrant]) -> str:
    if request.refit and request.retention == "none":
        raise InvalidRequestError(
            "`refit` stores a model, which `retention: none` forbids.", pointer="/retention"
        )
    if request.refit and not any(entrant.candidates for entrant in entrants):
        raise InvalidRequestError("`refit` needs a model that is not `external`.", pointer="/refit")
    return request.retention or ("forever" if request.refit else "week")
