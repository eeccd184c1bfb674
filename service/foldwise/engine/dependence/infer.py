"""Under `auto`, finds the date, subject or copies that the folds should follow."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from foldwise.engine.arrays import Array
from foldwise.engine.data.roles import RoleColumns
from foldwise.engine.data.target import class_codes
from foldwise.engine.dependence.copies import copies
from foldwise.engine.dependence.measure import Measurement, measure
from foldwise.engine.dependence.order import dates
from foldwise.engine.dependence.subjects import subjects
from foldwise.engine.dependence.suspect import FEWEST_ROWS, Suspect
from foldwise.schemas.cv import DEFAULTS, Cv
from foldwise.tables.table import Column


@dataclass(frozen=True)
class Dependence:
    measured: list[Measurement] = field(default_factory=list)
    followed: Measurement | None = None


def infer_dependence(columns: RoleColumns, classes: bool, cv: Cv) -> Dependence:
    """Measures suspects until one is confirmed that the folds can follow. Time goes before group."""
    settled = cv.strategy != "auto" or columns.roles.keys() & {"time", "group"} or cv.keep_duplicates_together
    if settled or "target" not in columns.roles or not columns.features or columns.n_rows < FEWEST_ROWS:
        return Dependence()
    target, measured = columns.roles["target"], []
    y = class_codes(target)[1] if classes else target.values
    for suspect in _suspects(columns, y, classes):
        if found := measure(suspect, columns.features, y, classes):
            measured.append(found)
            if found.flatters and _can_follow(found, columns, cv):
                return Dependence(measured, found)
    return Dependence(measured)


def _suspects(columns: RoleColumns, y: Array, classes: bool) -> Iterator[Suspect]:
    free = unassigned(columns)
    yield from dates(free, y, classes)
    yield from subjects(free)
    yield from copies(columns.features, y)


def unassigned(columns: RoleColumns) -> list[Column]:
    """The columns that could take a role. Leaving a patient's id out does not make the rows independent."""
    carried = [columns.roles["id"]] if "id" in columns.roles else []
    every = {column.name: column for column in [*columns.features, *columns.unused, *carried]}
    return [column for column in every.values() if not column.ambiguity]


def _can_follow(found: Measurement, columns: RoleColumns, cv: Cv) -> bool:
    if found.column is None:
        return cv.keep_duplicates_together is None
    [column] = [each for each in unassigned(columns) if each.name == found.column]
    if column.missing().any() or np.isinf(column.values).any():
        return False
    n_splits, n_values = cv.n_splits or DEFAULTS["auto"]["n_splits"], len(np.unique(column.values))
    if found.cause == "time":
        return not (cv.shuffle or cv.stable) and (cv.n_repeats or 1) == 1 and n_values > n_splits
    # A role is no feature. A lone date is followed all the same, since the refusal then shows the lag to send.
    return n_values >= n_splits and columns.features != [column]
