"""The card that is stored beside a final model."""

from typing import Any

from pydantic import BaseModel

from foldwise.engine.planning.plan import Plan
from foldwise.engine.refit.train import FinalModel
from foldwise.tables.inference.training_schema import TrainingSchema, schema_of
from foldwise.tables.table import loose


class ModelCard(BaseModel):
    """What is stored beside a pipeline, to lead raw rows to it. This is a stored format."""

    format: int = 1
    type: str
    spec: dict[str, Any]
    precedent: TrainingSchema
    """How each feature was read in training, each column that has a role, and what `derive` read."""
    input_columns: list[str]
    classes: list[Any]
    predicts_labels: bool
    metrics: dict[str, dict[str, Any]]
    """Each metric's `estimate` and `interval`."""


def make_card(plan: Plan, model_type: str, final: FinalModel, metrics: dict[str, Any]) -> ModelCard:
    columns, derived = plan.resampling.columns, {step["name"] for step in plan.spec["derive"]}
    read = {loose(step.get(field, "")) for step in plan.spec["derive"] for field in ("column", "other", "by")}
    used = [
        *columns.roles.values(),
        *columns.features,
        *(each for each in columns.unused if loose(each.name) in read),
    ]
    return ModelCard(
        type=model_type,
        spec=plan.spec,
        precedent=schema_of([column for column in used if column.name not in derived]),
        input_columns=final.input_columns,
        classes=plan.target.classes,
        predicts_labels=final.predicts_labels,
        metrics={
            name: {key: each[key] for key in ("estimate", "interval")} for name, each in metrics.items()
        },
    )
