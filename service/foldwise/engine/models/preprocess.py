"""The one list of preprocessing steps. Folds and the final model both build their transformers from it."""

from collections.abc import Callable
from dataclasses import dataclass
from math import comb
from typing import Any, Literal

import numpy as np
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, StratifiedKFold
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

Steps = dict[str, Any]
"""The setting of each step that is on, by its name in `STEP_TYPES`."""
Scope = Literal["numbers", "categories", "all"]
MAX_ONEHOT_COLUMNS = 64
SCALERS = {"standard": StandardScaler, "minmax": MinMaxScaler}


@dataclass(frozen=True)
class StepType:
    scope: Scope
    """The columns that it transforms. Steps on `all` follow the others."""
    make: Callable[[Any, int], Any]
    """Makes the transformer from the step's setting and the number of classes."""
    off: Any = None
    """The setting that leaves the step out."""
    needed: Callable[[Features], bool] = lambda features: True
    """False where the step would leave these features as they are."""


def _imputer(method: str, n_classes: int) -> Any:
    # A column with no value in this fold stays, as zeros, so that every fold has the same width.
    return SimpleImputer(strategy="mean" if method == "mean" else "median", keep_empty_features=True)


def _encoder(method: str, n_classes: int) -> Any:
    if method == "ordinal":
        return OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    if method == "target":
        folds = (StratifiedKFold if n_classes else KFold)(5, shuffle=True, random_state=0)
        # Left to itself, the encoder would take whole-number targets for classes.
        return TargetEncoder(target_type="auto" if n_classes else "continuous", cv=folds)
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
        "all", lambda k, classes: SelectKBest(f_classif if classes else f_regression, k=k)
    ),
    "pca": StepType("all", lambda n, _: PCA(n, svd_solver="full")),
}


def steps_of(settings: dict[str, Any]) -> Steps:
    return {name: settings[name] for name, step in STEP_TYPES.items() if settings[name] != step.off}


def needed_steps(steps: Steps, features: Features) -> Steps:
    return {name: setting for name, setting in steps.items() if STEP_TYPES[name].needed(features)}


def transformers(steps: Steps, scope: Scope, n_classes: int) -> list[Any]:
    """New scikit-learn transformers for the steps that have this scope."""
    chosen = [(STEP_TYPES[name], setting) for name, setting in steps.items()]
    return [step.make(setting, n_classes) for step, setting in chosen if step.scope == scope]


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
        self._data, steps = data, needed_steps(steps, data.features)
        self._numeric = transformers(steps, "numbers", data.n_classes)
        self._encoders = transformers(steps, "categories", data.n_classes)
        self._joint = transformers(steps, "all", data.n_classes)

    def fit_transform(self, rows: Ints) -> Floats:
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
