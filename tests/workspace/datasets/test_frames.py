"""What frames of pandas and polars become when they are written, and what is read back."""

import io
import re
from datetime import date, datetime, time, timedelta

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from labkit import BuildFailed, LabkitError
from labkit.course.judging import local_client
from labkit.transforms import Input, Output, incremental, transform_pandas, transform_polars

DAYS = pd.to_datetime(pd.Series(["2027-05-03", None]))
MONTHS, BANDS = DAYS.dt.to_period("M"), pd.cut(pd.Series([1.0, None]), [0.0, 2.0])
NEIGHBOURS = [123456789012345678, 123456789012345679, None]


def append_by_job(ws, *batches):
    """An incremental transform whose n-th job gives the n-th batch."""
    for number, batch in enumerate(batches):
        ws.write("in", pl.DataFrame({"n": [number]}), "APPEND")
        stored = batch.serialize()
        declare = transform_polars(Output("out"), source=Input("in"))
        ws.publish(incremental()(declare(lambda source, stored=stored: pl.DataFrame.deserialize(io.BytesIO(stored)))))
        ws.build("out")


def append_by_hand(ws, *batches):
    for batch in batches:
        ws.write("out", batch, "APPEND")


def append_in_a_transaction(ws, *batches):
    for number, batch in enumerate(batches):
        with ws.transaction("out", "APPEND") as tx:
            tx.write(f"{number}.parquet", batch)


WAYS = pytest.mark.parametrize("append", [append_by_job, append_by_hand, append_in_a_transaction])


@WAYS
@pytest.mark.parametrize(
    ("first", "second", "values"),
    [
        ([1], [2.0, None], [1, 2, None]),
        ([1.5, None], [2], [1.5, None, 2.0]),
        ([1], pl.Series([2], dtype=pl.UInt8), [1, 2]),
        ([True], pl.Series([None], dtype=pl.String), [True, None]),
        (["a"], pl.Series(["b"], dtype=pl.Categorical), ["a", "b"]),
        ([date(2027, 5, 3)], [datetime.fromisoformat("2027-05-04")], [date(2027, 5, 3), date(2027, 5, 4)]),
    ],
)
def test_added_values_that_fit_the_views_type_exactly_take_it(ws, append, first, second, values):
    append(ws, pl.DataFrame({"x": first}), pl.DataFrame({"x": second}))
    assert ws.read("out").equals(pl.DataFrame({"x": values}))


@WAYS
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([1], [2.5]),
        ([1], [float("nan")]),
        ([1], [1e18]),
        ([1.5], [2**53 + 1]),
        ([1], ["2"]),
        ([1], [True]),
        ([date(2027, 5, 3)], [datetime.fromisoformat("2027-05-04T08:00")]),
        ([datetime.fromisoformat("2027-05-04")], [datetime.fromisoformat("2027-05-04T00:00Z")]),
    ],
)
def test_added_values_that_would_change_are_refused(ws, append, first, second):
    with pytest.raises((LabkitError, BuildFailed), match="have 'x' as"):
        append(ws, pl.DataFrame({"x": first}), pl.DataFrame({"x": second}))
    assert ws.read("out")["x"].to_list() == first


@WAYS
def test_names_that_differ_by_case_go_on_as_they_began(ws, append):
    both = pl.DataFrame({"Lane": ["a "], "lane": ["A"]})
    with pytest.raises(LabkitError, match="'LANE', which differs from its"):
        append(ws, both, both, both.with_columns(LANE=1))
    assert ws.read("out").equals(pl.concat([both, both]))


@pytest.mark.parametrize(
    ("table", "served"),
    [
        (pd.DataFrame({"x": MONTHS}), ["2027-05", None]),
        (pd.DataFrame({"x": MONTHS.astype("category")}), ["2027-05", None]),
        (pd.DataFrame({"x": BANDS}), ["(0.0, 2.0]", None]),
        (pd.DataFrame({"n": [1, 2]}, index=pd.Index(MONTHS, name="x")), ["2027-05", None]),
        (pl.from_pandas(pd.DataFrame({"x": BANDS})), [{"left": 0, "right": 2}, None]),
        (pl.from_pandas(pd.DataFrame({"x": MONTHS})).select(pl.col("x").implode()), [[688, None]]),
        (pa.table({"x": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8()))}), [[{"key": "a", "value": 1}]]),
        (pl.DataFrame({"x": [time(1, 2, 3, 456)]}), ["01:02:03.000456"]),
        (pl.DataFrame({"x": pl.Series([2**100], dtype=pl.UInt128)}), [2**100]),
        (pl.DataFrame({"*": pl.Series([1], dtype=pl.UInt8), "x": ["a"]}), ["a"]),
    ],
)
def test_what_is_written_can_be_read_through_the_api(ws, table, served):
    ws.write("odd", table)
    assert local_client(ws).table("odd")["x"].to_list() == served


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"x": [1j]}),
        pd.DataFrame({"x": [2**70]}),
        pd.DataFrame({"x": [pd.DateOffset(months=1)]}),
        pl.DataFrame({"x": pl.Series([2**127 - 1], dtype=pl.Int128)}),
    ],
)
def test_what_could_not_be_read_back_is_refused(ws, table):
    with pytest.raises(LabkitError, match=r"cannot be stored|more than 38 digits"):
        ws.write("odd", table)


def test_pandas_rounds_no_whole_number(ws):
    table = pl.DataFrame({"id": NEIGHBOURS, "ids": [NEIGHBOURS] * 3}).with_columns(u=pl.col("id").cast(pl.UInt64))
    ws.write("in", table)
    ws.publish(transform_pandas(Output("out"), source=Input("in"))(lambda source: source))
    ws.build("out")
    assert ws.read("out").equals(table)


def test_a_merge_that_leaves_gaps_rounds_no_whole_number(ws):
    ws.write("left", pl.DataFrame({"k": [0, 1, 2]}))
    ws.write("right", pl.DataFrame({"k": [0, 1], "id": NEIGHBOURS[:2]}))
    declare = transform_pandas(Output("out"), left=Input("left"), right=Input("right"))
    ws.publish(declare(lambda left, right: left.merge(right, how="left")))
    ws.build("out")
    assert ws.read("out")["id"].to_list() == NEIGHBOURS


def test_a_view_is_read_at_a_transaction_its_rid_or_a_time(ws):
    start = ws.clock.now
    first = ws.write("in", pl.DataFrame({"n": [1]}))
    ws.clock.advance(timedelta(hours=1))
    ws.write("in", pl.DataFrame({"n": [2]}))
    for at in (first, first.rid, start, start.replace(tzinfo=None) + timedelta(minutes=59)):
        assert ws.read("in", at=at).item() == 1
    assert ws.read("in", at=ws.clock.now).item() == 2
    other = ws.write("other", pl.DataFrame({"n": [3]}))
    for at, why in ((start - timedelta(1), "no committed transaction by"), (other, other.rid), (1, "not a int")):
        with pytest.raises(LabkitError, match=re.escape(why)):
            ws.read("in", at=at)


def test_an_index_is_dropped_only_if_it_just_numbers_the_rows(ws):
    ws.write("numbered", pd.DataFrame({"v": [1, 2]}, index=[7, 3]))
    ws.write("labelled", pd.DataFrame({"v": [1, 2]}, index=["north", "south"]))
    assert ws.read("numbered").rows() == [(1,), (2,)]
    assert ws.read("labelled").rows() == [("north", 1), ("south", 2)]


def test_a_time_among_dates_is_not_cut_to_its_day(ws):
    with pytest.raises(LabkitError, match="mixes dates and times"):
        ws.write("odd", pd.DataFrame({"x": [date(2027, 5, 3), datetime.fromisoformat("2027-05-03T05:00")]}))
