"""Delimited text to columns of text. An irregular file is read row by row, to cope or to name the line."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.errors import InvalidDataError, quoted
from foldwise.schemas.data import ReadingOptions
from foldwise.settings import MIB, Limits
from foldwise.tables.readers.csv.dialect import (
    LINE_END,
    Dialect,
    choose_dialect,
    head_records,
    line_offset,
    read_records,
)
from foldwise.tables.readers.csv.edges import with_row_names, without_notes
from foldwise.tables.readers.csv.fast import read_fast
from foldwise.tables.readers.grid import columns_of, filled, tidy
from foldwise.tables.readers.layout.rows import TextRow
from foldwise.tables.readers.layout.start import TableStart, find_start
from foldwise.tables.readers.parsed import ParsedFile
from foldwise.tables.table import check_size


def read_delimited(
    text: bytes, reread: Callable[[], bytes], options: ReadingOptions, limits: Limits
) -> ParsedFile:
    """Read the text. `reread` gives it again if a message needs a row's line, so that it need not be kept."""
    dialect = choose_dialect(text, options)
    head = head_records(text, dialect, options.header_row or 1, options.skip_rows or 0)
    check_size(1, max((len(record.cells) for record in head), default=0), limits)
    _check_head_quotes(text, head, dialect)
    start = find_start(
        head if options.header is False else with_row_names(text, head, dialect), options, "line"
    )
    first_line, n_lines = start.body[0].line, _count_lines(text)
    text, notes = without_notes(text, dialect, start.body)
    columns = _columns(text, dialect, start, limits)
    names = start.header.cells if start.header else None
    n_rows = _count_rows(
        n_lines, dialect.quote is not None and dialect.quote.encode() in text, columns, start
    )
    # Where commas separate the cells, a point is the decimal mark. Elsewhere it may mark thousands.
    untyped = tidy(names, columns, dialect.delimiter not in ";\t", _line_finder(reread, dialect, first_line))
    if first_line + untyped.n_rows == n_lines + 1:
        untyped = replace(untyped, place=lambda row: f"line {first_line + row}")
    return ParsedFile(
        "delimited",
        untyped,
        delimiter="tab" if dialect.delimiter == "\t" else dialect.delimiter,
        skipped_lines=n_rows - untyped.n_rows,
        start=start,
        notes_below=notes,
    )


def _columns(text: bytes, dialect: Dialect, start: TableStart, limits: Limits) -> list[pa.ChunkedArray]:
    width, first = _width(start), start.body[0]
    columns = read_fast(text, line_offset(text, first.line), dialect, width, limits) or columns_of(
        _even_rows(text, dialect, start, width), width, limits
    )
    if start.header and any(filled(cells).any() for cells in columns[len(start.header.cells) :]):
        raise InvalidDataError(
            f"Line {first.line} has {width} cells, but the header in line {start.header.line} has "
            f"{len(start.header.cells)}: {quoted(start.header.text)}. Name every column, quote any cell that "
            "holds the delimiter, or set `header_row` if the names are in another line."
        )
    return columns


def _line_finder(reread: Callable[[], bytes], dialect: Dialect, first_line: int) -> Callable[[int], str]:
    """Names a data row by its line, reading the text no further than the rows that are asked for."""

    def all_lines() -> Iterator[int]:
        yield from (record.line for record in read_records(reread(), dialect, first_line) if record.filled)

    later, lines = all_lines(), list[int]()

    def place(row: int) -> str:
        lines.extend(islice(later, max(0, row + 1 - len(lines))))
        return f"line {lines[row]}" if row < len(lines) else f"row {row}"

    return place


def _count_rows(n_lines: int, has_quotes: bool, columns: list[pa.ChunkedArray], start: TableStart) -> int:
    """The file's lines, other than the header and those that continue a quoted cell."""
    n_rows = n_lines - (start.header is not None) - (start.body[0].line - start.body[0].position)
    if n_lines - start.body[0].line >= len(columns[0]) and has_quotes:
        for cells in columns:
            n_rows -= pc.sum(pc.count_substring_regex(cells, LINE_END.pattern), min_count=0).as_py()
    return n_rows


def _count_lines(text: bytes) -> int:
    """As len(text.splitlines()), without the copies."""
    lone_returns = text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0
    # bytes.count would add 4% to the upload of a large file.
    blocks = np.array_split(np.frombuffer(text, np.uint8), len(text) // MIB + 1)
    return (
        sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)
        + lone_returns
        + (not text.endswith((b"\n", b"\r")))
    )


def _check_head_quotes(text: bytes, head: list[TextRow], dialect: Dialect) -> None:
    """Refuse a stray quote in the first rows, where the rows that it swallowed could pass for a title."""
    if any("\n" in cell or "\r" in cell for record in head for cell in record.cells):
        for record in read_records(text, dialect, head[0].line):
            if record.line >= head[-1].line:
                break


def _width(start: TableStart) -> int:
    """The header's width, unless the data rows all differ from it by a separator at the line's end."""
    widths = {len(record.cells) for record in start.body}
    if start.header is None:
        return len(start.body[0].cells)
    width = widths.pop()
    fits = not widths and not any(map(str.strip, start.header.cells[width:]))
    return width if fits else len(start.header.cells)


def _even_rows(text: bytes, dialect: Dialect, start: TableStart, width: int) -> Iterator[list[str]]:
    model = start.header if start.header and len(start.header.cells) == width else start.body[0]
    for record in read_records(text, dialect, start.body[0].line):
        if len(record.cells) == width:
            yield record.cells
        elif record.filled:
            raise _ragged(record, model)


def _ragged(record: TextRow, model: TextRow) -> InvalidDataError:
    return InvalidDataError(
        f"Line {record.line} has {len(record.cells)} cells, but line {model.line} has {len(model.cells)}. It reads "
        f"{quoted(record.text)}. Quote any cell that holds the delimiter, remove lines that are not data, or "
        "set `delimiter`, `quote`, `header_row` or `skip_rows`."
    )
