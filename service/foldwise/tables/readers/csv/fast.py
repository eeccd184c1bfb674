"""The fast way through delimited text: Arrow reads a regular file, in pieces side by side.

Arrow is lenient about quotes and knows no line numbers, so any other file is left to be read row by row.
"""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from foldwise.settings import MIB, Limits
from foldwise.tables.readers.csv.dialect import Dialect
from foldwise.tables.table import check_size
from foldwise.tables.threads import thread_map

PIECE_BYTES = 2 * MIB
_BYTES_PER_CELL = 8


def read_fast(
    text: bytes, start: int, dialect: Dialect, width: int, limits: Limits
) -> list[pa.ChunkedArray] | None:
    """The columns of the rows from byte `start` on. None unless all are `width` wide and well quoted."""
    if len(dialect.delimiter.encode()) > 1:
        return None
    read = partial(_read_piece, text, dialect, width)
    pieces = list(_pieces(text, start, width))
    tables: list[pa.Table] = []
    n_rows = 0
    with thread_map(len(text) // _BYTES_PER_CELL) as each:
        for table in each(read, pieces):
            if table is None:
                break
            tables.append(table)
            n_rows += table.num_rows
            check_size(n_rows, width, limits)
    if len(tables) < len(pieces):
        # A piece that ends inside a quoted cell looks irregular, and puts the later ones out of step.
        rest = read(slice(pieces[len(tables)].start, len(text)))
        if rest is None:
            return None
        check_size(n_rows + rest.num_rows, width, limits)
        tables.append(rest)
    return list(pa.concat_tables(tables).columns)


def _pieces(text: bytes, start: int, width: int) -> Iterator[slice]:
    size = _piece_bytes(width)
    while start < len(text):
        stop = text.find(b"\n", start + size) + 1 or len(text)
        yield slice(start, stop)
        start = stop


def _piece_bytes(width: int) -> int:
    """A piece's size. Each makes an array per column, so small ones take 85% longer at 20,000 columns."""
    return max(PIECE_BYTES, 1024 * width)


def _read_piece(text: bytes, dialect: Dialect, width: int, piece: slice) -> pa.Table | None:
    body = pa.py_buffer(text)[piece]
    has_quotes = dialect.quote is not None and text.find(dialect.quote.encode(), piece.start, piece.stop) >= 0
    if has_quotes and not _quotes_are_regular(body, dialect):
        return None
    names = [str(index) for index in range(width)]
    reading = csv.ReadOptions(use_threads=False, block_size=2 * _piece_bytes(width), column_names=names)
    parsing = csv.ParseOptions(
        delimiter=dialect.delimiter, quote_char=dialect.quote or False, newlines_in_values=has_quotes
    )
    converting = csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
        check_utf8=False,
    )
    try:
        return csv.read_csv(pa.BufferReader(body), reading, parsing, converting)
    except pa.ArrowInvalid:
        return None


def _quotes_are_regular(body: pa.Buffer, dialect: Dialect) -> bool:
    """Whether every cell that opens with a quote opens with no padding and ends with its closing quote."""
    end = rf"\x{ord(dialect.delimiter):02x}\r\n"
    quote = rf"\x{ord(dialect.quote or ' '):02x}"
    cell = rf"(?:{quote}(?:[^{quote}]|{quote}{quote})*{quote}| *(?:[^{quote} {end}][^{end}]*)?)"
    offsets = pa.array([0, body.size], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, body])
    return bool(pc.match_substring_regex(whole, rf"\A{cell}(?:[{end}]{cell})*\z")[0].as_py())
