"""Excel workbooks, xlsx and xls."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from foldwise.errors import InvalidDataError, InvalidRequestError, quoted, suggestion
from foldwise.schemas.data import ReadingOptions
from foldwise.settings import MIB, Limits
from foldwise.tables.readers.grid import tidy
from foldwise.tables.readers.header import HEAD_ROWS, TextRow, find_start
from foldwise.tables.readers.json.records import cell_text, json_column
from foldwise.tables.readers.parsed import ParsedFile, check_unpacked
from foldwise.tables.table import check_size, loose

# A cell that holds something, as opposed to <c r="A1" s="2"/>, which only has a style.
_FILLED_CELL = re.compile(
    rb"""<(?:\w{1,20}:)?c\s[^<>]{0,200}?\br=["']([A-Z]{1,7})(\d{1,10})["'][^<>/]{0,200}>"""
)
_BYTES_PER_CELL = 32
"""What the reader sets aside for every cell between a sheet's corners, filled or not."""


def read_workbook(path: Path, kind: str, options: ReadingOptions, limits: Limits) -> ParsedFile:
    with _refusing_damage():
        if kind == "xlsx":
            _check_archive(path, limits)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheet = _named_sheet(book, options.sheet) if options.sheet else _first_table(book)
            check_size(sheet.height - 1, sheet.width, limits)
            rows: list[list[Any]] = sheet.to_python(preserve_errors=True, empty_as_none=True)
    rows = [[cell.value if isinstance(cell, CellError) else cell for cell in row] for row in rows]
    records = (TextRow(line, [cell_text(cell) or "" for cell in row]) for line, row in enumerate(rows, 1))
    layout = find_start(list(islice((each for each in records if each.filled), HEAD_ROWS)), options.header)
    body = zip(*rows[layout.body[0].line - 1 :], strict=True)
    columns = [pa.chunked_array([json_column(list(cells)).array]) for cells in body]
    untyped = tidy(layout.header.cells if layout.header else None, columns, point_is_usual=False)
    header = layout.header is not None
    skipped = (sheet.end[0] + 1 if sheet.end else 0) - untyped.n_rows - header
    return ParsedFile(kind, untyped, header=header, sheet=sheet.name, skipped_lines=skipped)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    damage = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)
    try:
        yield
    except BaseException as error:
        # A panic in the Rust reader is no Exception, and its class cannot be imported.
        if isinstance(error, damage) or type(error).__name__ == "PanicException":
            raise InvalidDataError(
                "The file is no readable workbook: it is damaged, has a password, or is an archive of other "
                "files. Save it again as xlsx, or upload the table itself."
            ) from None
        raise


def _check_archive(path: Path, limits: Limits) -> None:
    """Refuse what would unpack past the limit, before the reader, which would abort, allocates it."""
    with zipfile.ZipFile(path) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()), limits)
        for member in archive.infolist():
            # Reading a member to its end also fails if it is longer than it claims.
            with archive.open(member) as content:
                n_rows, n_columns = _extent(content)
            check_unpacked(n_rows * n_columns * _BYTES_PER_CELL, limits)


def _extent(content: IO[bytes]) -> tuple[int, int]:
    n_rows, columns, tail = 0, {b""}, b""
    while chunk := content.read(MIB):
        if cells := _FILLED_CELL.findall(tail + chunk):
            letters, rows = zip(*cells, strict=True)
            n_rows, columns = max(n_rows, *map(int, set(rows))), columns.union(letters)
        tail = chunk[-512:]
    last = max(columns, key=lambda letters: (len(letters), letters))
    return n_rows, sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(last)))


def _named_sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    fitting = [each for each in book.sheet_names if loose(each) == loose(name)]
    if not fitting:
        hint = (
            suggestion(name, book.sheet_names) or f" It has {', '.join(map(quoted, book.sheet_names[:10]))}."
        )
        raise InvalidRequestError(f"The workbook has no sheet {quoted(name)}.{hint}", pointer="/sheet")
    return book.get_sheet_by_name(name if name in fitting else fitting[0], load_merged_cells=False)


def _first_table(book: CalamineWorkbook) -> CalamineSheet:
    """The first visible sheet with rows and columns. Failing that the longest, since notes are short."""
    others = []
    for entry in book.sheets_metadata:
        if entry.typ == SheetTypeEnum.WorkSheet and entry.visible == SheetVisibleEnum.Visible:
            sheet = book.get_sheet_by_name(entry.name, load_merged_cells=False)
            if sheet.height > 1 and sheet.width > 1:
                return sheet
            others.append(sheet)
    if not others:
        raise InvalidDataError("The workbook has no visible worksheet. Name one in `sheet`.")
    return max(others, key=lambda sheet: sheet.height)
