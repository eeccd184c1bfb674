from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from foldwise.client import FoldwiseError


@pytest.fixture
def profile(service, client):
    return lambda frame: client.get(f"/v1/datasets/{service.upload(frame)}").json()


def test_every_kind_of_column_arrives_as_what_it_means(profile):
    columns = {
        0: ([1.5, np.nan], "number", [1.5, None]),
        "nullable": (pd.array([1, None], "Int64"), "number", [1, None]),
        "half": (np.array([1, 2], np.float16), "number", [1, 2]),
        "flag": ([True, None], "boolean", [True, None]),
        "codes": (pd.Categorical([20, None]), "category", ["20", None]),
        "texts": (pd.Categorical(["1", "2"]), "category", ["1", "2"]),
        "bins": (pd.cut([1, 9], [0, 5, 10]), "category", ["(0, 5]", "(5, 10]"]),
        "mixed": ([7, "many"], "category", ["7", "many"]),
        "money": ([Decimal("1.25"), None], "number", [1.25, None]),
        "sparse": (pd.arrays.SparseArray([0, 3]), "number", [0, 3]),
        "span": (pd.to_timedelta(["1min", None]), "number", [60, None]),
        "day": ([date(2024, 1, 2), None], "datetime", ["2024-01-02T00:00:00", None]),
        "month": (pd.PeriodIndex(["2024-03", None], freq="M"), "datetime", ["2024-03-01T00:00:00", None]),
        "zoned": (
            pd.to_datetime(["2024-01-02T03:00+01:00", None]),
            "datetime",
            ["2024-01-02T02:00:00", None],
        ),
    }
    seen = profile(pd.DataFrame({name: each[0] for name, each in columns.items()}))
    arrived = {
        name: (kind, [row[name] for row in seen["preview"]])
        for name, kind in seen["read_as"]["types"].items()
    }
    assert arrived == {str(name): each[1:] for name, each in columns.items()}
    assert seen["read_as"]["format"] == "parquet"


def test_only_a_named_index_is_a_column(profile):
    frame = pd.DataFrame({"x": [1, 2], "key": ["a", "b"]})
    tables = [frame[::-1], frame.set_index("key"), frame.set_index("key", drop=False), pa.table(frame)]
    assert [sorted(profile(each)["read_as"]["types"]) for each in tables] == [["key", "x"]] * 4


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), "Two columns are named '1'"),
        (pd.DataFrame({"x": [[1], [2]]}), "holds lists"),
        (pd.DataFrame({"x": []}), "no data rows"),
        (np.zeros((3, 3)), "Give a data frame"),
    ],
)
def test_what_is_no_table_is_refused(service, data, said):
    with pytest.raises(FoldwiseError, match=said):
        service.upload(data)


def test_text_that_pandas_left_unparsed_is_read_as_in_a_csv_file(profile):
    texts = {
        "day": ["2024-01-02", "2024-01-03", None],
        "rate": ["1.5", "?", "2.5"],
        "zip": ["10001", "10002", None],
    }
    types = profile(pd.DataFrame(texts))["read_as"]["types"]
    assert types == {"day": "datetime", "rate": "number", "zip": "category"}
