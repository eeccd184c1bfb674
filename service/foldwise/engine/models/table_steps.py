"""Steps that are applied once to the whole table, ahead of the folds' own, so that every path can follow them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sklearn.preprocessing import QuantileTransformer, RobustScaler

from foldwise.engine.arrays import Floats
from foldwise.engine.data.training_data import TrainingData
from foldwise.engine.models.preprocess import Steps, by_column

MAX_QUANTILES = 10_000
TABLE_STEPS = ("recode",)
"""`recode` has a key of `RECODERS`, or None, for each numeric column."""

# `centre` and `rank` read no target and keep a column's order, which is all that a tree learns from.
RECODERS: dict[str, Callable[[int], Any]] = {
    "centre": lambda n_rows: RobustScaler(),
    "rank": lambda n_rows: QuantileTransformer(n_quantiles=min(n_rows, MAX_QUANTILES), subsample=None),
}


def table_steps(steps: Steps) -> Steps:
    return {name: setting for name, setting in steps.items() if name in TABLE_STEPS}


def fold_steps(steps: Steps) -> Steps:
    return {name: setting for name, setting in steps.items() if name not in TABLE_STEPS}


def prepared(data: TrainingData, steps: Steps) -> TrainingData:
    """The data after the table steps. Columns that they leave alone are not copied."""
    if "recode" not in steps:
        return data
    numeric = tuple(map(_recoded, data.features.numeric, steps["recode"]))
    return replace(data, features=replace(data.features, numeric=numeric))


def _recoded(column: Floats, method: str | None) -> Floats:
    return RECODERS[method](len(column)).fit_transform(column[:, None])[:, 0] if method else column


def table_transformers(steps: Steps, n_rows: int) -> list[Any]:
    """Transformers that do to a final model's numeric columns what `prepared` does."""
    if "recode" not in steps:
        return []
    return [by_column(steps["recode"], lambda method: RECODERS[method](n_rows))]
