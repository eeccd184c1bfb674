"""Delimited text to columns of text. An irregular file is read row by row, to cope or to name the line."""

import re
from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from foldwise.errors import InvalidDataError
from foldwise.schemas.data import ReadingOptions
from foldwise.settings import Limits
from foldwise.tables.readers.csv.dialect import choose_delimiter, head_records, read_records
from foldwise.tables.readers.csv.fast import read_fast
from foldwise.tables.readers.grid import columns_of, filled, tidy
from foldwise.tables.readers.header import TableStart, TextRow, find_start
from foldwise.tables.readers.parsed import ParsedFile
from foldwise.tables.table import check_size

_LINE_END = re.compile(rb"\r\n?|\n")


def read_delimited(text: bytes, options: ReadingOptions, limits: Limits) -> ParsedFile:
    delimiter = choose_delimiter(text, options.delimiter)
    head = head_records(text, delimiter)
    check_size(1, max((len(record.cells) for record in head), default=0), limits)
    _check_head_quotes(text, head, delimiter)
    layout = find_start(head, options.header)
    width, first_line = _width(layout), layout.body[0].line
    start = max((end.end() for end in islice(_LINE_END.finditer(text), first_line - 1)), default=0)
    columns = read_fast(text, start, delimiter, width, limits) or columns_of(
        _even_rows(text, delimiter, layout, width), width, limits
    )
    if layout.header and any(filled(cells).any() for cells in columns[len(layout.header.cells) :]):
        raise InvalidDataError(
            f"Line {first_line} has {width} cells, but the header in line {layout.header.line} has "
            f"{len(layout.header.cells)}. If each row begins with its name, as R writes them, add a name for "
            "that column at the header's start. Or quote any cell that holds the delimiter."
        )
    names = layout.header.cells if layout.header else None
    n_rows = _count_rows(text, columns, names)
    # Where commas separate the cells, a point is the decimal mark. Elsewhere it may mark thousands.
    untyped = tidy(names, columns, point_is_usual=delimiter not in ";\t")
    return ParsedFile(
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
    """As len(text.splitlines()), without the copies."""
    lone_returns = text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0
    return text.count(b"\n") + lone_returns + (not text.endswith((b"\n", b"\r")))


def _check_head_quotes(text: bytes, head: list[TextRow], delimiter: str) -> None:
    """Refuse a stray quote in the first rows, where the rows that it swallowed could pass for a title."""
    if any("\n" in cell or "\r" in cell for record in head for cell in record.cells):
        for record in read_records(text, delimiter, 1):
            if record.line >= head[-1].line:
                break


def _width(layout: TableStart) -> int:
    """The header's width, unless the data rows all differ from it by a separator at the line's end."""
    widths = {len(record.cells) for record in layout.body}
    if layout.header is None:
        return len(layout.body[0].cells)
    width = widths.pop()
    fits = not widths and not any(map(str.strip, layout.header.cells[width:]))
    return width if fits else len(layout.header.cells)


def _even_rows(text: bytes, delimiter: str, layout: TableStart, width: int) -> Iterator[list[str]]:
    model = layout.header if layout.header and len(layout.header.cells) == width else layout.body[0]
    for record in read_records(text, delimiter, layout.body[0].line):
        if len(record.cells) == width:
            yield record.cells
        elif record.filled:
            raise _ragged(record, model)


def _ragged(record: TextRow, model: TextRow) -> InvalidDataError:
    return InvalidDataError(
        f"Line {record.line} has {len(record.cells)} cells, but line {model.line} has {len(model.cells)}. "
        "Quote any cell that holds the delimiter, remove lines that are not data, or set `delimiter`."
    )
