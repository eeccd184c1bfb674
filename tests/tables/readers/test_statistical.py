from datetime import date

import pytest

from tests.tables.helpers import cells, read, statistical

COLUMNS = {
    "sex": [1, 2, 1],
    "agree": [1, 3, 5],
    "day": [date(2024, 1, 31), None, None],
    "zip": ["10001", "", "7"],
}
LABELS = {"sex": {1: "male", 2: "female"}, "agree": {1: "not at all", 5: "fully"}}


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_labels_are_used_where_every_value_has_one(kind):
    content = statistical(kind, COLUMNS, variable_value_labels=LABELS)
    assert cells(read(content)[0]) == {
        "sex": ["male", "female", "male"],
        "agree": [1, 3, 5],
        "day": ["2024-01-31T00:00:00", None, None],
        "zip": ["10001", None, "7"],
    }
    assert cells(read(content, types={"sex": "number"})[0])["sex"] == [1, 2, 1]


@pytest.mark.parametrize(
    "content",
    [
        statistical("sav", {"age": [30, 99]}, missing_ranges={"age": [99]}),
        statistical("dta", {"age": [30, "a"]}, missing_user_values={"age": ["a"]}),
    ],
    ids=["spss", "stata"],
)
def test_a_files_own_missing_codes_are_missing(content):
    assert cells(read(content)[0]) == {"age": [30, None]}
