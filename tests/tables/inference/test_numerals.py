from math import inf, nan

import numpy as np
import pytest

from tests.tables.helpers import column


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
