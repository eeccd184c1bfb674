"""Tells which of a check's rows a final model was trained on, from salted hashes of the training rows.

They are stored as an Arrow table in training's order. The field `values` covers each row's features and target.
Where different rows often agree in those, the field `named` covers the row's id, group and time as well.
"""

import json
import secrets
from dataclasses import dataclass
from math import sqrt

import numpy as np
import pandas as pd
import pyarrow as pa

from foldwise.engine.arrays import Array, Mask
from foldwise.engine.data.hashing import Hashes, mixed, value_hashes
from foldwise.engine.planning.plan import Plan
from foldwise.tables.table import Column

METADATA_KEY = b"foldwise.training_rows"
# If fewer of the training rows than this have a copy, leaving out every match cannot move a score by much.
RARE_COPIES = 0.02
STANDARD_ERRORS = 3


@dataclass(frozen=True, eq=False)
class TrainingRows:
    table: pa.Table

    @staticmethod
    def of(plan: Plan) -> "TrainingRows":
        columns, salt = plan.resampling.columns, secrets.randbits(64)
        naming = [columns.roles[role] for role in ("id", "group", "time") if role in columns.roles]
        fields = {"values": _row_hashes(salt, plan.data.y, columns.features)}
        # Folds that keep copies together estimate the score on rows that have no copy in training.
        any_copy = bool(plan.spec["cv"].get("keep_duplicates_together"))
        if naming and not any_copy and _share_copied(fields["values"]) >= RARE_COPIES:
            fields["named"] = _extended(fields["values"], naming)
        about = {"salt": salt, "naming": [column.name for column in naming], "any_copy": any_copy}
        return TrainingRows(pa.table(fields, metadata={METADATA_KEY: json.dumps(about)}))

    def seen(self, y: Array, features: list[Column], others: dict[str, Column]) -> Mask:
        """Marks the rows that were trained on. `others` holds the rows' remaining columns, by name."""
        about = json.loads(self.table.schema.metadata[METADATA_KEY])
        field, hashes = "values", _row_hashes(about["salt"], y, features)
        if "named" in self.table.column_names and others.keys() >= set(about["naming"]):
            field, hashes = "named", _extended(hashes, [others[name] for name in about["naming"]])
        trained = self.table[field].to_numpy()
        chance = 0.0 if about["any_copy"] else _share_copied(trained)
        matching = pd.Index(hashes).isin(trained)
        return matching if chance < RARE_COPIES else _beyond_chance(hashes, trained, matching, chance)


def _beyond_chance(hashes: Hashes, trained: Hashes, matching: Mask, chance: float) -> Mask:
    """The training rows of a table in which new rows often equal old ones.

    Such new rows are the typical ones, so leaving them out would leave only the hard ones to score.
    """
    seen, n_trained = np.zeros(len(hashes), dtype=bool), len(trained)
    for part in (slice(None, n_trained), slice(-n_trained, None)):
        if np.array_equal(hashes[part], trained):  # The table has grown at one end.
            seen[part] = True
            return seen
    error = sqrt(chance * (1 - chance) * (1 / len(hashes) + 2 / n_trained))
    if matching.mean() > chance + STANDARD_ERRORS * error:
        # Each training row accounts for one match, and further ones are new.
        rows = pd.Series(hashes)
        seen = (rows.groupby(rows).cumcount() < rows.map(pd.Series(trained).value_counts())).to_numpy()
    return seen


def _share_copied(hashes: Hashes) -> float:
    """The share of rows that equal another. It estimates the chance that a new row equals one of them."""
    return float(pd.Index(hashes).duplicated(keep=False).mean())


def _row_hashes(salt: int, y: Array, features: list[Column]) -> Hashes:
    target = Column("", "number", y.astype(np.float64))
    return _extended(np.full(len(y), salt, np.uint64), [target, *features])


def _extended(hashes: Hashes, columns: list[Column]) -> Hashes:
    for column in columns:
        # Adding the input to its mix makes the step one that cannot be run backwards to a cell.
        joined = hashes ^ value_hashes(column)
        hashes = mixed(joined) + joined
    return hashes
