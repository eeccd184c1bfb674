"""The models of one evaluation: named, resolved, and checked against the data before any fit."""

from collections import Counter
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Any

from foldwise.engine.data.precision import precision_repairs
from foldwise.engine.data.target import Target
from foldwise.engine.data.training_data import TrainingData
from foldwise.engine.fitting.tuning import inner_splits
from foldwise.engine.metrics.catalogue import Needs
from foldwise.engine.models.candidates import (
    at_point,
    grid_points,
    make_candidate,
    nearby_points,
    resolved_preprocess,
    task_params,
)
from foldwise.engine.models.catalogue import MODEL_TYPES
from foldwise.engine.models.contract import Candidate
from foldwise.engine.models.predictions import Predictions
from foldwise.engine.models.preprocess import Steps, encoded_width, passes_gaps
from foldwise.engine.planning.external import read_external
from foldwise.engine.planning.params import check_effects, check_params
from foldwise.engine.resampling.resampling import Resampling
from foldwise.errors import FoldwiseError, InvalidRequestError, check_limit, quoted
from foldwise.schemas.models import ExternalModel, Model, OwnModel
from foldwise.settings import Limits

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
    points = grid_points(tune, resampling.scheme.seed) if tune else None
    settled = [at_point(model, point) for point in points or [{}]]
    smallest = int(resampling.n_train.argmin())
    n_train = int(resampling.n_train[smallest])
    if tune:
        n_train = int(_checked_inner_sizes(resampling, smallest, tune.n_splits).min())
    candidates = [make_candidate(each, classes, resampling.dependent_rows) for each in settled]
    for candidate in candidates:
        _check_candidate(candidate, data, n_train, limits)
        check_params(candidate, data, resampling.columns)
    # A sample of the grid may happen to miss the settings under which a parameter counts.
    undrawn = [at_point(model, point) for point in nearby_points(tune, points[0])] if tune and points else []
    others = [make_candidate(each, classes, resampling.dependent_rows) for each in undrawn]
    check_effects(candidates + others, type(model.params), data.n_rows)
    repairs = precision_repairs(data.features) if MODEL_TYPES[model.type].single_precision else {}
    positive = resampling.target.positive if resampling.target else None
    candidates = [
        replace(each, steps=_repaired(each.steps, repairs, data), positive=positive) for each in candidates
    ]
    spec = {
        "type": model.type,
        "name": name,
        "params": task_params(model, classes) if tune else candidates[0].params,
        "preprocess": _echoed_preprocess(model, settled),
        "tune": tune and tune.model_dump(),
    }
    output = OUTPUTS[2 if MODEL_TYPES[model.type].probabilities else 1]
    return PlannedModel(name, output, spec, candidates, points, tune.n_splits if tune else 0)


def _repaired(steps: Steps, repairs: dict[int, str], data: TrainingData) -> Steps:
    """Recodes the columns that single precision would blur, unless a step does arithmetic across columns."""
    if not repairs or "polynomial_degree" in steps or "pca" in steps:
        return steps
    return {"recode": tuple(map(repairs.get, range(len(data.features.numeric))))} | steps


def _echoed_preprocess(model: OwnModel, settled: list[OwnModel]) -> dict[str, Any]:
    """Names what each `auto` came to, where that is the same for every candidate."""
    given, resolved = model.preprocess.model_dump(), [resolved_preprocess(each) for each in settled]
    agreed = {name: v for name, v in resolved[0].items() if all(each[name] == v for each in resolved)}
    return given | {name: setting for name, setting in agreed.items() if given[name] == "auto"}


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
    takes_missing = passes_gaps(steps) and MODEL_TYPES[candidate.type].takes_missing
    if "impute" not in steps and data.features.has_missing and not takes_missing:
        raise InvalidRequestError(
            "It cannot take the missing numbers that `impute: none` leaves. Use `auto`."
        )
    _check_covariance(candidate, data, width, n_train)


def _check_covariance(candidate: Candidate, data: TrainingData, width: int, n_train: int) -> None:
    steps, params = candidate.steps, candidate.params
    reduced = "pca" in steps or "select_k_best" in steps
    redundant = steps["encode"] == "onehot" and data.features.categories and not reduced
    singular = redundant or steps.get("pca", width) > n_train - data.n_classes
    if params.get("solver") == "eigen" and not params["shrinkage"] and singular:
        raise InvalidRequestError(
            "The `solver` `eigen` fails on one-hot columns, and on more columns than rows. Set `shrinkage`."
        )


def _at_most(name: str, value: int | None, most: int, what: str) -> None:
    if value is not None and value > most:
        raise InvalidRequestError(f"`{name}` is {value:,}, but there are only {most:,} {what}. Lower it.")
