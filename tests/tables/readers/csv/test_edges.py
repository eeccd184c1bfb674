import pytest

from foldwise.errors import InvalidDataError
from tests.tables.helpers import cells, read


@pytest.mark.parametrize(
    "text", ['"x" "y"\n"p" 1 2\n"q" 3 4\n', '"x","y"\n"p",1,2\n"q",3,4\n', "x\ty\np\t1\t2\nq\t3\t4\n"]
)
def test_rows_that_begin_with_their_names_as_r_writes_them(text):
    assert cells(read(text)[0]) == {"column_1": ["p", "q"], "x": [1, 3], "y": [2, 4]}


@pytest.mark.parametrize("text", ["id,price\n1,2,5\n2,3,5\n", "name age\nAnn Lee 30\nBo Li 40\n"])
def test_a_delimiter_inside_every_row_does_not_shift_the_columns(text):
    with pytest.raises(InvalidDataError, match="Line 2 has 3 cells"):
        read(text)
