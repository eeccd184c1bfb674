"""What is done differently for speed gives the same table."""

import csv
import io
import threading

import numpy as np
import pytest

from foldwise.errors import InvalidDataError, LimitError
from foldwise.settings import Limits
from foldwise.tables.readers.csv.regular import PIECE_BYTES
from tests.tables.helpers import cells, column, described, inline, read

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


@pytest.mark.parametrize("prefix", ["", "customer/é/"])
def test_many_categories_are_in_code_point_order(prefix):
    random, letters = np.random.default_rng(0), np.array(["a", "b", "\x01", "é", "😀", "abababab"])
    texts = [f"{prefix}a" + "".join(random.choice(letters, size)) for size in random.integers(0, 12, 25_000)]
    typed = column(texts)
    assert len(typed.levels) > 10_000
    assert typed.levels.to_pylist() == sorted(set(texts))
    assert typed.cells(typed.values) == texts


@pytest.mark.parametrize(
    "text",
    [
        *("2024-02-29", "2023-02-29", "0000-01-01", "0001-01-01", "9999-12-31T23:59:59.999999", "2024-01"),
        *("2024-01-31 10", "2024-01-31T10:05", "2024-01-31T24:00:00", "2024-01-31T23:59:60", "20240131"),
        *(
            "2024-01-31T10:05:06.1234567",
            "2024-01-31T10:05:06Z",
            "2024-01-31 10:05-0330",
            "2024-01-31T10:05+02",
        ),
        "0001-01-01T00:00:00+01:00",
    ],
)
def test_plain_iso_dates_are_read_as_padded_ones_are(text):
    assert described(inline({"x": [text, None]})) == described(inline({"x": [f" {text}", None]}))


def test_a_listed_missing_value_stands_for_its_number_or_date():
    table, _ = read("a;b\n-999,9;01.01.1900\n1,5;31.01.2024\n", missing_values=["-999.9", "1900-01-01"])
    assert cells(table) == {"a": [None, 1.5], "b": [None, "2024-01-31T00:00:00"]}


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1,234E+05", "2"], [123400, 2]),
        (["1,360", "2,5", "NA", ",5"], [1.36, 2.5, np.nan, 0.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["2,5", "1.234"], [2.5, 1234]),
        (["1,234", "2.5"], [1234, 2.5]),
    ],
)
@pytest.mark.parametrize("n_before", [0, 100])
def test_decimal_commas_are_read_alike_early_and_late_in_a_column(texts, values, n_before):
    typed = column(["1"] * n_before + texts)
    np.testing.assert_array_equal(typed.values[n_before:], values)
