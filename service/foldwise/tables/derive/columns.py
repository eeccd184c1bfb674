"""Derived columns, and the rules that keep them from leaking the future or the target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldwise.errors import InvalidDataError, InvalidRequestError, quoted
from foldwise.schemas.data import Derivation
from foldwise.settings import Limits
from foldwise.tables.derive.operations import LOOKING_AHEAD, WITHIN_A_ROW, Step
from foldwise.tables.derive.windows import Floats, Series
from foldwise.tables.table import Column, Table, check_size

# Up to this share of rows may repeat a time, as when clocks go back, and keep the table's order.
STRAY_TIES = 0.02
Gap = Callable[[NDArray[Any]], NDArray[np.intp]]
"""For each of the distinct times, the rank of the first time that may use its target."""


@dataclass(frozen=True, eq=False)
class Derived:
    table: Table
    """The table with the new columns appended, and its rows in their original order."""
    warm_up: NDArray[np.bool_]
    """Rows with too little history for some column that does not look ahead."""
    no_future: NDArray[np.bool_]
    """Rows too near the end of their series for some column that looks ahead."""
    label_end: dict[str, NDArray[Any]]
    """For each column that looks ahead, directly or not: the time at which each row's value is known."""
    steps: tuple[Step, ...]
    time: Column | None


def derive(table: Table, derivations: Sequence[Derivation], time: Column | None, limits: Limits) -> Derived:
    if derivations:
        check_size(table.n_rows, len(table.columns) + len(derivations), limits)
    steps = []
    arranged: dict[str | None, Series] = {}
    for index, derivation in enumerate(derivations):
        steps.append(_resolve(derivation, table, time, arranged, f"/derive/{index}"))
        table = replace(table, columns=(*table.columns, steps[-1].compute()))
    ahead = _looking_ahead(steps)
    behind = [step for step in steps if step.name not in ahead]
    return Derived(
        table=table,
        warm_up=_any_marked(_spread(behind, {}, before=1), table.n_rows),
        no_future=_any_marked(_spread(list(ahead.values()), {}, after=1), table.n_rows),
        label_end=_label_ends(list(ahead.values()), time) if ahead and time else {},
        steps=tuple(steps),
        time=time,
    )


def check_derived_roles(
    table: Table,
    derived: Derived,
    derivations: Sequence[Derivation],
    target: str,
    features: Sequence[str],
    label_end: Column | None = None,
    gap: Gap | None = None,
) -> None:
    """Refuse features that would not be known when their row is predicted.

    `label_end` is the caller's column of that role, if any: a lag must then reach back past it, and
    past the folds' `gap`.
    """
    used = set(features)
    pointers = {each.name: f"/derive/{index}" for index, each in enumerate(derivations) if each.name in used}
    if not pointers:
        return
    now, known = _target_known(table.n_rows, derived.time, label_end)
    after_gap = known
    if gap and derived.time:
        after_gap = gap(np.unique(derived.time.values))[now.astype(np.intp)].astype(np.float64)
    needs, in_gap = (_spread(derived.steps, {target: each}) for each in (known, after_gap))
    for name, pointer in pointers.items():
        if name in derived.label_end:
            raise InvalidRequestError(
                f"{quoted(name)} is computed from later rows, so it can only be the target. "
                "Leave it out of `features`.",
                pointer=pointer,
            )
        if (early := needs[name] > now).any():
            raise InvalidRequestError(
                f"The feature {quoted(name)} is computed from values of the target {quoted(target)} that are "
                f"not yet known at row {early.argmax()}. Pass the target through `lag` first, with enough "
                "`periods` to reach an earlier time (and past `label_end`), or with `by` if several series "
                "share their times. If it is only a step towards another column, name it in `exclude`.",
                pointer=pointer,
            )
        if (in_gap[name] > now).any():
            raise InvalidRequestError(
                f"The feature {quoted(name)} uses values of the target {quoted(target)} from inside the gap, which "
                "a forecast that far ahead would not have. The least `lag` that the gap allows has `periods` "
                f"{int((after_gap - now).max()):,}.",
                pointer=pointer,
            )


def _resolve(
    given: Derivation, table: Table, time: Column | None, arranged: dict[str | None, Series], at: str
) -> Step:
    _check_fields(given, table, at)
    find = Table.column if given.op == "lag" else _operand
    column = find(table, given.column, f"{at}/column")
    if given.other is not None:
        return Step(given.name, given.op, 1, column, _operand(table, given.other, f"{at}/other"), None)
    if time is None:
        raise InvalidRequestError(
            f"`{given.op}` looks over rows, so it needs their order. Set `time`.", pointer=f"{at}/op"
        )
    by = None if given.by is None else _series_key(table, given.by, f"{at}/by")
    if given.by not in arranged:
        arranged[given.by] = Series(time.values, by.values if by else None)
    series = arranged[given.by]
    if given.op in LOOKING_AHEAD:
        _check_time_advances(given, series, time, at)
    if by is None:
        _check_one_series(given, series, time, at)
    return Step(given.name, given.op, given.periods, column, by, series)


def _check_fields(given: Derivation, table: Table, at: str) -> None:
    within_a_row = given.op in WITHIN_A_ROW
    if any(column.name == given.name for column in table.columns):
        field, rule = "name", f"There is already a column {quoted(given.name)}. Choose another name."
    elif within_a_row and given.other is None:
        field, rule = "other", f"`{given.op}` needs a second column. Name it in `other`."
    elif not within_a_row and given.other is not None:
        field, rule = "other", f"`{given.op}` takes one column. Leave out `other`."
    elif within_a_row and given.periods != 1:
        field, rule = "periods", f"`{given.op}` works within a row. Leave out `periods`, or use `lag` first."
    elif given.op == "rolling_std" and given.periods < 2:
        field, rule = "periods", "One row has no standard deviation. Set `periods` to 2 or more."
    else:
        return
    raise InvalidRequestError(rule, pointer=f"{at}/{field}")


def _operand(table: Table, name: str, pointer: str) -> Column:
    column = table.column(name, pointer)
    if column.type not in ("number", "boolean"):
        raise InvalidRequestError(
            f"Only `lag` takes a {column.type} column such as {quoted(column.name)}. Name a number column.",
            pointer=pointer,
        )
    if (infinite := np.isinf(column.values)).any():
        raise InvalidDataError(
            f"Column {quoted(column.name)} is infinite at row {infinite.argmax()}. Correct or empty it.",
            pointer=pointer,
        )
    return column


def _series_key(table: Table, name: str, pointer: str) -> Column:
    column = table.column(name, pointer)
    if (missing := column.missing()).any():
        raise InvalidDataError(
            f"Column {quoted(column.name)} is missing at row {missing.argmax()}, so that row belongs to no "
            "series. Fill it in or remove the row.",
            pointer=pointer,
        )
    return column


def _later_rows(series: Series, time: Column, periods: int) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """The row that comes so many after each, and whether it has the same time."""
    later = series.shift(np.arange(len(time.values)), -periods, -1)
    return later, (later >= 0) & (time.values[later] == time.values)


def _check_time_advances(given: Derivation, series: Series, time: Column, at: str) -> None:
    later, tied = _later_rows(series, time, given.periods)
    if tied.any():
        row = tied.argmax()
        raise InvalidDataError(
            f"`{given.op}` would compare row {row} with row {later[row]}, which has the same "
            f"{quoted(time.name)} and so is not its future. Set `by` to the column that tells the series "
            "apart, or use a finer `time`.",
            pointer=f"{at}/by",
        )


def _check_one_series(given: Derivation, series: Series, time: Column, at: str) -> None:
    """Series that share their times would be read as one, which turns their differences into a signal."""
    _, tied = _later_rows(series, time, 1)
    if tied.mean() > (0 if given.op in LOOKING_AHEAD else STRAY_TIES):
        raise InvalidDataError(
            f"`{given.op}` needs rows in one order, but {tied.sum():,} have the same {quoted(time.name)} as "
            f"the next, first row {tied.argmax()}. Set `by` to the column that tells the series apart, or use "
            "a finer `time`, such as a row number.",
            pointer=f"{at}/by",
        )


def _looking_ahead(steps: Sequence[Step]) -> dict[str, Step]:
    found: dict[str, Step] = {}
    for step in steps:
        if step.op in LOOKING_AHEAD or any(name in found for name in step.inputs):
            found[step.name] = step
    return found


def _spread(steps: Sequence[Step], marks: dict[str, Floats], **ends: float) -> dict[str, Floats]:
    """Carry marks from the given columns, and from past the series' ends, through chains of steps."""
    thread_map = dict(marks)
    for step in steps:
        if step.name not in marks:
            thread_map[step.name] = step.carry(thread_map, **ends)
    return thread_map


def _any_marked(marks: dict[str, Floats], n_rows: int) -> NDArray[np.bool_]:
    marked = np.zeros(n_rows, np.bool_)
    for each in marks.values():
        marked |= each > 0
    return marked


def _label_ends(ahead: Sequence[Step], time: Column) -> dict[str, NDArray[Any]]:
    times, ranks = np.unique(time.values, return_inverse=True)
    now = ranks.astype(np.float64)
    known = {name: now for step in ahead for name in step.inputs}
    for step in ahead:
        known[step.name] = np.maximum(now, step.carry(known))
    return {step.name: times[known[step.name].astype(np.intp)] for step in ahead}


def _target_known(n_rows: int, time: Column | None, label_end: Column | None) -> tuple[Floats, Floats]:
    """Each row's rank in time, and the first rank at which its target may be used: never its own."""
    if time is None:
        return np.zeros(n_rows), np.ones(n_rows)
    times, ranks = np.unique(time.values, return_inverse=True)
    known: Floats = ranks.astype(np.float64) + 1
    if label_end and label_end.type == time.type:
        known = np.maximum(known, np.where(label_end.missing(), 0, np.searchsorted(times, label_end.values)))
    return ranks.astype(np.float64), known
