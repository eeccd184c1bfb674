from tests.tables.helpers import cells, read


def test_arff_has_dates_sparse_rows_and_numeric_classes():
    text = '@relation r\n@attribute d date "yyyy-MM-dd"\n@attribute x real\n@attribute y {0,1}\n@data\n'
    table, _ = read(text + "{0 2024-01-31, 1 2.5, 2 1}\n{0 2024-02-01}\n")
    assert cells(table) == {
        "d": ["2024-01-31T00:00:00", "2024-02-01T00:00:00"],
        "x": [2.5, 0],
        "y": ["1", "0"],
    }
