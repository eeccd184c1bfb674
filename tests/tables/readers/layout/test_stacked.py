import pytest

from foldwise.errors import InvalidDataError, InvalidRequestError
from tests.tables.helpers import cells, read, xlsx

NUMBERS = [[row, row / 2 + 0.25, 10 * row] for row in range(1, 9)]
DATED = [[f"2024-01-0{row}", *rest] for row, *rest in NUMBERS]
WORDS = [["ab"[row % 2] + "x", "cd"[row % 3 > 0] + "y", "no"] for row in range(30)]
NAMES = ["id", "size", "n"]


def as_csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def as_sheet(rows):
    return xlsx(data=[[cell or None for cell in row] for row in rows])


CLEAR = {
    "placeholders above": ([["", "X1", "Y"], NAMES], NUMBERS, NAMES, 2, 0),
    "a note above": ([["Made by", "the team", "for review"], [], NAMES], NUMBERS, NAMES, 3, 0),
    "a note with a number": ([["Year", 2024, "final"], [], NAMES], NUMBERS, NAMES, 3, 0),
    "groups": ([["", "Body", "Body"], NAMES], NUMBERS, NAMES, 2, 0),
    "years under a group": ([["id", "Sales", ""], ["", 2019, 2020]], NUMBERS, ["id", "2019", "2020"], 2, 0),
    "units": ([NAMES, ["", "cm", "kg/m2"]], NUMBERS, NAMES, 1, 1),
    "one unit": ([NAMES, ["", "[cm]", ""]], NUMBERS, NAMES, 1, 1),
    "groups and units": ([["", "Body", "Body"], NAMES, ["-", "mm", "mm"]], NUMBERS, NAMES, 2, 1),
    "types": ([NAMES, ["int", "float", "int"]], NUMBERS, NAMES, 1, 1),
    "questions": ([NAMES, ["Who are you?", "How tall?", "How many?"]], NUMBERS, NAMES, 1, 1),
    "questions over words": ([NAMES, ["Who are you?", "How tall?", "Any?"]], WORDS, NAMES, 1, 1),
    "tickers": (
        [["Price", "a", "b"], ["Ticker", "Z", "Z"], ["Date", "", ""]],
        DATED,
        ["Date", "a", "b"],
        1,
        2,
    ),
    "several tickers": (
        [["Price", "a", "a"], ["Ticker", "Y", "Z"], ["Date", "", ""]],
        DATED,
        ["Date", "a Y", "a Z"],
        2,
        1,
    ),
    "Orange": ([NAMES, ["d", "d", "d"], ["", "", "class"]], WORDS[:5], NAMES, 1, 2),
    "Orange without roles": ([NAMES, ["c", "c", "d"], ["", "", ""]], NUMBERS, NAMES, 1, 1),
    "a title over words": ([["Survey", "", ""], NAMES], WORDS[:5], NAMES, 2, 0),
}


@pytest.mark.parametrize("save", [as_csv, as_sheet])
@pytest.mark.parametrize(("top", "data", "names", "header_row", "skip_rows"), CLEAR.values(), ids=CLEAR)
def test_a_clear_header_of_several_rows_is_read_and_reported(save, top, data, names, header_row, skip_rows):
    table, profile = read(save(top + data))
    assert cells(table) == cells(read(save([names, *data]), header=True)[0])
    read_as = profile.read_as
    assert (read_as.header_row, read_as.skip_rows, read_as.skipped_lines) == (
        header_row,
        skip_rows,
        len(top) - 1,
    )


@pytest.mark.parametrize("save", [as_csv, as_sheet])
@pytest.mark.parametrize("data", [NUMBERS, WORDS])
def test_two_rows_of_names_are_shown_and_the_options_settle_them(save, data):
    content = save([NAMES, ["key", "height", "total"], *data])
    with pytest.raises(
        InvalidDataError, match=r"1 is 'id \| size \| n'.*2 is 'key.*`header_row`.*`skip_rows`"
    ):
        read(content)
    for options, first, n_more in (
        ({"header_row": 2}, "key", 0),
        ({"skip_rows": 1}, "id", 0),
        ({"skip_rows": 0}, "id", 1),
    ):
        table, _ = read(content, **options)
        assert (table.columns[0].name, table.n_rows) == (first, len(data) + n_more)


@pytest.mark.parametrize(
    "first", [["-", "-", "-"], ["none", "none", "none"], ["x", "y", 3], ["", "<1", "<2"], ["x", "", ""]]
)
def test_a_first_row_with_gaps_or_strays_is_data(first):
    assert read(as_csv([NAMES, first, *NUMBERS]))[0].n_rows == 9


def test_rows_are_counted_as_the_file_shows_them():
    text = 'a "note\n' * 300 + 'x;y\n\n"long\nquestion";why\n1;2\n'
    assert cells(read(text, header_row=301, skip_rows=2)[0]) == {"x": [1], "y": [2]}
    assert cells(read("7,7\n1,2\n", header=False, skip_rows=1)[0]) == {"column_1": [1], "column_2": [2]}
    for row in (302, 999):
        with pytest.raises(InvalidRequestError, match="blank or past the end"):
            read(text, header_row=row)


@pytest.mark.parametrize("groups", ["id,A,,B,", "id,A,A,B,B", ",A,,B,"])
def test_names_that_repeat_take_their_groups(groups):
    table, _ = read(f"{groups}\n,mean,sd,mean,sd\n1,2,3,4,5\n2,4,6,8,9\n")
    assert list(cells(table))[1:] == ["A mean", "A sd", "B mean", "B sd"]
