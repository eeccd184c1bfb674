from datetime import date

import pytest

from foldwise.errors import InvalidRequestError
from tests.tables.helpers import cells, read, xlsx

EXPECTED = {"x": [1.5, None], "c": ["NA", "b"]}


GRID = [["x", "c"], [1.5, "NA"], [None, "b"]]


def test_a_workbook_is_read_from_its_first_table_or_the_named_sheet():
    below_title = [[], ["Report"], [], *([None, *row] for row in GRID)]
    content = xlsx(notes=[["Read me"], ["first"]], data=below_title, more=[["d"], [date(2024, 1, 31)]])
    table, profile = read(content)
    assert (cells(table), profile.read_as.sheet, profile.read_as.skipped_lines) == (EXPECTED, "data", 3)
    assert cells(read(content, sheet="MORE")[0]) == {"d": ["2024-01-31T00:00:00"]}
    with pytest.raises(InvalidRequestError, match="Did you mean 'more'"):
        read(content, sheet="mor")


def test_a_spreadsheet_error_is_not_quietly_missing():
    _, profile = read(xlsx(data=[["x", "y"], [1, 1], [2, 1], ["#DIV/0!", 1]]))
    assert "row 2" in profile.columns[0].warning
