"""Where the table begins among a file's first rows, and whether it begins with column names."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from foldwise.errors import InvalidDataError
from foldwise.tables.inference import numerals
from foldwise.tables.inference.dates import DATE_LIKE
from foldwise.tables.inference.texts import MARKERS

HEAD_ROWS = 200
"""How many rows the start of a table is judged from."""

_JUDGED_ROWS = 20
_NUMBER = re.compile(rf"[$€£(]?(?:{numerals.pattern('.')}|{numerals.pattern(',')})[%)]?")
CellKind = Literal["missing", "number", "date", "boolean", "word"]


class TextRow(NamedTuple):
    """A row that is not blank, and the number of the line that it begins on."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in map(str.strip, self.cells) if cell]

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("#") and self.cells[0] != "#"


@dataclass(frozen=True)
class TableStart:
    """A table's row of names, if it has one, and its first data rows."""

    header: TextRow | None
    body: list[TextRow]


def kind_of(cell: str) -> CellKind:
    text = cell.strip()
    if not text or text in MARKERS:
        return "missing"
    if len(text) > 64:
        return "word"
    if _NUMBER.fullmatch(text):
        return "number"
    if DATE_LIKE.fullmatch(text):
        return "date"
    return "boolean" if text.lower() in ("true", "false") else "word"


def usual_width(records: Sequence[TextRow]) -> int:
    """The commonest number of cells. Of equally common ones the largest, since titles are short."""
    rows = [record for record in records if not record.is_comment] or records
    counts = Counter(len(record.cells) for record in rows)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def find_start(records: list[TextRow], header: bool | None) -> TableStart:
    records = _uncommented(records) if header is not False else records
    start = _table_start(records, header) if records else 0
    rows = records[start:]
    if header is None and rows:
        evidence = _header_evidence(rows)
        header = not _recurs_below(rows) if evidence is None else evidence
    body = rows[1:] if header else rows
    if not body:
        raise InvalidDataError(
            "The file has no data rows. If its only line is data and not column names, set `header` to false."
        )
    return TableStart(rows[0] if header else None, body)


def _uncommented(records: list[TextRow]) -> list[TextRow]:
    """The rows without the `#` that NumPy writes before a header, where it reads as one more cell."""
    if len(records) < 2 or records[0].cells[0] != "#":
        return records
    unmarked = [TextRow(records[0].line, records[0].cells[1:]), *records[1:]]
    even = len({len(record.cells) for record in unmarked}) == 1
    return unmarked if even and _header_evidence(unmarked) else records


def _table_start(records: list[TextRow], header: bool | None) -> int:
    """Skip what could be titles if column names clearly follow. Otherwise, only what cannot be data."""
    width = usual_width(records)
    full = [record.cells for record in records if len(record.cells) == width]
    n_used = sum(any(map(str.strip, column)) for column in zip(*full, strict=True))
    cautious = 0
    for index, (record, following) in enumerate(pairwise(records)):
        misfit = len(record.cells) != width
        set_apart = following.line > record.line + 1
        sparse = 2 * len(record.filled) <= n_used
        title = sparse and len(record.filled) == 1 and kind_of(record.filled[0]) == "word"
        comment = record.is_comment and (misfit or (title and record.cells[0].startswith("# ")))
        if not (sparse or comment or (misfit and set_apart)):
            break
        if comment or (title and set_apart):
            cautious = index + 1
    else:
        index = len(records) - 1
    return index if header is not False and _header_evidence(records[index:]) else cautious


def _header_evidence(rows: list[TextRow]) -> bool | None:
    """Whether the first row differs in kind from the numbers and dates below. None if all are words."""
    first, below = rows[0].cells, [row.cells for row in rows[1 : 1 + _JUDGED_ROWS]]
    unlike = alike = unnamed = 0
    for index, cell in enumerate(first[:500]):
        kinds = [kind_of(row[index]) for row in below if index < len(row)]
        present = [kind for kind in kinds if kind != "missing"]
        usual = Counter(present).most_common(1)[0][0] if present else "word"
        if usual != "word" and kind_of(cell) == "missing":
            unnamed += index > 0  # pandas leaves its column of row numbers unnamed.
        elif usual != "word":
            unlike += kind_of(cell) != usual
            alike += kind_of(cell) == usual
    if not unlike and not alike:
        return False if unnamed else None
    if unlike >= alike or (unlike and _are_increasing(_numbers_in(first))):
        return True
    return _counts_up(first) and not any(map(_counts_up, below))


def _numbers_in(cells: list[str]) -> list[float]:
    return [float(cell) for cell in cells if re.fullmatch(r" *-?[0-9]+(\.[0-9]+)? *", cell)]


def _are_increasing(numbers: list[float]) -> bool:
    return all(earlier < later for earlier, later in pairwise(numbers))


def _counts_up(cells: list[str]) -> bool:
    """Whether the numbers look like names: years, positions from 0, or a long run in even steps."""
    numbers = _numbers_in(cells)
    if len(numbers) < 2 or not _are_increasing(numbers):
        return False
    if all(number.is_integer() and 1900 <= number <= 2100 for number in numbers):
        return True
    steps = {round(later - earlier, 9) for earlier, later in pairwise(numbers)}
    return len(steps) == 1 and (numbers[:3] == [0, 1, 2] or len(numbers) >= 5)


def _recurs_below(rows: list[TextRow]) -> bool:
    """Whether most cells of the first row come again in their columns, as data does and names do not."""
    first = rows[0].cells
    below = [row.cells for row in rows[1:] if len(row.cells) == len(first)]
    if len(first) > 1:
        below = [cells for cells in below if cells != first]  # A repeated header is reported later.
    again = sum(cell in column for cell, column in zip(first, zip(*below, strict=True), strict=False))
    return 2 * again > len(first)
