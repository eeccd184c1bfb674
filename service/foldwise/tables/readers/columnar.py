"""Parquet and Feather files, whose columns have types of their own."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from foldwise.errors import InvalidDataError, quoted
from foldwise.schemas.data import UNTYPED
from foldwise.settings import Limits
from foldwise.tables.inference.table import UntypedTable
from foldwise.tables.readers.grid import handed_over
from foldwise.tables.readers.parsed import ParsedFile, check_unpacked
from foldwise.tables.table import check_size

_PANDAS_ROW_NUMBERS = re.compile(r"__index_level_\d+__")
_VALUE_BYTES = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4, "BYTE_ARRAY": 4, "INT64": 8, "DOUBLE": 8, "INT96": 12}


def read_columnar(path: Path, kind: str, limits: Limits) -> ParsedFile:
    try:
        with pa.OSFile(str(path)) as file:
            table = (_read_parquet if kind == "parquet" else _read_feather)(file, limits)
        table.validate(full=True)
        return from_arrow(kind, table)
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, ValueError):
        raise InvalidDataError(
            f"The {kind.capitalize()} file is damaged, cut short or encrypted. Export it again."
        ) from None


def from_arrow(kind: str, table: pa.Table) -> ParsedFile:
    kept = [index for index, name in enumerate(table.column_names) if not _PANDAS_ROW_NUMBERS.fullmatch(name)]
    table, categories = table.select(kept), _pandas_categories(table.schema)
    typed = [field for field in table.schema if UNTYPED not in (field.metadata or {})]
    texts = {field.name for field in typed if field.name in categories or _is_text(field.type)}
    columns = list(map(_plain, table.column_names, table.columns))
    return ParsedFile(
        kind, UntypedTable(table.column_names, handed_over(columns), table.num_rows, texts=texts)
    )


def _pandas_categories(schema: pa.Schema) -> list[str]:
    """The columns that were categories in pandas. Parquet stores a category of numbers as plain numbers."""
    try:
        return [
            each["field_name"]
            for each in schema.pandas_metadata["columns"]
            if each["pandas_type"] == "categorical"
        ]
    except (TypeError, KeyError, ValueError):
        return []


def _is_text(kind: pa.DataType) -> bool:
    texts = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())
    return pa.types.is_dictionary(kind) or kind in texts


def _read_parquet(file: pa.NativeFile, limits: Limits) -> pa.Table:
    metadata = pq.read_metadata(file)
    check_size(metadata.num_rows, metadata.num_columns, limits)
    check_unpacked(_unpacked_bytes(metadata), limits)
    # As a dictionary, one long text that fills a million rows is unpacked once.
    every = list(range(metadata.num_columns))
    # In nanoseconds, the default, Spark's 9999-12-31 would wrap round to 1816.
    reader = pq.ParquetFile(file, metadata=metadata, read_dictionary=every, coerce_int96_timestamp_unit="us")
    return reader.read(use_threads=False)


def _read_feather(file: pa.NativeFile, limits: Limits) -> pa.Table:
    reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
    batches, n_rows, n_bytes = [], 0, 0
    for batch in map(reader.get_batch, range(reader.num_record_batches)):
        batch.validate()
        n_rows += batch.num_rows
        # Batches share their dictionaries.
        n_bytes += sum(
            (each.indices if pa.types.is_dictionary(each.type) else each).nbytes for each in batch.columns
        )
        check_size(n_rows, batch.num_columns, limits)
        check_unpacked(n_bytes, limits)
        batches.append(batch)
    return pa.Table.from_batches(batches, reader.schema)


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
        return cells if kind == pa.float32() else cells.cast(pa.float64())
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
