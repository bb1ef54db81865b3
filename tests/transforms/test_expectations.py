from datetime import datetime, timedelta

import polars as pl
import pytest

from labkit import BuildFailed, LabkitError
from labkit.transforms import Check, Input, Output, incremental, transform_polars
from labkit.transforms import expectations as E
from tests.workspace.pipelines import ids, rows

TABLE = pl.DataFrame(
    {"id": [1, 2, 3], "n": [5, 5, None], "code": ["a1", "b2", None], "tags": [["a"], ["a", "b"], ["a"]]}
).with_columns(sent=pl.datetime(2027, 5, 3, pl.lit(pl.Series([6, 7, None])), time_zone="UTC"))
TABLE = TABLE.with_columns(due=(pl.col("sent") + timedelta(hours=3)).dt.convert_time_zone("Asia/Tokyo"))
SENT, DUE, TAGS = E.col("sent"), E.col("due"), E.col("tags")  # the job ends at 08:01 UTC
ID, N, CODE = E.col("id"), E.col("n"), E.col("code")
# Each pair is an expectation that TABLE meets, and a close one that it breaks.
PAIRS = [
    (E.primary_key("id"), E.primary_key("id", "n")),
    (E.group_by("code").is_unique(), E.group_by("n").is_unique()),
    (N.gt(4), N.gt(5)),
    (N.gte(5), N.gte(6)),
    (N.lt(6), N.lt(5)),
    (N.lte(5), N.lte(4)),
    (N.equals(5), ID.equals(1)),
    (N.not_equals(4), N.not_equals(5)),
    (N.gt_col("id"), N.lte_col("id")),
    (CODE.rlike(r"\d"), CODE.rlike("^a")),
    (N.is_in(5, None), N.is_in(5)),
    (ID.non_null(), N.non_null()),
    (E.any(N.is_null(), ID.lt(3)), E.any(N.is_null(), ID.lt(2))),
    (E.all(ID.gt(0), E.primary_key("id")), E.all(ID.gt(0), E.primary_key("n"))),
    (E.negate(ID.gt(3)), E.negate(ID.gt(2))),
    (E.when(ID.lt(3), N.non_null()).otherwise(E.true()), E.when(ID.lt(3), N.non_null()).otherwise(E.false())),
    (ID.exists(), E.col("other").exists()),
    (ID.has_type(pl.Int64), ID.has_type(pl.String)),
    (N.null_count().equals(1), N.null_percentage().lt(0.3)),
    (N.distinct_count().equals(1), N.sum().gt(10)),
    (ID.max_value().equals(3), ID.min_value().gt(1)),
    (ID.standard_deviation_sample().equals(1), ID.standard_deviation_population().gte(1)),
    (ID.approx_distinct_count().equals(3), N.approx_distinct_count().equals(2)),
    (E.group_by("n").count().lte(2), E.group_by("n").count().equals(2)),
    (E.group_by().count().equals(3), E.group_by("n").col("id").sum().lt(3)),
    (E.group_by("n").col("id").max_value().gte(2), E.group_by("n").col("code").null_count().equals(0)),
    (TAGS.is_in("a", "b"), TAGS.is_in("a")),
    (TAGS.array_contains("a"), TAGS.array_contains("b")),
    (TAGS.size().lte(2), TAGS.size().equals(1)),
    (SENT.is_on_or_after("2027-05-03T08:00:00+0200"), SENT.is_after("2027-05-03T08:00:00+0200")),
    (DUE.is_on_or_before(datetime.fromisoformat("2027-05-03T10:00")), DUE.is_before("2027-05-03T10:00Z")),
    (DUE.is_on_or_after_col("sent", 10_800), DUE.is_after_col("sent", 10_800)),
    (SENT.is_before_col("due"), SENT.is_on_or_before_col("due", -10_801)),
    (SENT.timestamp_offset_to_current_time().gt(3600), SENT.timestamp_offset_to_current_time().lt(7200)),
    (DUE.timestamp_offset_from_current_time().lt(7200), DUE.timestamp_offset_from_current_time().gt(3600)),
    (SENT.max_value().is_after("2027-05-03T06:30Z"), SENT.min_value().is_after("2027-05-03T06:30Z")),
    (
        SENT.max_value().timestamp_offset_to_current_time().lt(timedelta(hours=2)),
        E.group_by("id").col("sent").max_value().timestamp_offset_to_current_time().lt(timedelta(hours=2)),
    ),
    (E.count().equals(3), E.count().gt(3)),
    (E.schema().equals(TABLE.schema), E.schema().is_subset_of({"id": pl.Int64})),
]


def guarded(on_output=None, on_input=None):
    return incremental()(
        transform_polars(Output("out", checks=on_output), source=Input("in", checks=on_input))(lambda source: source)
    )


@pytest.mark.parametrize(("met", "broken"), PAIRS, ids=[repr(pair[0]) for pair in PAIRS])
def test_expectations(ws, met, broken):
    ws.write("in", TABLE)
    ws.publish(guarded([Check(met, "met"), Check(broken, "broken", on_error="WARN")]))
    [warning] = ws.build("out").jobs[0].report.warnings
    assert "'broken'" in warning
    assert ids(ws, "out") == [1, 2, 3]


@pytest.mark.parametrize(
    "slip",
    [
        lambda: N.is_in([5]),
        lambda: E.primary_key(["id"]),
        lambda: E.negate(ID.exists()),
        E.all,
        E.any,
        lambda: E.all(ID),
        E.group_by().is_unique,
    ],
)
def test_a_slip_is_refused_at_once(slip):
    with pytest.raises(LabkitError, match=r"as in|such as"):
        slip()


@pytest.mark.parametrize("side", ["on_output", "on_input"])
def test_a_new_key_that_repeats_an_earlier_one_fails_and_the_good_data_stays(ws, side):
    ws.publish(guarded(**{side: Check(E.primary_key("id"), "unique")}))
    for batch in (rows(1), rows(2)):
        ws.write("in", batch, "APPEND")
        ws.build("out")
    ws.write("in", rows(3, 1), "APPEND")
    with pytest.raises(BuildFailed, match="id=1"):
        ws.build("out")
    assert (ws.transactions("out")[0].status, ids(ws, "out")) == ("ABORTED", [1, 2])


@pytest.mark.parametrize("earlier", [None, Check(E.primary_key("id"), "unique", on_error="WARN")])
def test_old_rows_that_never_met_a_check_are_tested_too(ws, earlier):
    ws.write("in", rows(1, 1))
    ws.publish(guarded(earlier))
    ws.build("out")
    ws.write("in", rows(2), "APPEND")
    ws.publish(guarded(Check(E.primary_key("id"), "unique")))
    with pytest.raises(BuildFailed, match="id=1"):
        ws.build("out")


def test_rows_that_were_fresh_are_tested_again_as_time_passes(ws):
    ws.write("in", TABLE)
    ws.publish(guarded(Check(SENT.timestamp_offset_to_current_time().lt(timedelta(hours=3)), "fresh")))
    ws.build("out")
    ws.clock.advance(timedelta(hours=1))
    ws.write("in", TABLE.with_columns(sent=ws.clock.now), "APPEND")
    with pytest.raises(BuildFailed, match=r"1 row\(s\) break it"):
        ws.build("out")
