"""Held-out predictions as they are stored: one Arrow table with a row for each tested row of each split.

Format 1 has the fields `row`, `repeat`, `fold` and `actual`, then `id` and `weight` if those roles were set,
and for each model `predicted:<name>` and, if it gave any, `scores:<name>`, a list with an entry for each class.
Classes are positions in `classes`. That list, the models and the diagram of the splits (`picture`)
are JSON in the metadata.

Format 2 adds `group`, a number for each group, and `time`, if the folds had those roles.
"""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from foldwise.engine.arrays import Array
from foldwise.engine.metrics.scored import LabelledPredictions
from foldwise.engine.models.predictions import Predictions
from foldwise.engine.planning.plan import Plan
from foldwise.engine.resampling.diagram import Diagram, diagram_of
from foldwise.engine.results.predictions import FoldPredictions
from foldwise.tables.table import Cell, Column

METADATA_KEY = b"foldwise.predictions"
FORMAT = 2


@dataclass(frozen=True, eq=False)
class HeldOut:
    table: pa.Table

    @staticmethod
    def from_file(content: memoryview) -> "HeldOut":
        return HeldOut(read_arrow(content))

    @cached_property
    def about(self) -> dict[str, Any]:
        about: dict[str, Any] = json.loads(self.table.schema.metadata[METADATA_KEY])
        return about

    @property
    def classes(self) -> list[Cell]:
        classes: list[Cell] = self.about["classes"]
        return classes

    @property
    def diagram(self) -> Diagram:
        return Diagram(**self.about["picture"])

    @property
    def models(self) -> list[str]:
        return list(self.about["models"])

    def has_probabilities(self, model: str) -> bool:
        """Whether the model's scores are probabilities, as opposed to margins or nothing."""
        return bool(self.about["models"][model]["probabilities"])

    def rows_of(self, model: str) -> pa.Table:
        """The table without the splits on which this model's fit failed."""
        failed = self.about["models"][model]["failed"]
        if not failed:
            return self.table
        names = self.table["repeat"].to_numpy().astype(np.int64) << 32 | self.table["fold"].to_numpy()
        return self.table.filter(~np.isin(names, [repeat << 32 | fold for repeat, fold in failed]))

    def labelled(self, model: str) -> LabelledPredictions:
        table, n_classes = self.rows_of(model), len(self.classes)
        scores = None
        if f"scores:{model}" in table.column_names:
            scores = table[f"scores:{model}"].combine_chunks().flatten().to_numpy().reshape(-1, n_classes)
        weight = table["weight"].to_numpy() if "weight" in table.column_names else None
        predicted = Predictions(table[f"predicted:{model}"].to_numpy(), scores)
        return LabelledPredictions(
            table["actual"].to_numpy(), predicted, weight, n_classes, self.about["positive"]
        )


def read_arrow(content: memoryview) -> pa.Table:
    return pa.ipc.open_file(pa.py_buffer(content)).read_all()


def write_arrow(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def hold_out(plan: Plan, runs: list[FoldPredictions]) -> HeldOut:
    resampling, splits = plan.resampling, plan.resampling.splits
    narrow = np.int16 if 0 < plan.data.n_classes < 2**15 else plan.data.y.dtype
    fields = {
        "row": resampling.columns.original(splits.rows).astype(np.int32),
        "repeat": np.repeat(splits.repeat.astype(np.int32), splits.n_test),
        "fold": np.repeat(splits.fold.astype(np.int32), splits.n_test),
        "actual": plan.data.y[splits.rows].astype(narrow, copy=False),
    }
    if ids := resampling.columns.roles.get("id"):
        fields["id"] = _as_sent(ids, ids.values).take(splits.rows)
    if plan.data.weight is not None:
        fields["weight"] = plan.data.weight[splits.rows]
    if resampling.layout.groups is not None:
        fields["group"] = resampling.layout.groups[splits.rows].astype(np.int32)
    if resampling.layout.time is not None:
        fields["time"] = resampling.layout.time[splits.rows]
    for run in runs:
        fields[f"predicted:{run.name}"] = run.predicted.values.astype(narrow, copy=False)
        if (scores := run.predicted.scores) is not None:
            fields[f"scores:{run.name}"] = pa.FixedSizeListArray.from_arrays(scores.ravel(), scores.shape[1])
    return HeldOut(pa.table(fields, metadata={METADATA_KEY: json.dumps(_about(plan, runs))}))


def _about(plan: Plan, runs: list[FoldPredictions]) -> dict[str, Any]:
    splits = plan.resampling.splits
    models = {
        run.name: {
            "probabilities": run.predicted.scores is not None and model.gives("probabilities"),
            "failed": [(int(splits.repeat[split]), int(splits.fold[split])) for split in run.errors],
        }
        for run, model in zip(runs, plan.models, strict=True)
    }
    return {
        "format": FORMAT,
        "classes": plan.target.classes,
        "positive": plan.target.positive,
        "models": models,
        "picture": vars(diagram_of(plan.resampling)),
    }


def _as_sent(column: Column, values: Array) -> pa.Array:
    distinct, codes = np.unique(values, return_inverse=True)
    return cell_array(column.cells(distinct)).take(codes)


def cell_array(cells: list[Cell]) -> pa.Array:
    """Cells in their own type, or as text when no one Arrow type holds them all exactly."""
    kinds = {type(cell) for cell in cells if cell is not None}
    huge = any(type(cell) is int and abs(cell) >= 2**63 for cell in cells)
    if (len(kinds) == 1 or kinds == {int, float}) and not huge:
        return pa.array(cells)
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.large_string())
