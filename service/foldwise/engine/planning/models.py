"""The models of one evaluation: named, resolved, and checked against the data before any fit."""

from collections import Counter
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

from foldwise.engine.data.target import Target
from foldwise.engine.data.training_data import TrainingData
from foldwise.engine.fitting.tuning import inner_splits
from foldwise.engine.metrics.catalogue import Needs
from foldwise.engine.models.candidates import (
    at_point,
    grid_points,
    library_defaults,
    make_candidate,
    resolved_preprocess,
)
from foldwise.engine.models.catalogue import MODEL_TYPES, make_estimator
from foldwise.engine.models.contract import Candidate
from foldwise.engine.models.predictions import Predictions
from foldwise.engine.models.preprocess import encoded_width
from foldwise.engine.planning.external import read_external
from foldwise.engine.resampling.resampling import Resampling
from foldwise.errors import FoldwiseError, InvalidRequestError, check_limit, quoted
from foldwise.schemas.models import ExternalModel, Model, OwnModel
from foldwise.settings import Limits

CHECKED_BY_LIBRARY = ("criterion", "loss", "class_weight", "min_samples_split")
OUTPUTS: tuple[Needs, ...] = ("labels", "ranking", "probabilities")


@dataclass(frozen=True, eq=False)
class PlannedModel:
    name: str
    output: Needs
    """The richest kind of prediction that the model gives."""
    spec: dict[str, Any]
    candidates: list[Candidate] = field(default_factory=list)
    points: list[dict[str, Any]] | None = None
    """Under tuning, the grid's setting for each candidate."""
    inner_folds: int = 0
    external: Predictions | None = None

    def gives(self, needs: Needs) -> bool:
        return needs == "numbers" or OUTPUTS.index(needs) <= OUTPUTS.index(self.output)


def model_names(models: list[Model]) -> list[str]:
    unnamed = Counter(model.type for model in models if model.name is None)
    numbers: Counter[str] = Counter()
    names: list[str] = []
    for at, model in enumerate(models):
        numbers[model.type] += model.name is None
        name = model.name or (
            model.type if unnamed[model.type] == 1 else f"{model.type}_{numbers[model.type]}"
        )
        if name == "baseline" or name in names:
            raise InvalidRequestError(
                f"The name {quoted(name)} is taken. Choose another.", pointer=f"/models/{at}/name"
            )
        names.append(name)
    return names


def plan_external(
    model: ExternalModel, name: str, pointer: str, resampling: Resampling, target: Target
) -> PlannedModel:
    first = model.predictions[0]
    output = OUTPUTS[2 if first.probabilities is not None else 1 if first.score is not None else 0]
    spec = model.model_dump(exclude_none=True) | {"name": name}
    return PlannedModel(name, output, spec, external=read_external(model, pointer, resampling, target))


def plan_fitted(
    model: OwnModel, name: str, pointer: str, resampling: Resampling, data: TrainingData, limits: Limits
) -> PlannedModel:
    try:
        return _plan_fitted(model, name, resampling, data, limits)
    except FoldwiseError as error:
        raise type(error)(f"Model {quoted(name)}: {error.detail}", pointer=pointer, code=error.code) from None


def _plan_fitted(
    model: OwnModel, name: str, resampling: Resampling, data: TrainingData, limits: Limits
) -> PlannedModel:
    _check_type(model.type, data)
    classes, tune = data.n_classes > 0, model.tune
    untuned = make_candidate(model, classes, resampling.dependent_rows)
    smallest = int(resampling.n_train.argmin())
    n_train, points, candidates = int(resampling.n_train[smallest]), None, [untuned]
    if tune:
        points = grid_points(tune, resampling.scheme.seed)
        candidates = [
            make_candidate(at_point(model, point), classes, resampling.dependent_rows) for point in points
        ]
        n_train = int(_checked_inner_sizes(resampling, smallest, tune.n_splits).min())
    for candidate in candidates:
        _check_candidate(candidate, data, n_train, limits)
    # What `auto` means can depend on nothing in a grid, so the resolved steps stand for every candidate.
    spec = {
        "type": model.type,
        "name": name,
        "params": untuned.params,
        "preprocess": resolved_preprocess(model),
        "tune": tune and tune.model_dump(),
    }
    output = OUTPUTS[2 if MODEL_TYPES[model.type].probabilities else 1]
    return PlannedModel(name, output, spec, candidates, points, tune.n_splits if tune else 0)


def _checked_inner_sizes(resampling: Resampling, split: int, n_folds: int) -> Any:
    try:
        return inner_splits(resampling.layout, resampling.scheme, resampling.splits.train(split), n_folds)[1]
    except InvalidRequestError as error:
        raise InvalidRequestError(
            f"The smallest training set is too small for `tune`. {error.detail}"
        ) from None


def _check_type(model_type: str, data: TrainingData) -> None:
    kind = MODEL_TYPES[model_type]
    if not kind.module.startswith("sklearn") and find_spec(kind.module) is None:
        raise InvalidRequestError(
            f"`{model_type}` is not installed on this server. Its operator can add it with "
            '`pip install ".[boosting]"` in the Foldwise source folder (the extra `foldwise[boosting]`).',
            code="extra_not_installed",
        )
    if data.weight is not None and not kind.weighted:
        raise InvalidRequestError(f"`{model_type}` cannot use `weight`. Drop one or the other.")


def _check_candidate(candidate: Candidate, data: TrainingData, n_train: int, limits: Limits) -> None:
    steps = candidate.steps
    width = encoded_width(steps, data.features, data.n_classes)
    fix = "Use fewer features, `ordinal` encoding or a lower `polynomial_degree`."
    check_limit("The encoded columns number", width, limits.max_encoded_columns, "max_encoded_columns", fix)
    _at_most("select_k_best", steps.get("select_k_best"), width, "encoded columns")
    width = steps.get("select_k_best", width)
    _at_most("pca", steps.get("pca"), min(width, n_train), "columns or training rows")
    _at_most("n_neighbors", candidate.params.get("n_neighbors"), n_train, "rows in the smallest training set")
    raw = steps.keys() <= {"scale", "encode"}
    takes_missing = raw and MODEL_TYPES[candidate.type].takes_missing
    if "impute" not in steps and data.features.has_missing and not takes_missing:
        raise InvalidRequestError(
            "It cannot take the missing numbers that `impute: none` leaves. Use `auto`."
        )
    _check_params(candidate, data.n_classes)


def _at_most(name: str, value: int | None, most: int, what: str) -> None:
    if value is not None and value > most:
        raise InvalidRequestError(f"`{name}` is {value:,}, but there are only {most:,} {what}. Lower it.")


def _check_params(candidate: Candidate, n_classes: int) -> None:
    """Refuses values that the schema allows, but that do not suit this task or each other."""
    params = candidate.params
    priors = params.get("priors")
    if priors is not None and (len(priors) != n_classes or abs(sum(priors) - 1) > 1e-5):
        raise InvalidRequestError(
            f"`priors` needs {n_classes} shares that sum to 1, in the order of the classes."
        )
    if params.get("max_samples") is not None and not params["bootstrap"]:
        raise InvalidRequestError("`max_samples` needs `bootstrap`.")
    if params.get("shrinkage") is not None and params["solver"] == "svd":
        raise InvalidRequestError("`shrinkage` needs the `solver` `lsqr` or `eigen`.")
    if not MODEL_TYPES[candidate.type].module.startswith("sklearn"):
        return
    defaults = library_defaults(candidate.type, n_classes > 0)
    if any(params.get(name) != defaults.get(name) for name in CHECKED_BY_LIBRARY):
        try:
            make_estimator(candidate, n_classes, 1)._validate_params()
        except ValueError as invalid:
            raise InvalidRequestError(str(invalid)) from None
