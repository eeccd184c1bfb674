"""What a caller is told about a table: its columns, its first rows and how it was read."""

import math
from functools import cache

import numpy as np

from foldwise.schemas.data import ColumnProfile, Profile, ReadAs
from foldwise.tables.builtin import builtin_table
from foldwise.tables.table import Cell, Column, Table
from foldwise.tables.threads import thread_map

PREVIEW_ROWS = 10
PREVIEW_CHARACTERS = 500
SHOWN_TEXTS = 20


def profile(table: Table, read_as: ReadAs) -> Profile:
    names = [column.name for column in table.columns]
    first = (map(_shown, column.cells(column.values[:PREVIEW_ROWS])) for column in table.columns)
    with thread_map(table.n_rows * len(names)) as each:
        columns = list(each(_column_profile, table.columns))
    return Profile(
        n_rows=table.n_rows,
        columns=columns,
        preview=[dict(zip(names, row, strict=True)) for row in zip(*first, strict=True)],
        read_as=read_as,
    )


@cache
def builtin_profile(name: str) -> Profile:
    table = builtin_table(name)
    read_as = ReadAs(
        format="builtin",
        compression=None,
        encoding=None,
        delimiter=None,
        decimal=None,
        header=None,
        sheet=None,
        skipped_lines=0,
        missing_values=[],
        date_formats={},
        types={column.name: column.type for column in table.columns},
    )
    return profile(table, read_as)


def shown_spellings(merged: dict[str, str]) -> dict[str, str]:
    first = sorted(merged.items())[:SHOWN_TEXTS]
    return {str(_shown(spelling)): str(_shown(kept)) for spelling, kept in first}


def shown_notes(notes: list[str]) -> list[str]:
    return [str(_shown(note)) for note in notes[:SHOWN_TEXTS]]


def _column_profile(column: Column) -> ColumnProfile:
    missing = column.missing()
    n_missing = int(np.count_nonzero(missing))
    if column.levels is None:
        # Dates sort ten times faster as integers, which saves 6% on a file with two columns of them.
        values = column.values.view(np.int64) if column.type == "datetime" else column.values
        present = np.sort(values[~missing] if n_missing else values)
        n_unique = int(np.count_nonzero(present[1:] != present[:-1])) + min(len(present), 1)
    else:
        n_unique = len(column.levels)
    return ColumnProfile(
        name=column.name, type=column.type, n_missing=n_missing, n_unique=n_unique, warning=column.ambiguity
    )


def _shown(cell: Cell) -> Cell:
    if isinstance(cell, float) and math.isinf(cell):
        return str(cell)  # JSON has no infinity, and null would pass for a missing cell.
    if isinstance(cell, str) and len(cell) > PREVIEW_CHARACTERS:
        return cell[:PREVIEW_CHARACTERS] + "..."
    return cell
