"""How a text file separates its cells, and its rows read one by one with their line numbers."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from foldwise.errors import InvalidDataError, InvalidRequestError
from foldwise.tables.readers.header import HEAD_ROWS, TextRow, kind_of, usual_width

BY_SPACES = ("whitespace", "aligned")
"""The delimiters by which cells end at any run of spaces, or only at two or more, so that they may hold single ones."""

_USUAL = ("\t", ";", "|", ",")
_HEAD_BYTES = 4 << 20
_HEAD_LINES = 10_000
_HEAD_CELLS = 100_000
_HINT = re.compile(rb'"?sep=([!#-~\t])"?[,;\t]*[\r\n]')
_SEPARATOR_INSIDE = re.compile(r"[\t;|,]|\S  +\S")

csv.field_size_limit(2**31 - 1)  # The upload limit already bounds a cell.


def choose_delimiter(text: bytes, given: str | None) -> str:
    if given is not None:
        return _checked(given)
    if hint := _HINT.match(text):
        return hint[1].decode()
    heads = {delimiter: head_records(text, delimiter) for delimiter in (*_USUAL, *BY_SPACES)}
    if _is_one_column_of_numbers(heads[";"]):
        return ";"
    fits = {delimiter: _fit(head, delimiter) for delimiter, head in heads.items()}
    if usual_width(heads["whitespace"]) == usual_width(heads["\t"]):
        fits["whitespace"] = fits["aligned"] = 0  # The gaps are plain tabs.
    best = max(fits, key=fits.__getitem__)
    return best if fits[best] > 0 else ","


def head_records(text: bytes, delimiter: str) -> list[TextRow]:
    """The first rows that are not blank, read leniently: the delimiter may be the wrong one."""
    head: list[TextRow] = []
    n_cells = 0
    cut = io.TextIOWrapper(io.BytesIO(text[:_HEAD_BYTES]), "utf-8", errors="ignore", newline="")
    for record in islice(_records(cut, delimiter, 0, check_quotes=False), _HEAD_LINES):
        if record.filled and not (record.line == 1 and _HINT.match(text)):
            head.append(record)
            n_cells += len(record.cells)
        if len(head) == HEAD_ROWS or (n_cells > _HEAD_CELLS and len(head) > 3):
            return head
    return head[:-1] if len(text) > _HEAD_BYTES and len(head) > 2 else head


def read_records(text: bytes, delimiter: str, first_line: int) -> Iterator[TextRow]:
    """Every row from this line on, blank ones included."""
    with io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="") as lines:
        for _ in range(first_line - 1):
            lines.readline()
        yield from _records(lines, delimiter, first_line - 1, check_quotes=True)


def _records(lines: Iterable[str], delimiter: str, n_read: int, check_quotes: bool) -> Iterator[TextRow]:
    if delimiter in BY_SPACES:
        gap, delimiter = (r"[ \t]+", " ") if delimiter == "whitespace" else (r"[ \t]{2,}|\t", "\t")
        lines = (re.sub(gap, delimiter, line.strip()) + "\n" for line in lines)
    taken: list[str] = []
    for cells in csv.reader(_noting(lines, taken), delimiter=delimiter, skipinitialspace=delimiter != " "):
        if check_quotes and (len(taken) > 1 or (cells and cells[-1].endswith(("\n", "\r")))):
            _check_quotes(taken, delimiter, n_read + 1)
        yield TextRow(n_read + 1, cells)
        n_read += len(taken)
        taken.clear()


def _noting(lines: Iterable[str], taken: list[str]) -> Iterator[str]:
    for line in lines:
        taken.append(line)
        yield line


def _check_quotes(lines: list[str], delimiter: str, line: int) -> None:
    """Refuse a stray quote in a row of several lines, since it swallows rows. Within a line it is harmless."""
    try:
        next(csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=True))
    except csv.Error:
        raise InvalidDataError(
            f"A quote that opens a cell on line {line} is not closed at the end of a cell. Close it, or "
            'quote the whole cell and double the quote inside ("").'
        ) from None


def _checked(given: str) -> str:
    delimiter = {"tab": "\t", "\\t": "\t", " ": "whitespace"}.get(given, given)
    if delimiter in BY_SPACES or (len(delimiter) == 1 and delimiter not in '"\r\n\0'):
        return delimiter
    raise InvalidRequestError(
        "`delimiter` must be one character other than a quote or a line end, or else `tab`, `whitespace` "
        "or `aligned`.",
        pointer="/delimiter",
    )


def _is_one_column_of_numbers(head: list[TextRow]) -> bool:
    """Whether this is a name above numbers such as 1,5, whose commas separate nothing."""
    if len(head) < 2 or any(len(record.cells) > 1 for record in head):
        return False
    kinds = {kind_of(record.cells[0]) for record in head[1:]}
    name, *commas = ("," in record.cells[0] for record in head)
    return not name and any(commas) and kinds <= {"number", "missing"}


def _fit(head: list[TextRow], delimiter: str) -> float:
    """How evenly a delimiter cuts the rows, and how few separators it leaves inside the cells."""
    rows = [record for record in head if not record.is_comment] or head
    width = usual_width(rows)
    if width < 2:
        return 0
    even = [record for record in rows if len(record.cells) == width]
    cells = [cell for record in even[:20] for cell in record.filled[:50]]
    kinds = [kind_of(cell) for cell in cells]
    left = sum(
        kind == "word" and bool(_SEPARATOR_INSIDE.search(cell))
        for cell, kind in zip(cells, kinds, strict=True)
    )
    evenness, cleanness = len(even) / len(rows), 1 - left / len(cells)
    # Any sentence splits at its spaces, so those count only where they set numbers apart.
    if delimiter in BY_SPACES and (cleanness < 0.9 or "number" not in kinds or _has_one_name(rows)):
        return 0
    return evenness + cleanness / 4


def _has_one_name(rows: list[TextRow]) -> bool:
    return len(rows[0].cells) == 1 and rows[1].line == rows[0].line + 1
