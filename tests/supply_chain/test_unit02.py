import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import labkit
from labkit.course.scenario import Scenario
from labkit.supply_chain import feeds
from tests.course.taking import run_cells, solution_cells, take, unfinished

DEPLOY = 'lab.deploy(backbone, to="trusted_supply_chain")'
BY_ORDER = 'lab.declare_grain("One row per order", key=["po_id"])\n'
STOCK = 'stock = inventory.group_by("sku").agg(pl.col("units_on_hand").sum())'
CLEAN = 'pl.col("po_number").str.strip_chars().str.to_uppercase()'
ROLL_UP = """backbone = backbone.group_by("po_id").agg(
    pl.col("shipment_id").last(), pl.col("supplier_id", "risk_tier", "units_on_hand").first(),
    pl.col("late_flag").any(), pl.col("exposure_usd").sum())
"""
PANDAS = """
import pandas as pd
o, s, v, i = (frame.to_pandas() for frame in (orders, shipments, suppliers, inventory))
s["po_id"] = s.po_number.str.upper().str.strip()
t = o.merge(s, on="po_id", how="left").merge(v, how="left")
t = t.merge(i.groupby("sku").units_on_hand.sum(), on="sku", how="left")
t["units_on_hand"] = t.units_on_hand.fillna(0)
t["late_flag"] = pd.to_datetime(t.arrival_date) > t.promised_date
t["exposure_usd"] = (t.shipped_qty * t.unit_price_usd).where(t.late_flag, 0).round(2)
"""
PANDAS_BY_ORDER = """t = t.groupby("po_id").agg({"shipment_id": "first", "supplier_id": "first", "risk_tier": "first",
    "units_on_hand": "first", "late_flag": "any", "exposure_usd": "sum"})
"""


def then_deploy(change):
    return {DEPLOY: f"{change}\n{DEPLOY}"}


def by_order(edits=None):
    return (edits or {}) | then_deploy(BY_ORDER + ROLL_UP)


RIGHT = {
    "lines in pandas, unshipped orders kept": then_deploy(PANDAS + "backbone = t"),
    "lines, lazy, narrow types, shuffled, keyed by shipment": then_deploy(
        'lab.declare_grain("One row per shipment", key="shipment_id")\n'
        "backbone = backbone.reverse().lazy().select(backbone.columns[::-1])"
        '.cast({"units_on_hand": pl.UInt16, "exposure_usd": pl.Float32, "risk_tier": pl.Categorical})'
        '.with_columns(delay=pl.col("arrival_date") - pl.col("promised_date"))'
    ),
    "lines with Decimal money": then_deploy('backbone = backbone.cast({"exposure_usd": pl.Decimal(18, 2)})'),
    "orders in polars": by_order(),
    "orders in pandas, unshipped kept": then_deploy(BY_ORDER + PANDAS + PANDAS_BY_ORDER + "backbone = t"),
}
NO_SUM = {STOCK: "stock = inventory"}
INNER_SUPPLIERS = {'suppliers, on="supplier_id", how="left"': 'suppliers, on="supplier_id"'}
INNER_STOCK = {'stock, on="sku", how="left"': 'stock, on="sku"'}
DIRTY = {CLEAN: 'pl.col("po_number")'}
ON_THE_DAY = {'pl.col("arrival_date") >': 'pl.col("arrival_date") >='}
ORDERED = {'.then(pl.col("shipped_qty")': '.then(pl.col("ordered_qty")'}
LOWER_CASED = {
    CLEAN: CLEAN.replace("upper", "lower"),
    ".join(orders, on": '.join(orders.with_columns(pl.col("po_id").str.to_lowercase()), on',
}
GROUP_BY_TIER = 'backbone = t.groupby(["po_id", "shipment_id", "risk_tier"], as_index=False).first()'
WRONG = [
    (NO_SUM, "2.5", "inventory joined without aggregating", "appears once per warehouse; exposure is overstated by $"),
    (INNER_SUPPLIERS, "2.5", "no match in raw/suppliers", "how='left'"),
    (INNER_STOCK, "2.5", "no match in raw/inventory", "sku has no match"),
    (INNER_STOCK | INNER_SUPPLIERS, "2.5", "no match in raw/inventory", "no match in raw/suppliers"),
    (DIRTY, "2.5", "keys not cleaned", "stray spaces"),
    (
        {".str.strip_chars().str.to_uppercase(),\n    arr": ".str.strip_chars(),\n    arr"},
        "2.5",
        "keys not cleaned",
        "case",
    ),
    (DIRTY | {'how="inner"': 'how="left"'}, "2.5", "keys not cleaned", "stray spaces"),
    (then_deploy(BY_ORDER), "2.5", "declared po_id but kept shipment lines", "repeated orders"),
    (then_deploy(ROLL_UP), "2.5", "declared shipment lines but kept orders", "declare po_id"),
    (then_deploy('lab.declare_grain("One row per SKU", key="sku")'), "2.5", "a key of neither grain", "sku"),
    (ON_THE_DAY, "2.6", "boundary", "arrival_date equals promised_date"),
    (ORDERED, "2.6", "wrong column used", "should be from shipped_qty"),
    (
        NO_SUM | then_deploy('backbone = backbone.unique("shipment_id")'),
        "2.6",
        "one row of several",
        "unique() after a fan-out",
    ),
    ({".fill_null(0)": ""}, "2.6", "nulls not filled", "fill_null(0)"),
    (then_deploy("backbone = backbone.with_columns(late_flag=False)"), "2.6", "constant column", "same in every row"),
    (then_deploy('backbone = backbone.fill_null("low")'), "2.6", "nulls filled in", "no match in raw/suppliers"),
    (then_deploy("backbone = backbone.clear()"), "2.4", "empty output", "no rows"),
    ({DEPLOY: 'lab.workspace.write("trusted_supply_chain", backbone)'}, "2.4", "written, not built", "by hand"),
    (then_deploy('backbone = backbone.drop("units_on_hand")'), "2.3", "missing column", "raw/inventory"),
    (then_deploy('backbone = backbone.cast({"late_flag": pl.String})'), "2.3", "wrong column type", "true or false"),
    (
        {'to="trusted_supply_chain"': 'to="trusted_supplychain"'},
        "2.2",
        "built under another name",
        "trusted_supplychain",
    ),
    (by_order(INNER_SUPPLIERS), "2.5", "no match in raw/suppliers", "how='left'"),
    (by_order(INNER_STOCK), "2.5", "no match in raw/inventory", "sku has no match"),
    (by_order(DIRTY), "2.5", "keys not cleaned", "stray spaces"),
    (by_order(ON_THE_DAY), "2.6", "boundary", "arrival_date equals promised_date"),
    (by_order(ORDERED), "2.6", "wrong column used", "should be from shipped_qty"),
    (
        then_deploy(
            BY_ORDER + ROLL_UP + 'backbone = backbone.join(orders, on="po_id").join(inventory, on="sku", how="left")'
        ),
        "2.5",
        "inventory joined without aggregating",
        "orders appears once per warehouse",
    ),
    (then_deploy(BY_ORDER) | NO_SUM, "2.5", "inventory joined without aggregating", "shipments appears once per"),
    (NO_SUM | INNER_SUPPLIERS, "2.5", "inventory joined without aggregating", "no match in raw/suppliers"),
    (then_deploy(PANDAS + "backbone = t.dropna(subset='risk_tier')"), "2.5", "no match in raw/suppliers", "dropna()"),
    (then_deploy(PANDAS + GROUP_BY_TIER), "2.5", "no match in raw/suppliers", "groupby on it without dropna=False"),
    (LOWER_CASED, "2.5", "keys respelt", "only by case"),
    ({'pl.col("arrival_date") >': 'pl.col("ship_date").str.to_date() >'}, "2.6", "wrong condition", "ship_date"),
    ({'pl.when(pl.col("late_flag"))': "pl.when(True)"}, "2.6", "condition left out", "arrival_date > promised_date"),
    ({".otherwise(0)": ""}, "2.6", "a case not covered", "otherwise()"),
    (
        then_deploy(PANDAS.replace(".str.upper().str.strip()", "") + "backbone = t"),
        "2.5",
        "keys not cleaned",
        "strip()",
    ),
]
ONE = 'pl.when(pl.int_range(pl.len()) == 7).then({}).otherwise("{}").alias("{}")'
DAMAGE = [
    "backbone.slice(1)",
    "pl.concat([backbone, backbone.head(1)])",
    'pl.concat([backbone, backbone.head(1).with_columns(shipment_id=pl.lit("SH-0"))])',
    "pl.concat([backbone, backbone.head(1).with_columns(shipment_id=pl.lit(None, pl.String))])",
    *(
        f"backbone.with_columns({ONE.format(value, column, column)})"
        for column, value in [
            ("po_id", "None"),
            ("shipment_id", "None"),
            ("shipment_id", 'pl.col("shipment_id").shift(500, fill_value="SH-0")'),
            ("supplier_id", 'pl.lit("S-999")'),
            ("risk_tier", 'pl.lit("none")'),
            ("units_on_hand", 'pl.col("units_on_hand") + 1'),
            ("late_flag", '~pl.col("late_flag")'),
            ("late_flag", "None"),
            ("exposure_usd", 'pl.col("exposure_usd") + 0.01'),
            ("exposure_usd", 'float("nan")'),
        ]
    ),
]


@pytest.mark.parametrize("answer", RIGHT)
def test_right_answers_pass(answer):
    assert unfinished(take(2, RIGHT[answer])) == {}


@pytest.mark.parametrize(("edits", "step", "mistake", "words"), WRONG, ids=[case[2] for case in WRONG])
def test_a_wrong_answer_fails_its_step_first_with_its_own_cause(edits, step, mistake, words):
    verdicts = take(2, edits, errors_allowed=True)
    assert next(iter(unfinished(verdicts))) == step
    assert (verdicts[step].status, verdicts[step].mistake) == ("failed", mistake)
    assert words in verdicts[step].message
    assert len(verdicts[step].rows) <= 5


@pytest.mark.parametrize("grain", ["", BY_ORDER + ROLL_UP], ids=["lines", "orders"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_one_damaged_row_is_found(grain, damage):
    assert take(2, then_deploy(f"{grain}backbone = {damage}"))["2.6"].status == "failed"


def test_a_failed_build_is_pointed_to():
    verdict = take(2, then_deploy('backbone = backbone.lazy().cast({"po_id": pl.Int64})'))["2.4"]
    assert verdict.mistake == "the build failed"
    assert "po_id" in verdict.cause


def test_rows_from_the_default_seed_earn_nothing():
    paste = "from labkit.course.scenario import Scenario\nfrom labkit.supply_chain import backbone as key, feeds\n"
    paste += "backbone = key.shipment_lines(feeds.initial(Scenario()))"
    assert sum(verdict.share for verdict in take(2, then_deploy(paste)).values()) == 0


@pytest.mark.parametrize("change", ["shipments.clear()", "shipments.slice(1)", "shipments.with_columns(shipped_qty=1)"])
def test_changed_feeds_earn_nothing(change):
    verdicts = take(2, then=f'lab.workspace.write("raw/shipments", {change})')
    assert sum(verdict.share for verdict in verdicts.values()) == 0
    assert verdicts["2.5"].mistake == "changed the feeds"


def test_the_solution_equals_an_independent_sql_statement(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    run_cells(solution_cells(2, {"seed = 1": "seed = 77"}), names)
    database = duckdb.connect()
    for name in ("orders", "shipments", "suppliers", "inventory"):
        database.register(name, names["lab"].read(f"raw/{name}"))
    expected = database.sql("""
        SELECT po_id, shipment_id, supplier_id,
            (SELECT risk_tier FROM suppliers s WHERE s.supplier_id = o.supplier_id) AS risk_tier,
            (SELECT coalesce(sum(units_on_hand), 0)::BIGINT FROM inventory i WHERE i.sku = o.sku) AS units_on_hand,
            arrival_date::DATE > promised_date AS late_flag,
            CASE WHEN arrival_date::DATE > promised_date THEN shipped_qty * unit_price_usd ELSE 0 END AS exposure_usd
        FROM shipments, orders o WHERE upper(trim(po_number)) = po_id
    """).pl()
    assert_frame_equal(
        names["lab"].read("trusted_supply_chain").select(expected.columns), expected, check_row_order=False
    )


@pytest.mark.parametrize("seed", [0, -5, 2**70, *range(100, 110)])
def test_every_seed_holds_every_trap(seed):
    orders, shipments, suppliers, inventory = feeds.initial(Scenario(seed)).values()
    number = pl.col("po_number")
    lines = shipments.join(orders, left_on=number.str.strip_chars().str.to_uppercase(), right_on="po_id")
    assert lines.height == shipments.height == shipments["shipment_id"].n_unique()
    assert lines["po_id"].n_unique() < min(orders.height, lines.height)
    assert shipments.select(number.str.contains(" ").any() & number.str.starts_with("po").any()).item()
    assert (lines["arrival_date"].str.to_date() == lines["promised_date"]).any()
    assert lines.join(suppliers, on="supplier_id", how="anti").height
    assert lines.join(inventory, on="sku", how="anti").height
    assert inventory["sku"].is_duplicated().any()


def test_an_unknown_unit_is_named():
    with pytest.raises(labkit.LabkitError, match="no unit 42"):
        labkit.open_unit(42)
