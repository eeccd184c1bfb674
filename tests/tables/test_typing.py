import io
from datetime import datetime
from math import inf, nan

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldwise.errors import InvalidDataError, InvalidRequestError
from tests.tables.helpers import cells, column, described, inline, read

MANY = [str(number) for number in range(1, 31)]


@pytest.mark.parametrize(
    ("given_cells", "expected"),
    [
        ([1, 2.5, None, nan, inf], [1, 2.5, nan, nan, inf]),
        ([" 1 ", "2e3", "-.5", "+4"], [1, 2000, -0.5, 4]),
        (["1", "?", "NA", "", " ", "n/a"], [1, nan, nan, nan, nan, nan]),
        (["1,5", "1.234,5", "1\N{NO-BREAK SPACE}234,5"], [1.5, 1234.5, 1234.5]),
        (["1,234.5", "1,234", "12,34,567", "1'000"], [1234.5, 1234, 1234567, 1000]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["\N{MINUS SIGN}1.5", "\N{FULLWIDTH DIGIT TWO}"], [-1.5, 2]),
        ([1, "2", 3.125], [1, 2, 3.125]),
        ([2**53, 1], [2**53, 1]),
        ([10**20, 0.5, 1e39], [1e20, 0.5, 1e39]),
        (["0", "0.0", "10"], [0, 0, 10]),
        ([None, ""], [nan, nan]),
    ],
)
def test_numbers_are_read_however_they_are_written(given_cells, expected):
    typed = column(given_cells)
    assert (typed.type, typed.doubt) == ("number", None)
    np.testing.assert_array_equal(typed.values, expected)


@pytest.mark.parametrize(
    "texts",
    [
        ["NA", "DE", "?"],
        ["Yes", "No"],
        ["007", "7", "12"],
        ["007", "12", "none"],
        ["9007199254740992", "9007199254740993"],
        ["Nan", "Inf"],
        ["1.2.10", "1.3.11"],
        ["1001-01", "1002-02"],
        ["36 months", "60 months"],
        ["0", "1", "2", "3+"] * 5,
        MANY + [f"PC {number}" for number in range(10)],
    ],
)
def test_words_and_codes_are_categories_with_their_exact_text(texts):
    typed = column(texts)
    assert (typed.type, typed.doubt) == ("category", None)
    assert typed.cells(typed.values) == texts
    assert typed.levels.to_pylist() == sorted(set(texts))


def test_texts_that_look_alike_are_one_category():
    typed = column(["caf\xe9 b", "cafe\u0301 b", " caf\xe9\xa0b ", "  "])
    assert typed.values.tolist() == [0, 0, 0, -1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-01-31", datetime(2024, 1, 31)),
        ("2024-01-31T10:00:00.25+05:30", datetime(2024, 1, 31, 4, 30, 0, 250000)),
        ("2024/01/31 10:00", datetime(2024, 1, 31, 10)),
        ("31.01.2024", datetime(2024, 1, 31)),
        ("1/31/24 1:05 PM", datetime(2024, 1, 31, 13, 5)),
        ("31 Jan 2024", datetime(2024, 1, 31)),
        ("January 31, 2024", datetime(2024, 1, 31)),
        ("2024-01", datetime(2024, 1, 1)),
        ("9999-12-31", datetime(9999, 12, 31)),
    ],
)
def test_the_usual_date_spellings(text, expected):
    typed = column([text, "NA", None])
    assert (typed.type, typed.values.tolist()) == ("datetime", [expected, None, None])


def test_one_day_above_twelve_settles_the_order_for_the_column():
    assert column(["01/02/2024", "13/02/2024"]).values[0] == np.datetime64("2024-02-01")
    assert column(["01/02/2024", "02/13/2024"]).values[0] == np.datetime64("2024-01-02")


def test_a_rare_spelling_of_the_time_is_found():
    texts = [f"31/01/2024 {hour}:{minute:02}" for hour in range(24) for minute in range(60)]
    texts[7] = "30/01/2024"
    assert column(texts).values[7] == np.datetime64("2024-01-30")


@pytest.mark.parametrize(
    ("texts", "words"),
    [
        ([*MANY, "secret"], "mostly numbers.*row 30.*`types`"),
        ([*MANY, *["secret"] * 99], "mostly numbers.*row 30"),
        (["2024-01-01", "2024-01-02", "today"], "mostly dates.*row 2"),
        (["2024-01-01", "2024-01-02", "2024-02-30"], "mostly dates.*row 2"),
        (["01/01/2024", "01/02/2024"], "row 1.*`date_format` to %d/%m/%Y or %m/%d/%Y"),
        (["13/01/2024", "01/13/2024"], "more than one format"),
        (["31/01/65", "31/01/75"], "century"),
        (["2024-01-01T10:00Z", "2024-01-01T11:00"], "offset at row 0 and one without at row 1"),
        (["12", "1,234"], "row 1.*`decimal`"),
        (["1.5", "2.5", "2,5"], "row 2 whose decimal mark"),
        (["$1.50", "$2.00"], "unit"),
        (["1.5", "(2.5)"], "brackets"),
        ([True, False, 1], "true and false with 0 and 1"),
    ],
)
def test_a_doubtful_column_loads_and_is_refused_when_used(texts, words):
    table = inline({"x": texts})
    with pytest.raises(InvalidDataError, match=f"Column 'x'.*{words}") as refusal:
        table.column("x", "/target")
    assert "secret" not in refusal.value.detail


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
    assert typed.doubt is None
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
    assert described(read(parquet.getvalue())[0]) == expected
