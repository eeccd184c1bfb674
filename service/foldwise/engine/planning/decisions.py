"""Settles and checks each model's threshold and calibration."""

from dataclasses import replace

from foldwise.engine.data.target import Target
from foldwise.engine.fitting.tuning import inner_splits
from foldwise.engine.metrics.catalogue import METRICS, first_of_labels
from foldwise.engine.models.catalogue import MODEL_TYPES
from foldwise.engine.models.decision import Decision
from foldwise.engine.planning.models import PlannedModel
from foldwise.engine.resampling.resampling import Resampling
from foldwise.errors import InvalidRequestError, quoted
from foldwise.schemas.models import ExternalModel, Model


def with_decision(
    planned: PlannedModel, model: Model, threshold: float | None, target: Target
) -> PlannedModel:
    """`threshold` is the request's, which a model's own replaces."""
    if isinstance(model, ExternalModel):
        return replace(planned, decision=Decision(threshold))
    spec = planned.spec | {"threshold": model.threshold, "calibrate": model.calibrate}
    margins = bool(model.calibrate and target.classes) and hasattr(
        MODEL_TYPES[model.type].estimator_class(True), "decision_function"
    )
    decision = Decision(threshold if model.threshold is None else model.threshold, model.calibrate, margins)
    return replace(
        planned, spec=spec, decision=decision, output="probabilities" if model.calibrate else planned.output
    )


def check_decision(model: PlannedModel, pointer: str, resampling: Resampling, metrics: list[str]) -> None:
    decision, n_classes = model.decision, len(resampling.target.classes) if resampling.target else 0
    at = f"{pointer}/threshold" if model.spec.get("threshold") is not None else "/threshold"
    if decision.calibrate and not n_classes:
        raise InvalidRequestError("`calibrate` is for classes. Leave it out.", pointer=f"{pointer}/calibrate")
    if decision.threshold is not None and n_classes != 2:
        raise InvalidRequestError("`threshold` is for a target with two classes. Leave it out.", pointer=at)
    if decision.threshold is not None and not model.gives("probabilities"):
        fix = " Set its `calibrate`." if model.candidates else ""
        detail = f"`threshold` needs probabilities, which model {quoted(model.name)} does not give.{fix}"
        raise InvalidRequestError(detail, pointer=at)
    if decision.threshold == "tune" and first_of_labels(metrics) is None:
        detail = (
            "No threshold changes these `metrics`, so none can be tuned. Add one such as `f1`, or `costs`."
        )
        raise InvalidRequestError(detail, pointer=at)
    if decision.learnt:
        _check_inner_folds(model, pointer, resampling)
    if decision.calibrate and model.points:
        _check_tuning(model, pointer, metrics[0])


def _check_inner_folds(model: PlannedModel, pointer: str, resampling: Resampling) -> None:
    train = resampling.splits.train(int(resampling.n_train.argmin()))
    try:
        inner_splits(resampling.layout, resampling.scheme, train, model.decision.n_folds)
    except InvalidRequestError:
        detail = (
            f"The smallest training set cannot be cut into the {model.decision.n_folds} inner folds that "
            "`calibrate` and a tuned `threshold` need. Send more data, or leave them out."
        )
        raise InvalidRequestError(detail, pointer=pointer) from None


def _check_tuning(model: PlannedModel, pointer: str, primary: str) -> None:
    if METRICS[primary].needs == "probabilities" and not MODEL_TYPES[model.spec["type"]].probabilities:
        detail = f"`tune` chooses before calibration, when there is no `{primary}`. Put `roc_auc` first in `metrics`."
        raise InvalidRequestError(detail, pointer=f"{pointer}/tune")
