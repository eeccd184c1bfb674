"""Parquet files."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from foldwise.errors import InvalidDataError, quoted
from foldwise.settings import Limits
from foldwise.tables.inference.table import UntypedTable
from foldwise.tables.readers.grid import handed_over
from foldwise.tables.readers.parsed import ParsedFile, check_unpacked
from foldwise.tables.table import check_size

_PANDAS_ROW_NUMBERS = re.compile(r"__index_level_\d+__")
_VALUE_BYTES = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4, "BYTE_ARRAY": 4, "INT64": 8, "DOUBLE": 8, "INT96": 12}


def read_parquet(path: Path, limits: Limits) -> ParsedFile:
    try:
        with pa.OSFile(str(path)) as file:
            table = _read(file, limits)
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, ValueError):
        raise InvalidDataError(
            "The Parquet file is damaged, cut short or encrypted. Export it again."
        ) from None
    kept = [index for index, name in enumerate(table.column_names) if not _PANDAS_ROW_NUMBERS.fullmatch(name)]
    table = table.select(kept)
    columns = list(map(_plain, table.column_names, table.columns))
    return ParsedFile("parquet", UntypedTable(table.column_names, handed_over(columns), table.num_rows))


def _read(file: pa.NativeFile, limits: Limits) -> pa.Table:
    metadata = pq.read_metadata(file)
    check_size(metadata.num_rows, metadata.num_columns, limits)
    check_unpacked(_unpacked_bytes(metadata), limits)
    # As a dictionary, one long text that fills a million rows is unpacked once.
    every = list(range(metadata.num_columns))
    table = pq.ParquetFile(file, metadata=metadata, read_dictionary=every).read(use_threads=False)
    table.validate(full=True)
    return table


def _unpacked_bytes(metadata: pq.FileMetaData) -> int:
    """The table's size in memory. Runs of equal values take no room in a file, so rows count too."""
    row_bytes = sum(_VALUE_BYTES.get(column.physical_type, column.length) for column in metadata.schema)
    # Asking a damaged row group about its single columns can abort the process.
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return sum(max(group.total_byte_size, group.num_rows * row_bytes) for group in groups)


def _plain(name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column as numbers, booleans, timestamps or text."""
    kind = cells.type
    if pa.types.is_floating(kind):
        return cells.cast(pa.float64())
    if pa.types.is_date(kind):
        return cells.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(kind):
        return cells.cast(pa.timestamp(kind.unit))  # The values are in UTC, whatever the zone.
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return cells
    try:
        is_dictionary = pa.types.is_dictionary(kind)
        return cells.cast(
            pa.dictionary(pa.int32(), pa.large_string()) if is_dictionary else pa.large_string()
        )
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InvalidDataError(
            f"Column {quoted(name)} holds lists, structures or raw bytes. A cell is a number, text, "
            "a boolean or a date: flatten the column or leave it out."
        ) from None
