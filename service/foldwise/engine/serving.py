"""A final model at work: predictions for raw rows, and a check of live results against the estimate."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import BaseModel

from foldwise.engine.arrays import Ints
from foldwise.engine.features import LARGEST, LARGEST_FOR_TREES, expand_dates, make_features
from foldwise.engine.final import FinalModel, fitted_categories, input_frame
from foldwise.engine.metrics.catalogue import METRICS
from foldwise.engine.metrics.scored import Pairs
from foldwise.engine.models import MODEL_TYPES
from foldwise.engine.monitoring import expected_range, no_better_than_constant
from foldwise.engine.plain import describe, recorded_warnings
from foldwise.engine.plan import Plan
from foldwise.engine.roles import Cast, cast_columns
from foldwise.engine.seam import Predictions
from foldwise.engine.target import class_positions
from foldwise.engine.unseen import Known, respelt, unseen_categories
from foldwise.errors import ConflictError, InvalidDataError, quoted
from foldwise.schemas.data import Derivation
from foldwise.schemas.requests import Roles
from foldwise.settings import Limits
from foldwise.tables.precedent import Precedent, precedent_of
from foldwise.tables.table import Column, Table, loose


class ModelCard(BaseModel):
    """What is stored beside a pipeline, to lead raw rows to it. This is a stored format."""

    format: int = 1
    type: str
    spec: dict[str, Any]
    precedent: Precedent
    """How each feature was read in training, each column that has a role, and what `derive` read."""
    input_columns: list[str]
    classes: list[Any]
    predicts_labels: bool
    metrics: dict[str, dict[str, Any]]
    """Each metric's `estimate` and `interval`."""


def make_card(plan: Plan, model_type: str, final: FinalModel, metrics: dict[str, Any]) -> ModelCard:
    cast, derived = plan.study.cast, {step["name"] for step in plan.spec["derive"]}
    read = {loose(step.get(field, "")) for step in plan.spec["derive"] for field in ("column", "other", "by")}
    used = [*cast.roles.values(), *cast.features, *(each for each in cast.unused if loose(each.name) in read)]
    return ModelCard(
        type=model_type,
        spec=plan.spec,
        precedent=precedent_of([column for column in used if column.name not in derived]),
        input_columns=final.input_columns,
        classes=plan.target.classes,
        predicts_labels=final.predicts_labels,
        metrics={
            name: {key: each[key] for key in ("estimate", "interval")} for name, each in metrics.items()
        },
    )


@dataclass(frozen=True, eq=False)
class Served:
    card: ModelCard
    pipeline: Any
    limits: Limits

    def predict(self, table: Table) -> dict[str, Any]:
        cast, classes = self._cast(table, labelled=False), self.card.classes
        predicted, rows = self._predict(cast), cast.original(np.arange(cast.n_rows))
        values = [classes[at] for at in predicted.values.tolist()] if classes else predicted.values.tolist()
        scores = predicted.scores if MODEL_TYPES[self.card.type].probabilities else None
        return {
            "predictions": _in_place(values, rows, table.n_rows),
            "classes": classes or None,
            "probabilities": None if scores is None else _in_place(scores.tolist(), rows, table.n_rows),
            "diagnostics": list(unseen_categories(cast.features, self._known)),
        }

    def check(self, table: Table, held_out: Pairs) -> dict[str, Any]:
        name, estimate, interval = self._checked_metric()
        metric, cast = METRICS[name], self._cast(table, labelled=True)
        weight = cast.roles.get("weight")
        live = Pairs(
            self._truth(cast),
            self._predict(cast),
            weight.values if weight else None,
            held_out.n_classes,
            held_out.positive,
        )
        score = float(metric.score(live.whole())[0])
        if score != score:
            raise InvalidDataError(
                f"`{name}` is undefined on these rows: {metric.undefined}. Send more.", pointer="/data"
            )
        lower, upper = expected_range(metric, estimate, interval, held_out, live)
        side = metric.sign * ((score > upper) - (score < lower))
        return {
            "metric": name,
            "n_rows": cast.n_rows,
            "score": score,
            "estimate": estimate,
            "expected": interval | {"lower": lower, "upper": upper, "method": "prediction_interval"},
            "verdict": {-1: "worse", 0: "consistent", 1: "better"}[side],
            "diagnostics": [
                *unseen_categories(cast.features, self._known),
                *no_better_than_constant(name, score, live),
            ],
        }

    @cached_property
    def _known(self) -> Known:
        return fitted_categories(self.pipeline)

    def _checked_metric(self) -> tuple[str, float, dict[str, Any]]:
        for name, figures in self.card.metrics.items():
            if figures["interval"] and METRICS[name].row_interval:
                return name, figures["estimate"], figures["interval"]
        raise ConflictError(
            "This model has no estimate to check against. Evaluate it again, on folds that all fit "
            "and with a metric other than `max_error`.",
            code="no_estimate",
        )

    def _cast(self, table: Table, labelled: bool) -> Cast:
        spec = self.card.spec
        steps = _steps_for([*spec["features"], *([spec["target"]] if labelled else [])], spec["derive"])
        over_rows = any(step.other is None for step in steps)
        roles = Roles(
            target=spec["target"] if labelled else None,
            weight=spec["weight"] if labelled else None,
            time=spec["time"] if over_rows else None,
            features=spec["features"],
            derive=steps,
        )
        made = {step.name for step in steps}
        given = tuple(column for column in table.columns if column.name not in made)
        _check_inputs(given, roles, made)
        cast = cast_columns(replace(table, columns=given), roles, {}, self.limits)
        by_name = Table(tuple(cast.features), cast.n_rows)
        features = [by_name.column(name, "/data") for name in spec["features"]]
        for name, column in zip(spec["features"], features, strict=True):
            if column.name != name:  # Another feature, whose name differs only in letter case.
                raise InvalidDataError(
                    f"The data has no column {quoted(name)}. Add it.", pointer="/data", code="unknown_column"
                )
        return replace(cast, features=[respelt(column, self._known) for column in features])

    def _predict(self, cast: Cast) -> Predictions:
        kind, classes = MODEL_TYPES[self.card.type], self.card.classes
        make_features(cast, LARGEST_FOR_TREES if kind.tree else LARGEST)
        frame = input_frame(expand_dates(cast.features)).set_axis(self.card.input_columns, axis=1)
        with recorded_warnings():
            try:
                values = self.pipeline.predict(frame)
            except ValueError as failure:
                raise InvalidDataError(
                    f"The model cannot take these rows. {describe(failure)}", pointer="/data"
                ) from None
            if not classes:
                return Predictions(values.astype(np.float64))
            scores = (self.pipeline.predict_proba if kind.probabilities else self.pipeline.decision_function)(
                frame
            )
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores.astype(np.float64)
        return Predictions(np.searchsorted(classes, values) if self.card.predicts_labels else values, scores)

    def _truth(self, cast: Cast) -> Any:
        column = cast.roles["target"]
        if not self.card.classes:
            cast.refuse_cells(np.isinf(column.values), column, "is infinite.", "/data")
            return column.values
        positions = class_positions(column, self.card.classes)
        cast.refuse_cells(positions < 0, column, "holds a class that the model was not trained on.", "/data")
        return positions


def _check_inputs(given: tuple[Column, ...], roles: Roles, made: set[str]) -> None:
    """Says why a column is needed that is no feature."""
    needs = {roles.time: "orders the rows for `derive`", roles.weight: "weights the score"}
    for step in roles.derive:
        needs |= dict.fromkeys((step.column, step.other, step.by), f"{quoted(step.name)} is derived from")
    present = {loose(name) for name in (*made, *(column.name for column in given))}
    for name, reason in needs.items():
        if name is not None and loose(name) not in present:
            raise InvalidDataError(
                f"The data has no column {quoted(name)}, which {reason}. Add it.",
                pointer="/data",
                code="unknown_column",
            )


def _steps_for(names: list[str], derive: list[dict[str, Any]]) -> list[Derivation]:
    """Only the steps that lead to these columns: new rows have no future, and may have no target."""
    needed, steps = {loose(name) for name in names}, list[Derivation]()
    for step in reversed(derive):
        if loose(step["name"]) in needed:
            needed |= {loose(step[field]) for field in ("column", "other", "by") if field in step}
            steps.insert(0, Derivation.model_validate(step))
    return steps


def _in_place(values: list[Any], rows: Ints, n_rows: int) -> list[Any]:
    placed: list[Any] = [None] * n_rows
    for row, value in zip(rows.tolist(), values, strict=True):
        placed[row] = value
    return placed
