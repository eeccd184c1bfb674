"""Checks each candidate against the columns and the training rows that it will have."""

from typing import Any

from foldwise.engine.arrays import Ints
from foldwise.engine.data.training_data import TrainingData
from foldwise.engine.fitting.tuning import inner_splits
from foldwise.engine.models.catalogue import MODEL_TYPES
from foldwise.engine.models.contract import Candidate, Validation
from foldwise.engine.models.encoders import Text, encoding_width, per_column
from foldwise.engine.models.fit_rows import FitRows
from foldwise.engine.models.preprocess import encoded_width, passes_gaps
from foldwise.engine.models.table_steps import fold_steps, prepared, table_steps
from foldwise.engine.planning.params import check_params
from foldwise.engine.resampling.resampling import Resampling
from foldwise.errors import InvalidRequestError, check_limit
from foldwise.settings import Limits


def check_candidates(
    candidates: list[Candidate], resampling: Resampling, data: TrainingData, inner_folds: int, limits: Limits
) -> None:
    smallest = int(resampling.n_train.argmin())
    n_train = int(resampling.n_train[smallest])
    if inner_folds:
        rows = _smallest_inner_set(resampling, smallest, inner_folds)
        n_train = len(rows)
    for validation in {candidate.validation for candidate in candidates if candidate.validation}:
        _check_validation(
            validation, FitRows(data, rows if inner_folds else resampling.splits.train(smallest))
        )
    seen: dict[Any, TrainingData] = {}
    for candidate in candidates:
        if (key := tuple(table_steps(candidate.steps).items())) not in seen:
            seen[key] = prepared(data, candidate.steps)
        _check_candidate(candidate, seen[key], n_train, limits)
        check_params(candidate, data, resampling.columns)


def _smallest_inner_set(resampling: Resampling, split: int, n_folds: int) -> Ints:
    train = resampling.splits.train(split)
    try:
        splits, sizes = inner_splits(resampling.layout, resampling.scheme, train, n_folds)
    except InvalidRequestError as error:
        raise InvalidRequestError(
            f"The smallest training set is too small for `tune`. {error.detail}"
        ) from None
    return train[splits.train(int(sizes.argmin()))]


def _check_validation(validation: Validation, training: FitRows) -> None:
    try:
        training.validation_split(validation.fraction, validation.seed)
    except ValueError as error:
        raise InvalidRequestError(f"{error} Change that share, or turn `early_stopping` off.") from None


def _check_candidate(candidate: Candidate, data: TrainingData, n_train: int, limits: Limits) -> None:
    steps = candidate.steps
    width = encoded_width(fold_steps(steps), data.features, data.n_classes)
    fix = "Use fewer features, `ordinal` encoding or a lower `polynomial_degree`."
    encodings = per_column(steps["encode"], len(data.features.categories))
    # A sparse column takes memory only for the rows that have its word.
    n_sparse = sum(encoding_width(each, 0, 0) for each in encodings if isinstance(each, Text) and each.sparse)
    check_limit(
        "The encoded columns number", width - n_sparse, limits.max_encoded_columns, "max_encoded_columns", fix
    )
    _at_most("select_k_best", steps.get("select_k_best"), width, "encoded columns")
    width = steps.get("select_k_best", width)
    _at_most("pca", steps.get("pca"), min(width, n_train), "columns or training rows")
    _at_most("n_neighbors", candidate.params.get("n_neighbors"), n_train, "rows in the smallest training set")
    takes_missing = passes_gaps(steps) and MODEL_TYPES[candidate.type].takes_missing
    if "impute" not in steps and data.features.has_missing and not takes_missing:
        raise InvalidRequestError(
            "It cannot take the missing numbers that `impute: none` leaves. Use `auto`."
        )
    _check_covariance(candidate, data, width, n_train)


def _check_covariance(candidate: Candidate, data: TrainingData, width: int, n_train: int) -> None:
    steps, params = candidate.steps, candidate.params
    reduced = "pca" in steps or "select_k_best" in steps
    redundant = "onehot" in per_column(steps["encode"], len(data.features.categories)) and not reduced
    singular = redundant or steps.get("pca", width) > n_train - data.n_classes
    if params.get("solver") == "eigen" and not params["shrinkage"] and singular:
        raise InvalidRequestError(
            "The `solver` `eigen` fails on one-hot columns, and on more columns than rows. Set `shrinkage`."
        )


def _at_most(name: str, value: int | None, most: int, what: str) -> None:
    if value is not None and value > most:
        raise InvalidRequestError(f"`{name}` is {value:,}, but there are only {most:,} {what}. Lower it.")
