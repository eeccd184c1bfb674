import io
from math import nan

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldwise.errors import InvalidRequestError
from tests.tables.helpers import cells, column, described, inline, read


@pytest.mark.parametrize(
    ("given_cells", "options", "expected"),
    [
        (["1", "2", "none"], {"missing_values": ["none"]}, [1, 2, nan]),
        ([1, -200, "-200.0"], {"missing_values": ["-200"]}, [1, nan, nan]),
        (["1", "NA"], {"missing_values": []}, [1, nan]),
        (["007", "8"], {"types": {"X ": "number"}}, [7, 8]),
        (["$1.50", "($2,000.00)", "-$3"], {"types": {"x": "number"}}, [1.5, -2000, -3]),
        (["Yes", "no", 1], {"types": {"x": "boolean"}}, [1, 0, 1]),
        ([10, 9.0], {"types": {"x": "category"}}, [0, 1]),
        (["NA", "DE"], {"missing_values": ["NA"]}, [-1, 0]),
        (["01/02/2024 10:00"], {"date_format": "%d/%m/%Y"}, [np.datetime64("2024-02-01T10:00")]),
        (["2024-02-01"], {"date_format": "%d/%m/%Y"}, [np.datetime64("2024-02-01")]),
        ([20240201], {"date_format": "%Y%m%d"}, [np.datetime64("2024-02-01")]),
        ([20240201, 5], {"date_format": "%Y%m%d"}, [20240201, 5]),
        ([2024], {"date_format": "%Y"}, [2024]),
        ([2024], {"date_format": "%Y", "types": {"x": "datetime"}}, [np.datetime64("2024-01-01")]),
    ],
)
def test_options_settle_a_column(given_cells, options, expected):
    typed = column(given_cells, **options)
    assert typed.ambiguity is None
    np.testing.assert_array_equal(typed.values, expected)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"types": {"x": "number"}}, "declared `number`.*row 1"),
        ({"types": {"x": "datetime"}}, "declared `datetime`.*row 0"),
        ({"types": {"x": "boolean"}}, "declared `boolean`.*row 0"),
        ({"types": {"y": "number"}}, "no column 'y'"),
        ({"date_format": "dd/mm/yyyy"}, "strptime"),
        ({"date_format": "%Y %Y"}, "strptime"),
        ({"date_format": "%Q"}, "strptime"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, words):
    with pytest.raises(InvalidRequestError, match=words):
        column(["5", "5 kg", "300 g"], **options)


def test_other_columns_settle_a_decimal_mark():
    assert cells(read("a;b\n1.234;0,5\n2.345;1\n")[0])["a"] == [1234, 2345]
    assert cells(read("a;b\n1.234;0.5\n2.345;1\n")[0])["a"] == [1.234, 2.345]
    assert "`decimal`" in read("a;b\n1.234;5\n2.345;1\n")[1].columns[0].warning
    assert cells(read("a;b\n1.234;5\n2.345;1\n", decimal=",")[0])["a"] == [1234, 2345]
    assert "decimal mark" in read("a;b\n1.5;5\n", decimal=",")[1].columns[0].warning


COLUMNS = st.sampled_from(
    [
        st.floats(allow_nan=False),
        st.integers(-(2**63), 2**63 - 1),
        st.integers(0, 3),
        st.booleans(),
        st.sampled_from(["a", "b, c", 'd"e', "NA", "007", "1", "é", "x\ny"]),
        st.dates().map(str),
    ]
).flatmap(lambda values: st.lists(values | st.none(), min_size=6, max_size=6))


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(COLUMNS, min_size=1, max_size=4))
def test_inline_csv_and_parquet_give_the_same_table(lists):
    columns = {"row": list(range(6)), **{f"c{index}": each for index, each in enumerate(lists)}}
    frame = pd.DataFrame(columns, dtype=object)
    parquet = io.BytesIO()
    frame.to_parquet(parquet)
    expected = described(inline(columns))
    assert described(read(frame.to_csv(index=False))[0]) == expected
    # Parquet's text stays text unless it is declared.
    types = {name: kind for name, kind, *_, ambiguity in expected if kind != "category" and not ambiguity}
    if not any(ambiguity for *_, ambiguity in expected):
        assert described(read(parquet.getvalue(), types=types)[0]) == expected


def test_a_listed_missing_value_stands_for_its_number_or_date():
    table, _ = read("a;b\n-999,9;01.01.1900\n1,5;31.01.2024\n", missing_values=["-999.9", "1900-01-01"])
    assert cells(table) == {"a": [None, 1.5], "b": [None, "2024-01-31T00:00:00"]}
