import duckdb
import polars as pl
import pytest

from labkit.checks.diagnosis import Slipped, diagnose
from labkit.course.authoring.edits import edits_of
from tests.checks.shop import edited, run, shop_feeds

FEEDS = shop_feeds(sales=200)
POLARS = """
paid = sales.filter((pl.col("status") != "void") & (pl.col("quantity") >= 3))  # a naïve count
joined = paid.join(customers, left_on="customer_id", right_on="id", how="left")
table = joined.group_by("status").agg(
    pl.col("tip").fill_null(0).mean(), items=pl.col("item").str.to_uppercase().n_unique()
)
"""
PANDAS = """
s, c = sales.to_pandas(), customers.to_pandas()
s = s[(s.status != "void") & (s["quantity"] >= 3)].merge(c, left_on="customer_id", right_on="id", how="left")
s = s.assign(tip=s.tip.fillna(0), item=s["item"].str.upper())
table = pl.from_pandas(s.groupby("status", as_index=False).agg(tip=("tip", "mean"), items=("item", "nunique")))
"""
SQL = '''
least = 3
table = query(f"""
    SELECT status, AVG(COALESCE(tip, 0)) AS tip, COUNT(DISTINCT UPPER(item)) AS items
    FROM sales LEFT JOIN customers ON customer_id = id
    WHERE status <> 'void' AND quantity >= {least} GROUP BY status
""")
'''
# What a learner wrote in polars, whichever library the author used.
SLIPS = [
    ({', how="left"': ""}, "unmatched rows dropped"),
    ({">= 3": "> 3"}, "boundary"),
    ({".fill_null(0)": ""}, "nulls not filled"),
    ({".mean()": ".sum()"}, "wrong aggregate"),
    ({".n_unique()": ".len()"}, "wrong aggregate"),
    ({".str.to_uppercase()": ""}, "keys not cleaned"),
    ({" & ": " | "}, "and for or"),
]


def table_of(code):
    database = duckdb.connect()
    for name, rows in FEEDS.items():
        database.register(name, rows)
    return run(code, FEEDS | {"query": lambda text: database.sql(text).pl()})


@pytest.mark.parametrize("solution", [POLARS, PANDAS, SQL], ids=["polars", "pandas", "SQL"])
def test_a_slip_in_an_aggregate_is_named_by_the_edit_that_makes_it(solution):
    right = table_of(solution)
    slipped = [Slipped(edit.slip, table_of(edit.cells[0])) for edit in edits_of([solution])]
    for change, mistake in SLIPS:
        verdict = diagnose(table_of(edited(POLARS, change)), right, ["status"], {}, edited=slipped)
        assert verdict.mistake == mistake
    assert not any("void" in one.slip.cause or "3" in one.slip.cause for one in slipped)


def test_an_edit_changes_one_cell_and_tells_the_author_how():
    cells = ["%matplotlib inline", "names = ', '.join(parts)", 'both = a.join(b, on="sku", how="left")']
    (edit,) = edits_of(cells)
    assert (edit.cell, edit.cells[:2]) == (2, tuple(cells[:2]))
    assert "how='inner'" in edit.cells[2]
    assert "how='left')` becomes `" in edit.change
    assert "the join (see sku)" in edit.slip.cause


def test_text_within_sql_is_left_alone():
    code = """text = "SELECT 'a > b AND c' AS label FROM t INNER JOIN u USING (k)" """
    (edit,) = edits_of([code])
    assert "'a > b AND c' AS label FROM t LEFT JOIN u" in edit.cells[0]


def test_the_pandas_default_that_drops_null_groups_is_an_edit():
    code = 'table = pl.from_pandas(sales.to_pandas().groupby("customer_id", dropna=False).size().reset_index())'
    (edit,) = edits_of([code])
    assert table_of(edit.cells[0]).equals(table_of(code).filter(pl.col("customer_id").is_not_null()))
