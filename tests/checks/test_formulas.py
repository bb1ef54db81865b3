import polars as pl
import pytest

from labkit.checks.formulas import Arithmetic

SALE = pl.DataFrame({"Unit price": [2.5], "price": [100], "Qty": [4], "Fee (USD)": [1], "Shop": ["Graz"]})


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("Fee (USD)", 1),
        ("Unit price * Qty", 10),
        ('("Unit price"*Qty - Fee (USD)) * 2', 18),
        ("Qty / price", 0.04),
        ("-Qty", -4),
    ],
)
def test_arithmetic_on_columns_is_worked_out(text, value):
    assert Arithmetic.read(text, SALE.schema).of(SALE).to_list() == [pytest.approx(value)]


@pytest.mark.parametrize("text", ["", "12", "Shop", "Qty *", "Qty price", "Qtys", "sum(Qty)", "Qty -- 2", "(Qty"])
def test_anything_else_is_no_formula(text):
    assert Arithmetic.read(text, SALE.schema) is None
