import pytest

from tests.tables.helpers import cells, read, xlsx

TABLE = [["item", "x", "y"], ["a", 1, 2], ["b", 3, 4], ["c", 5, 6]]


def as_csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def padded(rows):
    return as_csv([*row, "", "", ""][:3] for row in rows)


@pytest.mark.parametrize("save", [as_csv, padded, lambda rows: xlsx(data=rows)])
@pytest.mark.parametrize(
    "below",
    [
        [["Source: a count"]],
        [[], ["Figures are rough"], ["and may change"], []],
        [["Total", 9, 12], ["* in May"]],
    ],
)
def test_notes_under_a_table_are_left_out_and_reported(save, below):
    table, profile = read(save(TABLE + below))
    assert cells(table) == {"item": ["a", "b", "c"], "x": [1, 3, 5], "y": [2, 4, 6]}
    assert profile.read_as.notes == [row[0] for row in below if len(row) == 1]


@pytest.mark.parametrize(
    "last", ["d e,,\n", "\nd,,\n", "\nd e,7,\n", "Note: x,7,8\n", 'd,7,"8\n\nSource: me"\n']
)
def test_a_last_row_of_data_is_kept(last):
    assert read(as_csv(TABLE) + last)[0].n_rows == 4
