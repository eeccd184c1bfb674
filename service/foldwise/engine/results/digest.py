"""The digest by which two evaluations are known to have had the same data."""

import zlib
from hashlib import sha256

import numpy as np
import pyarrow as pa

from foldwise.tables.table import Column, Table


def digest_of(table: Table) -> str:
    """Equal for tables with the same cells in the same rows, however they were sent. This is a stored format."""
    # It guards against mistakes alone, so the cells get the fastest checksum and not a cryptographic hash.
    columns = sorted((column.name, column.type, _checksum(column)) for column in table.columns)
    return sha256(ascii([table.n_rows, columns]).encode()).hexdigest()


def _checksum(column: Column) -> int:
    crc = zlib.crc32(np.ascontiguousarray(column.values).view(np.uint8).data)
    if column.levels is None or not len(column.levels):
        return crc
    levels = column.levels.cast(pa.large_string())
    _, offsets, texts = levels.buffers()
    ends = np.frombuffer(offsets, np.int64, len(levels) + 1, 8 * levels.offset)
    return zlib.crc32(texts[ends[0] : ends[-1]], zlib.crc32(np.diff(ends).data, crc))
