from tests.tables.helpers import cells, read


def test_arff_has_dates_sparse_rows_and_numeric_classes():
    text = '@relation r\n@attribute d date "yyyy-MM-dd"\n@attribute x real\n@attribute y {0,1}\n@data\n'
    table, _ = read(text + "{0 2024-01-31, 1 2.5, 2 1}\n{0 2024-02-01}\n")
    assert cells(table) == {
        "d": ["2024-01-31T00:00:00", "2024-02-01T00:00:00"],
        "x": [2.5, 0],
        "y": ["1", "0"],
    }


def test_a_comment_may_end_a_line_and_a_stray_cell_has_its_line():
    text = "@relation r\n@attribute x real % it's new\n@attribute c {'5 %', 9%}% two\n@data\n"
    text += "1,'5 %' % first\n% none\n2,9%\n3,9%\noops,9%\n"
    table, profile = read(text)
    assert cells(table)["c"] == ["5 %", "9%", "9%", "9%"]
    assert "line 9 ('oops')" in profile.columns[0].warning
