"""One derived column: what its op computes, and which cells that reads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from foldwise.schemas.data import DeriveOp
from foldwise.tables.derive.windows import Floats, Series
from foldwise.tables.table import Column


def _divide(above: Floats, below: Floats) -> Floats:
    return np.where(below == 0, np.nan, above / below)


def _pct_change(values: Floats, series: Series, periods: int) -> Floats:
    return _divide(values, series.shift(values, periods)) - 1


def _rsi(values: Floats, series: Series, periods: int) -> Floats:
    change = values - series.shift(values, 1)
    gain = series.windows(np.maximum(change, 0), periods).mean()
    loss = series.windows(np.maximum(-change, 0), periods).mean()
    return 100 * _divide(gain, gain + loss)


def _future_return(values: Floats, series: Series, periods: int) -> Floats:
    return _divide(series.shift(values, -periods), values) - 1


def _future_direction(values: Floats, series: Series, periods: int) -> Floats:
    later = series.shift(values, -periods)
    return np.select([later > values, later <= values], [1.0, -1.0], np.nan)


WITHIN_A_ROW: dict[DeriveOp, Callable[[Floats, Floats], Floats]] = {
    "subtract": np.subtract,
    "divide": _divide,
}
LOOKING_AHEAD = ("future_return", "future_direction")
_OVER_ROWS: dict[DeriveOp, Callable[[Floats, Series, int], Floats]] = {
    "pct_change": _pct_change,
    "rolling_mean": lambda values, series, periods: series.windows(values, periods).mean(),
    "rolling_std": lambda values, series, periods: series.windows(values, periods).std(),
    "rsi": _rsi,
    "future_return": _future_return,
    "future_direction": _future_direction,
}


@dataclass(frozen=True)
class Step:
    """A derivation whose columns have been found."""

    name: str
    op: DeriveOp
    periods: int
    column: Column
    beside: Column | None
    """The second operand, or the `by` column. Either is read in the row itself."""
    series: Series | None
    """None for an op within a row."""

    @property
    def inputs(self) -> list[str]:
        return [column.name for column in (self.column, self.beside) if column]

    def compute(self) -> Column:
        values = self.column.values
        if self.series and self.op == "lag":
            missing = {"category": -1, "datetime": np.datetime64("NaT", "us")}.get(self.column.type, np.nan)
            return replace(
                self.column, name=self.name, values=self.series.shift(values, self.periods, missing)
            )
        with np.errstate(all="ignore"):
            if self.series:
                return Column(self.name, "number", _OVER_ROWS[self.op](values, self.series, self.periods))
            assert self.beside
            return Column(self.name, "number", WITHIN_A_ROW[self.op](values, self.beside.values))

    def carry(self, marks: Mapping[str, Floats], before: float = 0, after: float = 0) -> Floats:
        """For each row, the highest mark on any cell that the step reads.

        Cells of unmarked columns count as 0, and those past a series' ends as `before` and `after`.
        """
        unmarked = np.zeros(len(self.column.values))
        carried = marks.get(self.column.name, unmarked)
        if self.series:
            carried = self._carry_over_rows(carried, self.series, before, after)
        return np.maximum(carried, marks.get(self.beside.name, unmarked)) if self.beside else carried

    def _carry_over_rows(self, marks: Floats, series: Series, before: float, after: float) -> Floats:
        if self.op in LOOKING_AHEAD:
            return np.maximum(marks, series.shift(marks, -self.periods, after))
        if self.op == "lag":
            return series.shift(marks, self.periods, before)
        if self.op == "pct_change":
            return np.maximum(marks, series.shift(marks, self.periods, before))
        size = self.periods + (self.op == "rsi")  # n changes span n + 1 rows.
        return np.nan_to_num(series.windows(marks, size).max(), nan=before)
