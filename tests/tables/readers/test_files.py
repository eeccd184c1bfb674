import json
import re

import numpy as np
import pandas as pd
import pytest

from foldwise.errors import InvalidRequestError, LimitError
from foldwise.settings import Limits
from tests.server import problem
from tests.tables.helpers import cells, feather, parquet, read, statistical, xls, xlsx, zipped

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
    ("feather", feather(EXPECTED)),
    ("spss", statistical("sav", EXPECTED)),
    ("stata", statistical("dta", EXPECTED)),
    ("stata", statistical("dta", EXPECTED, version=10)),
    ("sas", statistical("sas7bdat", EXPECTED)),
    ("sas_xport", statistical("xport", EXPECTED)),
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
    "Feather file is damaged": feather(EXPECTED)[:-20],
    "SPSS file is damaged": statistical("sav", EXPECTED)[:200],
    "begins as libsvm": "1 1:2 2:3\n0 2:secret\n",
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
    "feather": feather({"x": np.zeros(200_000)}),
    "spss": statistical("sav", {"x": np.zeros(200_000)}, compress=True),
    "libsvm": b"1 1:1 9000:1\n" * 100,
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


def test_an_unknown_name_in_a_garbled_file_points_to_its_encoding(client):
    content = "城市,价格\n北京,1\n上海,2\n".encode("gbk")
    data = {"dataset": client.upload(content)["id"]}
    assert re.search(
        "assumed to be in cp1252.*`encoding`", client.refusal(data=data, target="价格")["detail"]
    )
    assert client.upload(content, encoding="gbk")["preview"][0] == {"城市": "北京", "价格": 1}


def test_a_byte_order_mark_is_no_part_of_a_name():
    assert cells(read("\ufeffa,b\n1,2\n".encode("utf-16-le"), encoding="utf-16-le")[0]) == {
        "a": [1],
        "b": [2],
    }


def test_layout_options_go_through_an_upload_and_come_back_in_the_spec(server, client):
    text = "made by,me\nx,c\nshort,long\n" + "".join(f'{row},"a\n' for row in range(9)) + "Quillfeather,b\n"
    options = {"header_row": 2, "skip_rows": 1, "quote": "none"}
    dataset = client.upload(text, **options)
    assert (dataset["n_rows"], dataset["read_as"]["notes"]) == (10, ["short | long"])
    data = {"dataset": dataset["id"], "read_with": options}
    assert client.splits(data=data)["spec"]["data"] == data
    assert "line 13 ('Quillfeather')" in client.refusal(data=data, target="x")["detail"]
    assert "Quillfeather" not in server.log()
    for bad in ({"header_row": 0}, {"skip_rows": "x"}, {"quote": "ab"}):
        refusal = problem(client.post("/v1/datasets", files={"file": text.encode()}, data=bad), 422)
        assert refusal["errors"][0]["pointer"] == f"/{next(iter(bad))}"


def test_an_option_that_cannot_apply_is_refused():
    with pytest.raises(InvalidRequestError, match="`skip_rows` does not apply"):
        read(parquet(EXPECTED), skip_rows=1)
