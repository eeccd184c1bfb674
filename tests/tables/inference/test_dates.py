from datetime import datetime

import numpy as np
import pytest

from tests.tables.helpers import column


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-01-31", datetime(2024, 1, 31)),
        ("2024-01-31T10:00:00.25+05:30", datetime(2024, 1, 31, 4, 30, 0, 250000)),
        ("2024/01/31 10:00", datetime(2024, 1, 31, 10)),
        ("2024/03/01 2:05:33 PM GMT+1", datetime(2024, 3, 1, 13, 5, 33)),
        ("2024/03/01 2:05:33 PM GMT-3:30", datetime(2024, 3, 1, 17, 35, 33)),
        ("2024/03/01 2:05:33 PM EST", datetime(2024, 3, 1, 19, 5, 33)),
        ("2024-03-01 14:05:33.5 UTC", datetime(2024, 3, 1, 14, 5, 33, 500000)),
        ("31.01.2024", datetime(2024, 1, 31)),
        ("1/31/24 1:05 PM", datetime(2024, 1, 31, 13, 5)),
        ("31 Jan 2024", datetime(2024, 1, 31)),
        ("January 31, 2024", datetime(2024, 1, 31)),
        ("2024-01", datetime(2024, 1, 1)),
        ("9999-12-31", datetime(9999, 12, 31)),
    ],
)
def test_the_usual_date_spellings(text, expected):
    typed = column([text, "NA", None])
    assert (typed.type, typed.values.tolist()) == ("datetime", [expected, None, None])


def test_one_day_above_twelve_settles_the_order_for_the_column():
    assert column(["01/02/2024", "13/02/2024"]).values[0] == np.datetime64("2024-02-01")
    assert column(["01/02/2024", "02/13/2024"]).values[0] == np.datetime64("2024-01-02")


def test_a_rare_spelling_of_the_time_is_found():
    texts = [f"31/01/2024 {hour}:{minute:02}" for hour in range(24) for minute in range(60)]
    texts[7] = "30/01/2024"
    assert column(texts).values[7] == np.datetime64("2024-01-30")
