"""A final model at work: predictions for raw rows, and a check of live results against the estimate."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from foldwise.engine.arrays import Floats, Ints
from foldwise.engine.data.features import LARGEST, LARGEST_FOR_TREES, expand_dates, make_features
from foldwise.engine.data.roles import RoleColumns, assign_roles
from foldwise.engine.data.target import class_positions
from foldwise.engine.data.training_data import equal_group_factor
from foldwise.engine.fitting.reference import describe_failure, recorded_warnings
from foldwise.engine.metrics.catalogue import METRICS
from foldwise.engine.metrics.scored import LabelledPredictions
from foldwise.engine.models.catalogue import MODEL_TYPES
from foldwise.engine.models.predictions import Predictions, predict_with
from foldwise.engine.planning.columns import check_log1p
from foldwise.engine.refit.card import ModelCard
from foldwise.engine.refit.monitoring import expected_range, no_better_than_constant
from foldwise.engine.refit.seen import TrainingRows
from foldwise.engine.refit.train import fitted_categories, input_frame
from foldwise.engine.refit.unseen import Known, respelt, unseen_categories
from foldwise.errors import ConflictError, InvalidDataError, quoted
from foldwise.schemas.data import Derivation
from foldwise.schemas.requests import Roles
from foldwise.settings import Limits
from foldwise.tables.table import Column, Table, loose


@dataclass(frozen=True, eq=False)
class Served:
    card: ModelCard
    pipeline: Any
    limits: Limits

    def predict(self, table: Table) -> dict[str, Any]:
        columns, classes = self._assign_roles(table, labelled=False), self.card.classes
        predicted, rows = self._predict(columns), columns.original(np.arange(columns.n_rows))
        values = [classes[at] for at in predicted.values.tolist()] if classes else predicted.values.tolist()
        scores = predicted.scores if hasattr(self.pipeline, "predict_proba") else None
        return {
            "predictions": _in_place(values, rows, table.n_rows),
            "classes": classes or None,
            "probabilities": None if scores is None else _in_place(scores.tolist(), rows, table.n_rows),
            "diagnostics": list(unseen_categories(columns.features, self._known)),
        }

    def check(
        self, table: Table, held_out: LabelledPredictions, trained: TrainingRows | None
    ) -> dict[str, Any]:
        name, estimate, interval = self._checked_metric()
        metric, given = METRICS[name], self._assign_roles(table, labelled=True)
        columns = self._new_rows(given, trained) if trained else given
        weight = columns.roles.get("weight")
        live = LabelledPredictions(
            self._truth(columns),
            self._predict(columns),
            _score_weights(weight, columns.roles.get("group")),
            held_out.n_classes,
            held_out.positive,
            held_out.costs,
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
            "n_rows": columns.n_rows,
            "n_seen": given.n_rows - columns.n_rows if trained else None,
            "score": score,
            "estimate": estimate,
            "expected": interval | {"lower": lower, "upper": upper, "method": "prediction_interval"},
            "verdict": {-1: "worse", 0: "consistent", 1: "better"}[side],
            "diagnostics": [
                *unseen_categories(columns.features, self._known),
                *no_better_than_constant(name, score, live),
            ],
        }

    @cached_property
    def _known(self) -> Known:
        return fitted_categories(self.pipeline)

    def _new_rows(self, columns: RoleColumns, trained: TrainingRows) -> RoleColumns:
        every = [*columns.roles.values(), *columns.features, *columns.unused]
        others = {column.name: column for column in every if not column.ambiguity}
        new = np.flatnonzero(~trained.seen(self._truth(columns), columns.features, others))
        if not len(new):
            raise InvalidDataError(
                f"The model was trained on all {columns.n_rows:,} of these rows, so their score would flatter it. "
                "Send rows that came later.",
                pointer="/data",
                code="no_new_rows",
            )
        return replace(
            columns,
            rows=columns.original(new),
            roles={role: column.take(new) for role, column in columns.roles.items()},
            features=[column.take(new) for column in columns.features],
            unused=[],
        )

    def _checked_metric(self) -> tuple[str, float, dict[str, Any]]:
        for name, figures in self.card.metrics.items():
            if figures["interval"] and METRICS[name].row_interval:
                return name, figures["estimate"], figures["interval"]
        raise ConflictError(
            "This model has no estimate to check against. Evaluate it again, on folds that all fit "
            "and with a metric other than `max_error`.",
            code="no_estimate",
        )

    def _assign_roles(self, table: Table, labelled: bool) -> RoleColumns:
        spec = self.card.spec
        # A check tells the training rows by all the evaluation's features.
        names = spec["features"] if labelled else self.card.features or spec["features"]
        steps = _steps_for([*names, *([spec["target"]] if labelled else [])], spec["derive"])
        over_rows = any(step.other is None for step in steps)
        roles = Roles(
            target=spec["target"] if labelled else None,
            weight=spec["weight"] if labelled else None,
            group=spec["group"] if labelled and spec.get("score_by") == "group" else None,
            time=spec["time"] if over_rows else None,
            features=names,
            derive=steps,
        )
        made = {step.name for step in steps}
        given = tuple(column for column in table.columns if column.name not in made)
        _check_inputs(given, roles, made)
        columns = assign_roles(replace(table, columns=given), roles, {}, self.limits)
        by_name = Table(tuple(columns.features), columns.n_rows)
        features = [by_name.column(name, "/data") for name in names]
        for name, column in zip(names, features, strict=True):
            if column.name != name:  # Another feature, whose name differs only in letter case.
                raise InvalidDataError(
                    f"The data has no column {quoted(name)}. Add it.", pointer="/data", code="unknown_column"
                )
        return replace(columns, features=[respelt(column, self._known) for column in features])

    def _predict(self, columns: RoleColumns) -> Predictions:
        kind, classes = MODEL_TYPES[self.card.type], self.card.classes
        own = set(self.card.features or self.card.spec["features"])
        columns = replace(columns, features=[column for column in columns.features if column.name in own])
        for column in columns.features:
            if column.name in self.card.log1p_columns:
                check_log1p(columns, column, "/data")
        make_features(columns, LARGEST_FOR_TREES if kind.tree else LARGEST)
        frame = input_frame(expand_dates(columns.features)).set_axis(self.card.input_columns, axis=1)
        with recorded_warnings():
            try:
                predicted = predict_with(self.pipeline, frame, np.arange(len(classes)), len(classes), True)
            except ValueError as failure:
                detail = f"The model cannot take these rows. {describe_failure(failure)}"
                raise InvalidDataError(detail, pointer="/data") from None
        positive = self.card.spec["positive_label"]
        return predicted.at_threshold(
            getattr(self.pipeline, "threshold", None), None if positive is None else classes.index(positive)
        )

    def _truth(self, columns: RoleColumns) -> Any:
        column = columns.roles["target"]
        if not self.card.classes:
            columns.refuse_cells(np.isinf(column.values), column, "is infinite.", "/data")
            return column.values
        positions = class_positions(column, self.card.classes)
        columns.refuse_cells(
            positions < 0, column, "holds a class that the model was not trained on.", "/data"
        )
        return positions


def _score_weights(weight: Column | None, group: Column | None) -> Floats | None:
    values = weight.values if weight else None
    if group is None:
        return values
    factor = equal_group_factor(np.unique(group.values, return_inverse=True)[1], values)
    return factor if values is None else factor * values


def _check_inputs(given: tuple[Column, ...], roles: Roles, made: set[str]) -> None:
    """Refuses rows that lack a column which is needed but is no feature, and says what needs it."""
    needs = {roles.time: "orders the rows for `derive`", roles.weight: "weights the score"}
    needs[roles.group] = "makes each group count equally in the score"
    for step in roles.derive:
        needs |= dict.fromkeys(step.inputs, f"{quoted(step.name)} is derived from")
    present = {loose(name) for name in (*made, *(column.name for column in given))}
    for name, reason in needs.items():
        if name is not None and loose(name) not in present:
            raise InvalidDataError(
                f"The data has no column {quoted(name)}, which {reason}. Add it.",
                pointer="/data",
                code="unknown_column",
            )


def _steps_for(names: list[str], derive: list[dict[str, Any]]) -> list[Derivation]:
    """Returns only the steps that lead to these columns: new rows have no future, and may have no target."""
    needed, steps = {loose(name) for name in names}, list[Derivation]()
    for step in map(Derivation.model_validate, reversed(derive)):
        if loose(step.name) in needed:
            needed |= set(map(loose, step.inputs))
            steps.insert(0, step)
    return steps


def _in_place(values: list[Any], rows: Ints, n_rows: int) -> list[Any]:
    placed: list[Any] = [None] * n_rows
    for row, value in zip(rows.tolist(), values, strict=True):
        placed[row] = value
    return placed
