import io
import json
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt

from foldwise.errors import InvalidRequestError, LimitError
from foldwise.settings import Limits
from tests.tables.helpers import cells, read

ROWS = [{"x": 1.5, "c": "NA"}, {"x": None, "c": "b"}]
EXPECTED = {"x": [1.5, None], "c": ["NA", "b"]}
GRID = [["x", "c"], [1.5, "NA"], [None, "b"]]
ARFF = "% note\n@RELATION r\n@attribute x integer\n@attribute 'c' {NA, b}\n@data\n1.5,NA\n?,b\n"


def xlsx(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def xls(rows):
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("data")
    for (row, column), cell in np.ndenumerate(np.array(rows, object)):
        sheet.write(row, column, cell)
    book.save(file)
    return file.getvalue()


def parquet(columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, row_group_size=1_000)
    return file.getvalue()


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


FILES = [
    ("json", json.dumps(ROWS, indent=1)),
    ("json", json.dumps({"count": 2, "items": ROWS})),
    ("json", pd.DataFrame(ROWS).to_json(orient="split")),
    ("jsonl", "\n\n".join(map(json.dumps, ROWS))),
    ("arff", ARFF),
    ("xlsx", xlsx(data=GRID)),
    ("xls", xls(GRID)),
    ("parquet", parquet(EXPECTED)),
    ("parquet", pd.DataFrame(ROWS, index=["p", "q"]).to_parquet()),
]


@pytest.mark.parametrize(("kind", "content"), FILES, ids=[kind for kind, _ in FILES])
def test_a_format_is_told_by_content(kind, content):
    table, profile = read(content)
    assert (cells(table), profile.read_as.format) == (EXPECTED, kind)
    assert table.missing_settled == (kind == "arff")


def test_parquet_types_keep_their_values():
    columns = {
        "id": pa.array([2**64 - 1, 1], pa.uint64()),
        "price": [Decimal("1.250"), None],
        "day": [date(2024, 1, 31), None],
        "at": pa.array([datetime(2024, 1, 31, 12, tzinfo=UTC), None], pa.timestamp("ns", "Asia/Tokyo")),
        "kind": pd.Categorical(["z", "a"], ["z", "unused", "a"]),
        "none": pa.nulls(2),
    }
    table, profile = read(parquet(columns))
    assert profile.preview[0] == {
        "id": str(2**64 - 1),
        "price": 1.25,
        "day": "2024-01-31T00:00:00",
        "at": "2024-01-31T12:00:00",
        "kind": "z",
        "none": None,
    }
    assert table.columns[4].levels.to_pylist() == ["a", "z"]


def test_parquet_row_groups_share_one_list_of_levels():
    words = ["b"] * 1_000 + ["a"] * 1_000 + ["c", "b"]
    assert cells(read(parquet({"c": words}))[0])["c"] == words


def test_arff_has_dates_sparse_rows_and_numeric_classes():
    text = '@relation r\n@attribute d date "yyyy-MM-dd"\n@attribute x real\n@attribute y {0,1}\n@data\n'
    table, _ = read(text + "{0 2024-01-31, 1 2.5, 2 1}\n{0 2024-02-01}\n")
    assert cells(table) == {
        "d": ["2024-01-31T00:00:00", "2024-02-01T00:00:00"],
        "x": [2.5, 0],
        "y": ["1", "0"],
    }


def test_a_workbook_is_read_from_its_first_table_or_the_named_sheet():
    below_title = [[], ["Report"], [], *([None, *row] for row in GRID)]
    content = xlsx(notes=[["Read me"], ["first"]], data=below_title, more=[["d"], [date(2024, 1, 31)]])
    table, profile = read(content)
    assert (cells(table), profile.read_as.sheet, profile.read_as.skipped_lines) == (EXPECTED, "data", 3)
    assert cells(read(content, sheet="MORE")[0]) == {"d": ["2024-01-31T00:00:00"]}
    with pytest.raises(InvalidRequestError, match="Did you mean 'more'"):
        read(content, sheet="mor")


def test_a_spreadsheet_error_is_not_quietly_missing():
    _, profile = read(xlsx(data=[["x", "y"], [1, 1], [2, 1], ["#DIV/0!", 1]]))
    assert "row 2" in profile.columns[0].warning


REFUSED = {
    "Line 7 is not valid ARFF": ARFF.replace("?,b", "?,secret"),
    "line 3 column": '{"a": 1}\n{"a": 2}\n{"a": secret}\n',
    "line 1 column": '[{"a": 1},]',
    "no single table": '{"a": {"0": 1}}',
    "'a' holds a list or an object at row 0": '[{"a": {"b": 1}}]',
    "'a' holds lists": parquet({"a": [[1]]}),
    "raw bytes": parquet({"a": [b"\xff"]}),
    "Parquet file is damaged": parquet(EXPECTED)[:-20],
    "it is damaged": xlsx(data=GRID)[:-50],
    "no readable workbook": xls(GRID)[:700],
    "archive of other files": zipped(table="a,b\n1,2\n"),
    "no data rows": xlsx(data=[]),
}


@pytest.mark.parametrize(("words", "content"), REFUSED.items(), ids=REFUSED)
def test_a_faulty_file_is_refused(words, content):
    with pytest.raises(InvalidRequestError, match=words) as refusal:
        read(content)
    assert "secret" not in refusal.value.detail


BOMBS = {
    "long member": zipped(sheet=b" " * 2_000_000),
    "far cell": xlsx(data=[*GRID, *[[]] * 5_000, {"XFD": 1}]),
    "constant column": parquet({"x": np.zeros(200_000)}),
}


@pytest.mark.parametrize("content", BOMBS.values(), ids=BOMBS)
def test_a_small_file_that_unpacks_past_the_limit_is_refused(content):
    assert len(content) < 100_000
    with pytest.raises(LimitError, match="Unpacked"):
        read(content, Limits(max_upload_bytes=1_000_000))


@pytest.mark.parametrize(("kind", "content"), FILES, ids=[kind for kind, _ in FILES])
def test_every_format_holds_to_the_row_limit(kind, content):
    with pytest.raises(LimitError, match="MAX_ROWS"):
        read(content, Limits(max_rows=1))
