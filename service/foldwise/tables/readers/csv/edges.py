"""Two things at the edges of delimited text that make its lines uneven: R's row names, and notes below."""

from foldwise.tables.readers.csv.dialect import Dialect, line_offset, split_lines
from foldwise.tables.readers.layout.notes import TAIL_ROWS, notes_below
from foldwise.tables.readers.layout.rows import TextRow

_TAIL_BYTES = 20_000


def with_row_names(text: bytes, head: list[TextRow], dialect: Dialect) -> list[TextRow]:
    """The first rows, with a blank name put first in a header that R left one name short."""
    at = next((index for index, record in enumerate(head) if not record.is_comment), len(head))
    if len(head) < at + 2:
        return head
    header, body = head[at], head[at + 1 :]
    names = [row.cells[0] for row in body]
    short = {len(row.cells) for row in body} == {len(header.cells) + 1} and any(
        row.cells[-1].strip() for row in body
    )
    if not short or len(set(names)) < len(names) or header.is_apart_from(body[0]):
        return head
    # A delimiter inside a cell of every row, such as a decimal comma, also makes the header look short.
    is_quoted = all(text.startswith(b'"', line_offset(text, row.line)) for row in (header, body[0]))
    numbered = dialect.delimiter != "," and names == [str(number + 1) for number in range(len(names))]
    if is_quoted or numbered or (dialect.delimiter == "\t" and len(header.cells) > 1):
        return [*head[:at], header._replace(cells=["", *header.cells]), *body]
    return head


def without_notes(text: bytes, dialect: Dialect, body: list[TextRow]) -> tuple[bytes, list[TextRow]]:
    """The text up to the notes under its table, and those notes."""
    start = max(line_offset(text, body[0].line), len(text) - _TAIL_BYTES)
    lines = text[start:].splitlines(keepends=True)[-TAIL_ROWS:]
    # A line with an odd number of quotes may end a cell of several lines, so notes can only come after it.
    odd = [at for at, line in enumerate(lines) if dialect.quote and line.count(dialect.quote.encode()) % 2]
    first = max(odd, default=0)
    rest = (next(split_lines([lines[at].decode()], dialect, at)) for at in range(first + 1, len(lines)))
    notes = notes_below([TextRow(first, [], first), *(row for row in rest if row.filled)], body)
    return text[: -sum(map(len, lines[notes[0].line :]))] if notes else text, notes
