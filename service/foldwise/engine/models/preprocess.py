"""The one list of preprocessing steps. Folds and the final model both build their transformers from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import comb
from typing import Any, Literal

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import (
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    StandardScaler,
    TargetEncoder,
)

from foldwise.engine.arrays import Array, Floats, Ints
from foldwise.engine.data.training_data import Features, TrainingData
from foldwise.engine.models.training_rows import TrainingRows

Steps = dict[str, Any]
"""The setting of each step that is on, by its name in `STEP_TYPES`."""
Scope = Literal["numbers", "categories", "all"]
MAX_ONEHOT_COLUMNS = 64
SCALERS = {"standard": StandardScaler, "minmax": MinMaxScaler}


@dataclass(frozen=True)
class StepType:
    scope: Scope
    """The columns that it transforms. Steps on `all` follow the others."""
    make: Callable[[Any, TrainingRows], Any]
    """Makes the transformer from the step's setting, for the rows that it will be fitted on."""
    off: Any = None
    """The setting that leaves the step out."""
    needed: Callable[[Features], bool] = lambda features: True
    """False where the step would leave these features as they are."""


def _imputer(method: str, training: TrainingRows) -> Any:
    # A column with no value in this fold stays, as zeros, so that every fold has the same width.
    return SimpleImputer(strategy="mean" if method == "mean" else "median", keep_empty_features=True)


def _encoder(method: str, training: TrainingRows) -> Any:
    if method == "ordinal":
        return OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    if method == "target":
        # Left to itself, the encoder would take whole-number targets for classes.
        return TargetEncoder(
            target_type="auto" if training.n_classes else "continuous", cv=training.encoding_folds()
        )
    return OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=MAX_ONEHOT_COLUMNS, sparse_output=False
    )


# In the order in which they run. Each name is a field of the `Preprocess` schema.
STEP_TYPES = {
    "impute": StepType("numbers", _imputer, "none", lambda features: features.has_missing),
    "scale": StepType("numbers", lambda method, _: SCALERS[method](), "none"),
    "polynomial_degree": StepType("numbers", lambda n, _: PolynomialFeatures(n, include_bias=False), 1),
    "encode": StepType("categories", _encoder, needed=lambda features: bool(features.categories)),
    "select_k_best": StepType(
        "all", lambda k, training: SelectKBest(f_classif if training.n_classes else f_regression, k=k)
    ),
    "pca": StepType("all", lambda n, _: PCA(n, svd_solver="full")),
}


def steps_of(settings: dict[str, Any]) -> Steps:
    steps = {name: settings[name] for name, step in STEP_TYPES.items() if settings[name] != step.off}
    return steps | ({"impute": "auto"} if steps.get("impute") == "median" else {})


def passes_gaps(steps: Steps) -> bool:
    """Whether missing numbers can go through these steps without being imputed."""
    return steps.keys().isdisjoint(["polynomial_degree", "select_k_best", "pca"])


def needed_steps(steps: Steps, features: Features) -> Steps:
    return {name: setting for name, setting in steps.items() if STEP_TYPES[name].needed(features)}


def transformers(steps: Steps, scope: Scope, training: TrainingRows) -> list[Any]:
    """New scikit-learn transformers for the steps that have this scope."""
    chosen = [(STEP_TYPES[name], setting) for name, setting in steps.items()]
    return [step.make(setting, training) for step, setting in chosen if step.scope == scope]


def by_column(settings: Sequence[Any], make: Callable[[Any], Any]) -> ColumnTransformer:
    """Treats each column by its own setting, and keeps their order. The setting None leaves a column as it is."""
    runs = [(setting, list(run)) for setting, run in groupby(range(len(settings)), settings.__getitem__)]
    parts = [(f"from_{run[0]}", make(setting) if setting else "passthrough", run) for setting, run in runs]
    return ColumnTransformer(parts, sparse_threshold=0)


def encoded_width(steps: Steps, features: Features, n_classes: int) -> int:
    """The most columns that encoding can give, before selection and PCA."""
    degree = steps.get("polynomial_degree", 1)
    numeric = comb(len(features.numeric) + degree, degree) - 1
    if steps.get("encode") == "onehot":
        return numeric + sum(min(levels + 1, MAX_ONEHOT_COLUMNS) for levels in features.n_levels)
    per_feature = n_classes if steps.get("encode") == "target" and n_classes > 2 else 1
    return numeric + per_feature * len(features.categories)


class FoldPreprocessor:
    """Applies the steps to one fold's arrays. A `ColumnTransformer` would cost more than a small fit does."""

    def __init__(self, data: TrainingData, steps: Steps) -> None:
        self._data, self._steps = data, needed_steps(steps, data.features)

    def fit_transform(self, rows: Ints) -> Floats:
        training = TrainingRows(self._data, rows)
        self._numeric = transformers(self._steps, "numbers", training)
        self._encoders = transformers(self._steps, "categories", training)
        self._joint = transformers(self._steps, "all", training)
        return self._apply(rows, self._data.y[rows])

    def transform(self, rows: Ints) -> Floats:
        return self._apply(rows, None)

    def _apply(self, rows: Ints, y: Array | None) -> Floats:
        features = self._data.features
        parts = []
        if features.numeric:
            parts.append(_through(self._numeric, features.numbers(rows), y))
        if features.categories:
            parts.append(_through(self._encoders, features.codes(rows), y))
        return _through(self._joint, parts[0] if len(parts) == 1 else np.hstack(parts), y)


def _through(steps: list[Any], matrix: Array, y: Array | None) -> Floats:
    for step in steps:
        matrix = step.transform(matrix) if y is None else step.fit_transform(matrix, y)
    return matrix
