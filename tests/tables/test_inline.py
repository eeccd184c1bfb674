import json
from math import inf, nan

import pytest

from foldwise.errors import FoldwiseError, LimitError, MalformedBodyError
from foldwise.settings import Limits
from foldwise.tables.readers.json.inline import parse_json, split_body
from foldwise.tables.readers.json.uniform import split_uniform_rows
from tests.tables.helpers import LIMITS, cells, column, described, inline


def test_json_keeps_what_python_writes():
    assert parse_json(b"\xef\xbb\xbf[Infinity, 12345678901234567890123]", LIMITS) == [
        inf,
        12345678901234567890123,
    ]


@pytest.mark.parametrize(
    "body", [b"", b'{"a": secret}', b'["\\ud800"]', b'["\xff"]', b'{"a":"secret","a":2}']
)
def test_bad_json_is_refused_with_its_position(body):
    with pytest.raises(MalformedBodyError, match=r"line 1 column \d+") as refusal:
        parse_json(body, LIMITS)
    assert "secret" not in refusal.value.detail


@pytest.mark.parametrize("depth", [33, 100_000])
def test_nesting_is_limited(depth):
    assert parse_json(b"[" * 32 + b"]" * 32, LIMITS)
    with pytest.raises(LimitError, match="MAX_NESTING"):
        parse_json(b"[" * depth + b"]" * depth, LIMITS)


def test_cells_leave_the_document_and_absent_keys_are_missing():
    document, table = split_body(
        b'{"data": {"rows": [{"a": 1}, {"b": "x", "a": NaN}]}, "target": "a"}', LIMITS
    )
    assert document == {"data": {"rows": []}, "target": "a"}
    assert cells(table) == {"a": [1, None], "b": [None, "x"]}
    assert not table.missing_settled
    assert inline({"a": ["NA"]}, missing_values=[]).missing_settled


@pytest.mark.parametrize("data", [None, 5, {"dataset": "iris"}, {"rows": 5}, {"rows": [{"a": 1}], "typo": 1}])
def test_there_is_no_table_without_well_formed_inline_data(data):
    assert split_body(json.dumps({"data": data}).encode(), LIMITS)[1] is None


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


def large_body(last=None, indent=None):
    rows = [
        {
            "x": index / 7 if index % 5 else nan,
            "n": index,
            "t:": f"a:{index % 3}",
            "s": str(index % 2),
            "b": index > 9,
        }
        for index in range(4002)
    ]
    rows[-1] |= last or {}
    body = {"id": "n", "data": {"types": {"n": "category"}, "rows": rows}, "target": "s"}
    return json.dumps(body, indent=indent).encode(), rows


@pytest.mark.parametrize(
    ("last", "indent", "is_uniform"),
    [
        ({}, None, True),
        ({}, 2, True),
        ({"n": 0.5, "b": None}, None, True),
        ({"n": 2**53 + 1}, None, False),
        ({"n": 10**30}, None, False),
        ({"x": inf}, None, False),
        ({"x": "word"}, None, False),
        ({"x": True}, None, False),
        ({"t:": "is: NaN"}, None, False),
        ({"new": 1}, None, False),
    ],
)
def test_large_bodies_read_the_same_by_either_path(last, indent, is_uniform):
    body, rows = large_body(last, indent)
    assert (split_uniform_rows(body, LIMITS) is not None) == is_uniform
    document, table = split_body(body, LIMITS)
    expected = inline({name: [row.get(name) for row in rows] for name in rows[-1]}, types={"n": "category"})
    assert document == {"id": "n", "data": {"types": {"n": "category"}, "rows": []}, "target": "s"}
    assert described(table) == described(expected)
    assert cells(table) == cells(expected)


def test_a_key_repeated_in_one_row_of_a_large_body_is_refused():
    with pytest.raises(MalformedBodyError, match='key "n" twice'):
        split_body(large_body()[0].replace(b'"n": 3001,', b'"n": 3001, "n": 1,'), LIMITS)
