"""The typed table that inline rows and every file format become."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldwise.errors import InvalidDataError, InvalidRequestError, quoted, suggestion
from foldwise.schemas.data import ColumnType

Cell = str | int | float | bool | None


@dataclass(frozen=True, eq=False)
class Column:
    """One typed column.

    `values` is float64 with NaN for a number or a boolean (0 or 1), datetime64[us] with NaT for a
    date, and int32 for a category: a position in `levels`, or -1 where the cell is missing.
    """

    name: str
    type: ColumnType
    values: NDArray[Any]
    levels: pa.Array | None = None
    """A category's distinct texts, in code-point order, none of them empty."""
    doubt: str | None = None
    """Why the type could not be settled. Such a column loads, and is refused when used."""
    spellings: dict[float, Cell] = field(default_factory=dict)
    """How the caller wrote a value, where that is not its natural JSON form: 1.0 sent as "1"."""

    def missing(self) -> NDArray[np.bool_]:
        return self.values < 0 if self.type == "category" else np.isnan(self.values)

    def take(self, rows: NDArray[np.intp] | slice) -> "Column":
        return replace(self, values=self.values[rows])

    def cells(self, values: NDArray[Any]) -> list[Cell]:
        """Some of this column's values as JSON cells, in the type that the caller sent."""
        if self.levels is not None:
            texts: list[Cell] = self.levels.take(pa.array(values, mask=values < 0)).to_pylist()
            return texts
        if self.type == "datetime":
            return [None if moment is None else moment.isoformat() for moment in values.tolist()]
        return [self._number_cell(value) for value in values.tolist()]

    def _number_cell(self, value: float) -> Cell:
        if value != value:
            return None
        if value in self.spellings:
            return self.spellings[value]
        if self.type == "boolean":
            return bool(value)
        return int(value) if value.is_integer() and abs(value) <= 2**53 else value


@dataclass(frozen=True, eq=False)
class Table:
    columns: tuple[Column, ...]
    n_rows: int
    missing_settled: bool = False
    """Whether the caller or the format has said if texts like `NA` mean a missing cell."""

    def column(self, name: str, pointer: str) -> Column:
        """The column that a request means, for use: one whose type is in doubt is refused."""
        column = self.find(name, pointer)
        if column.doubt:
            raise InvalidDataError(column.doubt, pointer=pointer, code="ambiguous_data")
        return column

    def find(self, name: str, pointer: str) -> Column:
        """The column with this name, or else the only one that fits despite case and outer spaces."""
        fitting = self._by_loose_name.get(loose(name), [])
        exact = [column for column in fitting if column.name == name]
        if exact or len(fitting) == 1:
            return (exact or fitting)[0]
        if fitting:
            names = " and ".join(quoted(column.name) for column in fitting[:5])
            raise InvalidRequestError(f"{quoted(name)} fits {names}. Spell one exactly.", pointer=pointer)
        hint = suggestion(name, (column.name for column in self.columns))
        raise InvalidRequestError(
            f"The data has no column {quoted(name)}.{hint}", pointer=pointer, code="unknown_column"
        )

    @cached_property
    def _by_loose_name(self) -> dict[str, list[Column]]:
        found: dict[str, list[Column]] = {}
        for column in self.columns:
            found.setdefault(loose(column.name), []).append(column)
        return found


def loose(name: str) -> str:
    return name.strip().casefold()
