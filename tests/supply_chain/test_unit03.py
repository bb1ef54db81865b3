import pytest

from tests.course.taking import take, unfinished

KEY_CHECK = 'Check(E.primary_key("po_id", "shipment_id"), "one row per shipment line", on_error="FAIL"),'
WRITE = "output.write_table(join_feeds(*feeds).with_columns(risk_score=risk_score))"
COALESCE = 'supplier_id=pl.coalesce("current_supplier_id", "supplier_id")'


def writing(frame):
    return {WRITE: f"scored = join_feeds(*feeds).with_columns(risk_score=risk_score); output.write_table({frame})"}


IN_PANDAS = """
from labkit.transforms import transform_pandas

@transform_pandas(
    Output("trusted_supply_chain", checks=Check(E.group_by("shipment_id").is_unique(), "unique")),
    o=Input("raw/orders"), s=Input("raw/shipments"), v=Input("raw/suppliers"), i=Input("raw/inventory"),
    m=Input("ref/supplier_map"),
)
def in_pandas(o, s, v, i, m):
    o["supplier_id"] = o.supplier_id.replace(dict(m.values))
    t = s.assign(po_id=s.po_number.str.strip().str.upper()).merge(o).merge(v, how="left")
    t["units_on_hand"] = t.sku.map(i.groupby("sku").units_on_hand.sum()).fillna(0)
    t["late_flag"] = t.arrival_date.astype("datetime64[ms]") > t.promised_date
    t["exposure_usd"] = t.late_flag * t.shipped_qty * t.unit_price_usd
    tier = t.risk_tier.map({"high": 50, "medium": 25, "low": 0}).fillna(40)
    return t.assign(risk_score=tier + 30 * t.late_flag + 20 * (t.units_on_hand < t.shipped_qty))

lab.publish(in_pandas)
lab.build("trusted_supply_chain")
"""
IN_TWO_STAGES = """
from labkit.transforms import transform_polars

@transform_polars(
    Output("clean/shipments"), raw=Input("raw/shipments", checks=Check(E.primary_key("shipment_id"), "unique"))
)
def cleaned(raw):
    return raw.unique()

@transform_polars(
    Output("trusted_supply_chain"), orders=Input("raw/orders"), shipments=Input("clean/shipments"),
    suppliers=Input("raw/suppliers"), inventory=Input("raw/inventory"), supplier_map=Input("ref/supplier_map"),
)
def staged(**frames):
    return join_feeds(**frames).with_columns(risk_score=risk_score)

lab.publish(cleaned)
lab.publish(staged)
lab.build("trusted_supply_chain")
"""
NOT_BUILT_AGAIN = {'lab.play("a new batch lands")': "pass"}
BATCH = 'lab.play("a new batch lands")'
TOO_STRICT = {KEY_CHECK: 'Check(E.count().lte(lab.read("raw/shipments").height), "few"),'}
INNER_MAP = {'right_on="old_supplier_id", how="left"': 'right_on="old_supplier_id"'}
WRONG = [
    (NOT_BUILT_AGAIN, BATCH, "3.1", "stale"),
    (NOT_BUILT_AGAIN, BATCH, "3.2", "stale"),
    (NOT_BUILT_AGAIN | {" + late_points": ""}, BATCH, "3.2", "lateness not scored"),
    (TOO_STRICT, "", "3.2", "the build failed"),
    ({KEY_CHECK: 'Check(E.col("shipment_id").non_null(), "known", "WARN"),'}, "", "3.3", "no key check"),
    (writing('scored.unique("shipment_id", keep="none")'), "", "3.3", "the conflict was dropped"),
    ({}, 'lab.deploy(lab.read("trusted_supply_chain"), to="trusted_supply_chain")', "3.1", "deployed, not published"),
    ({WRITE: f'output.set_mode("append"); {WRITE}', KEY_CHECK: ""}, "", "3.1", "not a snapshot"),
    ({}, 'lab.declare_grain("One row per order", key="po_id")', "3.1", "not the shipment line's key"),
    ({WRITE: "output.write_table(join_feeds(*feeds).select('nothing'))"}, "", "3.1", "the build failed"),
    (writing("scored.slice(1)"), "", "3.1", "rows dropped"),
    ({COALESCE: 'supplier_id="supplier_id"'}, "", "3.2", "old ids not resolved"),
    ({COALESCE: 'supplier_id="current_supplier_id"'}, "", "3.2", "current ids lost"),
    (
        {COALESCE: 'supplier_id="supplier_id"', "late_flag=late,": f"late_flag=late, {COALESCE},"},
        "",
        "3.2",
        "old ids resolved too late",
    ),
    ({".otherwise(40)": ".otherwise(0)"}, "", "3.2", "unknown supplier scored as safe"),
    ({".otherwise(40)": ""}, "", "3.2", "null score"),
    ({'< pl.col("shipped_qty")': '< pl.col("ordered_qty")'}, "", "3.2", "ordered instead of shipped quantity"),
    ({" + late_points": ""}, "", "3.2", "lateness not scored"),
    ({"tier_points + late_points + stock_points": "pl.lit(50)"}, "", "3.2", "constant column"),
    (
        writing('scored.with_columns(pl.col("risk_score") + (pl.int_range(pl.len()) == 9))'),
        "",
        "3.2",
        "wrong risk_score",
    ),
    (writing('scored.drop("shipment_id")') | {KEY_CHECK: ""}, "", "3.3", ""),
    ({KEY_CHECK: KEY_CHECK.replace("FAIL", "WARN")}, "", "3.3", "only a warning"),
    (
        {KEY_CHECK: 'Check(E.col("shipped_qty").lte_col("ordered_qty"), "fits"), Check(E.false(), "never", "WARN"),'},
        "",
        "3.3",
        "no key check",
    ),
    ({'"po_id", "shipment_id"), "one': '"shipment_id", "shipped_qty"), "one'}, "", "3.3", "no key check"),
    (writing('scored.unique("shipment_id")'), "", "3.3", "unique() hid the conflict"),
    (TOO_STRICT, "", "3.3", "clean data refused"),
    ({KEY_CHECK: 'Check(E.false(), "never"),'}, "", "3.3", "clean data refused"),
]


@pytest.mark.parametrize("answer", [IN_PANDAS, IN_TWO_STAGES], ids=["pandas", "two stages"])
def test_right_answers_pass(answer):
    assert unfinished(take(3, then=answer)) == {}


@pytest.mark.parametrize(
    ("read", "words"), [("feed", "not a frame"), ("feed.polars(lazy=feed is orders)", "One frame is lazy")]
)
def test_an_input_that_is_not_read_as_a_lazy_frame_is_pointed_to(read, words):
    assert words in take(3, {"[feed.polars(lazy=True)": f"[{read}"}, steps=["3.1"])["3.1"].cause


@pytest.mark.parametrize(("edits", "then", "step", "mistake"), WRONG, ids=[case[3] for case in WRONG])
def test_a_wrong_answer_fails_its_step_with_its_own_cause(edits, then, step, mistake):
    verdict = take(3, edits, then=then, steps=[step])[step]
    assert (verdict.status, verdict.mistake, verdict.share) == ("failed", mistake, 0)
    assert verdict.cause


def test_an_inner_join_to_the_map_is_named_by_every_step():
    verdicts = take(3, INNER_MAP)
    for cause in (verdicts[step].cause for step in ("3.1", "3.2", "3.3")):
        assert ("ref/supplier_map" in cause, "raw/suppliers" in cause) == (True, False), cause


def test_a_when_with_no_otherwise_is_not_blamed_on_the_tier():
    cause = take(3, {".then(30).otherwise(0)": ".then(30)"}, steps=["3.2"])["3.2"].cause
    assert ("otherwise" in cause, "supplier" in cause) == (True, False), cause
