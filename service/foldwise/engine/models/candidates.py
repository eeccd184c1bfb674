"""From a requested model to the fully specified candidates that are fitted."""

import inspect
from functools import cache
from itertools import combinations_with_replacement
from math import prod
from typing import Any

from pydantic import ValidationError
from sklearn.model_selection import ParameterGrid, ParameterSampler

from foldwise.engine.models.catalogue import MODEL_TYPES
from foldwise.engine.models.contract import Candidate
from foldwise.engine.models.preprocess import passes_gaps, steps_of
from foldwise.errors import InvalidRequestError, quoted
from foldwise.schemas.base import Input
from foldwise.schemas.models import OwnModel, Preprocess, Tune
from foldwise.schemas.suggestions import term_suggestion

PREPROCESS_KEY = "preprocess."
# LightGBM's and XGBoost's regressors take these, and weight rows by their target's value.
FOR_CLASSES = ("class_weight", "scale_pos_weight")


def make_candidate(model: OwnModel, classes: bool, dependent_rows: bool = False) -> Candidate:
    """Settles a model's defaults. Under `dependent_rows` (groups or time), a random holdout would leak."""
    params = task_params(model, classes)
    if dependent_rows and params.get("early_stopping"):
        if params["early_stopping"] is True:
            raise InvalidRequestError(
                "`early_stopping` holds out rows at random, which ignores `group` and `time`. Turn it off."
            )
        params["early_stopping"] = False
    if params.get("subsample_freq", 0) is None:
        params["subsample_freq"] = int(params["subsample"] < 1)
    return Candidate(model.type, params, steps_of(resolved_preprocess(model)))


def resolved_preprocess(model: OwnModel) -> dict[str, Any]:
    """The model's `preprocess`, with what `auto` means for its type."""
    kind, settings = MODEL_TYPES[model.type], model.preprocess.model_dump()
    auto = {
        "impute": "none" if kind.booster and passes_gaps(steps_of(settings)) else "median",
        "encode": "ordinal" if kind.tree else "onehot",
        "scale": "standard" if kind.scaled else "none",
    }
    return settings | {name: setting for name, setting in auto.items() if settings[name] == "auto"}


def task_params(model: OwnModel, classes: bool) -> dict[str, Any]:
    """The parameters of this task's estimator, with its own defaults. One schema serves both tasks."""
    params: dict[str, Any] = dict(model.params)
    # XGBoost's constructor hides the parameters behind **kwargs.
    defaults = params.copy() if model.type == "xgboost" else library_defaults(model.type, classes)
    given = model.params.model_fields_set
    for name, value in list(params.items()):
        if name not in defaults or (name in FOR_CLASSES and not classes):
            if name != "random_state" and value != type(model.params).model_fields[name].default:
                task = "classification" if classes else "regression"
                raise InvalidRequestError(f"`{name}` does not apply to {task}. Leave it out.")
            del params[name]
        elif value is None and (
            name in ("criterion", "loss") or (name == "max_features" and name not in given)
        ):
            # A share of 1.0 stays null: sent back through JavaScript, it would become a count of 1.
            params[name] = None if defaults[name] == 1.0 else defaults[name]
    return params


@cache
def library_defaults(model_type: str, classes: bool) -> dict[str, Any]:
    signature = inspect.signature(MODEL_TYPES[model_type].estimator_class(classes))
    return {name: parameter.default for name, parameter in signature.parameters.items()}


def grid_size(tune: Tune) -> int:
    size = prod(len(values) for values in tune.grid.values())
    return min(size, tune.n_iter or size)


def grid_points(tune: Tune, seed: int) -> list[dict[str, Any]]:
    """The settings to try, in scikit-learn's order, since ties go to the first."""
    size = prod(len(values) for values in tune.grid.values())
    if size > 2**62:
        raise InvalidRequestError("`tune.grid` has too many combinations to draw from. Shorten its lists.")
    if grid_size(tune) == size:
        return list(ParameterGrid(tune.grid))
    return list(ParameterSampler(tune.grid, tune.n_iter, random_state=seed))


def nearby_points(tune: Tune, point: dict[str, Any]) -> list[dict[str, Any]]:
    """Under `n_iter`, the settings that differ from `point` in one or two keys, by their first few values."""
    changes = (
        [{key: value} for key, values in tune.grid.items() for value in values[:4]] if tune.n_iter else []
    )
    return [point | one | other for one, other in combinations_with_replacement(changes, 2)]


def at_point(model: OwnModel, point: dict[str, Any]) -> OwnModel:
    """The model with one setting from its grid, checked as if the caller had sent it that way."""
    params = type(model.params).model_fields
    known = [*params, *(PREPROCESS_KEY + name for name in Preprocess.model_fields)]
    for key in point.keys() - known:
        hint = term_suggestion(key, known)
        raise InvalidRequestError(f"`tune.grid` has an unknown key {quoted(key)}.{hint}")
    steps = {key.removeprefix(PREPROCESS_KEY): value for key, value in point.items() if key not in params}
    changes = {
        "params": _changed(model.params, {key: value for key, value in point.items() if key in params}),
        "preprocess": _changed(model.preprocess, steps),
    }
    return model.model_copy(update=changes)


def _changed(part: Input, changes: dict[str, Any]) -> Input:
    if not changes:
        return part
    try:
        return part.model_validate(part.model_dump(exclude_unset=True) | changes)
    except ValidationError as invalid:
        first = invalid.errors()[0]
        raise InvalidRequestError(
            f"`tune.grid` has a value that `{first['loc'][0]}` cannot take: {first['msg']}."
        ) from None
