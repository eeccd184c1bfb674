"""Reads a candidate's parameters as scikit-learn does, and says which of them the kernel can follow."""

from math import ceil, log2, sqrt
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from foldwise.engine.arrays import Array, Floats
from foldwise.engine.fitting.shared.trees.state import BINARY_GINI, ENTROPY, GINI, SQUARED_ERROR, TreeParams

Params = dict[str, Any]

PARAMS = {"criterion", "splitter", "max_depth", "max_features", "max_leaf_nodes", "ccp_alpha", "random_state"}
PARAMS |= {"min_samples_split", "min_samples_leaf", "min_weight_fraction_leaf", "min_impurity_decrease"}
PARAMS |= {"class_weight", "n_estimators", "bootstrap", "max_samples"}
CLASS_CRITERIA = {"gini": GINI, "entropy": ENTROPY, "log_loss": ENTROPY}
NUMBER_CRITERIA = {"squared_error": SQUARED_ERROR}


def supported(params: Params, n_classes: int) -> bool:
    # Under the bootstrap, class weights only steer the draws. Elsewhere they enter sums as fractions.
    class_weights = (None, "balanced") if params.get("bootstrap") else (None,)
    return (
        params["criterion"] in (CLASS_CRITERIA if n_classes else NUMBER_CRITERIA)
        and params.get("class_weight") in class_weights
        and params.get("splitter", "best") == "best"
        and params["max_leaf_nodes"] is None
        and params["ccp_alpha"] == 0
        # The last two are scikit-learn's to refuse.
        and (params.get("max_samples") is None or params["bootstrap"])
        and not (isinstance(params["min_samples_split"], int) and params["min_samples_split"] < 2)
    )


def growth_of(params: Params, n_classes: int, n_rows: int, n_features: int, weight: int) -> TreeParams:
    criterion = (CLASS_CRITERIA | NUMBER_CRITERIA)[params["criterion"]]
    min_leaf = _rows(params["min_samples_leaf"], n_rows)
    return TreeParams(
        criterion=BINARY_GINI if criterion == GINI and n_classes == 2 else criterion,
        max_depth=params["max_depth"] or n_rows,
        max_features=features_drawn(params, n_features),
        min_samples_split=max(_rows(params["min_samples_split"], n_rows), 2 * min_leaf),
        min_samples_leaf=min_leaf,
        min_weight_leaf=float(params["min_weight_fraction_leaf"] * weight),
        min_impurity_decrease=float(params["min_impurity_decrease"]),
    )


def _rows(amount: float, n_rows: int) -> int:
    return amount if isinstance(amount, int) else ceil(amount * n_rows)


def features_drawn(params: Params, n_features: int) -> int:
    match params["max_features"]:
        case "sqrt":
            wanted = sqrt(n_features)
        case "log2":
            wanted = log2(n_features)
        case float(share):
            wanted = share * n_features
        case count:
            wanted = count or n_features
    return min(max(int(wanted), 1), n_features)


def drawing_weights(params: Params, y: Array, weight: Floats | None) -> Floats | None:
    """How likely the bootstrap is to draw each row. Not finite if a class has no weight to balance."""
    if not params.get("class_weight"):
        return weight
    classes, positions = np.unique(y, return_inverse=True)
    with np.errstate(all="ignore"):
        balance: Floats = compute_class_weight("balanced", classes=classes, y=y, sample_weight=weight)
        return balance[positions] if weight is None else weight * balance[positions]


def rows_drawn(params: Params, n_rows: int, weight: float) -> int:
    amount = params["max_samples"]
    return max(int(amount * weight), 1) if isinstance(amount, float) else amount or n_rows
