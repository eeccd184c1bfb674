import pytest

from tests.tables.helpers import cells, read


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("5.1,a\n4.9,b\n", {"column_1": [5.1, 4.9], "column_2": ["a", "b"]}),
        ("1,5;2,5\n3,5;4,5\n", {"column_1": [1.5, 3.5], "column_2": [2.5, 4.5]}),
        ("a,,\nb,1,2\n", {"column_1": ["a", "b"], "column_2": [None, 1], "column_3": [None, 2]}),
        ("a,x\nb,x\na,y\n", {"column_1": ["a", "b", "a"], "column_2": ["x", "x", "y"]}),
        ("#f00,1\n#0f0,2\n", {"column_1": ["#f00", "#0f0"], "column_2": [1, 2]}),
        (",a\nx,y\nz,w\n", {"column_1": ["x", "z"], "a": ["y", "w"]}),
        (",a\n0,5\n1,6\n", {"column_1": [0, 1], "a": [5, 6]}),
        ("land,2019,2020\nDE,5,3\n", {"land": ["DE"], "2019": [5], "2020": [3]}),
        ("0,1,2\n.5,.1,.7\n", {"0": [0.5], "1": [0.1], "2": [0.7]}),
        ("# a y\n1 2\n3 4\n", {"a": [1, 3], "y": [2, 4]}),
        ("# a\n1 2\n3 4\n", {"#": [1, 3], "a": [2, 4]}),
        ("x\n1,5\n2,5\n", {"x": [1.5, 2.5]}),
        ("x\n1.234\n2.345\n", {"x": [1.234, 2.345]}),
        ("street\n12 High\n5 Low\n", {"street": ["12 High", "5 Low"]}),
        ("tags,n\na|b,1\nc|d,2\n", {"tags": ["a|b", "c|d"], "n": [1, 2]}),
        ('size,n\n5" disk,1\n8" disk,2\n', {"size": ['5" disk', '8" disk'], "n": [1, 2]}),
        ("firm,n\nBP,1\nEni,2\nTotal,9\n", {"firm": ["BP", "Eni", "Total"], "n": [1, 2, 9]}),
    ],
)
def test_no_row_is_lost_or_taken_for_a_header(content, expected):
    assert cells(read(content)[0]) == expected
