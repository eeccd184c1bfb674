from math import inf, nan

import numpy as np
import pytest

from foldwise.errors import InvalidDataError
from foldwise.tables.inference.training_schema import schema_of
from foldwise.tables.readers.json.inline import split_body
from tests.tables.helpers import LIMITS, column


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
    assert (typed.type, typed.ambiguity) == ("number", None)
    np.testing.assert_array_equal(typed.values, expected)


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


@pytest.mark.parametrize(
    ("texts", "options", "expected"),
    [
        (["95.18K", "1.2M", "3B", "950", "-1,234.5K", "NA"], {}, [95180, 1.2e6, 3e9, 950, -1234500, nan]),
        (["1,5k", "20"], {}, [1500, 20]),
        (["€500K", "€1.2M", "€0"], {"types": {"x": "number"}}, [5e5, 1.2e6, 0]),
        (["273.15K", "300K"], {"types": {"x": "number"}}, [273.15, 300]),
    ],
)
def test_suffixes_for_thousands_and_millions_are_multiplied_out(texts, options, expected):
    np.testing.assert_array_equal(column(texts, **options).values, expected)


@pytest.mark.parametrize("texts", [["4K", "8K"], [f"{row}{seat}" for row in range(1, 9) for seat in "ACDKM"]])
def test_codes_that_end_in_such_a_letter_stay_categories(texts):
    typed = column(texts)
    assert (typed.type, typed.ambiguity) == ("category", None)


def test_percentages_beside_fractions_are_refused():
    assert column(["69%", "0"], types={"x": "number"}).values.tolist() == [69, 0]
    with pytest.raises(InvalidDataError, match=r"row 1 \('69%'\).*row 0 \('0.12'\)"):
        column(["0.12", "69%"], types={"x": "number"})


def test_new_rows_may_have_a_suffix_only_if_training_did():
    body = b'{"data": {"rows": [{"x": "5K"}]}}'
    scaled, plain = (
        split_body(body, LIMITS, schema_of([column(each)]))[1] for each in (["1.5K", "2M"], [1, 2])
    )
    assert scaled.columns[0].values.tolist() == [5000]
    assert "row 0 ('5K')" in plain.columns[0].ambiguity
