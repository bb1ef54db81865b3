import polars as pl
import pytest

from labkit import BuildFailed, LabkitError
from labkit.transforms import Check, Input, Output, incremental, transform_polars
from labkit.transforms import expectations as E
from tests.workspace.pipelines import ids, rows

TABLE = pl.DataFrame({"id": [1, 2, 3], "n": [5, 5, None], "code": ["a1", "b2", None]})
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


@pytest.mark.parametrize("slip", [lambda: N.is_in([5]), lambda: E.primary_key(["id"]), lambda: E.negate(ID.exists())])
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
