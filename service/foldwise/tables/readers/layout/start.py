"""Where the table begins among a file's first rows, and whether it begins with column names."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from foldwise.errors import InvalidDataError, InvalidRequestError, quoted
from foldwise.schemas.data import ReadingOptions
from foldwise.tables.readers.layout.rows import (
    TextRow,
    are_increasing,
    counts_up,
    kind_of,
    numbers_in,
    used_columns,
    usual_width,
)
from foldwise.tables.readers.layout.stacked import StackedHeader, joined

_JUDGED_ROWS = 20


@dataclass(frozen=True)
class TableStart:
    """A table's row of names, if it has one, and its first data rows."""

    header: TextRow | None
    body: list[TextRow]
    skip_rows: int
    notes: list[TextRow]
    """The other rows above the data."""


def find_start(records: list[TextRow], options: ReadingOptions, noun: str) -> TableStart:
    """Find the table among the first rows that are not blank, from `header_row` on. `noun` names a row."""
    if options.header_row and (not records or records[0].line != options.header_row):
        raise InvalidRequestError(
            f"`header_row` is {options.header_row}, but that {noun} is blank or past the end. Count from 1.",
            pointer="/header_row",
        )
    header, skip = None, options.skip_rows or 0
    if options.header is False:
        rows = [record for record in records if record.position > skip]
        body = rows[_table_start(rows, False) :] if rows else []
    else:
        rows = records if options.header_row else _uncommented(records)
        start = 0 if options.header_row or not rows else _table_start(rows, options.header)
        header, skip = _header(rows, start, options, noun) if rows else (None, 0)
        last = header.position + skip if header else skip
        body = [row for row in rows[start:] if row.position > last]
    if not body:
        fix = (
            "Lower `skip_rows`."
            if skip
            else "If its only line is data and not column names, set `header` to false."
        )
        raise InvalidDataError(f"The file has no data rows. {fix}")
    notes = [row for row in records if row.line < body[0].line and not (header and row.line == header.line)]
    return TableStart(header, body, skip, notes)


def _header(
    records: list[TextRow], start: int, options: ReadingOptions, noun: str
) -> tuple[TextRow | None, int]:
    """The row of names, and how many rows under it are no data."""
    rows, told = records[start:], bool(options.header or options.header_row)
    evidence, stack = _header_evidence(rows), StackedHeader(rows, options.missing_values or ())
    stacked = len(stack.rows) > 1 and (evidence is not False or rows[0].is_apart_from(rows[1]))
    if not (told or stacked or (not _recurs_below(rows) if evidence is None else evidence)):
        return None, options.skip_rows or 0
    header, labels = stack.header(is_first=bool(options.header_row)), stack.rows
    if len(labels) == 1 and not options.header_row and stack.may_name_words():
        header, labels = rows[1] if len(rows[0].filled) == 1 else None, rows[:2]
    if header is None and options.skip_rows is None:
        raise _unclear(labels, noun)
    header = header or rows[0]
    above = records[start - 1] if start else None
    if above and len(above.filled) > 1 and not above.is_comment and not above.is_apart_from(header):
        header = joined([above, header])
    return header, labels[-1].position - header.position if options.skip_rows is None else options.skip_rows


def _unclear(rows: list[TextRow], noun: str) -> InvalidDataError:
    shown = "; ".join(f"{noun} {row.line} is {quoted(row.text)}" for row in rows)
    first, last = rows[0], rows[-1]
    return InvalidDataError(
        f"More than one row could hold the column names: {shown}. Set `header_row` to the one that does, and "
        f"`skip_rows` to the number of rows under it that are no data: {first.line} and "
        f"{last.position - first.position}, say, or {last.line} and 0. If the second row is data, set "
        "`skip_rows` to 0.",
        pointer="/header_row",
        code="ambiguous_data",
    )


def _uncommented(records: list[TextRow]) -> list[TextRow]:
    """The rows without the `#` that NumPy writes before a header, where it reads as one more cell."""
    if len(records) < 2 or records[0].cells[0] != "#":
        return records
    unmarked = [records[0]._replace(cells=records[0].cells[1:]), *records[1:]]
    even = len({len(record.cells) for record in unmarked}) == 1
    return unmarked if even and _header_evidence(unmarked) else records


def _table_start(records: list[TextRow], header: bool | None) -> int:
    """Skip what could be titles if column names clearly follow. Otherwise, only what cannot be data."""
    width, n_used = usual_width(records), len(used_columns(records))
    cautious = 0
    for index, (record, following) in enumerate(pairwise(records)):
        misfit = len(record.cells) != width
        set_apart = record.is_apart_from(following)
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
    if unlike >= alike or (unlike and are_increasing(numbers_in(first))):
        return True
    return counts_up(first) and not any(map(counts_up, below))


def _recurs_below(rows: list[TextRow]) -> bool:
    """Whether most cells of the first row come again in their columns, as data does and names do not."""
    first = rows[0].cells
    below = [row.cells for row in rows[1:] if len(row.cells) == len(first)]
    if len(first) > 1:
        below = [cells for cells in below if cells != first]  # A repeated header is reported later.
    again = sum(cell in column for cell, column in zip(first, zip(*below, strict=True), strict=False))
    return 2 * again > len(first)
