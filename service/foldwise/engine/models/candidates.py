"""From a requested model to the fully specified candidates that are fitted."""

import inspect
from functools import cache
from math import prod
from typing import Any

from pydantic import ValidationError
from sklearn.model_selection import ParameterGrid, ParameterSampler

from foldwise.engine.models.catalogue import MODEL_TYPES
from foldwise.engine.models.contract import Candidate
from foldwise.engine.models.preprocess import steps_of
from foldwise.errors import InvalidRequestError, quoted, suggestion
from foldwise.schemas.base import Input
from foldwise.schemas.models import OwnModel, Preprocess, Tune

PREPROCESS_KEY = "preprocess."


def make_candidate(model: OwnModel, classes: bool, dependent_rows: bool = False) -> Candidate:
    """Settles a model's defaults. Under `dependent_rows` (groups or time), a random holdout would leak."""
    params = _task_params(model, classes)
    if dependent_rows and params.get("early_stopping"):
        if params["early_stopping"] is True:
            raise InvalidRequestError(
                "`early_stopping` holds out rows at random, which ignores `group` and `time`. Turn it off."
            )
        params["early_stopping"] = False
    return Candidate(model.type, params, steps_of(resolved_preprocess(model)))


def resolved_preprocess(model: OwnModel) -> dict[str, Any]:
    """The model's `preprocess`, with what `auto` means for its type."""
    kind, settings = MODEL_TYPES[model.type], model.preprocess.model_dump()
    auto = {"encode": "ordinal" if kind.tree else "onehot", "scale": "standard" if kind.scaled else "none"}
    return settings | {name: setting for name, setting in auto.items() if settings[name] == "auto"}


def _task_params(model: OwnModel, classes: bool) -> dict[str, Any]:
    """The parameters of this task's estimator, with its own defaults. One schema serves both tasks."""
    params: dict[str, Any] = dict(model.params)
    if model.type == "xgboost":  # Its constructor hides the parameters behind **kwargs.
        return params
    defaults = library_defaults(model.type, classes)
    given = model.params.model_fields_set
    for name, value in list(params.items()):
        if name not in defaults:
            if name != "random_state" and value != type(model.params).model_fields[name].default:
                task = "classification" if classes else "regression"
                raise InvalidRequestError(f"`{name}` does not apply to {task}. Leave it out.")
            del params[name]
        elif value is None and (name not in given or name in ("criterion", "loss")):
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


def at_point(model: OwnModel, point: dict[str, Any]) -> OwnModel:
    """The model with one setting from its grid, checked as if the caller had sent it that way."""
    params = type(model.params).model_fields
    known = [*params, *(PREPROCESS_KEY + name for name in Preprocess.model_fields)]
    for key in point.keys() - known:
        raise InvalidRequestError(f"`tune.grid` has an unknown key {quoted(key)}.{suggestion(key, known)}")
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
