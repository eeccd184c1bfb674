import json
from math import inf

import pytest

from foldwise.errors import LimitError, MalformedBodyError
from foldwise.tables.readers.json.inline import parse_json, split_body
from tests.tables.helpers import LIMITS, cells, inline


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
