import json

import pytest

from foldwise.errors import FoldwiseError, LimitError
from foldwise.settings import Limits
from foldwise.tables.readers.json.inline import split_body
from tests.tables.helpers import LIMITS, column


@pytest.mark.parametrize(
    ("data", "pointer", "words"),
    [
        ({"rows": []}, "/data", "no data rows"),
        ({"rows": [{}]}, "/data", "no columns"),
        ({"rows": [{"a": 1}, [1]]}, "/data/rows/1", "Row 1 must be an object"),
        (
            {"rows": [{"a/b": 1}, {"a/b": [1]}]},
            "/data/rows/1/a~1b",
            "'a/b' holds a list or an object at row 1",
        ),
        ({"columns": ["a"], "values": [[1], 2]}, "/data/values/1", "Row 1 must be a list"),
        ({"columns": ["a", "b"], "values": [[1, 2], [1]]}, "/data/values/1", "Row 1 has 1 cells"),
        ({"columns": ["y", "y"], "values": [[1, 2]]}, "/data/columns/1", "both named 'y'"),
    ],
)
def test_bad_rows_are_pointed_at(data, pointer, words):
    with pytest.raises(FoldwiseError, match=words) as refusal:
        split_body(json.dumps({"data": data}).encode(), LIMITS)
    assert refusal.value.errors[0]["pointer"] == pointer


@pytest.mark.parametrize("limit", ["max_rows", "max_columns", "max_cells"])
def test_sparse_rows_count_as_the_table_that_they_make(limit):
    body = json.dumps({"data": {"rows": [{f"k{index}": 1} for index in range(10)]}}).encode()
    size = 100 if limit == "max_cells" else 10
    assert split_body(body, Limits(**{limit: size}))[1].n_rows == 10
    with pytest.raises(LimitError, match=limit.upper()):
        split_body(body, Limits(**{limit: size - 1}))


@pytest.mark.parametrize(
    "labels",
    [
        ["0", "1", None],
        ["1.50", "2.0"],
        [1, "2"],
        [True, False],
        ["True", "False"],
        [1, "a", "b", True, 0.125],
        [2**53, 2**53 + 1, 10**30],
        [str(number) for number in range(2000)],
        [10**20 + number for number in range(2000)],
    ],
)
def test_labels_keep_their_json_type(labels):
    typed = column(labels)
    assert repr(typed.cells(typed.values)) == repr(labels)
    assert len(typed.spellings) <= 5


def test_one_and_one_point_zero_are_one_label():
    assert len(set(column([1, 1.0, "1"]).values)) == 1
    assert column([1, 1.0, "a", "b", "c"]).levels.to_pylist() == ["1", "a", "b", "c"]
