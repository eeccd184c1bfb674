import csv
import io
import threading

import pytest

from foldwise.errors import InvalidDataError, LimitError
from foldwise.settings import Limits
from foldwise.tables.readers.csv.fast import PIECE_BYTES
from tests.tables.helpers import cells, read

N_ROWS = 200_000


def large_file(note):
    rows = [[row + 0.5, f"{note}{row % 7}", row % 1000] for row in range(N_ROWS)]
    text = io.StringIO()
    csv.writer(text).writerows([["x", "note", "n"], *rows])
    assert text.tell() > PIECE_BYTES
    return text.getvalue(), rows


@pytest.mark.parametrize("note", ["plain", 'a "b", c', "1,2,3\n" * 5])
def test_a_file_of_several_pieces_keeps_every_row_and_leaves_no_thread(note):
    text, rows = large_file(note)
    n_threads = threading.active_count()
    table, profile = read(text)
    assert list(map(list, zip(*cells(table).values(), strict=True))) == rows
    assert [each.n_unique for each in profile.columns] == [N_ROWS, 7, 1000]
    assert (profile.read_as.skipped_lines, threading.active_count()) == (0, n_threads)


def test_a_fault_in_a_later_piece_is_found():
    text, _ = large_file("plain")
    with pytest.raises(InvalidDataError, match=f"Line {N_ROWS + 2} has 2 cells"):
        read(text + "1,2\n")
    with pytest.raises(LimitError):
        read(text, Limits(max_rows=N_ROWS - 1))
