"""Brings a model's new rows to the names, types and spellings of the table that it was trained on."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from foldwise.errors import quoted
from foldwise.schemas.data import TypingOptions
from foldwise.tables.inference.table import UntypedTable, type_table
from foldwise.tables.inference.texts import Mask, Texts
from foldwise.tables.inference.training_schema import KnownColumn, TrainingSchema
from foldwise.tables.table import Cell, Column, Table, plain_number

# A column that cannot be brought there is marked ambiguous rather than refused, since the call may not need it.


def retyped(table: Table, schema: TrainingSchema) -> Table:
    """A stored table, which was typed on its own, as it would have been typed by the training schema."""
    known = schema.matched([column.name for column in table.columns])
    columns = (
        _retyped(each, known[each.name], schema) if each.name in known else each for each in table.columns
    )
    return replace(table, columns=tuple(columns))


def as_in_training(table: Table, schema: TrainingSchema) -> Table:
    """A table that was typed by the training schema, with training's column names and category texts."""
    known = schema.matched([column.name for column in table.columns])
    columns = (_as_known(each, known[each.name]) if each.name in known else each for each in table.columns)
    return replace(table, columns=tuple(columns))


def _retyped(column: Column, known: KnownColumn, schema: TrainingSchema) -> Column:
    if known.type == "category" != column.type and (lost := _text_lost(column, known)).any():
        return replace(
            column,
            ambiguity=f"Column {quoted(column.name)} held categories in training, but this dataset stores it as a "
            f"{column.type}, which loses the text of row {lost.argmax()}. Upload it again with the column's "
            "type set to `category` in `types`.",
        )
    own = column.missing_values
    typed = type_table(
        UntypedTable([column.name], [pa.chunked_array([_cells(column)])], len(column.values)),
        TypingOptions(missing_values=schema.missing_values if own is None else list(own)),
        schema=TrainingSchema(columns=[known], missing_values=None),
    ).table.columns[0]
    if typed.levels is None or typed.ambiguity:
        return typed
    # Whatever was no text goes by its value, as a JSON number does.
    present = np.flatnonzero(~typed.missing())
    codes, first = np.unique(typed.values[present], return_index=True)
    sent = zip(codes.tolist(), column.cells(column.values[present[first]]), strict=True)
    return replace(typed, spellings={code: cell for code, cell in sent if not isinstance(cell, str)})


def _text_lost(column: Column, known: KnownColumn) -> Mask:
    """The rows whose value does not tell which category their text was."""
    if column.type == "datetime":
        return ~column.missing() | ("" in known.aliases)
    distinct, codes = np.unique(column.values, return_inverse=True)
    return np.array([known.aliases.get(_as_json(cell), "") is None for cell in column.cells(distinct)])[codes]


def _cells(column: Column) -> pa.Array:
    missing = column.missing()
    if column.levels is not None:
        return pa.DictionaryArray.from_arrays(pa.array(column.values, mask=missing), column.levels)
    return pa.array(column.values == 1 if column.type == "boolean" else column.values, mask=missing)


def _as_known(column: Column, known: KnownColumn) -> Column:
    column = replace(column, name=known.name)
    if column.ambiguity or {column.type, known.type} <= {"number", "boolean"}:
        return column
    if column.type != known.type:
        ambiguity = f"Column {quoted(known.name)} was a {known.type} in training. Leave it out of `types`."
        return replace(column, ambiguity=ambiguity)
    if column.levels is None or not (column.spellings or column.sent_as):
        return column
    cells = column.cells(np.arange(len(column.levels)))
    spelt = (
        cell if isinstance(cell, str) else known.aliases.get(_as_json(cell)) or _as_json(cell)
        for cell in cells
    )
    return with_levels(column, spelt)


def with_levels(column: Column, spelt: Iterable[str]) -> Column:
    """A category with another text for each of its levels. Those that come out equal become one."""
    by_row = pa.array(spelt, pa.large_string()).take(pa.array(column.values, mask=column.missing()))
    texts = Texts.of(pa.chunked_array([by_row])).in_order()
    return Column(column.name, "category", texts.codes, texts.levels)


def _as_json(cell: Cell) -> str:
    if isinstance(cell, float):
        return str(plain_number(cell))
    return "" if cell is None else str(cell).lower()
