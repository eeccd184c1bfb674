"""Rows of JSON values, from a request or a file, to columns whose labels keep their JSON type."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.errors import InvalidDataError, quoted
from foldwise.settings import Limits
from foldwise.tables.inference.typed import Untyped
from foldwise.tables.table import Column, check_size, plain_number

_NULL = type(None)
_NATURAL_KINDS: dict[str, set[type]] = {"number": {int, float}, "boolean": {bool}, "category": {str}}
_ARROW_TYPES = {
    frozenset(): pa.float64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
    frozenset({int}): pa.int64(),
    frozenset({bool}): pa.bool_(),
    frozenset({str}): pa.large_string(),
}


@dataclass(frozen=True)
class Sent:
    """One column as the caller sent it."""

    array: pa.Array
    kinds: frozenset[type]
    """The Python types of its cells, nulls aside."""
    cell: Callable[[int], Any]


def columns_of_rows(rows: list[Any], limits: Limits, at: str | None) -> Untyped:
    """Columns from one object per row, in order of first appearance. `at` points to the rows, if inline."""
    _check_rows(rows, dict, "an object of column names and cells", at)
    n_columns = len(set().union(*rows))
    check_size(len(rows), n_columns, limits)
    names = list(rows[0]) if rows else []
    if n_columns > 1 and set(map(len, rows)) == {n_columns}:
        cells = _transposed(list(chain.from_iterable(map(itemgetter(*names), rows))), n_columns)
    else:
        names = list(dict.fromkeys(chain.from_iterable(rows)))
        cells = ([row.get(name) for row in rows] for name in names)
    sent = [_sent(name, each, at, name) for name, each in zip(names, cells, strict=True)]
    return untyped(names, sent, len(rows), limits)


def columns_of_lists(names: Sequence[str], rows: list[Any], limits: Limits, at: str | None) -> Untyped:
    _check_rows(rows, list, "a list of cells", at)
    check_size(len(rows), len(names), limits)
    if set(map(len, rows)) - {len(names)}:
        index = next(index for index, row in enumerate(rows) if len(row) != len(names))
        raise InvalidDataError(
            f"Row {index} has {len(rows[index])} cells, but `columns` names {len(names)}. "
            "Send null for a missing cell.",
            pointer=at and f"{at}/{index}",
        )
    cells = _transposed(list(chain.from_iterable(rows)), len(names))
    sent = [_sent(names[index], each, at, str(index)) for index, each in enumerate(cells)]
    return untyped(names, sent, len(rows), limits)


def untyped(names: Sequence[str], sent: Sequence[Sent], n_rows: int, limits: Limits) -> Untyped:
    columns = (pa.chunked_array([each.array]) for each in sent)
    return Untyped(
        names,
        columns,
        n_rows,
        respell=lambda index, column: _respelled(column, sent[index], limits),
        with_commas=lambda index, _: _with_commas(sent[index]),
    )


def sent_column(cells: list[Any]) -> Sent:
    """Cells of one JSON type keep it. Any other mixture is typed from its text, as in a CSV file."""
    kinds = frozenset(map(type, cells)) - {_NULL}
    try:
        array = pa.array(cells, _ARROW_TYPES[kinds])
    except (KeyError, OverflowError, pa.ArrowInvalid):
        array = pa.array(map(cell_text, cells), pa.large_string(), size=len(cells))
    return Sent(array, kinds, cells.__getitem__)


def cell_text(cell: Any) -> str | None:
    if cell is None or cell != cell:
        return None
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        text = str(plain_number(cell))
        # A final zero keeps 1.234 from being mistaken for a number with a thousands point.
        return text + "0" if text[-4:-3] == "." and text[-3:].isdigit() else text
    return str(cell)


def _with_commas(sent: Sent) -> pa.ChunkedArray:
    if not {float, str} <= sent.kinds:
        return pa.chunked_array([sent.array])
    is_float = pa.array([type(sent.cell(row)) is float for row in range(len(sent.array))])
    return pa.chunked_array([pc.if_else(is_float, pc.replace_substring(sent.array, ".", ","), sent.array)])


def _transposed(flat: list[Any], width: int) -> Iterator[list[Any]]:
    return (flat[index::width] for index in range(width))


def _check_rows(rows: list[Any], kind: type, rule: str, at: str | None) -> None:
    if set(map(type, rows)) - {kind}:
        index = next(index for index, row in enumerate(rows) if type(row) is not kind)
        raise InvalidDataError(f"Row {index} must be {rule}.", pointer=at and f"{at}/{index}")


def _sent(name: str, cells: list[Any], at: str | None, key: str) -> Sent:
    sent = sent_column(cells)
    if sent.kinds & {list, dict}:
        row = next(row for row, cell in enumerate(cells) if isinstance(cell, list | dict))
        raise InvalidDataError(
            f"Column {quoted(name)} holds a list or an object at row {row}. A cell is a number, text, "
            "a boolean or null: give each part a column of its own.",
            pointer=at and f"{at}/{row}/{key[:200].replace('~', '~0').replace('/', '~1')}",
        )
    return sent


def _respelled(column: Column, sent: Sent, limits: Limits) -> Column:
    """Record how values were written, where that is not how the column would write them."""
    if column.type == "datetime" or sent.kinds <= _NATURAL_KINDS[column.type]:
        return column
    if column.type == "category" and sent.kinds == {int}:
        return replace(column, sent_as="integer")
    if column.type == "number" and sent.kinds == {str}:
        column = replace(column, sent_as="text")
    present = np.flatnonzero(~column.missing())
    values, first = np.unique(column.values[present], return_index=True)
    if len(values) > limits.max_classes:
        return column  # Too many to be labels.
    written = map(sent.cell, present[first].tolist())
    spellings = {
        value: cell
        for value, cell, usual in zip(values.tolist(), written, column.cells(values), strict=True)
        if cell != usual or type(cell) is not type(usual)
    }
    return replace(column, spellings=spellings)
