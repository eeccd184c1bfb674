"""Notes under a table: its source, footnotes and the like."""

import re
from itertools import pairwise

from foldwise.tables.readers.layout.rows import TextRow, kind_of, used_columns, usual_width

TAIL_ROWS = 40
"""How many of the last rows may be notes."""

_LABEL = re.compile(r"(?:sources?|notes?) ?:|(?:[*†‡©]+|# ).* |\(\d+ rows?\b", re.IGNORECASE)


def notes_below(tail: list[TextRow], body: list[TextRow]) -> list[TextRow]:
    """The last rows, if they are text that is labelled as a note, or that a blank row sets apart.

    `tail` has no blank rows, and begins with a row that is no note. `body` holds the first data rows.
    """
    width, n_used = usual_width(body[: max(1, len(body) // 2)]), len(used_columns(body))
    double_spaced = len(body) > 2 and all(row.is_apart_from(later) for row, later in pairwise(body[:3]))
    start = len(tail)
    for index in range(len(tail) - 1, 0, -1) if max(width, n_used) > 1 else ():
        row = tail[index]
        ragged, labelled = len(row.cells) != width, bool(_LABEL.match(" ".join(row.filled)[:200]))
        words = all(kind_of(cell) == "word" for cell in row.filled)
        sentence = words and len(row.filled) == 1 and " " in row.filled[0]
        if labelled and (ragged or (words and 2 * len(row.filled) <= max(width, n_used))):
            start = index
        elif not (sentence or (ragged and words)):
            break
        elif tail[index - 1].is_apart_from(row) and not double_spaced:
            start = index
    return tail[start:]
