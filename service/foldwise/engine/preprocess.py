"""Preprocessing, fitted on training rows alone. Folds and the final model take the same steps."""

from math import comb
from typing import Any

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
from foldwise.engine.problem import Features, Problem
from foldwise.schemas.models import Preprocess

MAX_ONEHOT_COLUMNS = 64
SCALERS = {"standard": StandardScaler, "minmax": MinMaxScaler}


def numeric_steps(options: Preprocess, has_missing: bool) -> list[Any]:
    steps = []
    if has_missing and options.impute != "none":
        # A column with no value in this fold stays, as zeros, so that every fold has the same width.
        strategy = "mean" if options.impute == "mean" else "median"
        steps.append(SimpleImputer(strategy=strategy, keep_empty_features=True))
    if options.scale != "none":
        steps.append(SCALERS[options.scale]())
    if options.polynomial_degree > 1:
        steps.append(PolynomialFeatures(options.polynomial_degree, include_bias=False))
    return steps


def encoder(options: Preprocess, n_classes: int) -> Any:
    if options.encode == "ordinal":
        return OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    if options.encode == "target":
        # Left to itself, the encoder would take whole-number targets for classes.
        target_type = "auto" if n_classes else "continuous"
        folds = (StratifiedKFold if n_classes else KFold)(5, shuffle=True, random_state=0)
        return TargetEncoder(target_type=target_type, cv=folds)
    return OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=MAX_ONEHOT_COLUMNS, sparse_output=False
    )


def joint_steps(options: Preprocess, n_classes: int) -> list[Any]:
    steps = []
    if options.select_k_best:
        steps.append(SelectKBest(f_classif if n_classes else f_regression, k=options.select_k_best))
    if options.pca:
        steps.append(PCA(options.pca, svd_solver="full"))
    return steps


def encoded_width(options: Preprocess, features: Features, n_classes: int) -> int:
    """The most columns that encoding can give, before selection and PCA."""
    numeric = comb(len(features.numeric) + options.polynomial_degree, options.polynomial_degree) - 1
    if options.encode == "onehot":
        return numeric + sum(min(levels + 1, MAX_ONEHOT_COLUMNS) for levels in features.n_levels)
    per_feature = n_classes if options.encode == "target" and n_classes > 2 else 1
    return numeric + per_feature * len(features.categories)


class FoldPreprocessor:
    """The steps applied by hand: a `ColumnTransformer` would cost more than a small fit does."""

    def __init__(self, problem: Problem, options: Preprocess) -> None:
        self._problem = problem
        self._numeric = numeric_steps(options, problem.features.has_missing)
        self._encoders = [encoder(options, problem.n_classes)] if problem.features.categories else []
        self._joint = joint_steps(options, problem.n_classes)

    def fit_transform(self, rows: Ints) -> Floats:
        return self._apply(rows, self._problem.y[rows])

    def transform(self, rows: Ints) -> Floats:
        return self._apply(rows, None)

    def _apply(self, rows: Ints, y: Array | None) -> Floats:
        features = self._problem.features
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
