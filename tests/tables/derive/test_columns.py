import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldwise.errors import InvalidRequestError
from foldwise.schemas.data import Derivation
from foldwise.tables.derive.columns import check_derived_roles, derive
from foldwise.tables.table import Column, Table
from tests.tables.helpers import LIMITS, cells, inline


def rsi(series, n):
    gain, loss = (
        series.diff().clip(lower=0).rolling(n).mean(),
        (-series.diff()).clip(lower=0).rolling(n).mean(),
    )
    return 100 - 100 / (1 + gain / loss)


def direction(series, n):
    change = series.shift(-n) - series
    return ((change > 0) * 2.0 - 1).where(change.notna())


BACKWARD = {
    "lag": pd.Series.shift,
    "pct_change": pd.Series.pct_change,
    "rolling_mean": lambda series, n: series.rolling(n).mean(),
    "rolling_std": lambda series, n: series.rolling(n).std(),
    "rsi": rsi,
}
PANDAS = {
    **BACKWARD,
    "future_return": lambda series, n: series.shift(-n) / series - 1,
    "future_direction": direction,
}


def step(name, op, column, **fields):
    return Derivation(name=name, op=op, column=column, **fields)


def run(table, *steps):
    return derive(table, steps, table.column("t", "/time"), LIMITS)


def prices(seed, n=120):
    random = np.random.default_rng(seed)
    x = np.where(random.random(n) < 0.03, np.nan, random.integers(90, 110, n))
    return pd.DataFrame({"t": random.permutation(n), "g": random.geometric(0.5, n), "x": x}, dtype=float)


def as_table(frame):
    return Table(tuple(Column(name, "number", frame[name].to_numpy()) for name in frame), len(frame))


@pytest.mark.parametrize("by", [None, "g"])
@pytest.mark.parametrize("periods", [2, 7, 120, 2**31 - 1])
@pytest.mark.parametrize("op", PANDAS)
def test_ops_equal_pandas(op, periods, by):
    frame = prices(0)
    groups = frame.sort_values("t").groupby(by or (lambda _: 0))["x"]
    expected = groups.transform(PANDAS[op], min(periods, 1000)).sort_index()
    derived = run(as_table(frame), step("new", op, "x", periods=periods, by=by))
    np.testing.assert_allclose(derived.table.columns[-1].values, expected, rtol=1e-9, atol=1e-9)
    history = periods - op.startswith("rolling") if op in BACKWARD else 0
    future = 0 if op in BACKWARD else periods
    np.testing.assert_array_equal(derived.warm_up, groups.cumcount().sort_index() < history)
    np.testing.assert_array_equal(derived.no_future, groups.cumcount(ascending=False).sort_index() < future)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    st.lists(st.tuples(st.sampled_from(list(BACKWARD)), st.integers(2, 6)), min_size=1, max_size=3),
    st.sampled_from([None, "g"]),
    st.integers(1, 119),
)
def test_changing_later_rows_never_changes_an_earlier_rows_features(chain, by, cut):
    names = ["x", "a", "b", "c"]
    steps = [step(names[i + 1], op, names[i], periods=n, by=by) for i, (op, n) in enumerate(chain)]
    frame, other = prices(1), prices(2)
    later = frame["t"] >= cut
    changed = frame.assign(x=frame["x"].mask(later, other["x"] * 1e12), g=frame["g"].mask(later, other["g"]))
    before, after = (run(as_table(each), *steps).table.columns[3:] for each in (frame, changed))
    for one, another in zip(before, after, strict=True):
        np.testing.assert_array_equal(one.values[~later], another.values[~later])


def test_a_window_is_accurate_after_huge_values_and_far_from_zero():
    table = inline({"t": range(7), "x": [1e18, 5, 1e9 + 1, 1e9 + 2, 1e9 + 3, 1e9 + 3, 1e9 + 3]})
    deviations = cells(run(table, step("s", "rolling_std", "x", periods=3)).table)["s"]
    assert (deviations[4], deviations[6]) == (1, 0)


def test_ops_within_a_row_need_no_time_and_division_by_zero_is_missing():
    steps = [step("d", "subtract", "a", other="b"), step("q", "divide", "D", other="b")]
    derived = derive(inline({"a": [6, 1], "b": [2, 0]}), steps, None, LIMITS)
    assert cells(derived.table) == {"a": [6, 1], "b": [2, 0], "d": [4, 1], "q": [2, None]}
    assert not derived.warm_up.any()


def test_lag_keeps_a_columns_type():
    table = inline({"t": ["2024-01-02", "2024-01-01"], "c": ["a", "b"]})
    lagged = cells(run(table, step("c1", "lag", "c"), step("t1", "lag", "t")).table)
    assert (lagged["c1"], lagged["t1"]) == (["b", None], ["2024-01-01T00:00:00", None])


def test_warm_up_and_label_ends_follow_chains():
    days = [f"2024-01-0{day}" for day in range(1, 9)]
    derived = run(
        inline({"t": days, "x": range(1, 9)}),
        step("change", "pct_change", "x"),
        step("smooth", "rolling_mean", "change", periods=3),
        step("soon", "future_return", "x", periods=2),
        step("later", "future_return", "soon"),
        step("gap", "subtract", "x", other="later"),
    )
    assert derived.warm_up.tolist() == [True] * 3 + [False] * 5
    assert derived.no_future.tolist() == [False] * 5 + [True] * 3
    assert list(derived.label_end) == ["soon", "later", "gap"]
    np.testing.assert_array_equal(derived.label_end["soon"][:6], np.array(days[2:], "datetime64[us]"))
    np.testing.assert_array_equal(derived.label_end["gap"][:5], np.array(days[3:], "datetime64[us]"))


PANEL = inline(
    {
        "t": [0, 0, 1, 1, 2, 2],
        "g": ["a", "b"] * 3,
        "y": [1, 2, 1, 2, 2, 1],
        "x": range(6),
        "all": [0] * 6,
        "end": [2, 2, 3, 3, 4, 4],
    }
)
PAST = step("past", "lag", "y", by="g")
AHEAD = step("ahead", "future_return", "x", by="g")


def check(steps, target="y", **roles):
    check_derived_roles(PANEL, run(PANEL, *steps), steps, target, ["x", "f"], **roles)


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([step("f", "rolling_mean", "y", periods=2, by="g")], "through `lag`"),
        ([PAST, step("f", "subtract", "past", other="y")], "through `lag`"),
        ([step("f", "lag", "y", by="all")], "not yet known at row 1"),
        ([step("f", "lag", "x", by="y")], "through `lag`"),
        ([step("f", "future_direction", "x", by="g")], "only be the target"),
        ([AHEAD, step("f", "lag", "ahead", by="g")], "only be the target"),
        ([AHEAD, step("f", "divide", "x", other="ahead")], "only be the target"),
    ],
)
def test_a_leaking_feature_is_refused(steps, words):
    with pytest.raises(InvalidRequestError, match=words) as refusal:
        check(steps)
    assert refusal.value.errors[0]["pointer"] == f"/derive/{len(steps) - 1}"


def test_the_targets_past_is_a_feature_once_it_is_known():
    check([PAST, step("f", "rolling_mean", "past", periods=2, by="g")])
    check([step("mean", "rolling_mean", "y", periods=2, by="g"), step("f", "lag", "mean", by="g")])
    check([AHEAD, step("f", "pct_change", "x", by="g")], target="ahead")
    check([step("f", "lag", "y", periods=2, by="g")], label_end=PANEL.column("end", ""))
    with pytest.raises(InvalidRequestError, match="not yet known at row 2"):
        check([step("f", "lag", "y", by="g")], label_end=PANEL.column("end", ""))


@pytest.mark.parametrize(
    ("derivation", "field", "words"),
    [
        (step("x", "lag", "x"), "name", "already a column"),
        (step("f", "lag", "z"), "column", "no column"),
        (step("f", "subtract", "x"), "other", "second column"),
        (step("f", "lag", "x", other="x"), "other", "one column"),
        (step("f", "divide", "x", other="x", periods=2), "periods", "within a row"),
        (step("f", "rolling_std", "x"), "periods", "2 or more"),
        (step("f", "rsi", "word"), "column", "Only `lag`"),
        (step("f", "rsi", "huge"), "column", "infinite at row 1"),
        (step("f", "lag", "x", by="word"), "by", "missing at row 1"),
        (step("f", "future_return", "x"), "by", "row 0 with row 1"),
    ],
)
def test_a_faulty_derivation_is_pointed_at(derivation, field, words):
    table = inline({"t": [0, 0], "x": [1, 2], "word": ["a", None], "huge": [1, np.inf]})
    with pytest.raises(InvalidRequestError, match=words) as refusal:
        run(table, derivation)
    assert refusal.value.errors[0]["pointer"] == f"/derive/0/{field}"


@pytest.mark.parametrize("op", PANDAS)
def test_series_that_share_their_times_are_not_read_as_one(op):
    with pytest.raises(InvalidRequestError, match="Set `by`"):
        run(PANEL, step("f", op, "x", periods=3))


def test_a_stray_repeated_time_keeps_the_tables_order_for_ops_that_look_back():
    table = inline({"t": [0, *range(99)], "x": range(100)})
    assert cells(run(table, step("f", "lag", "x")).table)["f"] == [None, *range(99)]
    with pytest.raises(InvalidRequestError, match="first row 0"):
        run(table, step("f", "future_return", "x", periods=5))


def test_ops_over_rows_need_time():
    with pytest.raises(InvalidRequestError, match="Set `time`"):
        derive(PANEL, [PAST], None, LIMITS)
