from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa

from tests.tables.helpers import cells, parquet, read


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
