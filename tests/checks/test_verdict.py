import polars as pl

from labkit.checks.verdict import sample


def test_a_card_shows_numbers_that_differ_as_different():
    values = [0.0, 0.0014, 0.0003, 1e-20, 1.234, 1234.5, 0.1 + 0.2]
    shown = [row["value"] for row in sample(pl.DataFrame({"value": values}), limit=len(values))]
    assert shown == ["0.00", "0.0014", "0.0003", "1e-20", "1.234", "1,234.50", "0.30"]
