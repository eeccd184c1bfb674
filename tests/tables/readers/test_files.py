import json

import numpy as np
import pandas as pd
import pytest

from foldwise.errors import InvalidRequestError, LimitError
from foldwise.settings import Limits
from tests.tables.helpers import cells, parquet, read, xls, xlsx, zipped

ROWS = [{"x": 1.5, "c": "NA"}, {"x": None, "c": "b"}]


EXPECTED = {"x": [1.5, None], "c": ["NA", "b"]}


GRID = [["x", "c"], [1.5, "NA"], [None, "b"]]


ARFF = "% note\n@RELATION r\n@attribute x integer\n@attribute 'c' {NA, b}\n@data\n1.5,NA\n?,b\n"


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
