"""The final model: one pipeline of library classes alone, trained on every usable row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline, make_pipeline

from foldwise.engine.data.features import expand_dates
from foldwise.engine.fitting.reference import recorded_warnings
from foldwise.engine.fitting.requests import choose_candidate
from foldwise.engine.models.contract import Candidate
from foldwise.engine.models.estimators import fit_estimator
from foldwise.engine.models.preprocess import transformers
from foldwise.engine.models.table_steps import fold_steps, table_transformers
from foldwise.engine.models.training_rows import ENCODING_FOLDS, TrainingRows
from foldwise.engine.planning.models import PlannedModel
from foldwise.engine.planning.plan import Plan
from foldwise.tables.table import Cell, Column


@dataclass(frozen=True, eq=False)
class FinalModel:
    pipeline: Any
    input_columns: list[str]
    predicts_labels: bool
    """Whether the pipeline gives labels. Where its library cannot, it gives positions in `classes`."""
    best_params: dict[str, Any] | None


def fit_final(plan: Plan, model: PlannedModel) -> FinalModel:
    data = plan.data
    chosen = choose_candidate(plan, model, np.arange(data.n_rows)).candidate if model.points else 0
    candidate, columns = model.candidates[chosen], expand_dates(plan.resampling.columns.features)
    labelled = _takes_labels(candidate, plan.target.classes)
    y = np.array(plan.target.classes)[data.y] if labelled else data.y
    frame = input_frame(columns)
    training, in_folds = TrainingRows(data, np.arange(data.n_rows)), fold_steps(candidate.steps)
    steps = make_pipeline(
        _column_steps(candidate, columns, training), *transformers(in_folds, "all", training)
    )
    with recorded_warnings():
        x = steps.fit_transform(frame, data.y)
        estimator = fit_estimator(candidate, data.n_classes, x, y, data.weight)
    _forget_folds(steps[0])
    pipeline = Pipeline([*steps.steps, ("model", estimator)])
    if plan.scoring.threshold is not None:
        pipeline = FixedThresholdClassifier(
            FrozenEstimator(pipeline),
            threshold=plan.scoring.threshold,
            pos_label=pipeline.classes_[plan.scoring.positive].item(),
            response_method="predict_proba",
        ).fit(frame, y)
    best_params = model.points[chosen] if model.points else None
    return FinalModel(pipeline, [column.name for column in columns], labelled, best_params)


def fitted_categories(pipeline: Any) -> dict[str, set[str]]:
    if isinstance(pipeline, FixedThresholdClassifier):
        pipeline = pipeline.estimator.estimator
    _, steps, names = pipeline[0].transformers_[1]
    return dict(zip(names, map(set, steps[-1].categories_), strict=True)) if names else {}


def input_frame(columns: list[Column]) -> pd.DataFrame:
    """What the pipeline takes: numbers as floats, categories as text, and NaN for a missing cell."""
    return pd.DataFrame({column.name: _as_input(column) for column in columns}, copy=False)


def _as_input(column: Column) -> Any:
    if column.levels is None:
        return column.values
    return pd.Series(
        np.array([*column.levels.to_pylist(), np.nan], dtype=object)[column.values], dtype=object
    )


def _column_steps(candidate: Candidate, columns: list[Column], training: TrainingRows) -> ColumnTransformer:
    # New rows may lack cells that every training row had, so the imputer is always there.
    steps = fold_steps(candidate.steps)
    numeric = table_transformers(candidate.steps, len(training.rows)) + transformers(
        steps, "numbers", training
    )
    # The empty text sorts first, as the code -1 does in the folds.
    blanks = SimpleImputer(strategy="constant", fill_value="", keep_empty_features=True)
    categories = make_pipeline(blanks, *transformers(steps, "categories", training))
    return ColumnTransformer(
        [
            ("numbers", make_pipeline(*numeric) if numeric else "passthrough", _names(columns, text=False)),
            ("categories", categories, _names(columns, text=True)),
        ],
        sparse_threshold=0,
    )


def _forget_folds(columns: ColumnTransformer) -> None:
    """Drops a target encoder's lists of training rows, which would swell the export and break a new fit."""
    for _, categories, _ in (columns.transformers[1], columns.transformers_[1]):
        if isinstance(getattr(categories[-1], "cv", None), list):
            categories[-1].cv = ENCODING_FOLDS


def _names(columns: list[Column], text: bool) -> list[str]:
    return [column.name for column in columns if (column.type == "category") == text]


def _takes_labels(candidate: Candidate, classes: list[Cell]) -> bool:
    """Whether the estimator keeps these labels. scikit-learn refuses fractions, and XGBoost all but positions."""
    if candidate.type == "xgboost" or {type(label) for label in classes} not in ({str}, {int}, {bool}):
        return False
    labels = np.array(classes)
    return labels.dtype != object and labels.tolist() == np.unique(labels).tolist() == classes
