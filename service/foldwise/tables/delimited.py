"""Delimited text to columns of text.

Arrow reads regular files. It is lenient about quotes and knows no line numbers, so any other file is
read row by row, which either copes with it or says which line is at fault.
"""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from foldwise.errors import InvalidDataError
from foldwise.schemas.data import ReadingOptions
from foldwise.settings import MIB, Limits
from foldwise.tables.dialect import choose_delimiter, head_records, read_records
from foldwise.tables.grid import columns_of, filled, tidy
from foldwise.tables.layout import Layout, Record, find_layout
from foldwise.tables.source import Source
from foldwise.tables.table import check_size

_LINE_END = re.compile(rb"\r\n?|\n")


def read_delimited(text: bytes, options: ReadingOptions, limits: Limits) -> Source:
    delimiter = choose_delimiter(text, options.delimiter)
    head = head_records(text, delimiter)
    check_size(1, max((len(record.cells) for record in head), default=0), limits)
    _check_head_quotes(text, head, delimiter)
    layout = find_layout(head, options.header)
    width, first_line = _width(layout), layout.body[0].line
    columns = _read_regular(text, delimiter, first_line, width, limits) or columns_of(
        _even_rows(text, delimiter, layout, width), width, limits
    )
    if layout.header and any(filled(cells).any() for cells in columns[len(layout.header.cells) :]):
        raise _ragged(layout.body[0], layout.header)
    names = layout.header.cells if layout.header else None
    n_rows = _count_rows(text, columns, names)
    # Where commas separate the cells, a point is the decimal mark. Elsewhere it may mark thousands.
    untyped = tidy(names, columns, point_is_usual=delimiter not in ";\t")
    return Source(
        "delimited",
        untyped,
        delimiter="tab" if delimiter == "\t" else delimiter,
        header=names is not None,
        skipped_lines=n_rows - untyped.n_rows,
    )


def _count_rows(text: bytes, columns: list[pa.ChunkedArray], names: list[str] | None) -> int:
    """The file's lines, other than the header and those that continue a quoted cell."""
    n_lines = _count_lines(text) - (names is not None)
    if n_lines > len(columns[0]) and b'"' in text:
        for cells in (*columns, pa.array(names or [""])):
            n_lines -= pc.sum(pc.count_substring_regex(cells, _LINE_END.pattern), min_count=0).as_py()
    return n_lines


def _count_lines(text: bytes) -> int:
    """As len(text.splitlines()), without the copies, and several times faster than bytes.count."""
    codes, n_lines = np.frombuffer(text, np.uint8), 1
    for start in range(0, len(codes), MIB):
        block = codes[start : start + MIB + 1]
        ends_line = (block[:-1] == ord("\n")) | ((block[:-1] == ord("\r")) & (block[1:] != ord("\n")))
        n_lines += int(np.count_nonzero(ends_line))
    return n_lines


def _check_head_quotes(text: bytes, head: list[Record], delimiter: str) -> None:
    """The head was read leniently, and rows that a stray quote swallowed could pass for a title."""
    if any("\n" in cell or "\r" in cell for record in head for cell in record.cells):
        for record in read_records(text, delimiter, 1):
            if record.line >= head[-1].line:
                break


def _width(layout: Layout) -> int:
    """The header's width, unless the data rows all differ from it by a separator at the line's end."""
    widths = {len(record.cells) for record in layout.body}
    if layout.header is None:
        return len(layout.body[0].cells)
    width = widths.pop()
    fits = not widths and not any(map(str.strip, layout.header.cells[width:]))
    return width if fits else len(layout.header.cells)


def _even_rows(text: bytes, delimiter: str, layout: Layout, width: int) -> Iterator[list[str]]:
    model = layout.header if layout.header and len(layout.header.cells) == width else layout.body[0]
    for record in read_records(text, delimiter, layout.body[0].line):
        if len(record.cells) == width:
            yield record.cells
        elif record.filled:
            raise _ragged(record, model)


def _ragged(record: Record, model: Record) -> InvalidDataError:
    return InvalidDataError(
        f"Line {record.line} has {len(record.cells)} cells, but line {model.line} has {len(model.cells)}. "
        "Quote any cell that holds the delimiter, remove lines that are not data, or set `delimiter`."
    )


def _read_regular(
    text: bytes, delimiter: str, first_line: int, width: int, limits: Limits
) -> list[pa.ChunkedArray] | None:
    start = max((end.end() for end in islice(_LINE_END.finditer(text), first_line - 1)), default=0)
    body = pa.py_buffer(text)[start:]
    has_quotes = text.find(b'"', start) >= 0
    if len(delimiter.encode()) > 1 or (has_quotes and not _quotes_are_regular(body, delimiter)):
        return None
    names = [str(index) for index in range(width)]
    reading = csv.ReadOptions(use_threads=False, block_size=max(MIB, 1024 * width), column_names=names)
    parsing = csv.ParseOptions(delimiter=delimiter, newlines_in_values=has_quotes)
    converting = csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
        check_utf8=False,
    )
    batches, n_rows = [], 0
    try:
        with csv.open_csv(pa.BufferReader(body), reading, parsing, converting) as reader:
            for batch in reader:
                n_rows += batch.num_rows
                check_size(n_rows, width, limits)
                batches.append(batch)
    except pa.ArrowInvalid:
        return None
    return list(pa.Table.from_batches(batches).columns)


def _quotes_are_regular(body: pa.Buffer, delimiter: str) -> bool:
    """Whether every cell that opens with a quote opens with no padding and ends with its closing quote."""
    end = rf"\x{ord(delimiter):02x}\r\n"
    cell = rf'(?:"(?:[^"]|"")*"| *(?:[^" {end}][^{end}]*)?)'
    offsets = pa.array([0, body.size], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, body])
    return bool(pc.match_substring_regex(whole, rf"\A{cell}(?:[{end}]{cell})*\z")[0].as_py())
