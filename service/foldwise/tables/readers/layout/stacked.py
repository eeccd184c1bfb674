"""Headers of several rows: which first rows are no data, and which of them names the columns."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import accumulate, takewhile

from foldwise.tables.readers.layout import descriptions
from foldwise.tables.readers.layout.rows import TextRow, counts_up, is_year, kind_of, numbers_in, used_columns

_MOST_ROWS = 6
_JUDGED_ROWS = 20
_JUDGED_COLUMNS = 100


class StackedHeader:
    """The first of some rows, and those right under it that are unlike the data further down."""

    def __init__(self, rows: list[TextRow], missing_values: Collection[str]) -> None:
        self._all, self._missing_values = rows, missing_values
        self._data = rows[max(1, min(_MOST_ROWS, len(rows) // 2)) :]
        self._n_orange = descriptions.orange_rows(rows[1:])
        further = takewhile(self._is_label, range(1, min(_MOST_ROWS, len(rows) - 1)))
        self.rows = [rows[0], *(rows[index] for index in further)]

    def header(self, is_first: bool) -> TextRow | None:
        """The row of names, completed from the others, or None if it cannot be told."""
        rows = self.rows[:-1] if self._names_index(len(self.rows) - 1) else self.rows
        named = [0] if is_first or len(rows) == 1 else self._possible_names(rows)
        if not named:
            header = joined([rows[0], *(row for row in rows[1:] if not _gives_units_or_types(row))])
        elif len(rows) < len(self.rows) or all(map(self._describes, range(named[0] + 1, len(rows)))):
            header = rows[named[0]]
        else:
            return None
        if len(rows) < len(self.rows):
            return header._replace(cells=[self.rows[-1].cells[0], *header.cells[1:]])
        return header

    def may_name_words(self) -> bool:
        """Whether, in a table of words, the second row could be the names and the first a note or groups."""
        if len(self._all) < 3 or len(self._used) < 2 or self._typed or self._recurs(0) or self._recurs(1):
            return False
        first, second, third = self._all[:3]
        gaps = len(first.cells) == len(second.cells) and len(first.filled) <= len(self._used) - 2
        apart = first.is_apart_from(second) and not second.is_apart_from(third)
        return (gaps or apart) and self._names_all(second)

    @cached_property
    def _used(self) -> list[int]:
        return used_columns(self._data)

    @cached_property
    def _typed(self) -> list[int]:
        """The columns of numbers, dates or booleans."""
        rows = self._data[:_JUDGED_ROWS]
        kinds = {at: Counter(kind_of(row.cell(at)) for row in rows) for at in self._used[:_JUDGED_COLUMNS]}
        return [at for at, each in kinds.items() if 10 * each["word"] < len(rows) - each["missing"]]

    @cached_property
    def _closed(self) -> list[int]:
        """The columns in which every value comes again, so that a new one stands out."""
        columns = self._used[:_JUDGED_COLUMNS] if len(self._data) >= _JUDGED_ROWS else []
        return [at for at in columns if min(Counter(row.cell(at) for row in self._data).values()) > 1]

    def _is_label(self, index: int) -> bool:
        row = self._all[index]
        if index <= self._n_orange:
            return True
        if any(kind_of(cell) not in ("word", "missing") for cell in row.filled[:_JUDGED_COLUMNS]):
            return index == 1 and self._names_years(row)
        if row.cells == self._all[0].cells or self._recurs(index):
            return False
        # One word in every column is more likely a marker for missing cells.
        strays = {row.cell(at) for at in self._typed + self._closed if self._is_word(row.cell(at))}
        units = any(row.cell(at) for at in self._typed) and descriptions.gives_units(row, 1)
        return len(strays) > 1 or units or descriptions.describes(row) or self._names_index(index)

    def _is_word(self, cell: str) -> bool:
        return kind_of(cell) == "word" and any(map(str.isalpha, cell)) and cell not in self._missing_values

    def _recurs(self, index: int) -> bool:
        """Whether one of a row's words comes again in its column, as data does."""
        row, below = self._all[index], self._all[index + 1 :]
        words = (at for at in range(min(len(row.cells), _JUDGED_COLUMNS)) if self._is_word(row.cell(at)))
        return any(other.cell(at) == row.cell(at) for at in words for other in below)

    def _names_years(self, row: TextRow) -> bool:
        """Whether the row holds years that complete the row above, over columns of other numbers."""
        first = self._all[0]
        return (
            counts_up(row.cells)
            and all(map(is_year, numbers_in(row.cells)))
            and not any(counts_up(other.cells) for other in self._all[2 : 2 + _JUDGED_ROWS])
            and (first.is_apart_from(row) or not self._names_all(first, but_first=True))
        )

    def _names_index(self, index: int) -> bool:
        """Whether this is the row in which pandas names its first column, under several rows of names."""
        row = self._all[index]
        alone = index > 1 and row.filled == [row.cell(0)] and not descriptions.describes(row)
        return alone and index > self._n_orange and (0 in self._typed or not self._all[0].cell(0))

    def _names_all(self, row: TextRow, but_first: bool = False) -> bool:
        names = [row.cell(at) for at in self._used]
        return all(names[but_first:]) and len(set(names)) == len(names)

    def _describes(self, index: int) -> bool:
        row = self._all[index]
        questions = descriptions.asks_questions(row) and not descriptions.asks_questions(self._all[0])
        answer_kinds = index + 1 < len(self.rows) and self._all[index + 1].cell(0).startswith('{"')
        known = descriptions.describes(row) or descriptions.gives_units(row, 0.6)
        return index <= self._n_orange or known or questions or answer_kinds

    def _possible_names(self, rows: list[TextRow]) -> list[int]:
        # pandas leaves its row labels unnamed, but a row that names a first column of numbers goes before that.
        unnamed_first = not (0 in self._typed and self._is_word(rows[1].cell(0)))
        named = [0] if self._names_all(rows[0], unnamed_first) else []
        named += [at for at in range(1, len(rows)) if self._names_all(rows[at]) and not self._describes(at)]
        # A blank row sets notes apart from the table.
        last = named[-1] if named else 0
        if last and rows[last - 1].is_apart_from(rows[last]):
            return [last]
        return named


def _gives_units_or_types(row: TextRow) -> bool:
    return descriptions.gives_units(row, 0.6) or descriptions.gives_types(row)


def joined(rows: list[TextRow]) -> TextRow:
    """The last row, with a name from above where it has none, and its group's where either repeats."""
    names = [cell.strip() for cell in rows[-1].cells]
    for above in reversed(rows[:-1]):
        own, counts = [above.cell(at) for at in range(len(names))], Counter(names)
        groups: Iterator[str] = accumulate(own, lambda group, cell: cell or group)
        shared = {cell for cell, count in Counter(own).items() if cell and count > 1}
        names = [
            f"{group} {name}".strip() if name and (counts[name] > 1 or cell in shared) else name or cell
            for name, cell, group in zip(names, own, groups, strict=True)
        ]
    return rows[-1]._replace(cells=names)
